package flow

import (
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/program"
)

// ranks holds each entry's place among the equal entries of an index, for one generation of the index.
type ranks struct {
	places       index.List
	room, counts index.Room
	generation   int
}

// leavesRanksToPlan reports whether the executor counts a sweep's ranks. It then has them in the order of the sweep,
// and can scatter from the winners. But such a plan cannot be fitted to another graph.
func (r *Runner) leavesRanksToPlan(b *boundSweep, s *Sweep) bool {
	return r.isKernel || b.tunes && s.Stages[0].Op == program.Scatter
}

// ranksOf returns the elements of a Ranked value, in the order of its index.
func (r *Runner) ranksOf(known *ranks, v *Value, t dtype.Type, rows int) index.List {
	l := r.listOf(v, rows)
	if known.generation == l.generation || r.err != nil {
		return known.places
	}
	isWide := t == dtype.I64
	counts := known.counts.Make(r.length(v.Height), isWide)
	for row := range counts.Len() {
		counts.Set(row, 0)
	}
	known.places = known.room.Make(rows, isWide)
	for i := range rows {
		row := l.entries.At(i)
		known.places.Set(i, counts.At(row))
		counts.Set(row, counts.At(row)+1)
	}
	known.generation = l.generation
	return known.places
}
