// Package sweep is what a generated model calls: memory for its arrays, checked indices, and the tasks of its sweeps.
//
// The generator knows the whole program, so nothing here interprets one. A generated method provides a step's arrays,
// and then hands [Run] a function that calls the step's kernels in order, on the rows of one [Task].
//
// The first error of a run stays in its [State], and makes all later calls do nothing.
package sweep

import (
	"context"
	"errors"
	"runtime"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/sched"
)

// CPU is the processor, with its code for products of f32 and of f64.
type CPU struct {
	abi.CPU
	Products [2]*abi.ProductCode
}

// State is what the steps of a model share, for one goroutine at a time. It keeps its memory from run to run.
type State struct {
	cpu     *CPU
	ctx     context.Context
	threads int
	team    sched.Team
	// tasks has a Task for each worker.
	tasks []*Task

	// where is the module of the present step, and err the run's first error.
	where string
	err   error
	// done holds the changes that the latest successful run has dealt with, and that have not happened again.
	done flow.Changes

	slots   []slot
	symbols []symbol
	graphs  []*Edges
	// counting is 0, 1, 2 and so on, for a kernel that takes a list of rows that happen to be in order.
	counting index.List
	// slabs and weights hold what a fold in slabs gathers.
	slabs, weights []byte
}

// Runner is a generated struct that embeds a State.
type Runner interface{ state() *State }

func (s *State) state() *State { return s }

// ErrGuard ends a run whose rewrites would cost accuracy. The model's fallback then takes the inputs.
var ErrGuard = errors.New("a guard has failed")

// Begin starts a run on up to so many threads, or on all cores for 0.
func (s *State) Begin(ctx context.Context, cpu *CPU, threads int) {
	s.cpu = cpu
	s.ctx = ctx
	s.threads = min(threads, sched.MaxWorkers)
	s.where = ""
	s.err = nil
	for i := range s.symbols {
		s.symbols[i].argument = nil
	}
	switch {
	case ctx == nil:
		s.err = errors.New("the context is nil")
	case threads < 0:
		s.err = index.Errorf("threads is %d, want 0 for all cores, or more", threads)
	case threads == 0:
		s.threads = min(runtime.GOMAXPROCS(0), sched.MaxWorkers)
	}
}

// End lets go of the caller's memory, and returns the run's first error.
func (s *State) End() error {
	s.ctx = nil
	for _, t := range s.tasks {
		t.release()
	}
	if s.err == nil {
		s.done = ^flow.Changes(0)
	}
	return s.err
}

// Enter starts the steps of a module, which an error will name.
func (s *State) Enter(module string) {
	s.where = module
	if s.err == nil {
		s.err = s.ctx.Err()
	}
}

// Check keeps the run's first error.
func (s *State) Check(err error) {
	if err != nil && s.err == nil {
		s.err = flow.InModule(s.where, err)
	}
}

// Guard ends the run with [ErrGuard] if too much has cancelled.
func (s *State) Guard(cancels bool) {
	if cancels && s.err == nil {
		s.err = ErrGuard
	}
}

// Changed reports whether any of some inputs differ from those of the latest successful run.
func (s *State) Changed(inputs flow.Changes) bool { return s.done&inputs != inputs }

// demand fails the run unless some sizes agree, and reports whether the run goes on.
func (s *State) demand(sizesAgree bool) bool {
	if !sizesAgree {
		s.Check(flow.ErrSizes)
	}
	return s.err == nil
}
