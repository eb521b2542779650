package flow

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
)

// rebind fits a sweep's plan to other rows and indices without allocating, or reports that it needs a new one.
func (r *Runner) rebind(b *boundSweep, s *Sweep) bool {
	rows := r.length(s.Rows)
	b.isSmall = r.isSmall(b, rows)
	wantsTuning := r.host.Tunes && !b.isSmall
	if !b.canRebind || wantsTuning || len(b.stages) == 0 || b.state[0] != r.host.Threads {
		return false
	}
	// The graph of a sweep that folds has been refilled with its state, or replaced at the same address.
	if b.stages[0].By == abi.Edge {
		b.graph.SetRows(rows)
	} else if b.latest.graph != b.graph || b.latest.src != b.src {
		return false
	}
	for _, i := range b.outer {
		v := &s.Values[i]
		bound := &b.values[i]
		if v.Place == Shared && bound.count == r.arrays[v.Array].count {
			continue
		}
		bound.offset = r.length(v.Offset)
		bound.stride = r.length(v.Stride)
		if !bound.value.Mapping.Absent() {
			bound.value.Mapping = r.listOf(v, rows).entries
			bound.value.Rows = r.length(v.Height)
		}
		r.checkReach(v, bound, rows)
	}
	return r.err == nil && b.plan.Rebind()
}

// hasFixedStages reports whether the work on one row is the same in every run.
func (s *Sweep) hasFixedStages() bool {
	var sizes []Size
	for _, v := range s.Values {
		if v.Place == Sorted {
			return false
		}
		sizes = append(sizes, v.Width)
		if v.Place == Shared || v.Place == Table {
			sizes = append(sizes, v.Offset)
		}
		if v.Place == Shared {
			sizes = append(sizes, v.Stride)
		}
	}
	for _, stage := range s.Stages {
		sizes = append(sizes, stage.Dims...)
		for _, use := range append(slices.Clip(stage.In), stage.Out) {
			sizes = append(append(sizes, use.Offset), use.Strides...)
		}
	}
	return !slices.ContainsFunc(sizes, func(size Size) bool {
		return slices.ContainsFunc(size, func(t Term) bool { return len(t.Of) > 0 })
	})
}
