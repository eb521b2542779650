package sched

import (
	"context"
	"runtime"
	"sync/atomic"
)

// Job is work in numbered tasks that may run in any order.
type Job interface {
	// RunTask does one task. No two calls with the same worker number overlap.
	RunTask(worker, task int)
}

// Team runs one job at a time, on the caller's goroutine and on helpers that
// all teams share. It allocates only when it has more workers than ever. The zero Team is ready.
type Team struct {
	job     Job
	done    <-chan struct{}
	workers int
	// shares has a stretch of the tasks for each worker.
	shares []share

	// freeWorkers counts the worker numbers that helpers may still acquire, and finished the helpers that are done.
	freeWorkers, finished atomic.Int64
	stopped               atomic.Bool
}

// A share is the tasks that a worker starts with. From one job to the next, the worker then has much the same rows,
// and finds those in its own cache.
type share struct {
	next atomic.Int64
	end  int
	_    [112]byte // Keeps shares off each other's cache lines.
}

// Run does the tasks on up to the given number of workers. If the context ends
// first, it waits for the tasks in progress and returns the context's error.
func (t *Team) Run(ctx context.Context, job Job, tasks, workers int) error {
	done := ctx.Done()
	workers = min(workers, tasks)
	if workers <= 1 {
		for task := range tasks {
			if ended(done) {
				return ctx.Err()
			}
			job.RunTask(0, task)
		}
		t.Fence()
		return nil
	}

	t.job, t.done = job, done
	t.workers = workers
	if len(t.shares) < workers {
		t.shares = make([]share, workers)
	}
	for i := range workers {
		t.shares[i].next.Store(int64(i) * int64(tasks) / int64(workers))
		t.shares[i].end = int(int64(i+1) * int64(tasks) / int64(workers))
	}
	t.finished.Store(0)
	t.stopped.Store(false)
	if inBubble() {
		for worker := 1; worker < workers; worker++ {
			go t.workAndRelease(worker)
		}
	} else {
		t.freeWorkers.Store(int64(workers - 1))
		requestHelpers(t, workers-1)
	}
	t.work(0)

	// A helper that has not joined by now is not waited for.
	joined := int64(workers-1) - t.freeWorkers.Swap(0)
	for spins := 1; t.finished.Load() < joined; spins++ {
		if spins%spinsPerYield == 0 {
			runtime.Gosched()
		}
	}
	if t.stopped.Load() {
		return ctx.Err()
	}
	return nil
}

// help works on the current job, if that has a worker number left to acquire.
func (t *Team) help() {
	for worker := t.freeWorkers.Load(); worker > 0; worker = t.freeWorkers.Load() {
		if t.freeWorkers.CompareAndSwap(worker, worker-1) {
			t.workAndRelease(int(worker))
			return
		}
	}
}

func (t *Team) workAndRelease(worker int) {
	t.work(worker)
	t.finished.Add(1)
}

// work does the worker's own share, and then helps with the others. It claims runs of neighbouring tasks,
// which keeps prefetching useful. The runs shrink towards the end, so that all workers finish together.
func (t *Team) work(worker int) {
	const longestRun = 64
	for i := range t.workers {
		s := &t.shares[(worker+i)%t.workers]
		for next := int(s.next.Load()); next < s.end; next = int(s.next.Load()) {
			run := min(max((s.end-next)/4, 1), longestRun)
			end := int(s.next.Add(int64(run)))
			for task := end - run; task < min(end, s.end); task++ {
				if ended(t.done) {
					t.stopped.Store(true)
					return
				}
				t.job.RunTask(worker, task)
			}
		}
	}
}

func ended(done <-chan struct{}) bool {
	if done == nil {
		return false
	}
	select {
	case <-done:
		return true
	default:
		return false
	}
}

// Fence is an atomic operation, which publishes the caller's writes that went past the cache.
func (t *Team) Fence() { t.finished.Store(0) }
