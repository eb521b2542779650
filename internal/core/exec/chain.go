package exec

import (
	"cmp"
	"context"
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/sched"
)

// chain takes a chunk of rows through both sweeps, so that the links never leave the cache.
type chain struct {
	folds, rows *joint
	windows     []window
	// tasks holds those of the folds, cut where chunks end. Those of chunk i start at firstTasks[i].
	tasks      []sched.Task
	firstTasks []int
	// start runs any lineups, and then the chunks.
	start runner
}

const chunkRows = 8 * abi.ProductRows

// window holds a chunk's rows of a link, for each worker. A hub's row is folded beforehand, into the link's own memory.
type window struct {
	folded, read *Buffer
	// bases holds where the chunk starts, and cursors where the present task does.
	bases, cursors []unsafe.Pointer
}

// chunks is a chain seen as the job of its chunks.
type chunks chain

// newChain returns nil for plans that it does not suit, or whose rows stay in the cache anyway.
func newChain(folds, rows *Plan, links []Link) *chain {
	if len(folds.forward.jobs) != 1 || len(rows.forward.jobs) != 1 || !folds.host.Tunes {
		return nil
	}
	c := &chain{folds: asJoint(folds), rows: asJoint(rows)}
	linkBytes := 0
	for _, link := range links {
		w := window{folded: folds.Buffer(link.Folded), read: rows.Buffer(link.Read)}
		c.windows, linkBytes = append(c.windows, w), linkBytes+w.folded.rowBytes()
	}
	if !c.folds.rows.RowOrder.Absent() || c.rows.numWorkers < c.folds.numWorkers ||
		c.folds.rows.Rows*linkBytes <= folds.host.CPU.Caches.Second {
		return nil
	}

	c.cutIntoChunks()
	c.provide()
	c.start = c.folds.afterLineups((*chunks)(c))
	return c
}

// asJoint also takes a plain pass for a joint one.
func asJoint(x *Plan) *joint {
	only := x.forward.jobs[0]
	if j, is := only.pass.instead.(*joint); is {
		return j
	}
	b := &branch{pass: only.pass, stage: x.forward.program.Sweeps[0][0], output: only.out}
	return &joint{pass: only.pass, branches: []*branch{b}, rounds: 1, strands: len(only.pass.split.Tasks)}
}

func (c *chain) cutIntoChunks() {
	groups := &c.folds.rows
	for _, t := range c.folds.split.Tasks {
		if t.Piece != sched.Whole && t.Begin != groups.Offset(t.Row) {
			continue // A hub's first piece stands for its row.
		}
		for end := t.Row + t.Rows; t.Row < end; t.Row += t.Rows {
			if t.Row%chunkRows == 0 {
				c.firstTasks = append(c.firstTasks, len(c.tasks))
			}
			t.Rows = min(end-t.Row, chunkRows-t.Row%chunkRows)
			t.Begin, t.End = groups.Offset(t.Row), groups.Offset(t.Row+t.Rows)
			c.tasks = append(c.tasks, t)
		}
	}
	c.firstTasks = append(c.firstTasks, len(c.tasks))
}

// provide allocates the windows, and makes the second sweep's scratch as long as a chunk.
func (c *chain) provide() {
	workers := c.folds.numWorkers
	for i := range c.windows {
		w := &c.windows[i]
		// The workers write their cursors all the time, so those do not share a line with anything else.
		w.cursors = make([]unsafe.Pointer, workers, workers+abi.Line)
		for range workers {
			w.bases = append(w.bases, allocate(chunkRows*w.folded.rowBytes()))
		}
	}

	for _, b := range c.rows.branches {
		b.split.MostRows, b.split.MostEdges = max(b.split.MostRows, chunkRows), max(b.split.MostEdges, chunkRows)
		for _, scratch := range b.scratches {
			b.fit(scratch)
		}
	}
}

func (c *chain) run(ctx context.Context, _ *Buffer, _ bool) error {
	return c.start.run(ctx, nil, false)
}

func (j *chunks) run(ctx context.Context, _ *Buffer, _ bool) error {
	c := (*chain)(j)
	if err := c.foldHubs(ctx); err != nil {
		return err
	}
	for _, w := range c.windows {
		w.folded.copies, w.read.copies = w.cursors, w.bases
	}
	defer c.close()
	if err := cmp.Or(c.folds.begin(ctx, false), c.rows.begin(ctx, false)); err != nil {
		return err
	}
	return c.folds.host.Team.Run(ctx, j, len(c.firstTasks)-1, c.folds.numWorkers)
}

func (c *chain) foldHubs(ctx context.Context) error {
	if c.folds.split.Pieces == 0 {
		return nil
	}
	c.folds.onlyHubs = true
	defer func() { c.folds.onlyHubs = false }()
	return c.folds.run(ctx, nil, false)
}

// close gives the links their own memory back.
func (c *chain) close() {
	for _, w := range c.windows {
		w.folded.copies, w.read.copies = nil, nil
	}
	for _, j := range [...]*joint{c.folds, c.rows} {
		for _, b := range j.branches {
			b.target.Bind(nil, 0)
		}
	}
}

// RunTask implements sched.Job.
func (j *chunks) RunTask(worker, chunk int) {
	c, first := (*chain)(j), chunk*chunkRows
	for i := c.firstTasks[chunk]; i < c.firstTasks[chunk+1]; i++ {
		c.fold(worker, &c.tasks[i], first)
	}

	w, end := c.rows.workers[worker], min(first+chunkRows, c.folds.rows.Rows)
	w.task = sched.Task{Row: first, Rows: end - first, Begin: first, End: end, Piece: sched.Whole}
	for _, b := range c.rows.branches {
		b.runTask(w, &w.task)
	}
}

// fold leaves a task's rows in the windows, whose first row is given.
func (c *chain) fold(worker int, t *sched.Task, first int) {
	for i := range c.windows {
		w := &c.windows[i]
		bytes := w.folded.stride
		w.cursors[worker] = unsafe.Add(w.bases[worker], (t.Row-first)*bytes)
		if t.Piece != sched.Whole {
			copy(unsafe.Slice((*byte)(w.cursors[worker]), bytes), unsafe.Slice((*byte)(unsafe.Add(w.folded.base, t.Row*bytes)), bytes))
		}
	}
	for i := 0; i < len(c.folds.branches) && t.Piece == sched.Whole; i++ {
		c.folds.branches[i].runTask(c.folds.workers[worker], t)
	}
}
