package sched

import (
	"runtime"
	"sync/atomic"
	"time"
)

const (
	// MaxWorkers bounds the goroutines on one job.
	MaxWorkers = 256

	// spinTime is how long an idle helper polls before it sleeps. Waking a thread
	// takes about as long as a small kernel, and kernels come in quick succession.
	spinTime      = 100 * time.Microsecond
	spinsPerYield = 1 << 14
)

var (
	// A request may outlive the job that it was for. The helper then acquires no worker number.
	requests = make(chan *Team, MaxWorkers)
	// awake counts the helpers that are working or polling.
	helpers, awake atomic.Int64
)

// requestHelpers asks for n helpers, and starts any that do not exist yet. They never exit.
func requestHelpers(t *Team, n int) {
	for started := helpers.Load(); started < int64(n); started = helpers.Load() {
		if helpers.CompareAndSwap(started, started+1) {
			go serve()
		}
	}
	for range n {
		select {
		case requests <- t:
		default:
			return
		}
	}
}

func serve() {
	for team := range requests {
		awake.Add(1)
		team.help()
		for idle := time.Now(); len(requests) == 0 && time.Since(idle) < spinTime; {
			for spins := 0; spins < spinsPerYield && len(requests) == 0; spins++ {
				continue
			}
			if len(requests) == 0 {
				runtime.Gosched()
			}
		}
		awake.Add(-1)
	}
}

// inBubble reports whether the caller runs under testing/synctest, whose clock has no monotonic reading.
// A helper that started there would keep the test from ending, and one from outside may not touch its context.
func inBubble() bool {
	now := time.Now()
	return now == now.Round(0) //nolint:staticcheck // Equal would ignore the reading.
}
