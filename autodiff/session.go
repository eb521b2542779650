package autodiff

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync/atomic"

	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/compute/dense"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/core/topology"
	"github.com/edgewise/edgewise/internal/frontend/symbolic"
	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/internal/sys/mapped"
	"github.com/edgewise/edgewise/ndarray"
)

// A Session is one goroutine's buffers for a program. They grow on demand, up
// to the program's bounds. A run allocates nothing if it has the shapes and the
// graphs of the one before; otherwise it plans its kernels again.
//
// The arrays that a session returns are its own, and last until its next call.
// They can be arguments or seeds of that call.
// A call stops soon after its context ends, and returns the context's error.
// A call while another goroutine's is in progress fails.
type Session struct {
	program *Program
	// busy turns use from two goroutines, which could corrupt memory, into an error.
	busy atomic.Bool
	// nextThreads and seed are for the next run, and threads and runSeed are those of the last.
	nextThreads atomic.Int64
	seed        atomic.Uint64
	threads     int
	runSeed     uint64

	ctx   context.Context
	dense dense.Run

	leaves []leafState
	runner *flow.Runner
	// inputs and outputs have an entry for each of the compiled program's.
	inputs, outputs []port
	// graphs has the graph of each input that is an edge list.
	graphs  []*topology.Graph
	calls   calls
	binding *symbolic.Binding
	// bound is true if the binding fits the leaves, and ran if the last Run succeeded.
	bound, ran bool
	// pulledBack is true if a pullback has followed that run.
	pulledBack bool
	products   []*ndarray.Array
}

// NewSession returns a session with no memory of its own yet.
func (p *Program) NewSession() *Session {
	if !p.valid() {
		return nil
	}
	c := p.compiled
	s := &Session{
		program: p,
		leaves:  make([]leafState, len(c.Leaves)),
		inputs:  make([]port, len(c.Inputs)),
		graphs:  make([]*topology.Graph, len(c.Inputs)),
		outputs: make([]port, len(c.Outputs)),
	}
	for i, l := range c.Leaves {
		s.leaves[i].array = (*ndarray.Array)(l.Array)
		s.leaves[i].graph = (*graph.Graph)(l.Graph)
	}
	return s
}

var (
	errNoProgram = fault.New("autodiff: the session has no program")
	errBusy      = fault.Foreign(errors.New("autodiff: the session is in use by another goroutine"))
)

func (s *Session) valid() bool { return s != nil && s.program != nil }

// SetThreads sets the most goroutines that work at once. The default, 0, is GOMAXPROCS.
func (s *Session) SetThreads(n int) {
	if s.valid() {
		s.nextThreads.Store(int64(n))
	}
}

// SetSeed varies every dropout mask from the next run on. With 0, the default, a mask is that of its own seed.
func (s *Session) SetSeed(seed uint64) {
	if s.valid() {
		s.seed.Store(seed)
	}
}

// Swap gives the session another array in place of a captured parameter, from
// the next run on. Mark it duplicated to give it shadows of your own.
func (s *Session) Swap(parameter *ndarray.Array, with Arg) error {
	i := s.indexOf(parameter)
	if i < 0 {
		return fault.New("autodiff: the array is not a parameter of the program")
	}
	if !s.busy.CompareAndSwap(false, true) {
		return errBusy
	}
	defer s.busy.Store(false)
	s.ran = false
	return failure(s.accept(i, &with))
}

func (s *Session) indexOf(parameter *ndarray.Array) int {
	if !s.valid() || parameter == nil {
		return -1
	}
	return slices.IndexFunc(s.program.compiled.Leaves, func(l *symbolic.Leaf) bool {
		return l.Array == raw(parameter) && !l.IsHidden
	})
}

// Grad returns the gradient of a captured parameter since the last run began,
// or nil if it has none. With a batch of seeds it is that for the first.
func (s *Session) Grad(parameter *ndarray.Array) *ndarray.Array {
	return s.shadowOf(s.indexOf(parameter))
}

