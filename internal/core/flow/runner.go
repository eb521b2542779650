package flow

import (
	"context"
	"errors"
	"runtime"
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/exec"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/matmul"
	"github.com/edgewise/edgewise/internal/core/topology"
)

// Runner runs a program for one goroutine at a time. It allocates nothing for the same inputs as before,
// nor for small inputs that are no larger than earlier ones.
type Runner struct {
	program  *Program
	host     exec.Host
	products Products
	// packer is nil until a step packs matrices.
	packer *matmul.Worker
	code   code
	// device, if set, runs the steps in place of the runner.
	device Device
	caller Caller
	arrays []array
	given  []given
	slots  [][]byte
	sweeps []*boundSweep
	lists  [][2]list
	graphs map[graphKey][]*sortedRows
	// generations counts the lists and the graphs that the runner has had.
	generations int
	// isKernel is true of a runner from NewKernelRunner.
	isKernel bool
	// isWide gives all indices 64 bits.
	isWide bool
	// adds makes a run add to the outputs that are lent.
	adds bool
	// pending is the first sweep of a layer, while the second gets ready.
	pending *boundSweep
	// fallback runs the program's, and fallsBack is true if it has taken over the latest run.
	fallback  *Runner
	fallsBack bool
	// isFallback is true of such a runner itself.
	isFallback bool
	// constants, if set, has the results of the steps that run only once, and lacksConstants is true
	// until the runner has taken those.
	constants      *Constants
	lacksConstants bool
	// stale holds the changes since the last run that succeeded.
	stale Changes
	// err is the present step's first.
	err error
}

// code holds the parts of a runner that a kernel does without. A user's binary then does not link them.
type code struct {
	plain      func(*Runner, context.Context, *Step)
	layer      func(r *Runner, ctx context.Context, folds, rows *boundSweep, first, second *Sweep) error
	fallback   func(*Runner, context.Context) error
	checkRange func(r *Runner, input int)
	share      func(*Runner, context.Context) error
}

type array struct {
	base  unsafe.Pointer
	dims  []int
	count int
	// slack is 0 until the array has had elements.
	slack int
	// version counts the times that it was written. It is 0 for floats that are lent.
	version uint64
	// A kernel's operand or output may have a stride, which is otherwise 0. isLent marks an output of the caller's.
	stride int
	isLent bool
}

// Products holds the code of matrix products for f32 and for f64. Nil stands for the portable code.
type Products [2]*abi.ProductCode

// NewRunner returns a Runner for p. Set its inputs before calling Run.
func NewRunner(p *Program, host exec.Host, products Products) *Runner {
	host.Autotune = exec.Autotune
	host.Stages = &stageCode
	host.Adopt = new(exec.Workspace).Adopt
	r := newRunner(p, host, products)
	r.code = code{
		plain: (*Runner).runAnyPlain, layer: (*Runner).runLayer, fallback: (*Runner).runFallback,
		checkRange: (*Runner).checkInputType, share: (*Runner).shareConstants,
	}
	return r
}

func newRunner(p *Program, host exec.Host, products Products) *Runner {
	host.Spare = new([2][]byte)
	host.EdgeBytes = exec.BytesOfAllRows
	return &Runner{
		program: p, host: host, products: products, stale: ^Changes(0), graphs: map[graphKey][]*sortedRows{},
		arrays: make([]array, len(p.Arrays)), given: make([]given, len(p.Inputs)), slots: make([][]byte, p.Slots),
		sweeps: make([]*boundSweep, len(p.Steps)), lists: make([][2]list, len(p.Indices)),
	}
}

// Run computes the outputs, on up to so many threads, or on all cores for 0.
func (r *Runner) Run(ctx context.Context, threads int) error {
	defer r.Release()
	defer r.dropPending()
	switch {
	case ctx == nil:
		return errors.New("the context is nil")
	case threads < 0:
		return index.Errorf("threads is %d, want 0 for all cores, or more", threads)
	case threads == 0:
		threads = runtime.GOMAXPROCS(0)
	}
	r.host.Threads = threads
	r.stale |= Always
	r.fallsBack = false
	r.measureInputs()
	if r.err != nil {
		return r.err
	}
	if r.lacksConstants {
		if err := r.code.share(r, ctx); err != nil {
			return err
		}
	}
	if err := r.runSteps(ctx, r.stale&^Seeded); err != nil {
		return err
	}
	r.stale = 0
	if r.fallsBack {
		return r.code.fallback(r, ctx)
	}
	return nil
}

// runSteps runs the steps that depend on any of the changes.
func (r *Runner) runSteps(ctx context.Context, changes Changes) error {
	for i := range r.program.Steps {
		s := &r.program.Steps[i]
		// After a guard has failed, the steps that later runs may skip must still be done.
		if s.DependsOn&changes == 0 || r.fallsBack && s.DependsOn == Always {
			continue
		}
		if s.DependsOn == Once && r.constants != nil {
			continue
		}
		if err := r.tryStep(ctx, i, s); err != nil {
			return err
		}
	}
	return nil
}

// tryStep returns the step's error, with the module that the step comes from.
func (r *Runner) tryStep(ctx context.Context, number int, s *Step) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if r.device != nil {
		r.fail(r.device.RunStep(ctx, r, number))
	} else {
		r.runStep(ctx, number, s)
	}
	if r.err == nil || s.Where == "" || ctx.Err() != nil {
		return r.err
	}
	return stepError{s.Where, r.err}
}

