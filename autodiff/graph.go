package autodiff

import (
	"github.com/edgewise/edgewise/internal/frontend/symbolic"
)

// A Graph stands for a graph while a [Func] is traced.
type Graph symbolic.Graph

// Reverse returns the graph with every edge turned around.
func (g Graph) Reverse() Graph { return Graph(symbolic.Graph(g).Reverse()) }

// WithSelfLoops returns the graph with exactly one self-loop on each destination,
// and its edges renumbered. A bipartite graph gets none, unless it is a block.
func (g Graph) WithSelfLoops() Graph { return Graph(symbolic.Graph(g).WithSelfLoops()) }

// DstRows takes the destinations' rows from a value with a row for each source.
// The graph must be a block, or not bipartite.
func (g Graph) DstRows(x Value) Value { return applyOn(g, symbolic.DstRows, x) }
