package exec

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/tiling"
)

// The choices in this file depend on the sizes of the caches. None changes a result's bits.

// odds is what the sizes predict for a way of running a pass. Only a trial can tell whether a possible gain is real.
type odds bool

const possible, likely odds = false, true

// tuned returns the way that is likely to be fastest. Only a pass of one kernel has a choice.
func (p *pass) tuned(hasChoice bool) runner {
	switch {
	case p.instead != nil:
		return p.instead
	case !hasChoice || len(p.prepare) > 0 || len(p.main.inputs) == 0:
		return p
	case p.host.Trial != nil && p.host.Tunes:
		return p.host.Trial(p)
	}
	if b := p.inBlocks(likely); b != nil {
		return b
	}
	p.lineUp()
	return p.afterLineups(p.inSlabs(likely))
}

// These are sixteenths of the last level. An array within slabShare stays in it beside the indices
// and the output, and one beyond spillShare does not. One beyond smallShare pushes others out.
const smallShare, slabShare, spillShare, wholeCache = 2, 6, 7, 16

func (x *Plan) fits(rows, rowBytes, share int) bool {
	return rows <= x.host.CPU.Caches.Last/wholeCache*share/max(rowBytes, 1)
}

// isTunable reports whether the pass folds whole rows, of a cache line or more.
func (p *pass) isTunable() bool {
	main := p.main
	return p.host.Tunes && !main.code.Output.Uniform && !p.resultsPerEdge() &&
		len(main.cover.Offsets) == 1 && main.cover.Length == p.width && p.width*p.wide.Size() >= abi.Line
}

// linesUp reports whether to gather the input in a pass of its own.
func (p *pass) linesUp(in input) bool {
	return p.isTunable() && in.width == 1 && in.dtype.IsFloat() && in.access == abi.Gathered && !p.fits(in.height, in.dtype.Size(), 1)
}

// slabBytes returns the width of the slabs in which to gather the source, or 0 if they would not pay.
func (p *pass) slabBytes(source input, least odds) int {
	// Packing pays if each row is gathered often enough. At the lower bound it
	// only does for an array beyond a fast cache, whose results need no unpacking.
	const leastReuse, ampleReuse = 8, 20
	rows, share := source.height, slabShare
	switch {
	case !p.isTunable() || source.access != abi.Gathered || source.width != p.width:
		return 0
	case p.fits(rows, source.rowBytes(), spillShare) || p.rows.Positions()/leastReuse < rows || isLocal(source.rows, rows):
		return 0
	case least == possible:
		share *= 2
	case p.rows.Positions()/ampleReuse < rows && (p.host.CPU.Caches.SlowLast || p.fits(rows, source.rowBytes(), wholeCache) || source.rowBytes()%abi.Line != 0):
		return 0
	}
	// Every sweep reads the other inputs again, so they must be scalars.
	wide := 0
	for _, in := range p.main.inputs {
		if in.width != 1 {
			wide++
		}
	}
	for bytes := burstBytes; bytes >= abi.Line && wide == 1; bytes /= 2 {
		if 2*bytes <= source.rowBytes() && p.fits(rows, bytes, share) {
			return bytes
		}
	}
	return 0
}

// isLocal reports whether nearby positions mostly read nearby rows, as in a
// mesh or a well-ordered graph. Those are in the cache without any help.
func isLocal(stream index.List, rows int) bool {
	const samples, apart = 512, 256
	near := 0
	for i := 0; i < samples && stream.Len() > apart; i++ {
		position := i * ((stream.Len() - apart) / samples)
		if distance := stream.At(position+apart) - stream.At(position); max(distance, -distance) < rows/16 {
			near++
		}
	}
	return near > samples/2
}

// gathersFromMemory reports whether the step's rows are beyond the caches.
func (s *step) gathersFromMemory() bool {
	for i, port := range s.code.Inputs {
		if in := s.inputs[i]; port.GathersRows() && !s.pass.fits(in.height, in.rowBytes(), slabShare) {
			return true
		}
	}
	return false
}

// blockRows returns how many of the source's rows to gather from at a time, or 0 if blocks would not pay.
func (p *pass) blockRows(source input, least odds) int {
	rows := p.blockRowsOf(source.height, max(source.stride, source.rowBytes()), least)
	if rows == 0 || !p.host.Tunes || source.access != abi.Gathered || isLocal(source.rows, source.height) {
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
func (p *pass) blockRowsOf(height, rowBytes int, least odds) int {
	// Each block visits every row of the output. That pays sooner where the last level is slow.
	leastEdgesPerVisit, visited := 16, p.rows.Rows
	if least == possible || p.host.CPU.Caches.SlowLast {
		leastEdgesPerVisit = 6
	}
	if p.resultsPerEdge() {
		visited = p.graph.Count(abi.Dst)
	}
	most := p.host.CPU.Caches.Second / 2 / max(rowBytes, 1)
	if rowBytes < abi.Line || most == 0 || height <= 2*most {
		return 0
	}
	blocks := (height + most - 1) / most
	if p.rows.Positions()/blocks/leastEdgesPerVisit < max(visited, 1) {
		return 0
	}
	return (height + blocks - 1) / blocks
}

// leastFetch returns how little a call may prefetch, for the arrays now bound.
// Others bound later get the same result, only more slowly.
func (s *step) leastFetch(t *tiling.Call) abi.Fetch {
	fetch := abi.FetchEnds
	for i, port := range s.code.Inputs {
		switch in := s.inputs[i]; {
		case !port.GathersRows():
		case (int(uintptr(in.base))|in.stride|t.In[i])%abi.Line != 0:
			return abi.FetchAll
		case in.height == 0 || s.pass.host.CPU.Caches.SlowLast || !s.pass.fits(in.height, in.stride, slabShare):
			fetch = abi.FetchLines
		}
	}
	return fetch
}

// bypass returns abi.Bypass if writing out would push the inputs out of the cache,
// and could go past it: a line that is also read is there already.
func (s *step) bypass(out *Buffer) abi.Mode {
	p, rows := s.pass, s.pass.rows.Rows
	if p.resultsPerEdge() {
		rows = p.rows.Positions()
	}
	isRead := slices.ContainsFunc(s.inputs, func(in input) bool { return in.Buffer == out })
	isLarge := out.copies == nil && !p.fits(rows, out.stride, smallShare)
	if isRead || !isLarge || !tiling.CanBypass(&s.code, s.tiles, uintptr(out.base), out.stride, p.manner.bypassBytes) {
		return 0
	}
	return abi.Bypass
}