func (r *Runner) runStep(ctx context.Context, number int, s *Step) {
	for _, out := range s.Out {
		r.provide(out)
	}
	for i := range s.In {
		r.copyEdges(s.In[i].Array)
	}
	switch {
	case r.err != nil:
	case s.Op == RunSweep:
		r.sweep(ctx, number, s)
	default:
		r.code.plain(r, ctx, s)
	}
}

// Output returns the elements and the shape of a result. They last until the next run.
func (r *Runner) Output(i int) (base unsafe.Pointer, dims []int) {
	r = r.Latest()
	a := &r.arrays[r.program.Outputs[i]]
	return a.base, a.dims
}

// AppendOutput appends a result's elements, which must have the type T.
func AppendOutput[T Element](to []T, r *Runner, i int) []T {
	r = r.Latest()
	return append(to, whole[T](r, r.program.Outputs[i])...)
}

// Holds reports whether the runner has the graph ready.
func (r *Runner) Holds(g *topology.Graph) bool {
	for i := range r.given {
		if r.given[i].graph == g {
			return true
		}
	}
	return false
}

func (r *Runner) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

// demand notes a breach of what the compiler took for granted, which a damaged model or its inputs can cause.
func (r *Runner) demand(holds bool) bool {
	if !holds {
		r.fail(ErrSizes)
	}
	return r.err == nil
}

func (r *Runner) times(a, b int) int {
	product, err := Times(a, b)
	r.fail(err)
	return product
}

func (r *Runner) size(s Size) (sum int) {
	for _, t := range s {
		product := t.Factor
		for _, of := range t.Of {
			if r.demand(r.arrays[of].count == 1) {
				product = r.times(product, int(*(*int64)(r.arrays[of].base)))
			}
		}
		sum += product
	}
	return sum
}

// integer is size for a value that is no length, and so may be large or wrap around.
func (r *Runner) integer(s Size) (sum int64) {
	for _, t := range s {
		product := int64(t.Factor)
		for _, of := range t.Of {
			if r.demand(r.arrays[of].count == 1) {
				product *= whole[int64](r, of)[0]
			}
		}
		sum += product
	}
	return sum
}

// length is size for what cannot be negative.
func (r *Runner) length(s Size) int {
	if len(s) == 0 {
		return 0
	}
	return r.evaluate(s)
}

// evaluate is length, with a short way for a small multiple of one length or of none, which most sizes are.
func (r *Runner) evaluate(s Size) int {
	const small = 1 << 20
	if t := &s[0]; len(s) == 1 && uint(t.Factor) < small && len(t.Of) <= 1 {
		if len(t.Of) == 0 {
			return t.Factor
		}
		if a := &r.arrays[t.Of[0]]; a.count == 1 {
			if n := *(*uint64)(a.base); n < mostElements/small {
				return t.Factor * int(n)
			}
		}
	}
	n := r.size(s)
	r.demand(n >= 0)
	return r.times(max(n, 0), 1)
}

func (r *Runner) elementType(array int) dtype.Type { return r.program.Arrays[array].Type }

// provide gives an array its shape and its memory, which holds rubbish.
func (r *Runner) provide(number int) {
	r.measure(number)
	if !r.arrays[number].isLent {
		r.reserve(number)
	}
}

func (r *Runner) measure(number int) {
	a := &r.arrays[number]
	a.dims = a.dims[:0]
	a.count = 1
	for _, size := range r.program.Arrays[number].Dims {
		n := r.length(size)
		a.dims = append(a.dims, n)
		a.count = r.times(a.count, n)
	}
}

func (r *Runner) reserve(number int) {
	a := &r.arrays[number]
	size := r.elementType(number).Size()
	slot := &r.slots[r.program.Arrays[number].Slot]
	if r.err == nil && len(*slot) <= a.count*size {
		// What has grown once will grow again. An empty array still has an address.
		room := a.count + 1 + min(a.slack, a.count/4)
		r.vacate(r.program.Arrays[number].Slot, a)
		*slot, r.err = r.host.Allocate(room, size)
	}
	a.base = unsafe.Pointer(unsafe.SliceData(*slot))
	a.version++
	if r.err != nil {
		a.count = 0
	}
	a.slack = a.count
}

// vacate lets go of a slot's memory, for the sake of the array that is to have it.
func (r *Runner) vacate(slot int, next *array) {
	r.slots[slot] = nil
	for i := range r.arrays {
		if a := &r.arrays[i]; r.program.Arrays[i].Slot == slot && a != next {
			a.base = nil
			a.count = 0
		}
	}
}

// Element is a type that an array may have.
type Element interface{ float32 | float64 | int64 }

func whole[T Element](r *Runner, array int) []T {
	return unsafe.Slice((*T)(r.arrays[array].base), r.arrays[array].count)
}

// elements returns the elements of a contiguous view.
func elements[T Element](r *Runner, v *View) []T {
	count := r.viewCount(v)
	if count == 0 {
		return nil
	}
	return whole[T](r, v.Array)[r.length(v.Offset):][:count]
}

// viewCount returns the number of a contiguous view's elements, or 0 if the view reaches beyond its array.
func (r *Runner) viewCount(v *View) int {
	count := 1
	for _, size := range v.Dims {
		count = r.times(count, r.length(size))
	}
	if count == 0 || !r.demand(r.length(v.Offset)+count <= r.arrays[v.Array].count) {
		return 0
	}
	return count
}
