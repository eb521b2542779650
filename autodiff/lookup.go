package autodiff

import (
	"iter"
	"slices"

	"github.com/edgewise/edgewise/internal/trace"
	"github.com/edgewise/edgewise/ndarray"
)

// lookup is one use of a table: the rows at an index, and their gradient.
type lookup struct{ index, rows, grad *trace.Node }

// Lookup is [Scope.Param] and then [Value.Gather], for a table of which a run reads few rows. In reverse
// mode its gradient is kept for those rows alone, in [Session.RowGrads], so no step takes time for the others.
//
// A table that the function also takes as a Param has the usual gradient in [Session.Grad] instead.
func (s *Scope) Lookup(table *ndarray.Array, index Value) Value {
	isDense := func(l *leaf) bool { return l.parameter == table && l.lookups == nil }
	if !s.sparseRows || !raw(table).Valid() || !raw(table).Type().IsFloat() || slices.ContainsFunc(s.leaves, isDense) {
		return s.Param(table).Gather(index)
	}
	whole := s.capture(table, constant)
	rows := whole.Gather(index)
	if rows.node != nil {
		whole.leaf.lookups = append(whole.leaf.lookups, lookup{index: s.resolve(index), rows: rows.node})
	}
	return rows
}

// keepRowGrads gives each lookup's gradient a buffer of the session's, and its index too, which may be the caller's.
func (l *leaf) keepRowGrads(b *trace.Builder, grads trace.Changes) {
	l.lookups = slices.DeleteFunc(l.lookups, func(use lookup) bool { return grads[use.rows] == nil })
	for i := range l.lookups {
		use := &l.lookups[i]
		use.index, use.grad = b.OwnMemory(use.index), b.OwnMemory(grads[use.rows])
	}
}

// RowGrads yields, for each [Scope.Lookup] in a table, its index and the gradient of its rows from the last pullback.
// The table's gradient is the sum of those rows, each at its place in the index. A place may come several times.
func (s *Session) RowGrads(table *ndarray.Array) iter.Seq2[*ndarray.Array, *ndarray.Array] {
	return func(yield func(index, grad *ndarray.Array) bool) {
		leaf := s.indexOf(table)
		if leaf < 0 || s.busy.Load() || !s.ran || !s.pulledBack {
			return
		}
		for _, use := range s.program.leaves[leaf].lookups {
			if !yield((*ndarray.Array)(s.arrays[use.index.ID]), (*ndarray.Array)(s.arrays[use.grad.ID])) {
				return
			}
		}
	}
}
