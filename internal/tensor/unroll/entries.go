package unroll

import (
	"slices"

	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/passes"
)

// IsSparse implements [passes.Neighbourhood].
func (m *Model) IsSparse(rows *tensor.Node) bool {
	_, isSparse := m.sparseRows(rows)
	return isSparse
}

// Entries implements [passes.Neighbourhood].
func (m *Model) Entries(rows *tensor.Node) *passes.Sparse {
	f, _ := m.sparseRows(rows)
	feed := func(what What) *tensor.Node { return m.feed(Feed{What: what, Of: f.Of, Set: f.Set}) }
	feed(Rows) // The entries are found in the table's data, at these rows.
	return &passes.Sparse{Dense: rows, Columns: feed(EntryColumns), Values: feed(EntryValues), Rows: feed(EntryRows)}
}

// sparseRows returns the table and the level, if a node is the rows of a sparse table for all nodes of a level.
func (m *Model) sparseRows(rows *tensor.Node) (_ Feed, isSparse bool) {
	if rows.Op != tensor.OpTake || rows.Args[0].Op != tensor.OpInput {
		return Feed{}, false
	}
	data := m.Feeds[rows.Args[0].Position]
	table := m.tableOf(data.Of)
	if data.What != Data || table < 0 || !m.Tables[table].IsSparse || m.Tables[table].OnEdges {
		return Feed{}, false
	}

	// Each level is a prefix of the next, so its rows may be the first of a later level's.
	list := rows.Args[1]
	for list.Op == tensor.OpSlice && list.Start == nil && list.Stride == 1 {
		list = list.Args[0]
	}
	count := slices.IndexFunc(m.Inputs, func(in *tensor.Node) bool {
		return in.IsSymbol() && in.AsSize().Equal(rows.Rows())
	})
	if list.Op != tensor.OpInput || m.Feeds[list.Position].What != Rows || count < 0 {
		return Feed{}, false
	}
	return Feed{Of: data.Of, Set: m.Feeds[count].Set}, true
}
