package topology

import (
	"sync"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/index"
)

// A schedule is an order of the nodes in which those that share neighbours follow each other.
// It renumbers nothing: a pass that follows it finds its rows in the cache wherever they lie.

// SetSchedule takes an absent list, or a permutation of the first nodes. Any others come last.
// Nothing may be reading g.
func (g *Graph) SetSchedule(nodes index.List) {
	g.shared.schedule = nodes
	if nodes.Absent() {
		return
	}
	for _, view := range []*Graph{g, g.Reverse()} {
		for _, t := range []abi.Target{abi.Src, abi.Dst} {
			g.shared.scheduled[view.flip][t] = sync.OnceValue(func() Grouping { return regroup(view.By(t), nodes) })
		}
	}
}

// Schedule returns the list that SetSchedule was given.
func (g *Graph) Schedule() index.List { return g.shared.schedule }

// Scheduled is By for the sources or the destinations, with the rows in the order of any schedule.
func (g *Graph) Scheduled(t abi.Target) Grouping {
	if nodes := g.Schedule(); nodes.Absent() || nodes.Len() > g.Count(t) {
		return g.By(t)
	}
	return g.shared.scheduled[g.flip][t]()
}

func regroup(usual Grouping, nodes index.List) Grouping {
	g := usual.Graph
	order := index.Iota(usual.Rows, g.Wide())
	for row := range nodes.Len() {
		order.Set(row, nodes.At(row))
	}
	moved, _ := usual.Moved(order)
	// A twin keeps the lists of the new order apart from those of the usual one.
	moved.Graph = New(g.Count(abi.Src), g.Count(abi.Dst), g.Rows(abi.Src), g.Rows(abi.Dst), g.Bipartite())
	moved.by = usual.by
	return moved
}

// Moved returns the grouping with its rows in another order, and the old position of each new one.
func (g *Grouping) Moved(order index.List) (moved Grouping, positions index.List) {
	moved = Grouping{Graph: g.Graph, Rows: g.Rows, RowOrder: order, by: abi.Edge}
	moved.Offsets = index.Make(g.Rows+1, order.Wide())
	positions = index.Make(g.Positions(), order.Wide())
	starts, ends := g.Offsets.Take(order), g.Offsets.Range(1, g.Rows+1).Take(order)
	position := 0
	for row := range g.Rows {
		for old, end := starts.At(row), ends.At(row); old < end; old++ {
			positions.Set(position, old)
			position++
		}
		moved.Offsets.Set(row+1, position)
	}
	moved.Order = g.Order.Take(positions)
	return moved, positions
}

// Owners returns the row that each position belongs to.
func (g *Grouping) Owners() index.List {
	if g.RowOrder.Absent() {
		rows, _ := g.Stream(g.by, index.List{})
		return rows
	}
	return index.Expand(g.Offsets)
}
