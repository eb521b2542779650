package exec

import (
	"cmp"
	"context"
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/sched"
)

// fusedLayer takes a chunk of rows through both sweeps of a layer, so that the links never leave the cache.
type fusedLayer struct {
	folds, rows *sweep
	windows     []window
	// tasks holds the tasks of the folds, cut where chunks end. The tasks of chunk i start at firstTasks[i].
	tasks      []sched.Task
	firstTasks []int
}

const chunkRows = 8 * abi.ProductRows

// window holds a chunk's rows of a link, for each worker. A hub's row is folded beforehand, into the link's own memory.
type window struct {
	folded, read *Buffer
	// bases holds where the chunk starts, and cursors where the present task starts.
	bases, cursors []unsafe.Pointer
}

// newFusedLayer returns nil for plans that it does not suit, or whose rows stay in the cache anyway.
func newFusedLayer(folds, rows *Plan, links []Link) runner {
	if len(folds.forward.sweeps) != 1 || len(rows.forward.sweeps) != 1 || !folds.host.Tunes {
		return nil
	}
	l := &fusedLayer{folds: folds.forward.sweeps[0], rows: rows.forward.sweeps[0]}
	linkBytes := 0
	for _, link := range links {
		w := window{folded: folds.Buffer(link.Folded), read: rows.Buffer(link.Read)}
		l.windows = append(l.windows, w)
		linkBytes += w.folded.rowBytes()
	}
	if !l.folds.rows.RowOrder.Absent() || l.rows.numWorkers < l.folds.numWorkers || l.folds.ordered != nil ||
		l.folds.rows.Rows*linkBytes <= folds.host.CPU.Caches.Second {
		return nil
	}

	l.cutIntoChunks()
	l.provide()
	return l.folds.passes[0].afterPregathers(l)
}

func (l *fusedLayer) cutIntoChunks() {
	groups := &l.folds.rows
	for _, t := range l.folds.split.Tasks {
		if t.Piece != sched.Whole && t.Begin != groups.Offset(t.Row) {
			continue // A hub's first piece stands for its row.
		}
		for end := t.Row + t.Rows; t.Row < end; t.Row += t.Rows {
			if t.Row%chunkRows == 0 {
				l.firstTasks = append(l.firstTasks, len(l.tasks))
			}
			t.Rows = min(end-t.Row, chunkRows-t.Row%chunkRows)
			t.Begin, t.End = groups.Offset(t.Row), groups.Offset(t.Row+t.Rows)
			l.tasks = append(l.tasks, t)
		}
	}
	l.firstTasks = append(l.firstTasks, len(l.tasks))
}

// provide allocates the windows, and makes the second sweep's scratch as long as a chunk.
func (l *fusedLayer) provide() {
	workers := l.folds.numWorkers
	for i := range l.windows {
		w := &l.windows[i]
		w.cursors = cursors(workers)
		for range workers {
			w.bases = append(w.bases, allocate(chunkRows*w.folded.rowBytes()))
		}
	}

	split := &l.rows.split
	split.MostRows = max(split.MostRows, chunkRows)
	split.MostEdges = max(split.MostEdges, chunkRows)
	for _, p := range l.rows.passes {
		for _, scratch := range p.scratches {
			p.fit(scratch)
		}
	}
}

func (l *fusedLayer) run(ctx context.Context, _ *Buffer, _ bool) error {
	if err := l.foldHubs(ctx); err != nil {
		return err
	}
	for _, w := range l.windows {
		w.folded.copies, w.read.copies = w.cursors, w.bases
	}
	defer l.end()
	if err := cmp.Or(l.folds.begin(ctx, false), l.rows.begin(ctx, false)); err != nil {
		return err
	}
	return l.folds.host.Team.Run(ctx, l, len(l.firstTasks)-1, l.folds.numWorkers)
}

func (l *fusedLayer) foldHubs(ctx context.Context) error {
	if l.folds.split.Pieces == 0 {
		return nil
	}
	l.folds.onlyHubs = true
	defer func() { l.folds.onlyHubs = false }()
	return l.folds.runPasses(ctx, false)
}

// end gives the links their own memory back.
func (l *fusedLayer) end() {
	for _, w := range l.windows {
		w.folded.copies, w.read.copies = nil, nil
	}
	l.folds.end()
	l.rows.end()
}

// RunTask implements sched.Job, with a task for each chunk.
func (l *fusedLayer) RunTask(worker, chunk int) {
	first := chunk * chunkRows
	end := min(first+chunkRows, l.folds.rows.Rows)
	for i := l.firstTasks[chunk]; i < l.firstTasks[chunk+1]; i++ {
		l.fold(worker, &l.tasks[i], first)
	}

	w := l.rows.workers[worker]
	w.task = sched.Task{Row: first, Rows: end - first, Begin: first, End: end, Piece: sched.Whole}
	for _, p := range l.rows.passes {
		p.runTask(w, &w.task)
	}
}

// fold leaves a task's rows in the windows, whose first row is given.
func (l *fusedLayer) fold(worker int, t *sched.Task, first int) {
	isHub := t.Piece != sched.Whole
	for i := range l.windows {
		w := &l.windows[i]
		bytes := w.folded.stride
		w.cursors[worker] = unsafe.Add(w.bases[worker], (t.Row-first)*bytes)
		if isHub {
			folded := unsafe.Add(w.folded.base, t.Row*bytes)
			copy(unsafe.Slice((*byte)(w.cursors[worker]), bytes), unsafe.Slice((*byte)(folded), bytes))
		}
	}
	if isHub {
		return
	}
	for _, p := range l.folds.passes {
		p.runTask(l.folds.workers[worker], t)
	}
}
