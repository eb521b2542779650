package sched

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestTasksCoverEachPositionOnceWhateverTheThreads(t *testing.T) {
	const rows, edgeBytes, piece = 500, 4 << 10, 100
	rng := rand.New(rand.NewPCG(1, 1))
	offsets := make([]int, rows+1)
	for row := range rows {
		offsets[row+1] = offsets[row] + rng.IntN([]int{1, 10, 10, 400}[rng.IntN(4)])
	}
	offset := func(row int) int { return offsets[row] }
	var split, other Split
	one := split.Divide(rows, offset, Load{Bytes: edgeBytes, Piece: piece}, 1)
	many := other.Divide(rows, offset, Load{Bytes: edgeBytes, Piece: piece}, 8)
	if one != 1 || many != 8 {
		t.Errorf("1 and 8 threads get %d and %d workers", one, many)
	}
	if !slices.Equal(split.Tasks, other.Tasks) || len(split.Hubs) == 0 {
		t.Error("the tasks depend on the threads, or no hub is cut")
	}
	row, position := 0, 0
	for _, task := range split.Tasks {
		edges := task.End - task.Begin
		isTooLarge := edges > min(piece, split.MostEdges) || task.Rows > split.MostRows
		if task.Row != row || task.Begin != position || isTooLarge {
			t.Fatalf("the task at row %d and position %d is %+v", row, position, task)
		}
		position = task.End
		if position == offsets[row+task.Rows] {
			row += task.Rows
		} else if task.Piece == Whole {
			t.Fatalf("the task %+v ends within a row", task)
		}
	}
	if row != rows {
		t.Errorf("the tasks end at row %d", row)
	}
}

// countingJob counts the runs of each task. A worker number in two calls at once would race on perWorker.
type countingJob struct {
	perTask, perWorker []int
	onTask             func(task int)
}

func (j *countingJob) RunTask(worker, task int) {
	j.perTask[task]++
	j.perWorker[worker]++
	j.onTask(task)
}

func TestATeamRunsEachTaskOnceOrStops(t *testing.T) {
	const tasks = 5000
	var team Team
	for _, workers := range []int{1, 2, 7} {
		job := &countingJob{make([]int, tasks), make([]int, workers), func(int) {}}
		if err := team.Run(t.Context(), job, tasks, workers); err != nil {
			t.Fatal(err)
		}
		if slices.Min(job.perTask) != 1 || slices.Max(job.perTask) != 1 {
			t.Errorf("with %d workers, some task does not run once", workers)
		}

		ctx, cancel := context.WithCancel(t.Context())
		job.onTask = func(int) { cancel() }
		if err := team.Run(ctx, job, tasks, workers); !errors.Is(err, context.Canceled) || job.perTask[tasks-1] != 1 {
			t.Errorf("with %d workers, a cancelled run returns %v, or reaches the last task", workers, err)
		}
	}
}

func TestBalancedTasksAreEvenAndCutHubsAlike(t *testing.T) {
	load := Load{Bytes: 1 << 10, MultiplyAdds: 1 << 14, Piece: 200}
	var balanced Balanced
	var split, plain Split
	identity := func(row int) int { return row }
	if workers := balanced.Divide(&split, 4, identity, load, 6, 8); workers != 1 || len(split.Tasks) != 1 {
		t.Errorf("4 rows get %d workers and %d tasks", workers, len(split.Tasks))
	}
	workers := balanced.Divide(&split, 330, identity, load, 6, 2)
	if workers != 2 || balanced.Workers() != 2 || len(split.Tasks) != 4 || split.MostRows != 84 {
		t.Errorf("330 rows get %d workers and the tasks %+v", workers, split.Tasks)
	}

	withHub := func(row int) int { return 3*row + 450*min(row/20, 1) }
	balanced.Divide(&split, 50, withHub, load, 1, 5)
	plain.Divide(50, withHub, load, 1)
	pieces := func(s *Split) []Task {
		return slices.DeleteFunc(slices.Clone(s.Tasks), func(task Task) bool { return task.Piece == Whole })
	}
	if split.Pieces != 3 || !slices.Equal(pieces(&split), pieces(&plain)) {
		t.Errorf("the pieces are %+v, want %+v", pieces(&split), pieces(&plain))
	}
}
