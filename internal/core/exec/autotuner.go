package exec

import (
	"context"
	"slices"
	"time"

	"github.com/edgewise/edgewise/internal/core/sched"
)

// autotuner stands in for a pass that has several strategies, which all give the same bits.
// It times one candidate in each of its first runs, and then keeps the fastest.
type autotuner struct {
	*Plan
	// partner is the other plan of a layer.
	partner *Plan
	// best is the candidate to beat. The first of the others is being timed.
	best   candidate
	others []candidate
	// isRetiming is true once that candidate has beaten the best, which then gets further runs.
	isRetiming bool
	hasRun     bool
}

// candidate is a strategy with its memory policy, and its timings.
type candidate struct {
	runner
	policy   memoryPolicy
	runs     int
	shortest time.Duration
}

const (
	// timedRuns gives each candidate a second run, since its first may meet fresh memory.
	timedRuns = 2
	// A candidate that takes hopeless times as long as the best gets no second run.
	hopeless = 2
	// A winner takes at most this share of the best's time, so that noise seldom overrules the sizes of the caches.
	winningShare = 0.96
)

// add passes over nil, and over a candidate that the autotuner has already.
func (a *autotuner) add(r runner, policy memoryPolicy) {
	isSame := func(c candidate) bool { return c.policy == policy && slices.Equal(describe(c.runner), describe(r)) }
	switch {
	case r == nil:
	case a.best.runner == nil:
		a.best = candidate{runner: r, policy: policy}
	case !isSame(a.best) && !slices.ContainsFunc(a.others, isSame):
		a.others = append(a.others, candidate{runner: r, policy: policy})
	}
}

// next returns the candidate that the next run takes.
func (a *autotuner) next() *candidate {
	if a.best.runs < timedRuns || len(a.others) == 0 {
		return &a.best
	}
	return &a.others[0]
}

func (a *autotuner) run(ctx context.Context, out *Buffer, adds bool) error {
	if a.isDryRun { // This autotuner is a part of a candidate of another.
		a.dryRun(ctx, out, adds)
		return a.runCandidate(ctx, &a.best, out, adds)
	}
	c := a.next()
	start := time.Now()
	if err := a.runCandidate(ctx, c, out, adds); err != nil || len(a.others) == 0 {
		return err
	}
	c.record(time.Since(start))

	if a.hasRun {
		a.decide()
	} else {
		a.hasRun = true
		a.dryRun(ctx, out, adds)
	}
	return nil
}

func (c *candidate) record(took time.Duration) {
	if c.shortest == 0 || took < c.shortest {
		c.shortest = took
	}
	c.runs++
}

func (a *autotuner) runCandidate(ctx context.Context, c *candidate, out *Buffer, adds bool) error {
	usual := a.policy
	a.policy = c.policy
	defer func() { a.policy = usual }()
	return c.run(ctx, out, adds)
}

// decide drops the best or the candidate that is being timed, once one of the two has lost. The loser's memory goes.
func (a *autotuner) decide() {
	timed := a.others[0]
	if a.best.runs < timedRuns || timed.runs < timedRuns && timed.shortest <= hopeless*a.best.shortest {
		return
	}
	wins := float64(timed.shortest) < winningShare*float64(a.best.shortest)
	a.isRetiming = wins && !a.isRetiming
	if a.isRetiming {
		a.best.runs = 0 // The machine may only have warmed up since the best was timed.
		return
	}
	if wins {
		a.best = timed
	}
	a.others = slices.Delete(a.others, 0, 1)
}

// dryRun takes the other candidates through a run without tasks. They allocate in that run, since no run after the
// first may allocate. A candidate that finds no memory is dropped.
func (a *autotuner) dryRun(ctx context.Context, out *Buffer, adds bool) {
	defer a.setTeam(a.setTeam(idleTeam{}))
	if a.partner != nil {
		defer a.partner.setTeam(a.partner.setTeam(idleTeam{}))
	}
	a.others = slices.DeleteFunc(a.others, func(c candidate) bool { return a.runCandidate(ctx, &c, out, adds) != nil })
}

// setTeam returns the team that the plan had before.
func (x *Plan) setTeam(team Team) Team {
	old := x.host.Team
	x.host.Team = team
	x.isDryRun = team == idleTeam{}
	return old
}

// idleTeam runs no task.
type idleTeam struct{}

// Run implements Team.
func (idleTeam) Run(context.Context, sched.Job, int, int) error { return nil }
