package exec

import (
	"cmp"
	"context"
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/core/sched"
)

// Joint is the Sweeper for program.Joint. A sweep of one plain stage needs none.
var Joint Sweeper = func(x *Plan, sweep program.Sweep) (*pass, error) { return x.newJoint(sweep, nil) }

// JointWithProducts returns that for programs with matrices, given MatMul's inner loop or nil for the portable one.
func JointWithProducts(multiply func(*abi.ProductArgs)) Sweeper {
	return func(x *Plan, sweep program.Sweep) (*pass, error) {
		return x.newJoint(sweep, func(p *pass, s *program.Stage) error { return addProduct(p, s, multiply) })
	}
}

// joint takes each task through several passes, which share their split.
//
// The pieces of a hub have no fold's result until all are done. So they take a further round
// for each fold that a later stage reads, and compute their scratch again in it.
type joint struct {
	*pass
	sweep    program.Sweep
	branches []*branch
	// rounds counts them, and round is the present one.
	rounds, round int
	// A strand is a stretch of tasks that one worker takes in order.
	strands int
	ctx     context.Context
	// onlyHubs leaves the other rows to a chain.
	onlyHubs bool

	// These are for a sweep that sends. pieces lists the tasks that are of hubs.
	post        *post
	pieces      []int
	claims      turn
	strandTurns []turn
}

// branch is the pass of one stage.
type branch struct {
	*pass
	stage  *program.Stage
	output *Buffer
	// round is the first in which a hub has the stage's inputs.
	round  int
	tally  *tally
	sender *sender
}

func (x *Plan) newJoint(sweep program.Sweep, addProduct func(*pass, *program.Stage) error) (*pass, error) {
	first := sweep[0]
	if len(sweep) == 1 && first.IsPlain {
		return x.newSweep(sweep)
	}
	var lead *pass
	if bytes := touchedBytes(sweep); first.By == abi.Shared {
		lead = x.overRows(x.height(first.Out), bytes)
	} else {
		lead = x.newPassOf(sweep, x.graph.By(first.By), bytes)
	}
	lead.by = first.By
	all := &joint{pass: lead, sweep: sweep, rounds: 1}
	all.countStrands()
	if slices.ContainsFunc(sweep, func(s *program.Stage) bool { return s.Op == program.Send }) {
		all.post, all.strandTurns = lead.newPost(), make([]turn, all.strands)
		for task, t := range lead.split.Tasks {
			if t.Piece != sched.Whole {
				all.pieces = append(all.pieces, task)
			}
		}
	}
	for _, s := range sweep {
		if s.Written().Width == 0 {
			continue
		}
		own := *lead
		own.inPart = s.Written().Kind != program.Argument || sweep.Shares(s)
		b := &branch{pass: &own, stage: s, round: all.firstRound(s)}
		if err := b.build(all, addProduct); err != nil {
			return nil, err
		}
		all.branches, all.rounds = append(all.branches, b), max(all.rounds, b.round+1)
	}
	lead.instead = all
	return lead, nil
}

func (j *joint) countStrands() {
	j.strands = len(j.split.Tasks)
	for _, s := range j.sweep {
		if s.IsTotal() {
			j.strands = min(j.strands, j.strandsFor(s.Out, j.edgeBytes))
		}
	}
}

// touchedBytes adds up the rows that the sweep meets at each edge. Those of tables stay in the cache.
func touchedBytes(sweep program.Sweep) (bytes int) {
	var seen []*program.Value
	meet := func(v *program.Value) {
		v = cmp.Or(v.Home, v)
		if isTable := v.Axis == abi.Shared || !v.Mapping.Absent(); (!isTable || sweep[0].By == abi.Shared) && !slices.Contains(seen, v) {
			seen, bytes = append(seen, v), bytes+v.Width*v.Type.Size()
		}
	}
	for _, s := range sweep {
		for _, use := range s.In {
			meet(use.Value)
		}
		meet(s.Written())
	}
	// Each matrix of a table should find many of its edges in a task.
	isGrouped := func(s *program.Stage) bool {
		return s.Op.IsProduct() && (!s.Out.Mapping.Absent() || !s.In[0].Value.Mapping.Absent())
	}
	if sweep[0].By != abi.Shared && slices.ContainsFunc(sweep, isGrouped) {
		return bytes / 2
	}
	if sweep[0].By == abi.Edge && slices.ContainsFunc(sweep, func(s *program.Stage) bool { return s.Op.IsProduct() }) {
		// A task gets whole tiles of rows, each of which counts as an edge and a row.
		rows := max(sched.TaskBytes/(2*max(bytes, 1))/abi.ProductRows, 2) * abi.ProductRows
		return sched.TaskBytes / (2 * rows)
	}
	return bytes
}

func (j *joint) firstRound(s *program.Stage) (round int) {
	for _, b := range j.branches {
		isRead := func(use program.Use) bool { return use.Value == b.stage.Written() }
		switch {
		case j.split.Pieces == 0 || !slices.ContainsFunc(s.In, isRead):
		case b.stage.Op == program.Fold:
			round = max(round, b.round+1)
		default:
			round = max(round, b.round)
		}
	}
	return round
}

