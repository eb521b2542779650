package topology

import (
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/index"
)

// Grouping puts a graph's edges in the order of the rows that they belong to.
// Within a row they keep their numbers' order.
type Grouping struct {
	Graph *Graph
	Rows  int
	// Row r owns the positions from Offsets[r] up to Offsets[r+1]. If Offsets
	// is absent, each position is a row.
	Offsets index.List
	// Order holds the edge at each position. If it is absent, edge p is at position p.
	Order index.List
	// RowOrder, unless it is absent, holds the node that each row stands for.
	RowOrder index.List

	// by is the end whose cached lists match Order, or abi.Edge if neither does.
	by abi.Target
}

// By groups the edges by source or by destination, or makes each edge a row.
func (g *Graph) By(t abi.Target) Grouping {
	grouping := Grouping{Graph: g, Rows: g.Count(t), by: t}
	if t != abi.Edge {
		e := g.end(t)
		e.grouped.Do(func() {
			if g.shared.beforeSort != nil {
				g.shared.beforeSort(g, e)
			}
			if g.shared.lender == nil {
				e.offsets, e.order = index.Group(g.Rows(t), e.count, &e.rooms)
				return
			}
			var others index.List
			e.offsets, others, e.order = g.shared.lender(t ^ g.flip)
			e.other.set(others)
		})
		grouping.Offsets, grouping.Order = e.offsets, e.order
	}
	return grouping
}

// reserveAll makes room for the lists that only sorted edges need, and for those that only unsorted edges need.
func reserveAll(g *Graph, e *end) {
	for _, room := range [...]*index.Room{&g.shared.counting.room, &e.rooms[1], &e.own.room, &e.other.room} {
		room.Reserve(g.shared.count+1, g.Wide())
	}
}

// ByKey groups the edges by any row numbers, leaving out those keyed index.Skip.
func (g *Graph) ByKey(keys index.List, rows int) Grouping {
	grouping := Grouping{Graph: g, Rows: rows, by: abi.Edge}
	grouping.Offsets, grouping.Order = index.Group(keys, rows, new([2]index.Room))
	return grouping
}

// Items returns n rows of one position each, for a pass that reads no edges.
func (g *Graph) Items(n int) Grouping { return Grouping{Graph: g, Rows: n, by: abi.Edge} }

// PerEdge returns the same order with each position as a row.
func (g Grouping) PerEdge() Grouping {
	g.Rows = g.Positions()
	g.Offsets = index.List{}
	return g
}

// Positions returns the number of edges that are not left out.
func (g *Grouping) Positions() int { return g.Offset(g.Rows) }

// Offset returns the first position of a row.
func (g *Grouping) Offset(row int) int { return g.Offsets.Map(row) }

// Degree returns the number of edges in a row.
func (g *Grouping) Degree(row int) int { return g.Offset(row+1) - g.Offset(row) }

// Stream returns the row of an operand to read at each position, and how that
// list moves. The mapping may be absent. The list of a Sequential stream is absent.
func (g *Grouping) Stream(t abi.Target, mapping index.List) (index.List, abi.Access) {
	var rows index.List
	access := abi.Gathered
	switch {
	case t == abi.Edge && g.Order.Absent():
		access = abi.Sequential
	case t == abi.Edge:
		rows = g.Order
	case g.by == abi.Edge:
		rows = g.Graph.Rows(t).Take(g.Order)
	case g.by == t:
		rows = g.sorted(&g.Graph.end(t).own, t)
		access = abi.Ordered
	default:
		rows = g.sorted(&g.Graph.end(g.by).other, t)
	}
	if !mapping.Absent() {
		return mapping.Take(rows), abi.Gathered
	}
	return rows, access
}

// sorted returns one end's nodes in the grouping's order, from the cache.
func (g *Grouping) sorted(cache *lazyList, t abi.Target) index.List {
	return cache.get(func(room *index.Room) index.List { return g.Graph.Rows(t).TakeInto(room, g.Order) })
}

// PositionsByDst lists, in the order of the sources, each edge's position in that of the destinations.
func (g *Graph) PositionsByDst() index.List {
	return g.end(abi.Src).crossing.get(func(*index.Room) index.List {
		var positions index.List
		if order := g.By(abi.Dst).Order; !order.Absent() {
			positions = index.Make(order.Len(), order.Wide())
			for position := range order.Len() {
				positions.Set(order.At(position), position)
			}
		}
		return positions.Take(g.By(abi.Src).Order)
	})
}
