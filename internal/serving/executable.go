package serving

import (
	"context"
	"errors"
	"runtime"
	"sync/atomic"
	"unsafe"

	"github.com/edgewise/edgewise/internal/compute/engine"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/core/topology"
	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/lower"
	"github.com/edgewise/edgewise/internal/tensor/passes"
	"github.com/edgewise/edgewise/internal/tensor/unroll"
)

// An executable is one compiled program of a predictor.
type executable struct {
	*Predictor
	compiled *lower.Compiled
	feeds    []unroll.Feed
	// constantOf holds the place among the predictor's constants for each feed of a constant.
	constantOf []int
	derived    atomic.Pointer[derived]
	results    []Row
}

// Row is the type and the shape of one row of a result.
type Row struct {
	Type dtype.Type
	Dims []int
}

func rowOf(n *tensor.Node) Row { return Row{n.Storage, rowDims(n)} }

// Bytes returns its size.
func (r Row) Bytes() int { return strided.Product(r.Dims) * r.Type.Size() }

func (p *Predictor) compile(program *unroll.Program, outputs []*tensor.Node, o passes.Options) (*executable, error) {
	compiled, err := passes.Compile(program.Builder, outputs, o)
	if err != nil {
		return nil, err
	}
	e := &executable{Predictor: p, compiled: compiled, feeds: program.Feeds}
	for _, out := range outputs {
		e.results = append(e.results, rowOf(out))
	}
	p.executables = append(p.executables, e)
	return e, nil
}

// A runner runs an executable for one caller at a time, within the limit on memory.
type runner struct {
	*flow.Runner
	of *executable
	// taken counts the bytes that the runner has asked for.
	taken int64
}

var errMemory = fault.TooLarge(errors.New("the prediction needs more memory than its limit"))

func (e *executable) newRunner() (_ *runner, err error) {
	r := &runner{of: e}
	r.Runner, err = engine.NewRebindingRunner(e.compiled.Program, r.admit)
	return r, err
}

func (r *runner) admit(bytes int) error {
	r.taken += int64(bytes)
	if limit := r.of.limits.Bytes; limit > 0 && r.taken > limit {
		return errMemory
	}
	return nil
}

// run needs all feeds set but the constants.
func (r *runner) run(ctx context.Context) error {
	constants, err := r.of.derive()
	if err != nil {
		return err
	}
	r.SetConstants(constants)
	return r.Run(ctx, r.of.limits.Threads)
}

// result returns the rows of an output, which last until the next run.
func (r *runner) result(output int) []byte {
	base, dims := r.Output(output)
	return unsafe.Slice((*byte)(base), dims[0]*r.of.results[output].Bytes())
}

// Holds implements flow.Holder.
func (*runner) Holds(*topology.Graph) bool { return false }

// isWorthKeeping is false for a runner that holds too much. With several executables, the idle runners of
// all others lie beside those at work, and together they may take half as much again.
func (r *runner) isWorthKeeping() bool {
	limit := r.of.limits.Bytes
	count := int64(len(r.of.executables))
	return limit == 0 || count == 1 || r.taken <= limit/(2*count)
}

// A worker has a runner, and whatever else a call needs of memory.
type worker interface {
	flow.Holder
	isWorthKeeping() bool
}

// A pool holds the idle workers of one executable.
type pool[W worker] struct {
	idle      flow.Pool[W]
	newWorker func() (W, error)
}

func newPool[W worker](newWorker func() (W, error)) *pool[W] {
	p := &pool[W]{newWorker: newWorker}
	p.idle.Spare = 3 * runtime.GOMAXPROCS(0) // Callers that are interrupted, or that wait for an update, hold theirs.
	return p
}

// with lends a worker to a function, which it calls again with a new one if a used one runs out of memory.
func (p *pool[W]) with(use func(W) error) (err error) {
	w, isUsed := p.idle.Take(nil)
	if isUsed {
		err = use(w)
	}
	// What earlier calls have left must not count against this one.
	if !isUsed || errors.Is(err, errMemory) {
		w, err = p.newWorker()
		if err != nil {
			return err
		}
		err = use(w)
	}
	if errors.Is(err, errMemory) {
		return errMemory
	}
	if w.isWorthKeeping() {
		p.idle.Put(w)
	}
	return err
}
