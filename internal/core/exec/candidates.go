package exec

import (
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/tiling"
)

// This file lists the candidates that the autotuner times for a pass.

// Autotune is for a [Host]. The strategy that is likely to be fastest comes first,
// so a plan that runs once loses no time.
func Autotune(p *pass) runner {
	a := &autotuner{Plan: p.Plan}
	plain := a.addStrategies(p)
	for _, policy := range p.otherPolicies() {
		a.add(plain, policy)
	}
	for _, c := range append([]candidate{a.best}, a.others...) {
		if gathersManyLines(c.runner) {
			c.policy.lookahead = 2
			a.add(c.runner, c.policy)
		}
	}

	if len(a.others) == 0 {
		return a.best.runner
	}
	return a
}

// addStrategies returns the strategy that goes over the edges once, in their order.
func (a *autotuner) addStrategies(p *pass) (plain runner) {
	if !p.rows.RowOrder.Absent() { // A schedule keeps most rows in the cache by itself.
		plain = p.plainStrategy()
		a.add(plain, p.policy)
		return plain
	}

	// Blocks gather their own scalars, so they start from the pass as it is before plainStrategy.
	blocked := p.inBlocks(likely)
	a.add(blocked, p.policy)
	if blocked == nil {
		blocked = p.inBlocks(possible)
	}

	plain = p.plainStrategy()
	for _, r := range []runner{p.inSlabs(likely), p.inSlabs(possible), p, p.byDegree(), p.inStreams()} {
		if r == p {
			a.add(plain, p.policy)
		} else if r != nil {
			a.add(p.afterPregathers(r), p.policy)
		}
	}
	a.add(blocked, p.policy)
	return plain
}

// plainStrategy changes the pass to read pregathered scalars, where that pays.
func (p *pass) plainStrategy() runner {
	p.pregatherScalars()
	return p.afterPregathers(p.withRounding())
}

// otherPolicies returns the memory policies that may suit the pass better than its own.
func (p *pass) otherPolicies() (others []memoryPolicy) {
	const never = 1 << 30 // No kernel writes such a stretch at once.
	if p.main.gathersFromMemory() && p.main.code.IsVector() && p.main.code.Ignores&abi.PrefetchFar == 0 {
		other := p.policy
		other.prefetchesFar = !other.prefetchesFar
		others = append(others, other)
	}

	other := p.policy
	rowBytes := p.width * p.wide.Size()
	switch {
	case !p.isTunable() || p.fits(p.rows.Rows, rowBytes, tiling.SmallShare):
		return others
	case rowBytes%abi.Line == abi.Line/2:
		// Some CPUs write half a line past the caches as fast as a whole line.
		other.bypassBytes = abi.Line / 2
	case rowBytes%abi.Line == 0 && p.data == p.wide && p.fits(p.rows.Rows, rowBytes, tiling.SlabShare):
		// The output may stay in the cache beside the input.
		other.bypassBytes = never
	}
	return append(others, other)
}

// gathersManyLines reports whether rows of one line fill much of the last level.
// Such rows go by fast, until other programs push some of them out.
func gathersManyLines(r runner) bool {
	switch r := r.(type) {
	case *pregathered:
		return gathersManyLines(r.next)
	case *slabs:
		return gathersManyLines(r.fold)
	case *rounded:
		return gathersManyLines(r.pass)
	case *pass:
		source := r.main.inputs[r.widestGathered()]
		isOneLine := source.access == abi.Gathered && source.rowBytes() == abi.Line
		return isOneLine && !r.fits(source.height, abi.Line, tiling.SmallShare)
	}
	return false
}
