package symbolic

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"runtime"
	"slices"
	"strings"

	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/topology"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/shape"
)

// Scope is the state of a function while it is traced. Its fields are private, since autodiff.Scope has them too.
type Scope struct {
	builder *tensor.Builder
	// whole is set if the function is traced for a predictor or a trainer, which provides the inputs.
	whole *Whole

	// leaves holds the arguments, and then the captured arrays and graphs in the order of their first use.
	leaves  []*Leaf
	numArgs int
	// parameterActivity is the activity of captured parameters.
	parameterActivity Activity
	// keepsRowGradients lets [Scope.Lookup] keep a table's gradient by row.
	keepsRowGradients bool

	sizes
	graphs map[GraphKey]*Edges
	// sources says where a run finds each of the builder's inputs.
	sources map[*tensor.Node]Source
	// callees is indexed by tensor.Callee.Number.
	callees []*Callee
	// traced lists the operations whose shapes each binding checks again.
	traced []*Context

	isClosed bool
	err      error
}

func newScope(b *tensor.Builder) *Scope {
	return &Scope{
		builder: b,
		sizes:   newSizes(),
		graphs:  map[GraphKey]*Edges{},
		sources: map[*tensor.Node]Source{},
	}
}

// Activity says whether derivatives flow through an argument, and where they are kept.
type Activity uint8

// The activities. A Guessed argument is Duplicated if it is an array of floats, and otherwise Constant.
const (
	Guessed Activity = iota
	Constant
	Duplicated
	Active
	Cache
)

func (a Activity) String() string {
	return [...]string{"unmarked", "constant", "duplicated", "active", "a cache"}[a]
}

// HasDerivative reports whether such an argument has a tangent or a gradient of its own.
func (a Activity) HasDerivative() bool { return a == Duplicated || a == Active }

// Declaration is what a program knows of an argument.
type Declaration struct {
	// Type has a graph's sources, destinations and edges for bounds.
	Type
	Activity Activity
	IsGraph  bool
	// NoNeed is true if the caller does not want what the function writes to the array.
	NoNeed bool
}

// Leaf is an argument, or something that the function has captured.
type Leaf struct {
	Declaration
	Name string
	// Array is set for a captured array, and Graph for a captured graph.
	Array *strided.Array
	Graph *topology.Graph
	// IsHidden marks a constant that the user has not captured as a parameter.
	IsHidden bool

	number int
	// initial is the value that comes in, and current is the value after any writes.
	initial, current *array
	// lookups lists the uses of a table that only [Scope.Lookup] reads, and that so has no shadow.
	lookups []lookup
}

// IsWritten reports whether the function writes to the leaf.
func (l *Leaf) IsWritten() bool { return l.current != l.initial }

// array is a node with its type.
type array struct {
	node *tensor.Node
	Type
}

// Value stands for an array. Values are equal if they come from the same operation.
type Value struct {
	scope *Scope
	array *array
	// leaf is set for an argument or a parameter, which can be written to.
	leaf *Leaf
	// literal is set for a Scalar, which takes the dtype of the value that it meets.
	literal *float64
}

// Scalar returns a number, for arithmetic with another Value.
func Scalar(x float64) Value { return Value{literal: &x} }

// Arg returns an argument that is an array or a number.
func (s *Scope) Arg(i int) Value {
	if i < 0 || i >= s.numArgs || s.leaves[i].IsGraph {
		s.Fail(fmt.Errorf("argument %d of %d is not an array", i, s.numArgs))
		return Value{scope: s}
	}
	return Value{scope: s, leaf: s.leaves[i]}
}

// Param returns a captured array that has the activity of the program's parameters.
func (s *Scope) Param(a *strided.Array) Value { return s.capture(a, s.parameterActivity, false) }

// State returns a captured array that has no gradient, and that the function may write to.
func (s *Scope) State(a *strided.Array) Value { return s.capture(a, Cache, false) }

// Constant returns a captured array that is none of the program's parameters.
func (s *Scope) Constant(a *strided.Array) Value { return s.capture(a, Constant, true) }

