package topology

import (
	"sync"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/index"
)

// A schedule is an order of the nodes in which those that share neighbours follow each other.
// It renumbers nothing: a pass that follows it finds its rows in the cache wherever they lie.

// SetSchedule takes an absent list, or a permutation of the first nodes. Any others come last. Nothing may be reading g.
func (g *Graph) SetSchedule(nodes index.List) {
	if g.shared.schedule = nodes; nodes.Absent() {
		return
	}
	for _, view := range []*Graph{g, g.Reverse()} {
		for _, t := range []abi.Target{abi.Src, abi.Dst} {
			g.shared.scheduled[view.flip][t] = sync.OnceValue(func() Grouping { return regroup(view.By(t), nodes) })
		}
	}
}

// Schedule returns that list.
func (g *Graph) Schedule() index.List { return g.shared.schedule }

// Scheduled is By for the sources or the destinations, with the rows in the order of any schedule.
func (g *Graph) Scheduled(t abi.Target) Grouping {
	if nodes := g.Schedule(); nodes.Absent() || nodes.Len() > g.Count(t) {
		return g.By(t)
	}
	return g.shared.scheduled[g.flip][t]()
}

func regroup(usual Grouping, nodes index.List) Grouping {
	g, isWide := usual.Graph, usual.Graph.Wide()
	moved := usual
	// A twin keeps the lists of the new order apart from those of the usual one.
	moved.Graph = New(g.Count(abi.Src), g.Count(abi.Dst), g.Rows(abi.Src), g.Rows(abi.Dst), g.Bipartite())
	moved.RowOrder = index.Iota(usual.Rows, isWide)
	for row := range nodes.Len() {
		moved.RowOrder.Set(row, nodes.At(row))
	}

	moved.Offsets, moved.Order = index.Make(usual.Rows+1, isWide), index.Make(usual.Positions(), isWide)
	starts, ends := usual.Offsets.Take(moved.RowOrder), usual.Offsets.Range(1, usual.Rows+1).Take(moved.RowOrder)
	position := 0
	for row := range usual.Rows {
		for old, end := starts.At(row), ends.At(row); old < end; old++ {
			moved.Order.Set(position, usual.Order.Map(old))
			position++
		}
		moved.Offsets.Set(row+1, position)
	}
	return moved
}

// Owners returns the row that each position belongs to.
func (g *Grouping) Owners() index.List {
	if g.RowOrder.Absent() {
		rows, _ := g.Stream(g.by, index.List{})
		return rows
	}
	return index.Expand(g.Offsets)
}
