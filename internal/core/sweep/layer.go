package sweep

import (
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/sched"
)

// Layer is a sweep that folds, and the next sweep over its results. The zero Layer is ready.
//
// A link is a result that only the second sweep reads, each row for itself. Where the links would leave the cache,
// the layer takes a chunk of rows through both sweeps, and the links stay in each worker's window.
type Layer struct {
	Folds, Rows Sweep
	// chunks holds the first task of each chunk, and last the number of tasks.
	chunks []int
}

// chunkRows is the least that a chunk has, so that a product makes good use of its weights.
const chunkRows = 48

// Run runs both sweeps, which [Prepare] has readied. It takes the sum of the links' widths.
func (l *Layer) Run(links int) {
	state := l.Folds.state
	if state.err != nil {
		return
	}
	linkBytes := links * l.Folds.Type.Size()
	groups := l.Folds.By.groups.Rows
	staysInCache := groups <= state.cpu.Caches.Second/max(linkBytes, 1)
	if staysInCache || groups != l.Rows.Rows || l.Folds.usesSlabs() {
		l.Folds.run()
		l.Rows.run()
		return
	}

	workers := max(l.Folds.workers, l.Rows.workers)
	state.provideTasks(workers, max(l.Folds.scratchBytes(), l.Rows.scratchBytes()))
	for _, t := range state.tasks[:workers] {
		t.window = atLeast(t.window, (l.Folds.windowRows()+1)*linkBytes)
	}
	l.cutIntoChunks()
	if l.Folds.split.Pieces > 0 {
		l.Folds.runRounds((*hubPieces)(&l.Folds), len(l.Folds.split.Tasks))
	}
	state.runJob(l, len(l.chunks)-1, workers)
	state.demand(!l.Folds.isBreached.Swap(false) && !l.Rows.isBreached.Swap(false))
}

// windowRows bounds the rows of a chunk.
func (s *Sweep) windowRows() int { return chunkRows + s.piece }

func (l *Layer) cutIntoChunks() {
	l.chunks = l.chunks[:0]
	next := 0
	tasks := l.Folds.split.Tasks
	for i := range tasks {
		// A hub's row is not in the window, and so starts and ends a chunk.
		isBesideHub := i > 0 && tasks[i].Row != tasks[i-1].Row &&
			(tasks[i].Piece != sched.Whole || tasks[i-1].Piece != sched.Whole)
		if tasks[i].Row >= next || isBesideHub {
			l.chunks = append(l.chunks, i)
			next = tasks[i].Row + chunkRows
		}
	}
	l.chunks = append(l.chunks, len(tasks))
}

// hubPieces is a sweep seen as a job that leaves out the whole rows.
type hubPieces Sweep

// RunTask implements sched.Job.
func (h *hubPieces) RunTask(worker, task int) {
	if s := (*Sweep)(h); s.split.Tasks[task].Piece != sched.Whole {
		s.RunTask(worker, task)
	}
}

// RunTask implements sched.Job, with a task for each chunk.
func (l *Layer) RunTask(worker, chunk int) {
	t := l.Folds.state.tasks[worker]
	tasks := l.Folds.split.Tasks[l.chunks[chunk]:l.chunks[chunk+1]]
	first := tasks[0].Row
	end := tasks[len(tasks)-1].Row + tasks[len(tasks)-1].Rows
	t.windowRow = -1
	if tasks[0].Piece == sched.Whole {
		t.windowRow = first
		t.windowRows = end - first
		for i := range tasks {
			t.runInWindow(&l.Folds, &tasks[i], computing)
		}
	}
	for row := first; row < end; row += l.Rows.piece {
		rows := min(l.Rows.piece, end-row)
		part := sched.Task{Row: row, Rows: rows, Begin: row, End: row + rows, Piece: sched.Whole}
		t.runInWindow(&l.Rows, &part, computing)
	}
}

// Link returns the rows of a layer's link, which are in the window if the layer runs in chunks.
// It takes the sum of the widths of the links before this one.
func (t *Task) Link(rows Rows, before int) Rows {
	if t.windowRow < 0 {
		return rows
	}
	start := t.windowRows * before * int(rows.size)
	if before < 0 || start+t.windowRows*rows.Stride >= len(t.window) {
		rows.room = -1
		return rows
	}
	rows.Base = unsafe.Pointer(&t.window[start])
	rows.Offset -= t.windowRow * rows.Stride
	rows.room = min(rows.room, rows.Stride/int(rows.size))
	rows.isLarge = false
	return rows
}
