package symbolic

import (
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/shape"
)

// Inlined is a program in another builder, such as an exported model, that is to become a part of a traced function.
type Inlined struct {
	Name string
	// Inputs has the program's input for each operand of the op.
	Inputs []*tensor.Node
	Result *tensor.Node
	Checks []*tensor.Node
	// NoGradient, if set, is the error for a derivative of the result.
	NoGradient error
}

// Op returns the op that copies the program's nodes into the scope. Its result has the dtype in which that is stored.
func (p Inlined) Op() Op { return Op{Name: p.Name, Infer: p.infer, Build: p.build} }

// infer finds the bounds of each symbol, and from those the result's.
func (p Inlined) infer(in []Type, _ shape.Bounds) (Type, error) {
	symbols := map[*tensor.Node]shape.Dim{}
	for i, n := range p.Inputs {
		if n.IsInteger() && in[i].DType.IsFloat() {
			return Type{}, fmt.Errorf("%s has the type %v, want integers", n.Name, in[i].DType)
		}
		fits := func(size tensor.Size, d shape.Dim) bool { return MayEqual(boundsOf(size, symbols), d) }
		if !slices.EqualFunc(n.Dims, in[i].Bounds, fits) {
			return Type{}, fmt.Errorf("%s has the shape %v, want %v", n.Name, in[i].Bounds, shapeOf(n, symbols))
		}
		for axis, size := range n.Dims {
			if symbol := symbolOf(size); symbol != nil {
				symbols[symbol] = in[i].Bounds[axis]
			}
		}
	}
	return Type{p.Result.Storage, shapeOf(p.Result, symbols)}, nil
}

func shapeOf(n *tensor.Node, known map[*tensor.Node]shape.Dim) shape.Bounds {
	bounds := make(shape.Bounds, n.Rank())
	for axis, size := range n.Dims {
		bounds[axis] = boundsOf(size, known)
	}
	return bounds
}

func (p Inlined) build(c *Context) *tensor.Node {
	// A symbol takes the size of its first axis among the operands.
	replaced := map[*tensor.Node]*tensor.Node{}
	for i, n := range p.Inputs {
		for axis, size := range n.Dims {
			if symbol := symbolOf(size); symbol != nil && replaced[symbol] == nil {
				replaced[symbol] = c.Length(c.scope.open(c.In[i].Dims[axis]))
			}
		}
	}

	s := c.Substitute(func(n *tensor.Node) *tensor.Node {
		if n.Op == tensor.OpInput && replaced[n] == nil {
			tensor.Fail("the input %s is missing", n.Name)
		}
		return replaced[n]
	})
	s.KeepsGradients = true
	for i, n := range p.Inputs {
		dims := make([]tensor.Size, n.Rank())
		for axis, size := range n.Dims {
			dims[axis] = s.Size(size)
		}
		replaced[n] = c.Conform(c.In[i], dims).Convert(n.Type).Convert(n.Storage)
	}

	for _, check := range p.Checks {
		s.Check(check)
	}
	result := s.Node(p.Result)
	if p.NoGradient == nil {
		return result
	}
	refusal := &tensor.Callee{Name: p.Name, Number: -1 - len(c.scope.traced), Rules: refusing{p.NoGradient}}
	return result.Surrogate(c.Call(refusal, 0, result.Types, result.Dims, c.In...))
}

// refusing has the rules of a call that never runs, and only stands in the way of derivatives.
type refusing struct{ err error }

func (r refusing) Adjoint(n *tensor.Node, _ int, _ *tensor.Node) *tensor.Node {
	return r.Tangent(n, nil)
}

func (r refusing) Tangent(n *tensor.Node, _ []*tensor.Node) *tensor.Node {
	tensor.Fail("%s: %w", n.Where, r.err)
	return nil
}

// EdgeList returns a graph as integers of the shape (2, edges).
func (s *Scope) EdgeList(g Graph) Value {
	infer := func(_ []Type, graph shape.Bounds) (Type, error) {
		return Type{dtype.I64, shape.Bounds{shape.Fixed(2), graph[abi.Edge]}}, nil
	}
	build := func(c *Context) *tensor.Node { return c.Graph.List() }
	// An op finds its scope through an operand.
	unused := Value{scope: s, array: s.number(0, dtype.I64)}
	return Op{Name: "the edge list", Infer: infer, Build: build}.ApplyOn(g, unused)
}
