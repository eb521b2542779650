package autodiff

import (
	"errors"
	"fmt"
	"path"
	"reflect"
	"runtime"
	"slices"
	"strings"

	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/trace"
	"github.com/edgewise/edgewise/internal/trace/abstract"
	"github.com/edgewise/edgewise/ndarray"
)

// A Func is a program. It is called once, by [Prepare].
type Func func(*Scope) Value

// A Scope gives a [Func] its arguments and parameters.
type Scope struct {
	trace trace.Builder
	// ops holds the user's, by trace.Definition.Number.
	ops []*Op
	// leaves holds the arguments, and then the parameters in the order of their first use.
	leaves            []*leaf
	numArgs           int
	parameterActivity activity
	// sparseRows lets [Scope.Lookup] keep gradients by row.
	sparseRows bool
}

// leaf is an argument or a parameter.
type leaf struct {
	name string
	declaration
	// parameter is the array that the function captured.
	parameter *ndarray.Array
	// initial is the value that comes in, and current the one after any writes.
	initial, current *trace.Node
	// shadowIn is the node that reads the shadow, and shadowOut what goes into it.
	shadowIn, shadowOut *trace.Node
	// lookups lists the uses of a table that is only read by [Scope.Lookup], and so has no shadow.
	lookups []lookup
}

func (l *leaf) written() bool { return l.current != l.initial }

// A Value stands for an array while a [Func] is traced.
type Value struct {
	scope *Scope
	node  *trace.Node
	// leaf is set for an argument or a parameter, which can be written to.
	leaf *leaf
	// literal is set for a Scalar, which takes the dtype of the value that it meets.
	literal *float64
}

// Scalar returns a number, for arithmetic with another Value.
func Scalar(x float64) Value { return Value{literal: &x} }

// Arg returns argument i, which must be an array or a number.
func (s *Scope) Arg(i int) Value {
	if i < 0 || i >= s.numArgs || s.leaves[i].isGraph {
		s.reject(fmt.Errorf("argument %d of %d is not an array", i, s.numArgs))
		return Value{scope: s}
	}
	return Value{scope: s, leaf: s.leaves[i]}
}

// Graph returns argument i, which must be a graph.
func (s *Scope) Graph(i int) Graph {
	if i < 0 || i >= s.numArgs || !s.leaves[i].isGraph {
		s.reject(fmt.Errorf("argument %d of %d is not a graph", i, s.numArgs))
	}
	return Graph{s, trace.Graph{Argument: i}}
}

// Param returns an array that the function has captured, such as a layer's
// weights. Each run reads its elements anew. See also [Session.Swap].
func (s *Scope) Param(array *ndarray.Array) Value { return s.capture(array, s.parameterActivity) }

// State is [Scope.Param] for an array that has no gradient, and that the function
// may write to with [Value.Set], such as a running mean.
func (s *Scope) State(array *ndarray.Array) Value { return s.capture(array, cache) }

// Fail makes [Prepare] return the error, with the caller's file and line, unless there is an earlier one.
func (s *Scope) Fail(err error) {
	if err != nil {
		s.reject(err)
	}
}

func (s *Scope) capture(array *ndarray.Array, a activity) Value {
	if !raw(array).Valid() {
		s.reject(errors.New("the parameter is nil"))
		return Value{scope: s}
	}
	i := slices.IndexFunc(s.leaves, func(l *leaf) bool { return l.parameter == array })
	if i < 0 {
		d := declaration{activity: a, value: describe(array)}
		i = len(s.leaves)
		s.declare(fmt.Sprint("parameter ", i-s.numArgs), d).parameter = array
	}
	if l := s.leaves[i]; l.lookups != nil && a != constant {
		l.activity, l.lookups = duplicated, nil // Its shadow gets what the lookups add, too.
	}
	return Value{scope: s, leaf: s.leaves[i]}
}

