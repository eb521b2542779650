package trace

import (
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/trace/abstract"
	"github.com/edgewise/edgewise/shape"
)

// InferAll gives every traced node its dtype and bounds.
func (b *Builder) InferAll() {
	b.Inferring = true
	for i := 0; i < len(b.Nodes) && b.Err == nil; i++ {
		b.infer(b.Nodes[i])
	}
}

func (b *Builder) infer(n *Node) {
	if !is[Argument](n) {
		boundsOf := func(g Graph) shape.Bounds { return g.bounds(b.Graphs[g.Argument]) }
		t, err := inferNode(n, func(in *Node) Tensor { return in.Tensor }, boundsOf)
		n.Tensor = t
		b.Note(err)
	}
	isFixed := !slices.ContainsFunc(n.Bounds, func(d shape.Dim) bool { return d.Min != d.Max })
	n.Settled = isFixed && n.Graph == nil && !slices.ContainsFunc(n.Inputs, func(in *Node) bool { return !in.Settled })
}

func inferNode(n *Node, typeOf func(*Node) Tensor, boundsOf func(Graph) shape.Bounds) (Tensor, error) {
	in := make([]Tensor, len(n.Inputs))
	for i, input := range n.Inputs {
		in[i] = typeOf(input)
	}
	var graph shape.Bounds
	if n.Graph != nil {
		graph = boundsOf(*n.Graph)
	}
	t, err := n.Op.infer(in, graph)
	if err == nil && len(t.Bounds) > strided.MaxRank {
		err = fmt.Errorf("the result has %d axes, want at most %d", len(t.Bounds), strided.MaxRank)
	}
	if err == nil {
		_, err = t.MaxBytes()
	}
	if err != nil {
		return t, n.Fail(err)
	}
	return t, nil
}

// InferRun returns the exact type of every node, given those of the arguments.
func InferRun(nodes []*Node, types []Tensor, graphs func(Graph) shape.Bounds) (err error) {
	for _, n := range nodes {
		if is[Argument](n) {
			continue
		}
		if n.Settled {
			types[n.ID] = n.Tensor
			continue
		}
		if types[n.ID], err = inferNode(n, func(in *Node) Tensor { return types[in.ID] }, graphs); err != nil {
			return err
		}
		broadcasting := n.broadcastingAxes()
		for i := 0; broadcasting > 0 && i < len(n.Inputs); i++ {
			// Derivatives and in-place steps were planned without this stretch.
			in, got, want := n.Inputs[i], types[n.Inputs[i].ID].Bounds, types[n.ID].Bounds
			for axis := range broadcasting {
				if !in.stretches(axis, n.Bounds) && got[axis-len(want)+len(got)] != want[axis] {
					return n.Fail(fmt.Errorf(
						"shapes %v and %v differ on axis %d, whose length is not fixed and so cannot broadcast",
						got, want, axis-len(want)))
				}
			}
		}
	}
	return nil
}

// broadcastingAxes counts those of the result, from the first on, along which its inputs may be repeated.
func (n *Node) broadcastingAxes() int {
	switch n.op().(type) {
	case Map, Broadcast, Select:
		return n.rank()
	case MatMul:
		return n.rank() - 2
	}
	return 0
}

// mayEqual reports whether two lengths can be the same.
func mayEqual(a, b shape.Dim) bool { return a.Min <= b.Max && b.Min <= a.Max }

func withBounds(t Tensor, bounds shape.Bounds) Tensor { return abstract.Tensor(t.Type, bounds) }

func withAxis(t Tensor, axis int, d shape.Dim) Tensor {
	bounds := slices.Clone(t.Bounds)
	bounds[axis] = d
	return withBounds(t, bounds)
}

// sameFloats checks that the inputs have one float type.
func sameFloats(in ...Tensor) error {
	for _, t := range in {
		if !t.Type.IsFloat() || t.Type != in[0].Type {
			return fmt.Errorf("the inputs are %v, want one float type", abstract.Sequence(in...))
		}
	}
	return nil
}

// checkAxis lets a negative axis count from the end.
func checkAxis(axis int, t Tensor, extra int) (int, error) {
	rank := len(t.Bounds) + extra
	if axis < -rank || axis >= rank {
		return 0, fmt.Errorf("axis %d is out of range for shape %v", axis, t.Bounds)
	}
	return Wrap(axis, rank), nil
}

// Wrap turns a valid axis that counts from the end into one from the start.
func Wrap(axis, rank int) int { return (axis + rank) % rank }

// likeFirst and likeSecond are for an op whose result is like that input.
type (
	likeFirst  struct{}
	likeSecond struct{}
)

func (likeFirst) infer(in []Tensor, _ shape.Bounds) (Tensor, error)  { return in[0], nil }
func (likeSecond) infer(in []Tensor, _ shape.Bounds) (Tensor, error) { return in[1], nil }
