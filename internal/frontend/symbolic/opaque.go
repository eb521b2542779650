package symbolic

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/topology"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/shape"
)

// Opaque is an operation that the compiler cannot see into. It becomes a call in the IR, as do its derivatives.
// Its result has the dtype of its first operand.
type Opaque struct {
	Name string
	// Shape is nil if the result is like the first operand.
	Shape func(operands []shape.Bounds, graph shape.Bounds) (shape.Bounds, error)
	// Has says which passes the op has.
	Has [NumPasses]bool
	// IsConstant is true if no derivative flows through the op.
	IsConstant bool
	// Bind returns the functions for one session, while that has the same shapes and graph. The graph may be nil.
	Bind func(*topology.Graph) (Passes, error)
}

// Pass is one of an opaque op's functions. Each takes the op's operands first.
type Pass uint8

const (
	// Forward writes the result.
	Forward Pass = iota
	// Backward also takes the result's gradient, and writes the gradients of the operands.
	Backward
	// Tangent also takes a change of each operand, and writes the change of the result.
	Tangent
	// BackwardTangent takes the result's gradient and then the changes, and writes the change of each gradient.
	BackwardTangent
	// NumPasses counts the passes above.
	NumPasses
)

var passPrefixes = [NumPasses]string{"", "gradient of ", "tangent of ", "tangent of the gradient of "}

// Passes has a function for each pass, or nil.
type Passes [NumPasses]func(*Arrays) error

// Arrays is what a pass reads and writes. All arrays are contiguous, and a result that is not wanted is nil.
type Arrays struct {
	Context context.Context
	Threads int
	// Seed is the session's seed for dropout.
	Seed    uint64
	In, Out []*strided.Array
}

// Callee says what a session must run for a call in the IR.
type Callee struct {
	Of   *Opaque
	Pass Pass
	// Graph is nil unless the op is applied on a graph.
	Graph *GraphKey
	// Operands and Results have the dtypes that the function wants, which may be narrower than the IR's.
	Operands, Results []dtype.Type
}

func (s *Scope) addCallee(c *Callee, rules tensor.CallRules) *tensor.Callee {
	s.callees = append(s.callees, c)
	return &tensor.Callee{Name: passPrefixes[c.Pass] + c.Of.Name, Number: len(s.callees) - 1, Rules: rules}
}

var errOpaque = errors.New("nothing shows which nodes this op reads, so it cannot be served")

// Op returns the operation as an op.
func (o *Opaque) Op() Op { return Op{Name: o.Name, Infer: o.infer, Build: o.build} }

func (o *Opaque) infer(in []Type, graph shape.Bounds) (Type, error) {
	isOtherFloat := func(t Type) bool { return t.DType.IsFloat() && t.DType != in[0].DType }
	switch {
	case !o.Has[Forward]:
		return Type{}, errors.New("the op has no Forward")
	case slices.ContainsFunc(in, isOtherFloat):
		return Type{}, fmt.Errorf("the inputs are %v, want all floats to have the type of the first input", list(in...))
	case o.Shape == nil:
		return in[0], nil
	}
	var operands []shape.Bounds
	for _, t := range in {
		operands = append(operands, slices.Clone(t.Bounds))
	}
	bounds, err := o.Shape(operands, slices.Clone(graph))
	return in[0].WithBounds(slices.Clone(bounds)...), err
}

// application is one use of an opaque op. It gives the IR the derivatives of its calls.
type application struct {
	*Opaque
	// callees has the callee of each pass.
	callees  [NumPasses]*tensor.Callee
	operands int
	// types is the type of all floats that the passes write.
	types tensor.Types
}

func (o *Opaque) build(c *Context) *tensor.Node {
	if c.IsWhole() {
		tensor.Fail("%w", errOpaque)
	}
	var operands []dtype.Type
	for _, t := range c.Types {
		operands = append(operands, t.DType)
	}
	result := []dtype.Type{c.Result.DType}

	a := &application{Opaque: o, operands: len(operands), types: inIR(c.Result.DType)}
	for pass, types := range [NumPasses][2][]dtype.Type{
		Forward:         {operands, result},
		Backward:        {slices.Concat(operands, result), operands},
		Tangent:         {slices.Concat(operands, operands), result},
		BackwardTangent: {slices.Concat(operands, result, operands), operands},
	} {
		callee := &Callee{Of: o, Pass: Pass(pass), Operands: types[0], Results: types[1]}
		if c.Graph != nil {
			callee.Graph = &c.Graph.key
		}
		var rules tensor.CallRules = a
		if o.IsConstant {
			rules = nil
		}
		a.callees[pass] = c.scope.addCallee(callee, rules)
	}
	return c.Call(a.callees[Forward], 0, inIR(c.Result.DType), o.resultDims(c), c.In...)
}

