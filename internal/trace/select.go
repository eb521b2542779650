package trace

import (
	"cmp"
	"fmt"

	"github.com/edgewise/edgewise/internal/trace/abstract"
	"github.com/edgewise/edgewise/shape"
)

// Select is its first input where its third is not zero, and its second elsewhere. They broadcast.
type Select struct{}

func (Select) String() string { return "Where" }

func (Select) infer(in []Tensor, _ shape.Bounds) (Tensor, error) {
	if in[0].Type != in[1].Type || in[2].Type.IsComplex() {
		return Tensor{}, fmt.Errorf("the choices are %v and the condition is %v, want one dtype and no complex condition", abstract.Sequence(in[:2]...), in[2])
	}
	choices, err := shape.BroadcastBounds(in[0].Bounds, in[1].Bounds)
	if err != nil {
		return Tensor{}, err
	}
	bounds, err := shape.BroadcastBounds(choices, in[2].Bounds)
	return withBounds(in[0], bounds), err
}

func (s Select) tangent(b *Builder, n *Node, t []*Node) *Node {
	zero := b.number(0, n)
	return b.broadcastLike(b.Add(s, cmp.Or(t[0], zero), cmp.Or(t[1], zero), n.Inputs[2]), n)
}

func (s Select) adjoint(b *Builder, n, grad *Node, _ []bool) []*Node {
	zero, condition := b.number(0, n), n.Inputs[2]
	return []*Node{b.sumLike(b.Add(s, grad, zero, condition), n.Inputs[0]), b.sumLike(b.Add(s, zero, grad, condition), n.Inputs[1])}
}
