package exec

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/tiling"
)

// The choices in this file depend on the sizes of the caches. None of them changes a result's bits.

// chance is what the sizes predict for a strategy. Only the autotuner can tell whether a possible gain is real.
type chance bool

const possible, likely chance = false, true

// hasStrategies reports whether the pass is one plain kernel, for which a strategy can stand in.
func (p *pass) hasStrategies() bool {
	return p.stage.IsPlain && p.main != nil && len(p.actions) == 0 && len(p.main.inputs) > 0 && p.saved[1] == nil
}

// chooseStrategy returns an autotuner if the host has one, and else the strategy that is likely to be fastest.
func (p *pass) chooseStrategy() runner {
	if p.host.Autotune != nil && p.host.Tunes {
		return p.host.Autotune(p)
	}
	if blocked := p.inBlocks(likely); blocked != nil {
		return blocked
	}
	p.pregatherScalars()
	return p.afterPregathers(p.inSlabs(likely))
}

func (x *Plan) fits(rows, rowBytes int, share tiling.Share) bool {
	return share.Holds(&x.host.CPU.Caches, rows, rowBytes)
}

// isTunable reports whether the pass folds whole rows, of a cache line or more.
func (p *pass) isTunable() bool {
	main := p.main
	return p.host.Tunes && !main.code.Output.Uniform && !p.resultsPerEdge() &&
		len(main.runs.Offsets) == 1 && main.runs.Length == p.width && p.width*p.wide.Size() >= abi.Line
}

// shouldPregather reports whether to gather the input in a pass of its own.
func (p *pass) shouldPregather(in input) bool {
	isScalar := in.width == 1 && in.dtype.IsFloat()
	isLarge := !p.fits(in.height, in.dtype.Size(), tiling.ScalarShare)
	return p.isTunable() && isScalar && in.access == abi.Gathered && isLarge
}

// slabBytes returns the width of the slabs in which to gather the source, or 0 if slabs would not pay.
func (p *pass) slabBytes(source input, least chance) int {
	// The pass of every slab reads the other inputs again, so those must be scalars.
	wideInputs := 0
	for _, in := range p.main.inputs {
		if in.width != 1 {
			wideInputs++
		}
	}
	if !p.isTunable() || source.access != abi.Gathered || source.width != p.width || wideInputs != 1 {
		return 0
	}
	return tiling.SlabBytes(&p.host.CPU.Caches, source.rows, source.height, source.rowBytes(), least == possible)
}

// gathersFromMemory reports whether the step's rows are beyond the caches.
func (s *step) gathersFromMemory() bool {
	for i, port := range s.code.Inputs {
		if in := s.inputs[i]; port.GathersRows() && !s.pass.fits(in.height, in.rowBytes(), tiling.SlabShare) {
			return true
		}
	}
	return false
}

// blockRows returns how many of the source's rows to gather from at a time, or 0 if blocks would not pay.
func (p *pass) blockRows(source input, least chance) int {
	rows := p.blockRowsOf(source.height, max(source.stride, source.rowBytes()), least)
	if rows == 0 || !p.host.Tunes || source.access != abi.Gathered || tiling.IsLocal(source.rows, source.height) {
		return 0
	}
	// Another wide input would push the block out again.
	for _, in := range p.main.inputs {
		if in.Buffer != source.Buffer && in.access != abi.Ordered && in.rowBytes() >= abi.Line {
			return 0
		}
	}
	return rows
}

// blockRowsOf shares out an array in blocks that fill half the second-level cache, if the graph is dense enough.
func (p *pass) blockRowsOf(height, rowBytes int, least chance) int {
	// Each block visits every row of the output. That pays sooner where the last level is slow.
	leastEdgesPerVisit := 16
	if least == possible || p.host.CPU.Caches.SlowLast {
		leastEdgesPerVisit = 6
	}
	visited := p.rows.Rows
	if p.resultsPerEdge() {
		visited = p.graph.Count(abi.Dst)
	}
	most := p.host.CPU.Caches.Second / 2 / max(rowBytes, 1)
	if rowBytes < abi.Line || most == 0 || height <= 2*most {
		return 0
	}
	count := ceilDiv(height, most)
	if p.rows.Positions()/count/leastEdgesPerVisit < max(visited, 1) {
		return 0
	}
	return ceilDiv(height, count)
}

func ceilDiv(n, d int) int { return (n + d - 1) / d }

// leastFetch returns how little a call may prefetch, for the arrays now bound.
// Arrays that are bound later get the same result, only more slowly.
func (s *step) leastFetch(t *tiling.Call) abi.Fetch {
	fetch := abi.FetchEnds
	for i, port := range s.code.Inputs {
		switch in := s.inputs[i]; {
		case !port.GathersRows():
		case (int(uintptr(in.base))|in.stride|t.In[i])%abi.Line != 0:
			return abi.FetchAll
		case in.height == 0 || s.pass.host.CPU.Caches.SlowLast || !s.pass.fits(in.height, in.stride, tiling.SlabShare):
			fetch = abi.FetchLines
		}
	}
	return fetch
}

// bypass returns abi.Bypass if writing out would push the inputs out of the cache, and can go past the cache.
// An output that is also read cannot, as its lines are in the cache already.
func (s *step) bypass(out *Buffer) abi.Mode {
	p := s.pass
	rows := p.rows.Rows
	if p.resultsPerEdge() {
		rows = p.rows.Positions()
	}
	if out.copies != nil || p.fits(rows, out.stride, tiling.SmallShare) {
		return 0
	}
	isRead := slices.ContainsFunc(s.inputs, func(in input) bool { return in.Buffer == out })
	if isRead || !tiling.CanBypass(&s.code, s.tiles, uintptr(out.base), out.stride, p.policy.bypassBytes) {
		return 0
	}
	return abi.Bypass
}
