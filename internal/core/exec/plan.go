// Package exec runs programs, for the library and for users' generated kernels alike.
//
// A [Plan] compiles each sweep of a program. A sweep sorts the edges and splits them into tasks, and has a pass
// for each of its stages. It takes each task through all its passes. A pass runs its steps on the task, and a step
// calls one kernel once for each tile of columns.
//
// A sweep of one plain kernel may leave its work to a strategy that suits the caches better, with the same bits.
package exec

import (
	"context"
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/core/sched"
	"github.com/edgewise/edgewise/internal/core/topology"
)

// Plan runs an operation on one graph, for one goroutine at a time. It compiles each
// program when that is first needed, and allocates nothing when the program runs again.
type Plan struct {
	// Seed decides which weights drop out.
	Seed uint64

	host      Host
	graph     *topology.Graph
	operation program.Operation
	arrays    *program.Signature
	// data is the type of the arguments, and wide the type that they are computed in.
	data, wide, index dtype.Type
	policy            memoryPolicy
	// isDryRun is true during a run that does no task.
	isDryRun bool

	buffers map[*program.Value]*Buffer
	// arguments lists the buffers that are the caller's.
	arguments []*Buffer
	workers   []*worker
	// releases lets go of the pointers that stages keep.
	releases []func()
	// byResult groups the edges by the rows that the result's mapping leads to.
	byResult *topology.Grouping

	forward   *routine
	gradients []*routine
	// saved is true if the states are those of the latest forward run.
	saved bool
}

// memoryPolicy is how the kernels prefetch and store.
type memoryPolicy struct {
	// prefetchesFar prefetches rows from memory twice: early into the second level, then into the first.
	prefetchesFar bool
	// lookahead multiplies the distance at which rows are prefetched.
	lookahead int
	// bypassBytes is the least stretch of memory that is worth writing past the caches.
	bypassBytes int
}

// routine is a compiled program.
type routine struct {
	request     program.Request
	sweeps      []*sweep
	savesStates bool
}

// New returns a plan without programs. Bind the arguments' buffers before each run.
func New(g *topology.Graph, operation program.Operation, host Host) *Plan {
	host.Threads = min(host.Threads, sched.MaxWorkers)
	arrays := operation.Arrays()
	x := &Plan{
		host: host, graph: g, operation: operation, arrays: arrays,
		data: arrays.Result.Type, wide: arrays.Result.Type.Wide(), index: dtype.I32,
		policy:  memoryPolicy{prefetchesFar: host.CPU.Caches.SlowLast, lookahead: 1, bypassBytes: abi.Line},
		buffers: map[*program.Value]*Buffer{},
	}
	if g.Wide() {
		x.index = dtype.I64
	}
	return x
}

// Prepare compiles the forward program for the operands that are bound.
func (x *Plan) Prepare() (err error) {
	if x.forward == nil {
		var p program.Program
		x.operation.Forward(&p)
		x.forward, err = x.compile(&p)
	}
	return err
}

// Forward writes the result, or adds the result to what the output holds.
func (x *Plan) Forward(ctx context.Context, adds bool) error {
	if err := x.Prepare(); err != nil {
		return err
	}
	err := x.forward.run(ctx, adds)
	x.saved = err == nil && x.forward.savesStates
	return err
}

// Backward writes or adds the gradients that are wanted.
func (x *Plan) Backward(ctx context.Context, wanted []bool, adds bool) error {
	if !slices.Contains(wanted, true) {
		return nil
	}
	for _, r := range x.gradients {
		if r.request.Saved == x.saved && r.request.Adds == adds && slices.Equal(r.request.Wanted, wanted) {
			return r.run(ctx, adds)
		}
	}

	request := program.Request{Wanted: append([]bool(nil), wanted...), Saved: x.saved, Adds: adds}
	var p program.Program
	x.operation.(program.Differentiable).Gradient(&p, request)
	r, err := x.compile(&p)
	if err != nil {
		return err
	}
	r.request = request
	x.gradients = append(x.gradients, r)
	return r.run(ctx, adds)
}

// Release lets go of the caller's memory, and forgets the states that were saved from it.
func (x *Plan) Release() {
	x.saved = false
	for _, b := range x.arguments {
		b.Bind(nil, b.stride)
	}
	for _, w := range x.workers {
		w.args = abi.Args{}
	}
	for _, release := range x.releases {
		release()
	}
}

func (x *Plan) compile(p *program.Program) (*routine, error) {
	if x.host.Verify != nil {
		if err := x.host.Verify(p); err != nil {
			return nil, err
		}
	}
	r := new(routine)
	for _, stages := range p.Sweeps {
		s, err := x.newSweep(stages)
		if err != nil {
			return nil, err
		}
		r.sweeps = append(r.sweeps, s)
		r.savesStates = r.savesStates || stages[0].States[1] != nil
	}
	return r, nil
}

func (r *routine) run(ctx context.Context, adds bool) error {
	for _, s := range r.sweeps {
		if err := s.run(ctx, adds); err != nil {
			return err
		}
	}
	return nil
}
