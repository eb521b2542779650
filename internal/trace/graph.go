package trace

import (
	"fmt"
	"math"
	"slices"

	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/shape"
)

// Graph is an argument, or comes from one.
type Graph struct {
	Argument int
	// Changes has a letter for each step from the argument to this graph.
	Changes string
}

// The steps from one graph to another.
const (
	Reversed = 'r' // turns each edge around
	Looped   = 'l' // gives each destination one self-loop
)

// bounds returns g's sources, destinations and edges, given those of its argument.
func (g Graph) bounds(argument shape.Bounds) shape.Bounds {
	b := slices.Clone(argument)
	for _, change := range g.Changes {
		if change == Reversed {
			b[abi.Src], b[abi.Dst] = b[abi.Dst], b[abi.Src]
		} else {
			edges := b[abi.Edge].Max
			b[abi.Edge] = shape.Dim{Max: edges + min(b[abi.Dst].Max, math.MaxInt-edges)}
		}
	}
	return b
}

func checkRows(t Tensor, target abi.Target, graph shape.Bounds) error {
	if len(t.Bounds) > 0 && mayEqual(t.Bounds[0], graph[target]) {
		return nil
	}
	noun := [...]string{"sources", "destinations", "edges"}[target]
	return fmt.Errorf("shape %v does not have a row for each of the graph's %v %s", t.Bounds, graph[target], noun)
}

// DstRows is the view of the destinations' rows among the sources'.
type DstRows struct{ linear }

func (DstRows) String() string { return "DstRows" }

func (DstRows) infer(in []Tensor, graph shape.Bounds) (Tensor, error) {
	if err := checkRows(in[0], abi.Src, graph); err != nil {
		return Tensor{}, err
	}
	if graph[abi.Dst].Min > graph[abi.Src].Max {
		return Tensor{}, fmt.Errorf("the graph has %v destinations and only %v sources, so they need features of their own",
			graph[abi.Dst], graph[abi.Src])
	}
	return withAxis(in[0], 0, graph[abi.Dst]), nil
}

// Locate implements [View].
func (DstRows) Locate(in []*strided.Array, _ *strided.Array) (int, []int) { return 0, in[0].Strides() }

func (DstRows) adjoint(b *Builder, n, grad *Node, _ []bool) []*Node {
	if n.Bounds[0].Min == n.Inputs[0].Bounds[0].Max {
		return []*Node{grad}
	}
	return []*Node{b.AddShaped(Embed{}, 1, grad, n.Inputs[0])}
}
