package autodiff

import (
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/abstract"
	"github.com/edgewise/edgewise/internal/strided"
	"github.com/edgewise/edgewise/shape"
)

// inferAll gives every traced node its dtype and bounds.
func (b *builder) inferAll() {
	b.inferring = true
	for i := 0; i < len(b.nodes) && b.err == nil; i++ {
		b.infer(b.nodes[i])
	}
}

func (b *builder) infer(n *node) {
	if n.op == argument {
		n.settled = n.isFixed()
		return
	}
	t, err := inferNode(n, func(in *node) tensor { return in.tensor }, func(g Graph) shape.Bounds { return g.bounds(b.graphs[g.argument]) })
	if n.tensor = t; err != nil {
		b.note(err)
	}
	n.settled = n.isFixed() && n.graph.scope == nil && !slices.ContainsFunc(n.inputs, func(in *node) bool { return !in.settled })
}

func inferNode(n *node, typeOf func(*node) tensor, boundsOf func(Graph) shape.Bounds) (tensor, error) {
	in := make([]tensor, len(n.inputs))
	for i, input := range n.inputs {
		in[i] = typeOf(input)
	}
	var graph shape.Bounds
	if n.graph.scope != nil {
		graph = boundsOf(n.graph)
	}
	t, err := n.op.infer(in, graph)
	if err == nil && len(t.Bounds) > strided.MaxRank {
		err = fmt.Errorf("the result has %d axes, want at most %d", len(t.Bounds), strided.MaxRank)
	}
	if err == nil {
		_, err = t.MaxBytes()
	}
	if err != nil {
		return t, n.fail(err)
	}
	return t, nil
}

// inferRun returns the exact type of every node, given those of the arguments.
func inferRun(nodes []*node, types []tensor, graphs func(Graph) shape.Bounds) (err error) {
	for _, n := range nodes {
		if n.op == argument {
			continue
		}
		if n.settled {
			types[n.id] = n.tensor
			continue
		}
		if types[n.id], err = inferNode(n, func(in *node) tensor { return types[in.id] }, graphs); err != nil {
			return err
		}
		for i := 0; n.op.broadcasts && i < len(n.inputs); i++ {
			// Derivatives and in-place steps were planned without this stretch.
			in, got, want := n.inputs[i], types[n.inputs[i].id].Bounds, types[n.id].Bounds
			for axis := range want {
				if !in.stretches(axis, n.Bounds) && got[axis-len(want)+len(got)] != want[axis] {
					return n.fail(fmt.Errorf("shapes %v and %v differ on axis %d, whose length is not fixed and so cannot broadcast", got, want, axis-len(want)))
				}
			}
		}
	}
	return nil
}

// mayEqual reports whether two lengths can be the same.
func mayEqual(a, b shape.Dim) bool { return a.Min <= b.Max && b.Min <= a.Max }

func withBounds(t tensor, bounds shape.Bounds) tensor { return abstract.Tensor(t.Type, bounds) }

func withAxis(t tensor, axis int, d shape.Dim) tensor {
	bounds := slices.Clone(t.Bounds)
	bounds[axis] = d
	return withBounds(t, bounds)
}

// sameFloats checks that the inputs have one float type.
func sameFloats(in ...tensor) error {
	for _, t := range in {
		if !t.Type.IsFloat() || t.Type != in[0].Type {
			return fmt.Errorf("the inputs are %v, want one float type", abstract.Sequence(in...))
		}
	}
	return nil
}

// checkAxis lets a negative axis count from the end.
func checkAxis(axis int, t tensor, extra int) (int, error) {
	rank := len(t.Bounds) + extra
	if axis < -rank || axis >= rank {
		return 0, fmt.Errorf("axis %d is out of range for shape %v", axis, t.Bounds)
	}
	return wrap(axis, rank), nil
}

func wrap(axis, rank int) int { return (axis + rank) % rank }
