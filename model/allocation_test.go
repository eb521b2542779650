package model_test

import (
	"runtime"
	"slices"
	"testing"

	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/internal/testutil/race"
	"github.com/edgewise/edgewise/internal/testutil/requests"
	"github.com/edgewise/edgewise/model"
)

// allocationsOf counts those of one call on all goroutines. testing.AllocsPerRun would leave out the first call,
// and would allow only one thread.
func allocationsOf(call func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	call()
	runtime.ReadMemStats(&after)
	return after.Mallocs - before.Mallocs
}

// leastOf repeats a count that starts afresh, since the runtime sometimes allocates for itself, as for a new thread.
func leastOf(want uint64, count func() uint64) uint64 {
	least := count()
	for try := 0; try < 5 && least > want; try++ {
		least = min(least, count())
	}
	return least
}

func TestASessionAllocatesNothingAfterALargerRequest(t *testing.T) {
	if race.Enabled {
		t.Skip("the race detector allocates")
	}
	eachOfZoo(t, func(t *testing.T, m *model.Model, _ string) {
		ctx := t.Context()
		ctx.Done() // The first call allocates the channel.
		// The larger size has hubs, and runs on several threads.
		for _, nodes := range []int{40, 3000} {
			var all []*requests.Request
			for i, kind := range requests.Smaller(nodes) {
				all = append(all, requests.New(m.Inputs(), kind, uint64(i)))
			}
			for _, kind := range []requests.Kind{
				{Nodes: nodes, Edges: 3 * nodes},
				{Nodes: nodes, Edges: 4 * nodes, IsSorted: true, HasLoops: true},
			} {
				largest := requests.New(m.Inputs(), kind, 9)
				allocations := leastOf(0, func() uint64 {
					var c requests.Client
					s := m.WithThreads(3).NewSession()
					expect.Must(s.Run(ctx, c.Reset(largest)...))
					return allocationsOf(func() {
						for _, r := range all {
							expect.Must(s.Run(ctx, c.Reset(r)...))
						}
					})
				})
				if allocations > 0 {
					t.Errorf("%d allocations after %+v", allocations, kind)
				}
			}
		}
	})
}

func TestRunAllocatesOnlyItsResult(t *testing.T) {
	if race.Enabled {
		t.Skip("the race detector allocates")
	}
	const ofOneArray = 3 // These are its header, its shape and its elements.
	eachOfZoo(t, func(t *testing.T, m *model.Model, _ string) {
		var c requests.Client
		ctx := t.Context()
		expect.Must(m.Run(ctx, c.Build(requests.New(m.Inputs(), requests.Kind{Nodes: 40, Edges: 120}, 9))...))
		for i, kind := range requests.Smaller(40) {
			r := requests.New(m.Inputs(), kind, uint64(i))
			allocations := leastOf(ofOneArray, func() uint64 {
				inputs := c.Build(r)
				return allocationsOf(func() { expect.Must(m.Run(ctx, inputs...)) })
			})
			if allocations > ofOneArray {
				t.Errorf("%+v takes %d allocations", kind, allocations)
			}
		}
	})
}

// TestRequestsHaveTheSameBitsAtEveryThreadCount compares sessions that go from request to request with a new session
// on one thread. The sizes reach from one task on the caller's goroutine to many tasks on all threads.
func TestRequestsHaveTheSameBitsAtEveryThreadCount(t *testing.T) {
	eachOfZoo(t, func(t *testing.T, m *model.Model, _ string) {
		var sessions []*model.Session
		for _, threads := range []int{1, 2, 3, 7} {
			sessions = append(sessions, m.WithThreads(threads).NewSession())
		}
		var reused, fresh requests.Client
		for i, kind := range slices.Concat(requests.Smaller(30), requests.Smaller(4000), requests.Smaller(700)) {
			r := requests.New(m.Inputs(), kind, uint64(i))
			want := bytesOf(expect.Must(m.WithThreads(1).NewSession().Run(t.Context(), fresh.Build(r)...))[0])
			inputs := reused.Reset(r)
			for k, s := range sessions {
				if !slices.Equal(bytesOf(expect.Must(s.Run(t.Context(), inputs...))[0]), want) {
					t.Errorf("session %d has other bits for %+v", k, kind)
				}
			}
		}
	})
}
