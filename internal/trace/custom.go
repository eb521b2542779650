package trace

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/trace/abstract"
	"github.com/edgewise/edgewise/shape"
)

// Custom is one pass of an op of the user's.
type Custom struct {
	*Definition
	Pass Pass
}

// Definition describes the op.
type Definition struct {
	Name string
	// Number tells it from the program's others, and Operands counts its inputs.
	Number, Operands     int
	Shape                func(inputs []shape.Bounds, graph shape.Bounds) (shape.Bounds, error)
	Has                  [NumPasses]bool
	Constant, Contiguous bool
}

// Pass says what a node takes after the operands: the result's gradient, and then the operands' changes.
type Pass uint8

// The passes are bits. Those with Backward have Results.
const (
	Forward Pass = iota
	Backward
	Tangent
	BackwardTangent
	NumPasses
)

func (c Custom) String() string {
	return [...]string{"", "gradient of ", "tangent of ", "tangent of the gradient of "}[c.Pass] + c.Name
}

func (c Custom) infer(in []Tensor, graph shape.Bounds) (Tensor, error) {
	in = in[:c.Operands]
	switch {
	case !c.Has[Forward]:
		return Tensor{}, errors.New("the op has no Forward")
	case slices.ContainsFunc(in, func(t Tensor) bool { return t.Type.IsFloat() && t.Type != in[0].Type }):
		return Tensor{}, fmt.Errorf("the inputs are %v, want all floats to have the type of the first input",
			abstract.Sequence(in...))
	case c.Shape == nil || c.Pass&Backward != 0:
		return in[0], nil
	}
	var inputs []shape.Bounds
	for _, t := range in {
		inputs = append(inputs, slices.Clone(t.Bounds))
	}
	bounds, err := c.Shape(inputs, graph)
	if err == nil {
		bounds, err = shape.Join(bounds, bounds) // This checks and copies them.
	}
	return withBounds(in[0], bounds), err
}

// add appends another pass on n's operands.
func (c Custom) add(b *Builder, pass Pass, n *Node, more ...*Node) *Node {
	return b.AddOn(n.Graph, Custom{c.Definition, pass}, slices.Concat(n.Inputs[:c.Operands], more)...)
}

func (c Custom) adjoint(b *Builder, n, grad *Node, wanted []bool) []*Node {
	if !c.Has[Backward] {
		return nil
	}
	return b.addResults(c.add(b, Backward, n, grad), wanted)
}

func (c Custom) tangent(b *Builder, n *Node, t []*Node) *Node {
	if !c.Has[Tangent] {
		return b.underivable(n, n)
	}
	return c.add(b, Tangent, n, b.allOrZeros(t, n.Inputs)...)
}

// gradientTangents returns the change of each result of a backward pass, or nil if the op has no rule.
func (c Custom) gradientTangents(b *Builder, n *Node, t []*Node) []*Node {
	if !c.Has[BackwardTangent] {
		return nil
	}
	sums, wanted := make([]*Node, c.Operands), make([]bool, c.Operands)
	for i, result := range n.Results {
		wanted[i] = result != nil
	}
	if change := t[c.Operands]; change != nil { // Gradients are linear in that of the result.
		copy(sums, c.adjoint(b, n, change, wanted))
	}
	if cmp.Or(t[:c.Operands]...) != nil {
		more := append([]*Node{n.Inputs[c.Operands]}, b.allOrZeros(t, n.Inputs[:c.Operands])...)
		for i, part := range b.addResults(c.add(b, BackwardTangent, n, more...), wanted) {
			sums[i] = b.Plus(sums[i], part)
		}
	}
	return sums
}