// resultDims asks the op in each run for the lengths that its bounds leave open.
func (o *Opaque) resultDims(c *Context) []tensor.Size {
	if o.Shape == nil {
		return c.In[0].Dims
	}
	if !slices.ContainsFunc(c.Result.Bounds, func(d shape.Dim) bool { return !isFixed(d) }) {
		return o.fixedDims(c)
	}

	var lengths []*tensor.Node
	for _, dims := range c.dims {
		for _, size := range dims {
			lengths = append(lengths, c.Length(size))
		}
	}
	callee := &Callee{
		Of:       &Opaque{Name: "the shape of " + o.Name, Bind: o.bindShape(c)},
		Operands: slices.Repeat([]dtype.Type{dtype.I64}, len(lengths)),
		Results:  slices.Repeat([]dtype.Type{dtype.I64}, c.Result.rank()),
	}
	if c.Graph != nil {
		callee.Graph = &c.Graph.key
		// The lengths then change with the graph.
		lengths = append(lengths, c.Length(c.Graph.Count()))
		callee.Operands = append(callee.Operands, dtype.I64)
	}

	measure := c.scope.addCallee(callee, nil)
	dims := make([]tensor.Size, c.Result.rank())
	for axis, d := range c.Result.Bounds {
		dims[axis] = c.scope.length(d.Max)
		if !isFixed(d) {
			length := c.Call(measure, axis, inIR(dtype.I64), nil, lengths...)
			c.scope.atomBounds[length] = d
			dims[axis] = length.AsSize()
		}
	}
	return dims
}

// fixedDims gives rows that are as many as a count of the graph the symbol of that count.
func (o *Opaque) fixedDims(c *Context) []tensor.Size {
	dims := c.fixed(c.Result.Bounds.Largest())
	for _, target := range [...]abi.Target{abi.Edge, abi.Dst} {
		if c.Graph != nil && len(dims) > 0 && c.Graph.bounds[target] == c.Result.Bounds[0] {
			dims[0] = c.Graph.size(target)
		}
	}
	return dims
}

// bindShape returns the function that takes the lengths of all operands, and writes those of the result.
// It works them out again only if the operands' lengths have changed.
func (o *Opaque) bindShape(c *Context) func(*topology.Graph) (Passes, error) {
	element := func(a *strided.Array) *int64 { return (*int64)(a.Base()) }
	return func(g *topology.Graph) (Passes, error) {
		var known []int64
		var result shape.Bounds
		measure := func(a *Arrays) error {
			if !slices.EqualFunc(a.In, known, func(in *strided.Array, n int64) bool { return *element(in) == n }) ||
				result == nil {
				known = known[:0]
				for _, in := range a.In {
					known = append(known, *element(in))
				}
				var err error
				if result, err = o.exactShape(c, known, g); err != nil {
					return err
				}
			}
			for axis, out := range a.Out {
				if out != nil {
					*element(out) = int64(result[axis].Max)
				}
			}
			return nil
		}
		return Passes{Forward: measure}, nil
	}
}

func (o *Opaque) exactShape(c *Context, lengths []int64, g *topology.Graph) (shape.Bounds, error) {
	types := make([]Type, len(c.Types))
	for i, t := range c.Types {
		types[i].DType = t.DType
		for range t.Bounds {
			types[i].Bounds = append(types[i].Bounds, shape.Fixed(int(lengths[0])))
			lengths = lengths[1:]
		}
	}
	var graph shape.Bounds
	if g != nil {
		graph = CountsOf(g).Bounds()
	}
	t, err := o.infer(types, graph)
	if err != nil {
		return nil, err
	}
	if !c.Result.Bounds.Contains(t.Bounds.Largest()) || t.rank() != c.Result.rank() {
		return nil, fmt.Errorf("its Shape gives %v, outside its earlier bounds %v", t.Bounds, c.Result.Bounds)
	}
	return t.Bounds, nil
}

// call adds one result of a pass, which has the shape of the given node.
func (a *application) call(pass Pass, result int, like *tensor.Node, args ...*tensor.Node) *tensor.Node {
	if !a.Has[pass] {
		what := "tangent, which this mode needs"
		if pass == Backward {
			what = "gradient"
		}
		tensor.Fail("%s: it has no %s", like.Module, what)
	}
	return like.Call(a.callees[pass], result, a.types, like.Dims, args...)
}

// Adjoint implements tensor.CallRules. Only the forward pass has an adjoint.
func (a *application) Adjoint(n *tensor.Node, operand int, gradient *tensor.Node) *tensor.Node {
	return a.call(Backward, operand, n.Args[operand], append(slices.Clip(n.Args), gradient)...)
}

// Tangent implements tensor.CallRules, for the forward and the backward pass.
func (a *application) Tangent(n *tensor.Node, changes []*tensor.Node) *tensor.Node {
	operands := n.Args[:a.operands]
	ofOperands := tensor.OrZeros(changes[:a.operands], operands)
	if n.Callee == a.callees[Forward] {
		return a.call(Tangent, 0, n, slices.Concat(operands, ofOperands)...)
	}

	var parts []*tensor.Node
	if slices.ContainsFunc(changes[:a.operands], func(change *tensor.Node) bool { return change != nil }) {
		parts = append(parts, a.call(BackwardTangent, n.Result, n, slices.Concat(n.Args, ofOperands)...))
	}
	// The gradients are linear in the result's gradient.
	if change := changes[a.operands]; change != nil {
		parts = append(parts, a.call(Backward, n.Result, n, append(slices.Clip(operands), change)...))
	}
	if len(parts) == 1 {
		return parts[0]
	}
	return parts[0].Plus(parts[1])
}
