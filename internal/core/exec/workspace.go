package exec

import (
	"context"
	"slices"
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/core/sched"
)

// Workspace is the scratch of plans that get another graph in each run, and that never run at the same time.
// Each sweep then finds its scratch in the cache, where the sweep before has left it. The zero Workspace is ready.
type Workspace struct {
	// scratch has each worker's memory.
	scratch [][]byte
	// growths counts the times that a worker has got a larger one.
	growths int
}

// Adopt is for [Host.Adopt]. It readies a new sweep for any graph: one that is no larger than an earlier graph
// needs no allocation, whatever the order of its edges and the degrees of its nodes.
func (w *Workspace) Adopt(s *sweep) {
	if slices.ContainsFunc(s.stages, holdsOnToGraph) {
		return
	}
	a := &adopted{Workspace: w, traversal: s.traversal, team: s.host.Team, rowStep: 1}
	a.load = sched.Load{Bytes: s.edgeBytes, Piece: s.piece}
	for _, stage := range s.stages {
		a.followsTasks = a.followsTasks || stage.Op.IsTotal()
		if stage.Op.IsProduct() {
			a.load.MultiplyAdds += multiplyAdds(stage)
			a.rowStep = abi.ProductRows
		} else if !stage.IsPlain {
			a.load.MultiplyAdds += sched.MultiplyAddsPerElement * widestRow(stage)
		}
	}
	s.adopted = a
	s.host.Team = a
	s.takesAnyOrder = s.by != abi.Edge
	s.divide()
}

// multiplyAdds returns a product's work on each edge.
func multiplyAdds(s *program.Stage) int {
	heads := len(s.Runs.Offsets)
	if s.Op == program.Outer {
		return s.In[0].Value.Width * s.In[1].Value.Width / heads
	}
	return s.In[1].Value.Width * s.Out.Width / heads
}

// adopted is a sweep's part in a workspace.
type adopted struct {
	*Workspace
	traversal *traversal
	team      Team
	load      sched.Load
	rowStep   int
	// followsTasks is true if the order of a sum follows the tasks, which therefore cannot be fitted to the workers.
	followsTasks bool
	balanced     sched.Balanced
	// placed is what the buffers have been placed for.
	placed demand
	// used counts the bytes of each worker's scratch that the buffers take, and reserved those that they would take
	// for any tasks on so many rows and edges.
	used, reserved int
}

// demand holds the numbers that decide where scratch lies.
type demand struct{ rows, edges, taskRows, taskEdges, workers, growths int }

func (d demand) atLeast(other demand) demand {
	return demand{
		max(d.rows, other.rows), max(d.edges, other.edges),
		max(d.taskRows, other.taskRows), max(d.taskEdges, other.taskEdges),
		max(d.workers, other.workers), max(d.growths, other.growths),
	}
}

// divideRows frees the scratch unless that suits the new tasks. Each buffer must then be placed again.
func (a *adopted) divideRows() (workers int) {
	t := a.traversal
	rows, edges := t.rows.Rows, t.rows.Positions()
	if a.followsTasks {
		workers = t.split.Divide(rows, t.rows.Offset, a.load, t.host.Threads)
	} else {
		workers = a.balanced.Divide(&t.split, rows, t.rows.Offset, a.load, a.rowStep, t.host.Threads)
	}
	// A hub has fewer pieces than twice its edges would fill.
	t.mostPieces = 0
	if edges > t.piece {
		t.mostPieces = 2 * edges / t.piece
	}

	needed := a.placed.atLeast(demand{rows, edges, t.split.MostRows, t.split.MostEdges, workers, a.growths})
	t.keepsScratch = needed == a.placed
	if !t.keepsScratch {
		a.placed = needed
		a.used = 0
		a.reserved = 0
	}
	return workers
}

// Run implements [Team] for the sweep's plan. It wakes no helper for a job that is too short to repay that.
func (a *adopted) Run(ctx context.Context, job sched.Job, tasks, workers int) error {
	if a.isOwn(job) && workers > 1 && !a.followsTasks {
		workers = a.balanced.Workers()
	}
	return a.team.Run(ctx, job, tasks, workers)
}

// isOwn reports whether a job has the sweep's tasks, and not those of packing or joining.
func (a *adopted) isOwn(job sched.Job) bool {
	switch job := job.(type) {
	case *sweep:
		return job.traversal == a.traversal
	case *pass:
		return job.traversal == a.traversal
	}
	return false
}

// placeScratch leaves the buffers that it has placed before in their memory, even if the workspace gets a larger one.
func (a *adopted) placeScratch(b *Buffer) {
	rows, most := a.placed.taskRows, a.placed.rows
	if b.perEdge {
		rows, most = a.placed.taskEdges, a.placed.edges
	}
	first := a.used
	a.used += roundUp(rows*b.stride, abi.Line)
	a.reserved += roundUp(min(most, a.load.Piece)*b.stride, abi.Line)
	b.copies = b.copies[:0]
	for worker := range a.placed.workers {
		if worker == len(a.scratch) {
			a.scratch = append(a.scratch, nil)
		}
		if memory := &a.scratch[worker]; len(*memory) <= a.reserved {
			*memory = abi.Aligned(max(a.reserved+1, 2*len(*memory)))
			a.growths++
		}
		b.copies = append(b.copies, unsafe.Pointer(&a.scratch[worker][first]))
	}
}
