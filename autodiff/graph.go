package autodiff

import (
	"strings"

	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/topology"
	"github.com/edgewise/edgewise/internal/sys/memory"
	"github.com/edgewise/edgewise/internal/trace"
)

// A Graph stands for a graph while a [Func] is traced.
type Graph struct {
	scope *Scope
	of    trace.Graph
}

// Reverse returns the graph with every edge turned around.
func (g Graph) Reverse() Graph {
	g.of.Changes += string(trace.Reversed)
	return g
}

// WithSelfLoops returns the graph with exactly one self-loop on each destination,
// and its edges renumbered. A bipartite graph gets none, unless it is a block.
func (g Graph) WithSelfLoops() Graph {
	g.of.Changes += string(trace.Looped)
	return g
}

// DstRows takes the destinations' rows from a value with a row for each source.
// The graph must be a block, or not bipartite.
func (g Graph) DstRows(x Value) Value { return applyOn(g, trace.DstRows{}, x) }

func (s *Session) topologyOf(g trace.Graph) *topology.Graph {
	t := (*topology.Graph)(s.leaves[g.Argument].graph).OrEmpty()
	for _, change := range g.Changes {
		if change == trace.Reversed {
			t = t.Reverse()
		} else {
			t, _ = t.Looped()
		}
	}
	return t
}

// checkRoomForLoops comes before topologyOf, which builds a graph's twin with self-loops and cannot fail.
func (s *Session) checkRoomForLoops() error {
	for _, n := range s.program.nodes {
		if n.Graph == nil || !strings.ContainsRune(n.Graph.Changes, trace.Looped) {
			continue
		}
		t := (*topology.Graph)(s.leaves[n.Graph.Argument].graph).OrEmpty()
		if err := memory.CheckIndices(3, t.Count(abi.Edge)+t.Count(abi.Dst), t.Wide()); err != nil {
			return n.Fail(err)
		}
	}
	return nil
}

func versionOf(g *graph.Graph) uint64 {
	if g == nil {
		return 0
	}
	return (*topology.Graph)(g).OrEmpty().Version()
}
