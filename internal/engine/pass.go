package engine

import (
	"context"
	"unsafe"

	"github.com/edgewise/edgewise/internal/abi"
	"github.com/edgewise/edgewise/internal/dtype"
	"github.com/edgewise/edgewise/internal/index"
	"github.com/edgewise/edgewise/internal/sched"
	"github.com/edgewise/edgewise/internal/topology"
)

// pass is one sweep over the edges.
type pass struct {
	*env
	rows  topology.Grouping
	split sched.Split
	// piece is the number of edges at which hubs are cut.
	piece int
	// hands is the number of workers.
	hands int
	steps []*step

	// prepare, if set, starts each task. main, if set, then computes its result.
	prepare func(*worker, *sched.Task)
	main    *step
	// variants are the kernels that main was chosen from.
	variants []abi.Code
	mode     abi.Mode
	fill     float64
	// inPart is true if other passes go on with the same output, which must therefore stay in the cache.
	inPart bool
	// saved holds the whole-graph homes of the fold's states, where they are kept.
	saved [2]*buffer
	// partials holds the states of each piece of a hub.
	partials [2]*buffer

	sink
}

// newPass sizes tasks for the bytes that each edge touches.
func (e *env) newPass(rows topology.Grouping, edgeBytes int) *pass {
	return e.newPassCutAt(rows, edgeBytes, sched.PieceFor(edgeBytes))
}

func (e *env) newPassCutAt(rows topology.Grouping, edgeBytes, piece int) *pass {
	p := &pass{env: e, rows: rows, piece: piece}
	p.split, p.hands = sched.Divide(rows.Rows, p.rows.Offset, edgeBytes, piece, e.threads)
	e.hire(p.hands)
	return p
}

// read returns the buffer as an input with a row for each source, destination or edge.
func (p *pass) read(b *buffer, target abi.Target) input {
	return p.readMapped(b, target, index.List{})
}

func (p *pass) readMapped(b *buffer, target abi.Target, mapping index.List) input {
	in := input{buffer: b}
	in.rows, in.access = p.rows.Stream(target, mapping)
	return in
}

// scratch allocates, for each worker, a row for each row or position of a task.
func (p *pass) scratch(t dtype.Type, width int, perEdge bool) *buffer {
	b := &buffer{dtype: t, width: width, stride: width * t.Size(), perEdge: perEdge, copies: make([]unsafe.Pointer, p.hands)}
	rows := p.split.MostRows
	if perEdge {
		rows = p.split.MostEdges
	}
	for i := range b.copies {
		b.copies[i] = allocate(rows * b.stride)
	}
	return b
}

// run makes the sweep, and sets out to the result or adds the result to it.
// Without out it only fills the saved states.
func (p *pass) run(ctx context.Context, out *buffer, accumulate bool) error {
	if out != nil && out.width == 0 {
		return nil
	}
	if p.main != nil {
		if err := p.aim(out, accumulate); err != nil {
			return err
		}
	}
	for _, s := range p.steps {
		s.provide()
	}
	if err := p.team.Run(ctx, p, len(p.split.Tasks), p.hands); err != nil {
		return err
	}
	if p.partials[0] != nil {
		return p.joinHubs(ctx)
	}
	return nil
}

// RunTask implements sched.Job.
func (p *pass) RunTask(worker, task int) {
	w, t := p.workers[worker], &p.split.Tasks[task]
	if p.prepare != nil {
		p.prepare(w, t)
	}
	switch {
	case p.main == nil:
	case t.Piece != sched.Whole && p.partials[0] != nil:
		p.main.run(w, t, p.partials[0], p.partials[1], t.Piece, 0)
	case p.route == direct:
		p.main.run(w, t, p.out, p.saved[1], t.Row, p.mode|p.bypass)
	default:
		p.main.run(w, t, p.stage, p.saved[1], t.Row, p.mode)
		p.deliver(w, t)
	}
}
