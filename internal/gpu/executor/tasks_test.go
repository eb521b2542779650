package executor

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/gpu/ptx"
)

// randomGrouping has empty groups, short ones and hubs.
func randomGrouping(rng *rand.Rand) *grouping {
	offsets := []int32{0}
	for range rng.IntN(60) {
		edges := rng.IntN([]int{1, 5, 40, 500}[rng.IntN(4)])
		offsets = append(offsets, offsets[len(offsets)-1]+int32(edges))
	}
	return newGrouping(offsets, nil, index.List{})
}

func TestTasksCoverEachEdgeOnceAndInOrder(t *testing.T) {
	for seed := range uint64(300) {
		rng := rand.New(rand.NewPCG(seed, 0))
		g := randomGrouping(rng)
		key := layoutKey{taskRows: 1 + rng.IntN(100), taskGroups: 1 + rng.IntN(20)}
		key.hubBound = 1 + rng.IntN(key.taskRows)
		if seed%2 == 0 {
			key.taskRows, key.onlyFolds = math.MaxInt32, true
		}
		d := key.divide(g)
		checkTasks(t, key, d)

		// A row's pieces must follow each other in the table, in the order in which they are joined.
		next := slices.Clone(g.offsets)
		isDone := make([]bool, len(g.offsets)-1)
		for i, group := range d.groups {
			isHub := int(g.offsets[group.Row+1]-g.offsets[group.Row]) > key.hubBound
			if isDone[group.Row] || group.Begin != next[group.Row] || length(group) > key.hubBound ||
				isHub != (i < d.pieces) {
				t.Fatalf("seed %d: group %d is %+v", seed, i, group)
			}
			next[group.Row] = group.End
			isDone[group.Row] = group.End == g.offsets[group.Row+1]
		}
		if slices.Contains(isDone, false) {
			t.Fatalf("seed %d: row %d is not complete", seed, slices.Index(isDone, false))
		}
		checkHubs(t, d)
	}
}

func checkTasks(t *testing.T, key layoutKey, d division) {
	t.Helper()
	var next int32
	for i, task := range d.tasks {
		groups := d.groups[task.FirstGroup:task.EndGroup]
		edges := 0
		isOutside := func(g ptx.Group) bool { return g.Begin < task.Begin || g.End > task.End }
		for _, g := range groups {
			edges += length(g)
		}
		switch {
		case task.FirstGroup != next || len(groups) == 0 || len(groups) > key.taskGroups:
			t.Fatalf("%+v: task %d has the groups %+v", key, i, task)
		case i < d.pieceTasks != (int(task.EndGroup) <= d.pieces):
			t.Fatalf("%+v: task %d mixes pieces and whole groups", key, i)
		case !key.onlyFolds &&
			(edges != int(task.End-task.Begin) || edges > key.taskRows || slices.ContainsFunc(groups, isOutside)):
			t.Fatalf("%+v: task %d is %+v, with the groups %+v", key, i, task, groups)
		}
		next = task.EndGroup
	}
	if int(next) != len(d.groups) {
		t.Fatalf("%+v: the tasks have %d of %d groups", key, next, len(d.groups))
	}
}

func checkHubs(t *testing.T, d division) {
	t.Helper()
	var rows []int32
	for i := 0; d.hubs != nil && i < len(d.hubs.rows); i++ {
		rows = append(rows, slices.Repeat(d.hubs.rows[i:i+1], int(d.hubs.offsets[i+1]-d.hubs.offsets[i]))...)
	}
	if !slices.EqualFunc(rows, d.groups[:d.pieces], func(row int32, piece ptx.Group) bool { return piece.Row == row }) {
		t.Fatalf("the join folds the pieces %+v into the rows %v", d.groups[:d.pieces], rows)
	}
}
