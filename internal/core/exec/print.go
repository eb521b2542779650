package exec

import (
	"slices"
	"strconv"
	"strings"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/program"
)

// String lists the programs that have been compiled, and after each sweep the ways that its latest run took.
func (x *Plan) String() string {
	var lines []string
	for _, r := range slices.Concat([]*routine{x.forward}, x.gradients, x.tangents) {
		for i := 0; r != nil && i < len(r.jobs); i++ {
			sweep := program.Program{Sweeps: r.program.Sweeps[i : i+1]}
			lines = append(lines, sweep.String())
			for _, way := range ways(r.jobs[i].runner) {
				lines = append(lines, "\t- "+way)
			}
		}
	}
	return strings.Join(lines, "\n")
}

func ways(used runner) (all []string) {
	note := func(way string, isTaken bool) {
		if isTaken {
			all = append(all, way)
		}
	}
	switch used := used.(type) {
	case *trial:
		next := used.next()
		all = ways(next.runner)
		note("in another manner", next.manner != used.manner)
		note("on trial", len(used.rivals) > 0)
	case *scatter:
		note("scattered", true)
	case *streamed:
		note("streamed", true)
	case *rounded:
		all = ways(used.pass)
		note("rounded", true)
	case *linedUp:
		all = append(ways(used.sweep), "lined up")
	case *slabs:
		_, isBlocked := used.sweep.(*blocks)
		note("slabs of "+strconv.Itoa(used.slab.stride), true)
		note("unpacked", used.results != nil && used.whole.width%used.columns != 0)
		note("blocks of slabs", isBlocked)
	case *blocks:
		_, isLined := used.sweeps[0].(*linedUp)
		note("blocks of fold "+strconv.Itoa(int(used.whole.main.code.Fold)), true)
		note("blocks of heads", len(used.whole.main.cover.Offsets) > 1)
		note("blocks of a mean", used.average != nil)
		note("blocks beside a hub", used.rest != nil && used.rest.split.Pieces > 0)
		note("blocks lined up", isLined)
	case *pass:
		note("scheduled", !used.rows.RowOrder.Absent())
		note("bypassed", used.bypass != 0)
		if used.main != nil {
			_, mode := used.main.reach.Distance(used.rows.Positions(), used.manner.lookahead, used.manner.relays)
			note("relayed", mode == abi.Relay)
		}
	}
	return all
}

// MainKernel returns the symbol that the forward program is known by, once that is prepared.
func (x *Plan) MainKernel() string {
	for _, j := range x.forward.jobs {
		if j.pass.name != "" {
			return j.pass.name
		}
		if j.pass.main != nil {
			return j.pass.main.code.Name()
		}
	}
	return ""
}
