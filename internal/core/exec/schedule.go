package exec

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/program"
)

// FollowSchedule is for a [Host]. It takes a new pass through the nodes in the order of the graph's schedule, where
// that can pay. Each row keeps its edges in their order, and so its bits.
func FollowSchedule(p *pass, sweep program.Sweep) {
	by := sweep.Last().By
	if p.graph.Schedule().Absent() || by != abi.Src && by != abi.Dst || !p.arrays.Result.Mapping.Absent() ||
		slices.ContainsFunc(sweep, needsUsualOrder) || !slices.ContainsFunc(sweep, p.gathersBeyondSecondLevel) {
		return
	}
	isPerEdge := p.rows.Offsets.Absent()
	if p.rows = p.graph.Scheduled(by); isPerEdge {
		p.rows = p.rows.PerEdge()
	}
	p.divide()
}

// needsUsualOrder reports whether a stage adds up rows, or shares a value with a sweep that counts on their order.
func needsUsualOrder(s *program.Stage) bool {
	isKept := func(v *program.Value) bool { return v.Axis == abi.Edge && v.Kind == program.Temporary }
	out := s.Written()
	return s.IsTotal() || s.Op == program.Send || s.Op == program.Winners || s.States[1] != nil ||
		!out.Mapping.Absent() || isKept(out) || slices.ContainsFunc(s.In, func(use program.Use) bool { return isKept(use.Value) })
}

func (p *pass) gathersBeyondSecondLevel(s *program.Stage) bool {
	return slices.ContainsFunc(s.In, func(use program.Use) bool {
		v := use.Value
		return v.Axis == 1-s.By && p.height(v)*v.Width*v.Type.Size() > p.host.CPU.Caches.Second
	})
}
