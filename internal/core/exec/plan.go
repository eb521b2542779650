// Package exec runs programs, for the library and for users' generated packages alike.
//
// A [Plan] turns each sweep of a program into a pass. A pass sorts the edges,
// splits them into tasks, and runs its steps on each task. A step calls one
// kernel once for each tile of columns.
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

// Host is what the library, or a generated package, provides.
type Host struct {
	CPU     abi.CPU
	Helpers *abi.Helpers
	// Stages holds the code of the ops beyond Map and Fold. A host links only those that it lists.
	Stages *Stages
	// Sweep, if set, takes the place of the usual one.
	Sweep Sweeper
	// ByMapping is the function of that name, for a host whose values may have mappings.
	ByMapping func(*Plan, *program.Value) topology.Grouping
	// Trial and FollowSchedule are the functions of those names, for a host that can afford their code. The second needs the first.
	Trial          func(*pass) runner
	FollowSchedule func(*pass, program.Sweep)
	// Allocate returns count*size zero bytes that start on a cache line.
	Allocate func(count, size int) ([]byte, error)
	// Spare, if set, holds the two large temporaries of slabs for plans that never run at the same time.
	Spare   *[2][]byte
	Team    Team
	Threads int
	// Tunes lets a pass take large temporaries to fit the caches. That pays for vector code that will run again.
	Tunes bool
}

// Stages holds, for an op, the function that adds one of its stages to a pass.
type Stages [program.NumOps]func(p *pass, s *program.Stage, isLast bool) error

// A Sweeper turns a sweep into a pass.
type Sweeper func(*Plan, program.Sweep) (*pass, error)

// Team is a sched.Team, perhaps with more care.
type Team interface {
	Run(ctx context.Context, job sched.Job, tasks, workers int) error
}

// Plan runs an operation on one graph, for one goroutine at a time. It compiles each
// program when it is first needed, and allocates nothing when that runs again.
type Plan struct {
	// Seed is dropout's.
	Seed uint64

	host      Host
	graph     *topology.Graph
	operation program.Operation
	arrays    *program.Signature
	// data is the arguments' type, and wide the one that they are computed in.
	data, wide, index dtype.Type
	manner            manner
	// isRehearsal is true during a run that does no task.
	isRehearsal bool

	buffers map[*program.Value]*Buffer
	// arguments lists those of them that are the caller's.
	arguments []*Buffer
	workers   []*worker
	// mapped groups the edges by the rows that the result's mapping leads to.
	mapped *topology.Grouping

	forward   *routine
	gradients []*routine
	tangents  []*routine
	// saved is true if the states are those of the latest forward run.
	saved bool
}

// manner is how the kernels treat memory.
type manner struct {
	// relays prefetches rows from memory twice: early into the second level, then into the first.
	relays bool
	// lookahead multiplies the distance at which rows are prefetched.
	lookahead int
	// bypassBytes is the least stretch of memory that is worth writing past the caches.
	bypassBytes int
}

// routine is a compiled program.
type routine struct {
	program *program.Program
	request program.Request
	jobs    []job
	saves   bool
}

// New returns a plan without programs. Bind the arguments' buffers before each run.
func New(g *topology.Graph, operation program.Operation, host Host) *Plan {
	x := &Plan{host: host, graph: g, operation: operation, arrays: operation.Arrays(), index: dtype.I32}
	x.data, x.wide = x.arrays.Result.Type, x.arrays.Result.Type.Wide()
	x.manner = manner{relays: host.CPU.Caches.SlowLast, lookahead: 1, bypassBytes: abi.Line}
	if g.Wide() {
		x.index = dtype.I64
	}
	if host.Sweep == nil {
		x.host.Sweep = (*Plan).newSweep
	}
	x.host.Threads = min(host.Threads, sched.MaxWorkers)
	x.buffers = map[*program.Value]*Buffer{}
	return x
}

