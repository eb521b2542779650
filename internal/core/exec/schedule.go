package exec

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/program"
)

// FollowSchedule is for a [Host]. It takes a new pass through the nodes in the order of the graph's schedule, where
// that can pay. Each row keeps its edges in their order, and so its bits.
func FollowSchedule(p *pass, sweep program.Sweep) {
	by := sweep.Last().By
	if p.graph.Schedule().Absent() || by != abi.Src && by != abi.Dst || !p.arrays.Result.Mapping.Absent() ||
		slices.ContainsFunc(sweep, needsUsualOrder) || !slices.ContainsFunc(sweep, p.gathersFromAfar) {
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

// gathersFromAfar reports whether finding the rows in the second level repays the copy that scatters the results.
func (p *pass) gathersFromAfar(s *program.Stage) bool {
	caches := p.host.CPU.Caches
	gainsOverLast := caches.SlowLast || p.rows.Positions()/longRow >= p.graph.Count(s.By)
	return slices.ContainsFunc(s.In, func(use program.Use) bool {
		v, rowBytes := use.Value, use.Value.Width*use.Value.Type.Size()
		return v.Axis == 1-s.By && p.height(v)*rowBytes > caches.Second && (gainsOverLast || !p.fits(p.height(v), rowBytes, slabShare))
	})
}

// longRow is the number of edges from which the work at a row's end matters little.
const longRow = 16

// byDegree returns a fold with neighbouring rows sorted by their number of edges, so that the CPU foresees where each
// ends. That repays a copy of the results only for short and narrow rows in the cache. For others it returns nil.
func (p *pass) byDegree() runner {
	const window, leastRows, widestBytes = 256, 4096, 2 * abi.Line
	source, usual := p.main.inputs[p.widestGathered()], &p.rows
	if p.resultsPerEdge() || usual.Rows < leastRows || usual.Positions()/longRow >= usual.Rows || source.rowBytes() > widestBytes ||
		!p.fits(usual.Positions(), p.index.Size(), slabShare) || !p.fits(source.height, source.rowBytes(), slabShare) ||
		!slices.ContainsFunc(p.variants, p.inputsInBands().allow) {
		return nil
	}
	keys := index.Build(usual.Rows, p.graph.Wide(), func(row int) int {
		return row/window*window + min(usual.Degree(row), window-1)
	})
	_, order := index.Group(keys, usual.Rows+window, new([2]index.Room))
	if order.Absent() {
		return nil
	}

	rows, positions := usual.Moved(order)
	given := p.inputsInBands()
	for i, in := range given {
		if in.access != abi.Sequential {
			given[i].rows = in.rows.Take(positions)
		}
	}
	sorted := p.newPassCutAt(rows, p.edgeBytes, p.piece).compute(p.variants, p.main.cover, p.width, given...)
	sorted.mode, sorted.fill, sorted.scatter = p.mode, p.fill, order
	return sorted
}
