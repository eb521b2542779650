package exec

import (
	"slices"
	"strconv"
	"strings"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/program"
)

// String lists the programs that have been compiled, and after each sweep the strategies that its next run takes.
func (x *Plan) String() string {
	var lines []string
	for _, r := range append([]*routine{x.forward}, x.gradients...) {
		if r == nil {
			continue
		}
		for _, s := range r.sweeps {
			one := program.Program{Sweeps: []program.Sweep{s.stages}}
			lines = append(lines, one.String())
			for _, note := range s.describe() {
				lines = append(lines, "\t- "+note)
			}
		}
	}
	return strings.Join(lines, "\n")
}

func (s *sweep) describe() (notes []string) {
	if s.strategy != nil {
		return describe(s.strategy)
	}
	for _, p := range s.passes {
		notes = append(notes, describe(p)...)
	}
	slices.Sort(notes)
	return slices.Compact(notes)
}

// describe names a strategy and its variations. The autotuner tells its candidates apart by these names.
func describe(used runner) (notes []string) {
	note := func(text string, isTrue bool) {
		if isTrue {
			notes = append(notes, text)
		}
	}
	switch used := used.(type) {
	case *autotuner:
		next := used.next()
		notes = describe(next.runner)
		note("with another memory policy", next.policy != used.policy)
		note("autotuning", len(used.others) > 0)
	case *scatter:
		note("scattered", true)
	case *streamed:
		note("streamed", true)
	case *rounded:
		notes = append(describe(used.pass), "rounded")
	case *pregathered:
		notes = append(describe(used.next), "pregathered")
	case *slabs:
		_, isBlocked := used.fold.(*blocks)
		note("slabs of "+strconv.Itoa(used.slab.stride), true)
		note("unpacked", used.results != nil && used.whole.width%used.columns != 0)
		note("blocks of slabs", isBlocked)
	case *blocks:
		_, isPregathered := used.parts[0].(*pregathered)
		note("blocks of fold "+strconv.Itoa(int(used.whole.main.code.Fold)), true)
		note("blocks of heads", len(used.whole.main.runs.Offsets) > 1)
		note("blocks of a mean", used.average != nil)
		note("blocks beside a hub", used.rest != nil && used.rest.split.Pieces > 0)
		note("blocks pregathered", isPregathered)
	case *pass:
		note("scheduled", !used.rows.RowOrder.Absent())
		note("bypassed", used.bypass != 0)
		if used.main != nil {
			policy := used.policy
			_, mode := used.main.prefetch.Distance(used.rows.Positions(), policy.lookahead, policy.prefetchesFar)
			note("prefetched from far", mode == abi.PrefetchFar)
		}
	}
	return notes
}

// MainKernel returns the symbol that the forward program is known by, once that program is prepared.
func (x *Plan) MainKernel() string {
	for _, s := range x.forward.sweeps {
		if s.kernel != "" {
			return s.kernel
		}
	}
	return ""
}