func (b *branch) build(j *joint, addProduct func(*pass, *program.Stage) error) (err error) {
	s := b.stage
	if s.Out != nil {
		if b.output, err = b.placeAny(s.Out); err != nil {
			return err
		}
	}
	if s.IsTotal() {
		if b.tally, err = b.newTally(s, b.output, j.strands); err != nil {
			return err
		}
		b.out = &b.tally.current
	}
	if s.Op == program.Send {
		return b.addSender(j.post)
	}
	if s.Op.IsProduct() {
		return addProduct(b.pass, s)
	}
	given, err := b.meetAll(s)
	switch variants := b.codes(s.Variants); {
	case err != nil:
		return err
	case s.Op == program.Flat:
		b.addFlat(variants[0], b.output, given)
	case s.Op == program.Accumulate:
		b.addAccumulation(s, b.output, variants, given)
	case s.Op == program.Total:
		return b.addTotal(s, b.tally.copies, variants, given)
	default:
		if s.Written().Kind == program.Argument && s.Op == program.Map {
			b.scatter = b.rows.Order
		}
		return b.addStep(s, !s.IsLocal(), variants, given)
	}
	return nil
}

// placeAny is place for any value of a joint sweep.
func (p *pass) placeAny(v *program.Value) (*Buffer, error) {
	isNew := p.buffers[cmp.Or(v.Home, v)] == nil
	b, err := p.place(v)
	if err != nil || !isNew {
		return b, err
	}
	if v.Kind == program.Counting {
		b.stride = v.Type.Size()
		for column := range v.Width {
			b.SetFloat(column, float64(column))
		}
	}
	if v.Axis == abi.Shared && v.Kind != program.Scratch {
		b.stride = 0
	}
	return b, nil
}

// meet is read likewise.
func (p *pass) meet(use program.Use) (input, error) {
	v := use.Value
	if v.Kind == program.Rank {
		return p.read(use)
	}
	b, err := p.placeAny(v)
	in := inOrder(use.Role, b).from(use.Offsets)
	switch {
	case err != nil || p.by == abi.Shared || v.Axis == abi.Shared || v.Kind == program.Scratch:
	case v.Mapping.Absent():
		return p.read(use)
	default:
		in.rows, in.access = p.rows.Stream(abi.Edge, v.Mapping)
	}
	return in, err
}

func (p *pass) meetAll(s *program.Stage) (given inputs, err error) {
	given = make(inputs, len(s.In))
	for i, use := range s.In {
		if given[i], err = p.meet(use); err != nil {
			return nil, err
		}
	}
	return given, nil
}

func (j *joint) run(ctx context.Context, _ *Buffer, adds bool) (err error) {
	err = j.begin(ctx, adds)
	for j.round = 0; err == nil && j.round < j.rounds; j.round++ {
		err = j.runRound(ctx)
	}
	for _, b := range j.branches {
		switch b.target.Bind(nil, 0); {
		case err != nil:
		case b.tally != nil:
			err = b.tally.join.run(ctx, nil, false)
		case b.sender != nil:
			err = b.endSending(ctx, adds)
		}
		if b.sender != nil {
			b.sender.sums.Bind(nil, 0)
		}
	}
	return err
}

func (j *joint) begin(ctx context.Context, adds bool) (err error) {
	j.ctx = ctx
	for i := 0; err == nil && i < len(j.branches); i++ {
		if b := j.branches[i]; b.sender != nil {
			err = b.beginSending(ctx, adds)
		} else {
			err = b.ready(ctx, b.output, adds && b.stage.Written().Kind == program.Argument)
		}
	}
	return err
}

func (j *joint) runRound(ctx context.Context) (err error) {
	if j.post != nil {
		err = j.runInTurn(ctx)
	} else {
		err = j.host.Team.Run(ctx, j, j.strands, j.numWorkers)
	}
	err = cmp.Or(err, ctx.Err())
	for _, b := range j.branches {
		if err == nil && b.round == j.round && b.partials[0] != nil {
			err = b.joinHubs(ctx)
		}
	}
	return err
}

// RunTask implements sched.Job. A strand can be long, so it looks at the context itself.
func (j *joint) RunTask(worker, strand int) {
	j.beginStrand(worker, strand, j.round == 0)
	tasks := len(j.split.Tasks)
	first, end := strand*tasks/j.strands, (strand+1)*tasks/j.strands
	for task := first; task < end && (task == first || j.ctx.Err() == nil); task++ {
		j.runBranches(worker, task)
	}
}

func (j *joint) beginStrand(worker, strand int, isFirst bool) {
	for _, b := range j.branches {
		if b.tally != nil {
			b.tally.begin(worker, strand, isFirst)
		}
	}
}

func (j *joint) runBranches(worker, task int) {
	for _, b := range j.branches {
		if j.runs(b, &j.split.Tasks[task]) {
			b.RunTask(worker, task)
		}
	}
}

// runs reports whether the branch has the task in this round.
func (j *joint) runs(b *branch, t *sched.Task) bool {
	if t.Piece == sched.Whole {
		return j.round == 0 && !j.onlyHubs
	}
	return b.round == j.round || b.round < j.round && b.stage.IsLocal()
}
