package exec

import (
	"cmp"
	"context"

	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/core/sched"
)

// sweep is a compiled program.Sweep. It takes each task through the passes of all its stages.
//
// The pieces of a hub have no fold's result until all pieces are done. So they take a further round
// for each fold that a later stage reads, and compute their scratch again in that round.
type sweep struct {
	*traversal
	stages program.Sweep
	// passes leaves out the stages that write nothing. kernel is the symbol that the last stage is known by.
	passes []*pass
	kernel string
	// strategy, if set, runs in the place of the sweep's only pass.
	strategy runner

	// rounds counts the rounds, and round is the present one.
	rounds, round int
	// groups counts the stretches of tasks that one worker takes in order. Without totals, each task is a group.
	groups int
	// ordered, if set, hands out the tasks of a round in the place of the team.
	ordered interface{ runRound() error }
	// onlyHubs leaves the other rows to a fused layer.
	onlyHubs bool
	// hasRebound is true once the stages are known to allow rebinding.
	hasRebound bool
	ctx        context.Context
}

// runner is a pass, or a strategy that stands in for a pass.
type runner interface {
	// run sets out to the result, or adds the result to out.
	run(ctx context.Context, out *Buffer, adds bool) error
}

func (x *Plan) newSweep(stages program.Sweep) (*sweep, error) {
	s := &sweep{stages: stages}
	if x.scattersFromWinners(stages[0]) {
		s.traversal = &traversal{Plan: x} // Scattering needs no sorting by the operand's rows.
		return s, s.addPass(stages[0], x.host.Stages[program.Scatter])
	}

	edgeBytes := x.edgeBytesOf(stages)
	s.traversal = x.newTraversal(x.groupFor(stages), edgeBytes, sched.PieceFor(edgeBytes))
	s.by = stages.By()
	if x.host.FollowSchedule != nil {
		x.host.FollowSchedule(s)
	}
	if x.host.Adopt != nil {
		x.host.Adopt(s)
	}
	s.groups = len(s.split.Tasks)
	for _, stage := range stages {
		if stage.Written().Width == 0 && !stage.IsPlain {
			continue
		}
		if err := s.addPass(stage, x.builderOf(stage.Op)); err != nil {
			return nil, err
		}
	}
	s.countRounds()
	if len(stages) == 1 && len(s.passes) == 1 && s.passes[0].hasStrategies() {
		s.strategy = s.passes[0].chooseStrategy()
	}
	return s, nil
}

// builderOf returns nil for an op whose code the host has not linked.
func (x *Plan) builderOf(op program.Op) func(*pass) error {
	switch {
	case op == program.Map || op == program.Fold || op == program.Scatter:
		return (*pass).addKernel
	case x.host.Stages == nil:
		return nil
	}
	return x.host.Stages[op]
}

func (s *sweep) addPass(stage *program.Stage, build func(*pass) error) (err error) {
	if build == nil {
		return index.Errorf("the host has no code for op %d of a stage", int(stage.Op))
	}
	p := &pass{traversal: s.traversal, owner: s, stage: stage, keepsInCache: s.stages.Shares(stage)}
	if stage.Out != nil {
		if p.output, err = p.place(stage.Out); err != nil {
			return err
		}
	}
	s.kernel = ""
	if err := build(p); err != nil {
		return err
	}
	if stage.Written().Width > 0 {
		s.passes = append(s.passes, p)
	}
	if p.main != nil && s.kernel == "" {
		s.kernel = p.main.code.Name()
	}
	return nil
}

// countRounds finds the first round in which a hub has the inputs of each pass.
func (s *sweep) countRounds() {
	s.rounds = 1
	for i, p := range s.passes {
		p.round = 0
		if s.split.Pieces == 0 {
			continue
		}
		for _, earlier := range s.passes[:i] {
			from := earlier.stage
			isRead := p.stage.Reads(from.Out) || p.stage.Reads(from.States[0]) || p.stage.Reads(from.States[1])
			if isRead && from.Op.WritesNodes() {
				p.round = max(p.round, earlier.round+1)
			} else if isRead {
				p.round = max(p.round, earlier.round)
			}
		}
		s.rounds = max(s.rounds, p.round+1)
	}
}

// run writes the sweep's outputs. If adds is set, it adds to those that are arguments.
func (s *sweep) run(ctx context.Context, adds bool) error {
	switch {
	case len(s.passes) == 0:
		return nil
	case s.strategy != nil:
		return s.strategy.run(ctx, s.passes[0].output, adds && s.passes[0].mayAdd())
	}
	return s.runPasses(ctx, adds)
}

func (s *sweep) runPasses(ctx context.Context, adds bool) error {
	defer s.end()
	err := s.begin(ctx, adds)
	for s.round = 0; err == nil && s.round < s.rounds; s.round++ {
		err = s.runRound()
	}
	for _, p := range s.passes {
		if err == nil && p.after != nil {
			err = p.after(ctx)
		}
	}
	return err
}

func (s *sweep) begin(ctx context.Context, adds bool) error {
	s.ctx = ctx
	for _, p := range s.passes {
		if err := p.begin(ctx, p.output, adds && p.mayAdd()); err != nil {
			return err
		}
	}
	return nil
}

// end lets go of what is the caller's.
func (s *sweep) end() {
	s.ctx = nil
	for _, p := range s.passes {
		p.target.Bind(nil, 0)
	}
}

func (s *sweep) runRound() (err error) {
	if s.ordered != nil {
		err = s.ordered.runRound()
	} else {
		err = s.host.Team.Run(s.ctx, s, s.groups, s.numWorkers)
	}
	err = cmp.Or(err, s.ctx.Err())
	for _, p := range s.passes {
		if err == nil && p.round == s.round && p.partials[0] != nil {
			err = p.joinHubs(s.ctx)
		}
	}
	return err
}

// RunTask implements sched.Job, with a task for each group. A group can be long, so it looks at the context itself.
func (s *sweep) RunTask(worker, group int) {
	s.beginGroup(worker, group, s.round == 0)
	tasks := len(s.split.Tasks)
	first, end := group*tasks/s.groups, (group+1)*tasks/s.groups
	for task := first; task < end && (task == first || s.ctx.Err() == nil); task++ {
		s.runTask(s.workers[worker], &s.split.Tasks[task])
	}
}

func (s *sweep) beginGroup(worker, group int, isFirst bool) {
	for _, p := range s.passes {
		if p.beginGroup != nil {
			p.beginGroup(worker, group, isFirst)
		}
	}
}

func (s *sweep) runTask(w *worker, t *sched.Task) {
	for _, p := range s.passes {
		if s.isDue(p, t) {
			p.runTask(w, t)
		}
	}
}

// isDue reports whether the pass has the task in this round.
func (s *sweep) isDue(p *pass, t *sched.Task) bool {
	if t.Piece == sched.Whole {
		return s.round == 0 && !s.onlyHubs
	}
	return p.round == s.round || p.round < s.round && p.stage.IsLocal()
}
