package exec

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/core/tiling"
	"github.com/edgewise/edgewise/internal/core/topology"
)

// FollowSchedule is for a [Host]. It takes a new sweep through the nodes in the order of the graph's schedule, where
// that can pay. Each row keeps its edges in their order, and so its bits.
func FollowSchedule(s *sweep) {
	if s.graph.Schedule().Absent() || s.by == abi.Edge || !s.arrays.Result.Mapping.Absent() ||
		slices.ContainsFunc(s.stages, needsUsualOrder) || !slices.ContainsFunc(s.stages, s.gathersFromAfar) {
		return
	}
	s.regroup(s.graph.Scheduled(s.by))
}

// regroup gives the traversal other groups of edges. A traversal whose rows were single edges keeps such rows.
func (t *traversal) regroup(groups topology.Grouping) {
	if t.rows.Offsets.Absent() {
		groups = groups.PerEdge()
	}
	t.rows = groups
	t.divide()
}

// needsUsualOrder reports whether a stage adds up rows, or shares a value with a sweep that counts on their order.
func needsUsualOrder(s *program.Stage) bool {
	isKept := func(v *program.Value) bool { return v.Axis == abi.Edge && v.Kind == program.Temporary }
	readsKept := slices.ContainsFunc(s.In, func(use program.Use) bool { return isKept(use.Value) })
	out := s.Written()
	return s.Op.IsTotal() || s.Op == program.Send || s.Op == program.Winners || s.States[1] != nil ||
		!out.Mapping.Absent() || isKept(out) || readsKept
}

// gathersFromAfar reports whether finding the rows in the second level repays the copy that scatters the results.
func (s *sweep) gathersFromAfar(stage *program.Stage) bool {
	caches := s.host.CPU.Caches
	gainsOverLast := caches.SlowLast || s.rows.Positions()/longRow >= s.graph.Count(s.by)
	return slices.ContainsFunc(stage.In, func(use program.Use) bool {
		v := use.Value
		rows, rowBytes := s.height(v), v.Width*v.Type.Size()
		return v.Axis == s.by.OtherEnd() && rows*rowBytes > caches.Second &&
			(gainsOverLast || !s.fits(rows, rowBytes, tiling.SlabShare))
	})
}

// longRow is the number of edges from which the work at a row's end matters little.
const longRow = 16

// byDegree is a strategy that sorts neighbouring rows by their number of edges, so that the CPU foresees where each
// row ends. That repays a copy of the results only for short and narrow rows in the cache. For others it returns nil.
func (p *pass) byDegree() runner {
	const window, leastRows, widestBytes = 256, 4096, 2 * abi.Line
	source := p.main.inputs[p.widestGathered()]
	usual := &p.rows
	hasShortRows := !p.resultsPerEdge() && usual.Rows >= leastRows && usual.Positions()/longRow < usual.Rows
	isCached := p.fits(usual.Positions(), p.index.Size(), tiling.SlabShare) &&
		p.fits(source.height, source.rowBytes(), tiling.SlabShare)
	if !hasShortRows || !isCached || source.rowBytes() > widestBytes ||
		!slices.ContainsFunc(p.variants, p.reorderedInputs().allow) {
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
	given := p.reorderedInputs()
	for i, in := range given {
		if in.access != abi.Sequential {
			given[i].rows = in.rows.Take(positions)
		}
	}
	sorted := p.onOtherRows(rows, p.edgeBytes).compute(p.variants, p.main.runs, p.width, given...)
	sorted.scatter = order
	return sorted
}
