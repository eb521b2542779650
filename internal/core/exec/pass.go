package exec

import (
	"cmp"
	"context"
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/core/sched"
	"github.com/edgewise/edgewise/internal/core/topology"
)

// pass does one stage's work on each task of a traversal. The executor also makes passes of its own, without a stage.
type pass struct {
	*traversal
	owner  *sweep
	stage  *program.Stage
	output *Buffer
	// round is the first of the sweep's rounds in which a hub has the stage's inputs.
	round int

	// A task goes through the actions, and then through main, if that is set. The result of main goes to the sink.
	actions []func(*worker, *sched.Task)
	main    *step
	sink

	// These hooks are optional. before runs ahead of the tasks, and after follows a sweep's last round.
	before, after func(context.Context) error
	// beginGroup runs when a worker starts on a group of tasks.
	beginGroup func(worker, group int, isFirst bool)
	// refits follow a new graph, and report whether they can.
	refits []func() bool

	steps      []*step
	scratches  []*Buffer
	pregathers []pregather
	// variants are the kernels that main was chosen from.
	variants []abi.Code
	mode     abi.Mode
	fill     float64
	// keepsInCache is true if other passes go on with the same output, which must therefore not bypass the cache.
	keepsInCache bool
	// saved holds the whole-graph homes of the fold's states, where they are kept.
	saved [2]*Buffer
	// partials holds the states of each piece of a hub.
	partials [2]*Buffer
}

// newPass returns a pass with tasks of its own, sized for the bytes that each edge touches.
func (x *Plan) newPass(rows topology.Grouping, edgeBytes int) *pass {
	return &pass{traversal: x.newTraversal(rows, edgeBytes, sched.PieceFor(edgeBytes))}
}

// overRows returns a pass that reads no edges.
func (x *Plan) overRows(rows, rowBytes int) *pass { return x.newPass(x.graph.Items(rows), rowBytes) }

// onOtherRows returns a pass that cuts hubs where p does, and ends its folds as p does. So it can have the same bits.
func (p *pass) onOtherRows(rows topology.Grouping, edgeBytes int) *pass {
	return &pass{traversal: p.newTraversal(rows, edgeBytes, p.piece), mode: p.mode, fill: p.fill}
}

func (x *Plan) helper(h abi.Helper) []abi.Code { return x.codes(x.host.Helpers[h]) }

func (x *Plan) codes(variants []abi.Variant) []abi.Code {
	codes := make([]abi.Code, len(variants))
	for i := range variants {
		codes[i] = variants[i].Code(x.data, x.index, x.host.CPU.ISA)
	}
	return codes
}

// mayAdd reports whether a run that adds to its outputs does so to the output of this pass.
func (p *pass) mayAdd() bool {
	out := p.stage.Written()
	return out.Kind == program.Argument && !out.IsOverwritten
}

// addAction appends to the work on each task.
func (p *pass) addAction(action func(*worker, *sched.Task)) { p.actions = append(p.actions, action) }

// addKernel makes the pass run a map or a fold.
func (p *pass) addKernel() error {
	s := p.stage
	given, err := p.bindInputs()
	if err != nil {
		return err
	}
	p.mode, p.fill = s.Mode, s.Fill
	for i, state := range s.States {
		if state != nil && err == nil {
			p.saved[i], err = p.place(state)
		}
	}

	variants := p.codes(s.Variants)
	if s.Helper != abi.NoHelper {
		variants = p.helper(s.Helper)
	}
	// A map of the table offers a fold as well, for edges that are left out or share a column.
	isMap := func(c abi.Code) bool { return c.Fold == abi.NoFold }
	isFold := func(c abi.Code) bool { return c.Fold != abi.NoFold }
	if slices.ContainsFunc(variants, isFold) && (!p.rows.Offsets.Absent() || revisits(s.Runs)) {
		variants = slices.DeleteFunc(variants, isMap)
	}
	p.addResult(variants, s.Runs, given)
	return cmp.Or(err, p.checkRanks())
}

// revisits reports whether several runs go to one place in the output.
func revisits(r program.Runs) bool {
	for i := 1; i < len(r.Offsets); i++ {
		if r.Offsets[i] <= r.Offsets[i-1] {
			return true
		}
	}
	return false
}

// addResult adds the step that writes the stage's value. What stays within the sweep needs no sink.
func (p *pass) addResult(variants []abi.Code, r program.Runs, given inputs) {
	out := p.stage.Written()
	if p.stage.IsLocal() && (out.Kind == program.Scratch || p.keepsInCache) {
		local := p.newStep(variants, r, given...)
		p.addAction(func(w *worker, t *sched.Task) { local.into(w, t, p.output) })
		return
	}
	p.compute(variants, r, out.Width, given...)
	p.findOutputRows()
}

// findOutputRows tells the sink where each result goes. A temporary of edges keeps the order of the sweep.
func (p *pass) findOutputRows() {
	if !p.resultsPerEdge() {
		p.scatter = p.rows.RowOrder
	} else if p.stage.Written().Kind == program.Argument {
		p.scatter = p.rows.Order
		if p.scatter.Absent() && p.takesAnyOrder {
			p.scatter = p.graph.Counting()
		}
	}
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
	if p.adopted != nil {
		p.adopted.placeScratch(b)
		return
	}
	rows := p.split.MostRows
	if b.perEdge {
		rows = p.split.MostEdges
	}
	if rows > b.capacity {
		b.capacity = max(rows, 2*b.capacity)
		b.copies = nil
	}
	for len(b.copies) < p.numWorkers {
		b.copies = append(b.copies, allocate(b.capacity*b.stride))
	}
}

// run runs the pass on its own. The output may be nil for a pass of actions.
func (p *pass) run(ctx context.Context, out *Buffer, adds bool) error {
	return p.runAs(ctx, p, out, adds)
}

// runAs is run with another job in the place of the pass's RunTask.
func (p *pass) runAs(ctx context.Context, job sched.Job, out *Buffer, adds bool) error {
	defer p.target.Bind(nil, 0)
	if err := p.begin(ctx, out, adds); err != nil {
		return err
	}
	if err := p.host.Team.Run(ctx, job, len(p.split.Tasks), p.numWorkers); err != nil || p.partials[0] == nil {
		return err
	}
	return p.joinHubs(ctx)
}

// begin readies the pass for the arrays that are now bound.
func (p *pass) begin(ctx context.Context, out *Buffer, adds bool) error {
	p.out, p.adds = out, adds
	if p.main != nil {
		if err := p.prepareSink(); err != nil {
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
	for _, action := range p.actions {
		action(w, t)
	}
	switch {
	case p.main == nil:
	case t.Piece != sched.Whole && p.partials[0] != nil:
		p.main.run(w, t, t, p.partials[0], p.partials[1], t.Piece, 0)
	case p.isDirect:
		p.main.run(w, t, t, p.out, p.saved[1], t.Row, p.mode|p.bypass)
	default:
		p.main.run(w, t, t, p.staging, p.saved[1], t.Row, p.mode)
		p.flush(w, t)
	}
}
