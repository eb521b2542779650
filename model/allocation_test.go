package model_test

import (
	"runtime"
	"slices"
	"testing"

	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/internal/testutil/race"
	"github.com/edgewise/edgewise/model"
)

// smallerKinds returns graphs of every form that have fewer nodes than given, and fewer than 3 edges for each of those.
func smallerKinds(nodes int) []graphKind {
	return []graphKind{
		{nodes: nodes / 2, edges: nodes},
		{nodes: nodes - 1, edges: 2 * nodes, isSorted: true},
		{nodes: nodes / 3, edges: 0},
		{nodes: nodes / 2, edges: 2 * nodes, hasLoops: true},
		{nodes: 7, edges: 3*nodes - 1},
		{nodes: nodes - 2, edges: 3*nodes - 2, hasHub: true},
		{nodes: 2, edges: 1},
		{nodes: nodes - 1, edges: 3*nodes - 1},
	}
}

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
			var requests []*request
			for i, kind := range smallerKinds(nodes) {
				requests = append(requests, newRequest(m, kind, uint64(i)))
			}
			for _, kind := range []graphKind{
				{nodes: nodes, edges: 3 * nodes},
				{nodes: nodes, edges: 4 * nodes, isSorted: true, hasLoops: true},
			} {
				largest := newRequest(m, kind, 9)
				allocations := leastOf(0, func() uint64 {
					var c client
					s := m.WithThreads(3).NewSession()
					expect.Must(s.Run(ctx, c.reset(largest)...))
					return allocationsOf(func() {
						for _, r := range requests {
							expect.Must(s.Run(ctx, c.reset(r)...))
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
		var c client
		ctx := t.Context()
		expect.Must(m.Run(ctx, c.reset(newRequest(m, graphKind{nodes: 40, edges: 120}, 9))...))
		for i, kind := range smallerKinds(40) {
			r := newRequest(m, kind, uint64(i))
			allocations := leastOf(ofOneArray, func() uint64 {
				return allocationsOf(func() { expect.Must(m.Run(ctx, c.reset(r)...)) })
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
		var reused, fresh client
		for i, kind := range slices.Concat(smallerKinds(30), smallerKinds(4000), smallerKinds(700)) {
			r := newRequest(m, kind, uint64(i))
			want := bytesOf(expect.Must(m.WithThreads(1).NewSession().Run(t.Context(), fresh.build(r)...))[0])
			inputs := reused.reset(r)
			for k, s := range sessions {
				if !slices.Equal(bytesOf(expect.Must(s.Run(t.Context(), inputs...))[0]), want) {
					t.Errorf("session %d has other bits for %+v", k, kind)
				}
			}
		}
	})
}
