package exec

import "github.com/edgewise/edgewise/internal/core/abi"

// This file lists the ways that enter a pass's trial.

// Trial is for a [Host]. The way that is likely to be fastest comes first, so a plan that runs once loses no time.
func Trial(p *pass) runner {
	t := &trial{Plan: p.Plan}
	plain := t.enterRunners(p)
	for _, m := range p.otherManners() {
		t.enter(plain, m)
	}
	for _, w := range append([]way{t.best}, t.rivals...) {
		if w.manner.lookahead = 2; gathersManyLines(w.runner) {
			t.enter(w.runner, w.manner)
		}
	}

	if len(t.rivals) == 0 {
		return t.best.runner
	}
	return t
}

// enterRunners returns the one that sweeps the edges once, in their order.
func (t *trial) enterRunners(p *pass) (plain runner) {
	if !p.rows.RowOrder.Absent() { // A schedule keeps most rows in the cache by itself.
		plain = p.afterLineups(p.lineUp().withRounding())
		t.enter(plain, p.manner)
		return plain
	}

	blocked := p.inBlocks(likely)
	t.enter(blocked, p.manner)
	if blocked == nil {
		blocked = p.inBlocks(possible)
	}

	plain = p.afterLineups(p.lineUp().withRounding())
	for _, r := range []runner{p.inSlabs(likely), p.inSlabs(possible), p, p.byDegree(), p.inStreams()} {
		if r == p {
			t.enter(plain, p.manner)
		} else if r != nil {
			t.enter(p.afterLineups(r), p.manner)
		}
	}
	t.enter(blocked, p.manner)
	return plain
}

// otherManners returns those that may suit the pass better than its own.
func (p *pass) otherManners() (others []manner) {
	const never = 1 << 30 // No kernel writes such a stretch at once.
	if other := p.manner; p.main.gathersFromMemory() && p.main.code.IsVector() && p.main.code.Ignores&abi.Relay == 0 {
		other.relays = !other.relays
		others = append(others, other)
	}

	other, rowBytes := p.manner, p.width*p.wide.Size()
	switch {
	case !p.isTunable() || p.fits(p.rows.Rows, rowBytes, smallShare):
		return others
	case rowBytes%abi.Line == abi.Line/2: // Some CPUs write half a line past the caches as fast as a whole one.
		other.bypassBytes = abi.Line / 2
	case rowBytes%abi.Line == 0 && p.data == p.wide && p.fits(p.rows.Rows, rowBytes, slabShare): // The output may stay beside the input.
		other.bypassBytes = never
	}
	return append(others, other)
}

// gathersManyLines reports whether rows of one line fill much of the last level. They go by fast, until other programs push some out.
func gathersManyLines(r runner) bool {
	switch r := r.(type) {
	case *linedUp:
		return gathersManyLines(r.sweep)
	case *slabs:
		return gathersManyLines(r.sweep)
	case *rounded:
		return gathersManyLines(r.pass)
	case *pass:
		source := r.main.inputs[r.widestGathered()]
		return source.access == abi.Gathered && source.rowBytes() == abi.Line && !r.fits(source.height, abi.Line, smallShare)
	}
	return false
}
