package trace

import (
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/trace/abstract"
	"github.com/edgewise/edgewise/shape"
)

// MatMul is the matrix product. Any axes before the last two broadcast.
type MatMul struct{}

func (MatMul) String() string { return "MatMul" }

func (MatMul) infer(in []Tensor, _ shape.Bounds) (Tensor, error) {
	a, b := in[0].Bounds, in[1].Bounds
	if len(a) < 2 || len(b) < 2 || !mayEqual(a[len(a)-1], b[len(b)-2]) {
		return Tensor{}, fmt.Errorf("the shapes are %v and %v, want (m, k) and (k, n)", a, b)
	}
	if t := in[0].Type; t != in[1].Type || t != dtype.F32 && t != dtype.F64 {
		return Tensor{}, fmt.Errorf("the inputs are %v, want both f32 or both f64", abstract.Sequence(in...))
	}
	batch, err := shape.BroadcastBounds(a[:len(a)-2], b[:len(b)-2])
	return withBounds(in[0], slices.Concat(batch, shape.Bounds{a[len(a)-2], b[len(b)-1]})), err
}

func (MatMul) tangent(b *Builder, n *Node, t []*Node) *Node {
	return b.Plus(b.repeat(n, 0, t[0]), b.repeat(n, 1, t[1]))
}

func (m MatMul) adjoint(b *Builder, n, grad *Node, _ []bool) []*Node {
	transposed := func(x *Node) *Node {
		order := make([]int, x.rank()-2)
		for axis := range order {
			order[axis] = axis
		}
		return b.Add(Permute{Order: append(order, -1, -2)}, x)
	}
	parts := []*Node{b.Add(m, grad, transposed(n.Inputs[1])), b.Add(m, transposed(n.Inputs[0]), grad)}
	for i := 0; n.rank() > 2 && i < len(parts); i++ {
		parts[i] = b.sumLike(parts[i], n.Inputs[i])
	}
	return parts
}
