package sweep

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/topology"
)

// Stream lists the row of an array that a sweep reads at each of its positions. All entries have been checked.
type Stream struct {
	entries index.List
	access  abi.Access
	// height counts the rows that the entries may lead to.
	height int
	room   index.Room
}

// Index is a list of rows as the model gives it, and perhaps its places sorted by those rows.
type Index struct {
	// InOrder serves a sweep that does not sort its rows.
	InOrder Stream

	// graph is set if the index is an end of a given graph, whose sorted edges all models and runs share.
	graph *topology.Graph
	end   abi.Target
	// own is the graph that sorts any other index.
	own topology.Graph

	groups topology.Grouping
	// places leads from a position among the groups to its place in the index. Its list is absent if they are equal.
	places Stream
	// generation changes with the groups.
	generation int
}

// SetIndex checks and copies the entries of an index.
func (s *State) SetIndex(x *Index, entries []int64, b flow.Bounds) {
	if index.NeedsWide(len(entries), b.Rows) {
		s.Check(flow.ErrTooManyRows)
	}
	if !s.demand(b.Rows >= 0) {
		return
	}
	x.graph = nil
	x.InOrder.height = b.Rows
	x.InOrder.entries = x.InOrder.room.Reserve(len(entries), false)
	s.Check(b.Check(flow.Narrow(index.Entries[int32](x.InOrder.entries), entries, b.Rows)))
}

// SetEnd makes an index the sources or the destinations of a graph, without a copy.
func (s *State) SetEnd(x *Index, e *Edges, end abi.Target, b flow.Bounds) {
	if index.NeedsWide(b.Rows) {
		s.Check(flow.ErrTooManyRows)
	}
	if !s.demand(b.Rows >= 0) {
		return
	}
	x.graph = e.graph
	x.end = end
	x.InOrder.height = b.Rows
	x.InOrder.entries = e.graph.Rows(end)
	if e.graph.Count(end) == b.Rows {
		return
	}
	// The graph has other nodes than the model has rows, so neither its check nor its groups hold.
	x.graph = nil
	if entries := index.Entries[int32](x.InOrder.entries); len(entries) > 0 {
		s.Check(b.Check(0, int64(slices.Max(entries))))
	}
}

// Sort groups the places of an index by their entries.
func (s *State) Sort(x *Index) {
	if s.err != nil {
		return
	}
	entries := x.InOrder.entries
	if x.graph != nil {
		x.groups = x.graph.By(x.end)
	} else {
		x.own.Refill(x.InOrder.height, x.InOrder.height, entries, entries, false)
		x.groups = x.own.By(abi.Dst)
	}
	x.generation++

	x.places = Stream{entries: x.groups.Order, height: entries.Len()}
}

// mostReserved bounds the lists that get memory only because a later run may need them.
const mostReserved = 1 << 20

// Reorder puts the entries of an index into the order of a sorted index, which may be the same.
func (s *State) Reorder(to *Stream, x, by *Index) {
	entries := x.InOrder.entries
	if s.err != nil || !s.demand(entries.Len() == by.InOrder.entries.Len()) {
		return
	}
	to.height = x.InOrder.height
	to.access = abi.Gathered
	if x == by {
		to.access = abi.Ordered
	}
	if x.graph != nil && x.graph == by.graph {
		to.entries, _ = by.groups.Stream(x.end, index.List{})
		return
	}
	if entries.Len() <= mostReserved {
		to.room.Reserve(entries.Len(), false)
	}
	to.entries = entries.TakeInto(&to.room, by.groups.Order)
}