// Prepare compiles the forward program for the operands that are bound.
func (x *Plan) Prepare() (err error) {
	if x.forward == nil {
		var p program.Program
		x.operation.Forward(&p)
		x.forward, err = x.compile(&p, append([]*program.Value{x.arrays.Report}, x.arrays.Results...)...)
	}
	return err
}

// Forward writes the result, or adds it to what is there.
func (x *Plan) Forward(ctx context.Context, adds bool) error {
	if err := x.Prepare(); err != nil {
		return err
	}
	err := x.forward.run(ctx, adds)
	x.saved = err == nil && x.forward.saves
	return err
}

// Backward does so for the gradients that are wanted.
func (x *Plan) Backward(ctx context.Context, wanted []bool, adds bool) error {
	if !slices.Contains(wanted, true) {
		return nil
	}
	request := program.Request{Saved: x.saved, Adds: adds}
	for _, r := range x.gradients {
		if r.request.Saved == request.Saved && r.request.Adds == request.Adds && slices.Equal(r.request.Wanted, wanted) {
			return r.run(ctx, adds)
		}
	}

	request.Wanted = append(request.Wanted, wanted...)
	var p program.Program
	var outputs []*program.Value
	x.operation.(program.Differentiable).Gradient(&p, request)
	for i, change := range x.arrays.Changes {
		if wanted[i] {
			outputs = append(outputs, change)
		}
	}
	r, err := x.compile(&p, outputs...)
	if err != nil {
		return err
	}
	r.request, x.gradients = request, append(x.gradients, r)
	return r.run(ctx, adds)
}

// Tangent writes to the result its change for that of one operand. Any states must have been saved.
func (x *Plan) Tangent(ctx context.Context, operand int) (err error) {
	if x.tangents == nil {
		x.tangents = make([]*routine, len(x.arrays.Operands))
	}
	if x.tangents[operand] == nil {
		var p program.Program
		x.operation.(program.Linearisation).Tangent(&p, operand)
		if x.tangents[operand], err = x.compile(&p, x.arrays.Result); err != nil {
			return err
		}
	}
	return x.tangents[operand].run(ctx, false)
}

// Borrow makes the derivatives read the states that another plan of the same operation saves.
func (x *Plan) Borrow(primal *Plan) {
	for i, state := range x.arrays.States {
		if state != nil {
			x.buffers[state], x.saved = primal.buffers[primal.arrays.States[i]], true
		}
	}
}

// Release lets go of the caller's memory, and forgets what was saved of it.
func (x *Plan) Release() {
	x.saved = false
	for _, b := range x.arguments {
		b.Bind(nil, b.stride)
	}
	for _, w := range x.workers {
		w.args = abi.Args{}
	}
}

func (x *Plan) compile(p *program.Program, wanted ...*program.Value) (*routine, error) {
	p.Optimise(wanted)
	r := &routine{program: p}
	for _, sweep := range p.Sweeps {
		last := sweep.Last()
		pass, err := x.host.Sweep(x, sweep)
		if err != nil {
			return nil, err
		}
		j := job{runner: pass.tuned(len(sweep) == 1 && last.States[1] == nil), pass: pass}
		if last.Out != nil {
			j.out = x.buffers[cmp.Or(last.Out.Home, last.Out)]
		}
		j.adds = slices.ContainsFunc(sweep, func(s *program.Stage) bool { return s.Written().Kind == program.Argument })
		r.jobs, r.saves = append(r.jobs, j), r.saves || last.States[1] != nil
	}
	return r, nil
}

func (r *routine) run(ctx context.Context, adds bool) error {
	for _, j := range r.jobs {
		if err := j.run(ctx, j.out, adds && j.adds); err != nil {
			return err
		}
	}
	return nil
}

// runner is a pass, or something that stands in for one.
type runner interface {
	// run sets out to the result, or adds the result to it.
	run(ctx context.Context, out *Buffer, adds bool) error
}

// job is a runner with the pass that it stands for, its output, and whether that may be added to.
type job struct {
	runner
	pass *pass
	out  *Buffer
	adds bool
}