// Shadow is [Session.Grad] for argument i.
func (s *Session) Shadow(i int) *ndarray.Array {
	if !s.valid() || i >= s.program.numArgs {
		return nil
	}
	return s.shadowOf(i)
}

func (s *Session) shadowOf(leaf int) *ndarray.Array {
	if leaf < 0 || s.busy.Load() || !s.ran {
		return nil
	}
	return s.shadow(leaf, 0)
}

// RowGrads yields, for each [Scope.Lookup] in a table, its index and the gradient of its rows from the last pullback.
// The table's gradient is the sum of those rows, each at its place in the index. A place may come several times.
func (s *Session) RowGrads(table *ndarray.Array) iter.Seq2[*ndarray.Array, *ndarray.Array] {
	return func(yield func(index, grad *ndarray.Array) bool) {
		leaf := s.indexOf(table)
		if leaf < 0 || s.busy.Load() || !s.ran || !s.pulledBack {
			return
		}
		for _, use := range s.program.compiled.OfLeaves[leaf].Lookups {
			if !yield(s.outputs[use.Index].handedOut, s.outputs[use.Gradient].handedOut) {
				return
			}
		}
	}
}

// call runs f under the context, and leaves the context's own error as it is.
func (s *Session) call(ctx context.Context, f func() error) (err error) {
	if !s.valid() {
		return errNoProgram
	}
	if !s.busy.CompareAndSwap(false, true) {
		return errBusy
	}
	defer s.busy.Store(false)
	defer mapped.Arm().Catch(&err)

	if threads := int(s.nextThreads.Load()); threads != s.threads {
		s.threads = threads
		s.bound = false
		s.ran = false
	}
	s.ctx = ctx
	if ctx == nil {
		s.ctx = context.Background()
	}
	err = s.dense.Begin(s.ctx, s.threads)
	if err == nil {
		err = f()
	}
	if err != nil && errors.Is(err, s.ctx.Err()) {
		return s.ctx.Err()
	}
	return failure(err)
}

// Run computes the function's value. The arguments and parameters must not
// change until the derivatives that follow it are done.
func (s *Session) Run(ctx context.Context, args ...Arg) (*ndarray.Array, error) {
	return s.evaluate(ctx, func() error { return s.run(args) })
}

// evaluate is call for an f that computes the function's value.
func (s *Session) evaluate(ctx context.Context, f func() error) (value *ndarray.Array, err error) {
	err = s.call(ctx, func() error {
		if err := f(); err != nil || s.program.withoutPrimal {
			return err
		}
		c := s.program.compiled
		value, err = s.result(c.Value, c.ValueType.DType)
		return err
	})
	return value, err
}

func (s *Session) run(args []Arg) error {
	s.ran = false
	s.pulledBack = false
	s.runSeed = s.seed.Load()
	if err := s.acceptAll(args); err != nil {
		return err
	}
	if !s.bound {
		if err := s.bind(); err != nil {
			return err
		}
	}
	// The integers of a binding may be gone after a failure.
	s.bound = false
	if err := s.runPrimal(); err != nil {
		return err
	}
	s.bound = true

	c := s.program.compiled
	for i, results := range c.OfLeaves {
		if err := s.resetOwnShadows(i); err != nil {
			return err
		}
		if results.Written == symbolic.None {
			continue
		}
		if err := s.copyOutput(raw(s.leaves[i].array), results.Written); err != nil {
			return err
		}
	}
	s.ran = true
	return nil
}

func (s *Session) require(modes ...Mode) error {
	if !slices.Contains(modes, s.program.mode) {
		return fmt.Errorf("the program has the mode %v, want %v", s.program.mode, modes[0])
	}
	if !s.ran {
		return errors.New("a derivative needs a successful Run first")
	}
	for i := range s.leaves {
		if state := &s.leaves[i]; versionOf(state.graph) != state.version {
			return fmt.Errorf("the graph of argument %d is gone, since it or its builder was reset", i)
		}
	}
	return nil
}
