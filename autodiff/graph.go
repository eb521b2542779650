package autodiff

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/abi"
	"github.com/edgewise/edgewise/internal/strided"
	"github.com/edgewise/edgewise/internal/topology"
	"github.com/edgewise/edgewise/shape"
)

// A Graph stands for a graph while a [Func] is traced.
type Graph struct {
	scope    *Scope
	argument int
	// changes has a letter for each step from the argument to this graph.
	changes string
}

const reversed, looped = 'r', 'l'

// Reverse returns the graph with every edge turned around.
func (g Graph) Reverse() Graph {
	g.changes += string(reversed)
	return g
}

// WithSelfLoops returns the graph with exactly one self-loop on each destination,
// and its edges renumbered. A bipartite graph gets none, unless it is a block.
func (g Graph) WithSelfLoops() Graph {
	g.changes += string(looped)
	return g
}

// DstRows takes the destinations' rows from a value with a row for each source.
// The graph must be a block, or not bipartite.
func (g Graph) DstRows(x Value) Value {
	op := &operator{
		name: "DstRows", keepsOrder: true, sharesNodes: true, tangent: linear,
		infer: func(in []tensor, graph shape.Bounds) (tensor, error) {
			err := checkRows(in[0], abi.Src, graph)
			if err != nil || graph[abi.Dst].Min > graph[abi.Src].Max {
				return tensor{}, cmp.Or(err, fmt.Errorf("the graph has %v destinations and only %v sources, so they need features of their own", graph[abi.Dst], graph[abi.Src]))
			}
			return withAxis(in[0], 0, graph[abi.Dst]), nil
		},
		view: func(in *strided.Array, _ *site) (int, []int) { return 0, in.Strides() },
		adjoint: func(b *builder, n, grad *node, _ []bool) []*node {
			if rows := n.Bounds[0]; rows.Min == n.inputs[0].Bounds[0].Max {
				return []*node{grad}
			}
			return []*node{b.addShaped(embedOp(0, 0), 1, grad, n.inputs[0])}
		},
	}
	return recordOn(g, func(s *Scope, in []*node) *node { return s.insert(&node{op: op, graph: g, inputs: in}) }, x)
}

// bounds returns g's sources, destinations and edges, given those of its argument.
func (g Graph) bounds(argument shape.Bounds) shape.Bounds {
	b := slices.Clone(argument)
	for _, change := range g.changes {
		if change == reversed {
			b[abi.Src], b[abi.Dst] = b[abi.Dst], b[abi.Src]
		} else {
			edges := b[abi.Edge].Max
			b[abi.Edge] = shape.Dim{Max: edges + min(b[abi.Dst].Max, math.MaxInt-edges)}
		}
	}
	return b
}

func (s *Session) topologyOf(g Graph) *topology.Graph {
	t := (*topology.Graph)(s.leaves[g.argument].graph).OrEmpty()
	for _, change := range g.changes {
		if change == reversed {
			t = t.Reverse()
		} else {
			t, _ = t.Looped()
		}
	}
	return t
}

func versionOf(g *graph.Graph) uint64 {
	if g == nil {
		return 0
	}
	return (*topology.Graph)(g).OrEmpty().Version()
}