func (s *Scope) capture(a *strided.Array, activity Activity, isHidden bool) Value {
	switch {
	case !a.Valid():
		s.Fail(errors.New("the parameter is nil"))
	case a.Type().IsComplex():
		s.Fail(fmt.Errorf("the parameter is %v, want real numbers", a.Type()))
	case s.isClosed:
		s.Fail(errClosed)
	}
	if s.err != nil {
		return Value{scope: s}
	}

	i := slices.IndexFunc(s.leaves, func(l *Leaf) bool { return l.Array == a && l.IsHidden == isHidden })
	if i < 0 {
		i = len(s.leaves)
		d := Declaration{Type: TypeOf(a), Activity: activity}
		s.declare(&Leaf{Declaration: d, Name: fmt.Sprint("parameter ", i-s.numArgs), Array: a, IsHidden: isHidden})
	}
	l := s.leaves[i]
	if l.lookups != nil && activity != Constant {
		// The table's shadow gets what the lookups add, too.
		l.Activity = Duplicated
		l.lookups = nil
	}
	return Value{scope: s, leaf: l}
}

// declare adds a leaf, with an input for it.
func (s *Scope) declare(l *Leaf) {
	defer tensor.Catch(&s.err)
	if l.Activity == Guessed {
		l.Activity = Constant
		if !l.IsGraph && l.DType.IsFloat() {
			l.Activity = Duplicated
		}
	}
	l.number = len(s.leaves)
	s.leaves = append(s.leaves, l)

	switch {
	case l.IsGraph:
	case s.whole != nil:
		l.initial = &array{s.whole.input(l), l.Type}
	default:
		n := s.builder.Input(l.Name, inIR(l.DType), s.dimsOf(l)...)
		s.sources[n] = Source{Role: LeafArray, Leaf: l.number}
		l.initial = &array{n, l.Type}
	}
	l.current = l.initial
}

// Set writes x to the argument or parameter v. Later uses of v see x.
func Set(v, x Value) {
	assign := Op{Name: "Set", Infer: inferAssignment, Build: func(c *Context) *tensor.Node {
		return c.Conform(c.In[1], c.In[0].Dims)
	}}
	written := assign.Apply(v, x)
	switch s := written.scope; {
	case s == nil || s.err != nil:
	case v.leaf == nil:
		s.Fail(errors.New("only an argument or a parameter can be written to"))
	case v.leaf.Activity == Constant || v.leaf.Activity == Active:
		s.Fail(fmt.Errorf("%s cannot be written to: it is neither duplicated nor a cache", v.leaf.Name))
	default:
		v.leaf.current = written.array
	}
}

func inferAssignment(in []Type, _ shape.Bounds) (Type, error) {
	target, value := in[0], in[1]
	if value.DType != target.DType || !slices.EqualFunc(value.Bounds, target.Bounds, MayEqual) {
		return Type{}, fmt.Errorf("the value is %v, want %v like its target", value, target)
	}
	return target, nil
}

var errClosed = errors.New("the value is used after its function has returned")

// resolve returns nil, and fails the scope, unless the value is an array of this scope.
func (s *Scope) resolve(v Value) *array {
	switch {
	case s.isClosed:
		s.Fail(errClosed)
		return nil
	case v.scope != s || v.array == nil && v.leaf == nil:
		s.Fail(errors.New("the value is zero, a Scalar on its own, or from another function"))
		return nil
	case v.leaf != nil:
		return v.leaf.current
	}
	return v.array
}

// number returns a constant without axes.
func (s *Scope) number(value float64, t dtype.Type) *array {
	if t.IsFloat() {
		return &array{s.builder.Float(t, value), Type{DType: t}}
	}
	return &array{s.builder.Float(dtype.F64, value).Convert(t).ToInteger(), Type{DType: t}}
}

// Fail keeps an error, with the user's file and line, unless it is nil or there is an earlier one.
func (s *Scope) Fail(err error) {
	if err != nil && !s.isClosed {
		s.err = cmp.Or(s.err, fmt.Errorf("%s: %w", caller(), err))
	}
}

// caller returns the innermost place outside the packages that trace on the user's behalf.
func caller() string {
	const module = "github.com/edgewise/edgewise/"
	isOurs := func(frame runtime.Frame) bool {
		for _, name := range [...]string{"internal/frontend/symbolic.", "autodiff.", "nn.", "model."} {
			if strings.HasPrefix(frame.Function, module+name) {
				return true
			}
		}
		return path.Base(frame.File) == "edgewise_autodiff.go"
	}

	stack := make([]uintptr, 32)
	frames := runtime.CallersFrames(stack[:runtime.Callers(2, stack)])
	for {
		if frame, more := frames.Next(); !more || !isOurs(frame) {
			return fmt.Sprintf("%s:%d", frame.File, frame.Line)
		}
	}
}
