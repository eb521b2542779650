package autodiff

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/edgewise/edgewise/internal/compute/dense"
	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/internal/sys/mapped"
	"github.com/edgewise/edgewise/internal/trace"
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

	leaves           []leafState
	buffers, staging []storage
	compiled         map[*trace.Node]compiled
	binding
	// bound is true if the binding fits the leaves, and ran if the last Run succeeded.
	bound, ran bool
	// pulledBack is true if a pullback has followed that run.
	pulledBack bool
	products   []*ndarray.Array
}

// NewSession returns a session with no memory of its own yet.
func (p *Program) NewSession() *Session {
	if p == nil || p.schedule == nil {
		return nil
	}
	s := &Session{program: p, leaves: make([]leafState, len(p.leaves)), products: make([]*ndarray.Array, len(p.leaves)),
		buffers: make([]storage, len(p.schedule.Capacity)), staging: make([]storage, len(p.nodes)), compiled: map[*trace.Node]compiled{}}
	for i, l := range p.leaves {
		s.leaves[i].array = l.parameter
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
	return slices.IndexFunc(s.program.leaves, func(l *leaf) bool { return l.parameter == parameter })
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
		s.threads, s.bound, s.ran = threads, false, false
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
		value = (*ndarray.Array)(s.arrays[s.program.value.ID])
		return nil
	})
	return value, err
}

func (s *Session) run(args []Arg) error {
	p := s.program
	s.ran, s.pulledBack, s.runSeed = false, false, s.seed.Load()
	if err := s.acceptAll(args); err != nil {
		return err
	}
	if !s.bound {
		if err := s.bind(); err != nil {
			return err
		}
		s.bound = true
	}
	for i, l := range p.leaves {
		if err := s.feed(l.initial, raw(s.leaves[i].array), s.leaves[i].number, l.written()); err != nil {
			return err
		}
	}
	for i := range p.leaves {
		if err := s.resetOwnShadows(i); err != nil {
			return err
		}
	}
	if err := s.execute(0, p.schedule.FirstDerived); err != nil {
		return err
	}
	for i, l := range p.leaves {
		if l.written() && !l.noNeed {
			if err := s.dense.Copy(raw(s.leaves[i].array), s.valueOf(l.current)); err != nil {
				return err
			}
		}
	}
	s.ran = true
	return nil
}

func (s *Session) valueOf(n *trace.Node) dense.Input { return dense.Input{Array: s.arrays[n.ID]} }

func (s *Session) require(modes ...Mode) error {
	if !slices.Contains(modes, s.program.mode) {
		return fmt.Errorf("the program has the mode %v, want %v", s.program.mode, modes[0])
	}
	if !s.ran {
		return errors.New("a derivative needs a successful Run first")
	}
	for i := range s.leaves {
		if state := &s.leaves[i]; versionOf(state.graph) != state.version {
			return fmt.Errorf("the graph of argument %d is gone, since its builder was reset", i)
		}
	}
	return nil
}
