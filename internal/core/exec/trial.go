package exec

import (
	"context"
	"slices"
	"time"

	"github.com/edgewise/edgewise/internal/core/sched"
)

// trial stands in for a pass that can run in several ways, which all give its bits.
// It times one way in each of its first runs, and then keeps the fastest.
type trial struct {
	*Plan
	// partner is the other plan of a chain.
	partner *Plan
	// best is the way to beat. The first of the rivals is the one that is being timed.
	best   way
	rivals []way
	// isDefending is true once that rival has beaten the best, which then gets further runs.
	isDefending bool
	hasRun      bool
}

// way is a runner with its manner, and its record.
type way struct {
	runner
	manner   manner
	runs     int
	shortest time.Duration
}

const (
	// A way's first run may meet fresh memory, so it gets another unless it took hopeless times as long as the best.
	timedRuns, hopeless = 2, 2
	// A rival must take at most this share of the best's time, so that noise seldom overrules the sizes of the caches.
	winningShare = 0.96
)

// enter passes over nil, and over a way that the trial has already.
func (t *trial) enter(r runner, m manner) {
	isSame := func(w way) bool { return w.manner == m && slices.Equal(ways(w.runner), ways(r)) }
	switch {
	case r == nil:
	case t.best.runner == nil:
		t.best = way{runner: r, manner: m}
	case !isSame(t.best) && !slices.ContainsFunc(t.rivals, isSame):
		t.rivals = append(t.rivals, way{runner: r, manner: m})
	}
}

// next returns the way that the next run takes.
func (t *trial) next() *way {
	if t.best.runs < timedRuns || len(t.rivals) == 0 {
		return &t.best
	}
	return &t.rivals[0]
}

func (t *trial) run(ctx context.Context, out *Buffer, adds bool) error {
	if t.isRehearsal { // This trial is a rival in another.
		t.rehearse(ctx, out, adds)
		return t.take(ctx, &t.best, out, adds)
	}
	w, start := t.next(), time.Now()
	if err := t.take(ctx, w, out, adds); err != nil || len(t.rivals) == 0 {
		return err
	}
	w.record(time.Since(start))

	if t.hasRun {
		t.judge()
	} else {
		t.hasRun = true
		t.rehearse(ctx, out, adds)
	}
	return nil
}

func (w *way) record(took time.Duration) {
	if w.shortest == 0 || took < w.shortest {
		w.shortest = took
	}
	w.runs++
}

func (t *trial) take(ctx context.Context, w *way, out *Buffer, adds bool) error {
	usual := t.manner
	t.manner = w.manner
	defer func() { t.manner = usual }()
	return w.run(ctx, out, adds)
}

// judge ends a rival's turn if it has won or lost. The loser's memory goes.
func (t *trial) judge() {
	rival := t.rivals[0]
	if t.best.runs < timedRuns || rival.runs < timedRuns && rival.shortest <= hopeless*t.best.shortest {
		return
	}
	wins := float64(rival.shortest) < winningShare*float64(t.best.shortest)
	if t.isDefending = wins && !t.isDefending; t.isDefending {
		t.best.runs = 0 // The machine may only have warmed up since its turn.
		return
	}
	if wins {
		t.best = rival
	}
	t.rivals = slices.Delete(t.rivals, 0, 1)
}

// rehearse takes the rivals through a run without tasks. They allocate in it, since no run after the first may.
// One that finds no memory leaves the trial.
func (t *trial) rehearse(ctx context.Context, out *Buffer, adds bool) {
	defer t.resume(t.pause())
	if t.partner != nil {
		defer t.partner.resume(t.partner.pause())
	}
	t.rivals = slices.DeleteFunc(t.rivals, func(w way) bool { return t.take(ctx, &w, out, adds) != nil })
}

// pause returns the team to resume with.
func (x *Plan) pause() (team Team) {
	team, x.host.Team, x.isRehearsal = x.host.Team, idle{}, true
	return team
}

func (x *Plan) resume(team Team) { x.host.Team, x.isRehearsal = team, team == idle{} }

// idle is a team that does nothing.
type idle struct{}

// Run implements Team.
func (idle) Run(context.Context, sched.Job, int, int) error { return nil }