func (s *Scope) declare(name string, d declaration) *leaf {
	if d.activity == guessed {
		if d.activity = constant; !d.isGraph && d.value.Type.IsFloat() {
			d.activity = duplicated
		}
	}
	l := &leaf{name: name, declaration: d}
	if s.trace.Graphs = append(s.trace.Graphs, d.value.Bounds); !d.isGraph {
		l.initial = s.trace.Insert(&trace.Node{Op: trace.Argument{}, Tensor: d.value})
		l.current = l.initial
	}
	s.leaves = append(s.leaves, l)
	return l
}

// Set writes x, which must have v's shape and dtype, to the argument or
// parameter v. Later uses of v see x, and a run leaves it in the caller's array.
func (v Value) Set(x Value) {
	record(func(s *Scope, in []*trace.Node) *trace.Node {
		switch {
		case v.leaf == nil:
			s.reject(errors.New("only an argument or a parameter can be written to"))
		case v.leaf.activity == constant || v.leaf.activity == active:
			s.reject(fmt.Errorf("%s cannot be written to: it is neither duplicated nor a cache", v.leaf.name))
		default:
			v.leaf.current = s.trace.AddShaped(trace.Assign{}, 1, in[1], in[0])
		}
		return nil
	}, v, x)
}

// record lets build add nodes, unless an earlier step has failed.
func record(build func(s *Scope, in []*trace.Node) *trace.Node, values ...Value) Value {
	i := slices.IndexFunc(values, func(v Value) bool { return v.scope != nil })
	if i < 0 {
		return Value{}
	}
	s, in := values[i].scope, make([]*trace.Node, len(values))
	s.trace.Where = caller()
	like := s.resolve(values[i])
	for i, v := range values {
		if v.literal != nil && s.trace.Err == nil {
			in[i] = s.trace.AddShaped(trace.Number{Value: *v.literal}, 0, like)
		} else {
			in[i] = s.resolve(v)
		}
	}
	if s.trace.Err != nil {
		return Value{scope: s}
	}
	return Value{scope: s, node: build(s, in)}
}

func apply(op trace.Op, values ...Value) Value { return applyShaped(op, len(values), values...) }

// applyShaped is apply for an op that reads only the shapes of the values from the given one on.
func applyShaped(op trace.Op, firstShape int, values ...Value) Value {
	build := func(s *Scope, in []*trace.Node) *trace.Node { return s.trace.AddShaped(op, firstShape, in...) }
	return record(build, values...)
}

func (s *Scope) resolve(v Value) *trace.Node {
	switch {
	case s.trace.Inferring:
		s.reject(errors.New("the value is used after its function has returned"))
	case v.scope != s || v.node == nil && v.leaf == nil:
		s.reject(errors.New("the value is zero, a Scalar on its own, or from another function"))
	case v.leaf != nil:
		return v.leaf.current
	}
	return v.node
}

func (s *Scope) reject(err error) { s.trace.Note(fmt.Errorf("%s: %w", caller(), err)) }

// caller returns the innermost place outside this package, package nn and the generator's ops.
func caller() string {
	own := reflect.TypeFor[Value]().PkgPath()
	layers := path.Join(path.Dir(own), "nn")
	stack := make([]uintptr, 32)
	for frames := runtime.CallersFrames(stack[:runtime.Callers(2, stack)]); ; {
		frame, more := frames.Next()
		isOurs := strings.HasPrefix(frame.Function, own+".") || strings.HasPrefix(frame.Function, layers+".")
		if !more || !isOurs && path.Base(frame.File) != "edgewise_autodiff.go" {
			return fmt.Sprintf("%s:%d", frame.File, frame.Line)
		}
	}
}

func raw(a *ndarray.Array) *strided.Array { return (*strided.Array)(a) }

func describe(a *ndarray.Array) trace.Tensor {
	return abstract.Tensor(dtype.Type(a.DType()), a.Shape().Bounds())
}
