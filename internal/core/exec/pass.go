package exec

import (
	"context"
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/sched"
	"github.com/edgewise/edgewise/internal/core/topology"
)

// pass goes once over the edges.
type pass struct {
	*Plan
	// by is what rows sorts the edges by, unless a mapping decides.
	by    abi.Target
	rows  topology.Grouping
	split sched.Split
	// edgeBytes is what each edge touches, and piece the number of edges at which hubs are cut.
	edgeBytes, piece int
	numWorkers       int
	steps            []*step
	scratches        []*Buffer
	lineups          []lineup
	// refitProduct is set for a stage with a matrix.
	refitProduct func() bool

	// before, if set, runs ahead of the tasks, and instead in the place of the whole pass.
	before  func(context.Context) error
	instead runner
	// prepare starts each task. main, if set, then computes its result.
	prepare []func(*worker, *sched.Task)
	main    *step
	// variants are the kernels that main was chosen from, and name is the symbol to report if not main's.
	variants []abi.Code
	name     string
	mode     abi.Mode
	fill     float64
	// inPart is true if other passes go on with the same output, which must therefore stay in the cache.
	inPart bool
	// saved holds the whole-graph homes of the fold's states, where they are kept.
	saved [2]*Buffer
	// partials holds the states of each piece of a hub.
	partials [2]*Buffer

	sink
}

// worker is the memory that one goroutine writes between kernel calls.
type worker struct {
	number int
	args   abi.Args
	// One of these is Args.Ends for a piece of a hub.
	end32 int32
	end64 int64
	// task is for a job that makes up its own.
	task sched.Task
	// touched keeps loads that only fill the cache from being optimised away.
	touched byte
	_       [abi.Line]byte // Keeps workers off each other's cache lines.
}

// touch brings memory into the cache.
func (w *worker) touch(at unsafe.Pointer, bytes int) {
	var sum byte
	for i := 0; i < bytes; i += abi.Line {
		sum += *(*byte)(unsafe.Add(at, i))
	}
	w.touched = sum
}

// newPass sizes tasks for the bytes that each edge touches.
func (x *Plan) newPass(rows topology.Grouping, edgeBytes int) *pass {
	return x.newPassCutAt(rows, edgeBytes, sched.PieceFor(edgeBytes))
}

func (x *Plan) newPassCutAt(rows topology.Grouping, edgeBytes, piece int) *pass {
	p := &pass{Plan: x, rows: rows, edgeBytes: edgeBytes, piece: piece}
	p.divide()
	return p
}

func (p *pass) divide() {
	p.numWorkers = p.split.Divide(p.rows.Rows, p.rows.Offset, p.edgeBytes, p.piece, p.host.Threads)
	for len(p.workers) < p.numWorkers {
		p.workers = append(p.workers, &worker{number: len(p.workers)})
	}
}

// overRows returns a pass that reads no edges.
func (x *Plan) overRows(rows, rowBytes int) *pass { return x.newPass(x.graph.Items(rows), rowBytes) }

func (x *Plan) helper(h abi.Helper) []abi.Code { return x.codes(x.host.Helpers[h]) }

func (x *Plan) codes(variants []abi.Variant) []abi.Code {
	codes := make([]abi.Code, len(variants))
	for i := range variants {
		codes[i] = variants[i].Code(x.data, x.index, x.host.CPU.ISA)
	}
	return codes
}

// scratch allocates, for each worker, a row for each row or position of a task.
func (p *pass) scratch(t dtype.Type, width int, perEdge bool) *Buffer {
	b := &Buffer{dtype: t, width: width, stride: width * t.Size(), perEdge: perEdge}
	p.scratches = append(p.scratches, b)
	p.fit(b)
	return b
}

// fit makes scratch large enough for the split. What has grown once will grow again, so it doubles.
func (p *pass) fit(b *Buffer) {
	rows := p.split.MostRows
	if b.perEdge {
		rows = p.split.MostEdges
	}
	if rows > b.room {
		b.room, b.copies = max(rows, 2*b.room), nil
	}
	for len(b.copies) < p.numWorkers {
		b.copies = append(b.copies, allocate(b.room*b.stride))
	}
}

// run only fills the saved states, if there is no output.
func (p *pass) run(ctx context.Context, out *Buffer, adds bool) error {
	return p.runAs(ctx, p, out, adds)
}

func (p *pass) runAs(ctx context.Context, job sched.Job, out *Buffer, adds bool) error {
	if out != nil && out.width == 0 {
		return nil
	}
	defer p.target.Bind(nil, 0)
	if err := p.ready(ctx, out, adds); err != nil {
		return err
	}
	if err := p.host.Team.Run(ctx, job, len(p.split.Tasks), p.numWorkers); err != nil || p.partials[0] == nil {
		return err
	}
	return p.joinHubs(ctx)
}

func (p *pass) ready(ctx context.Context, out *Buffer, adds bool) error {
	if p.main != nil {
		if err := p.aim(out, adds); err != nil {
			return err
		}
	}
	for _, s := range p.steps {
		s.provide()
	}
	if p.before == nil {
		return nil
	}
	return p.before(ctx)
}

// RunTask implements sched.Job.
func (p *pass) RunTask(worker, task int) { p.runTask(p.workers[worker], &p.split.Tasks[task]) }

func (p *pass) runTask(w *worker, t *sched.Task) {
	for _, prepare := range p.prepare {
		prepare(w, t)
	}
	switch {
	case p.main == nil:
	case t.Piece != sched.Whole && p.partials[0] != nil:
		p.main.run(w, t, t, p.partials[0], p.partials[1], t.Piece, 0)
	case p.isDirect:
		p.main.run(w, t, t, p.out, p.saved[1], t.Row, p.mode|p.bypass)
	default:
		p.main.run(w, t, t, p.stage, p.saved[1], t.Row, p.mode)
		p.deliver(w, t)
	}
}
