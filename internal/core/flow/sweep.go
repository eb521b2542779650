package flow

import (
	"context"
	"slices"
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/exec"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/program"
)

// boundSweep is a sweep with its sizes and its indices: a program.Operation.
type boundSweep struct {
	plan *exec.Plan
	// sweepGraph is the one that the plan is for, and latest that of the present run.
	sweepGraph
	latest sweepGraph
	// floats is the type that it computes in.
	floats      dtype.Type
	productCode *abi.ProductCode
	// adds is true in a run that adds to the outputs that are lent.
	adds   bool
	arrays program.Signature
	stages program.Sweep
	values []boundValue
	// outer lists the values that are no scratch, and indexed one value for each index and height.
	outer, indexed []int
	// widest counts the elements of the widest value that has a row for each of the sweep's.
	widest int
	// state is all that the plan depends on, and next the room for the next run's.
	state, next []int
	canRebind   bool
	// isSmall is true if the latest run's rows fit the cache, and tunes if the plan is fitted to its graph.
	isSmall, tunes bool
	// borrows is true if the plan has been given memory of the caller's.
	borrows bool
	// layer is set for the second sweep of one.
	layer boundLayer
}

type boundValue struct {
	value          *program.Value
	buffer         *exec.Buffer
	offset, stride int
	// reach is the number of a row's elements that stages touch.
	reach int
	// count is the number of elements that the array had when the reach was last checked.
	count int
	ranks ranks
}

// Arrays implements program.Operation.
func (b *boundSweep) Arrays() *program.Signature { return &b.arrays }

// Forward implements program.Operation.
func (b *boundSweep) Forward(p *program.Program) { p.Add(b.stages) }

// sweep leaves the first sweep of a layer to be run with the second.
func (r *Runner) sweep(ctx context.Context, number int, s *Step) {
	b := r.ready(number, s)
	switch {
	case r.err != nil:
	case s.Sweep.Links != nil:
		r.pending = b
		return
	case r.pending != nil:
		r.err = r.code.layer(r, ctx, r.pending, b, r.program.Steps[number-1].Sweep, s.Sweep)
	default:
		r.err = b.run(ctx)
	}
	b.release()
	r.dropPending()
	if r.err != nil || !s.DependsOn.IsEachRun() && !b.isSmall {
		r.sweeps[number] = nil
	}
}

// ready returns a step's sweep, planned and with its arrays.
func (r *Runner) ready(number int, s *Step) *boundSweep {
	if r.sweeps[number] == nil {
		r.sweeps[number] = newBoundSweep(s.Sweep)
	}
	b := r.sweeps[number]
	b.next = r.stateOf(b, s.Sweep, b.next[:0])
	if r.err == nil && !slices.Equal(b.state, b.next) {
		if !r.rebind(b, s.Sweep) {
			r.bind(b, s)
		}
		b.state = append(b.state[:0], b.next...)
	}
	b.adds = r.adds
	if r.err != nil || len(b.stages) == 0 {
		return b
	}
	b.borrows = false
	for _, i := range b.outer {
		v := &s.Sweep.Values[i]
		switch bound := &b.values[i]; {
		case bound.buffer == nil:
		case v.Place == Ranked:
			places := r.ranksOf(&bound.ranks, v, bound.value.Type, r.length(s.Sweep.Rows))
			bound.buffer.Bind(places.Pointer(0), bound.value.Type.Size())
		default:
			bindArray(bound, &r.arrays[v.Array])
			b.borrows = b.borrows || r.isBorrowed(v.Array)
		}
	}
	return b
}

func newBoundSweep(s *Sweep) *boundSweep {
	b := new(boundSweep)
	b.latest.dst = s.first(func(v *Value) bool { return v.Place == Folded })
	for i := range s.Values {
		v := &s.Values[i]
		isAlike := func(other int) bool {
			return s.Values[other].Index == v.Index && s.Values[other].Wraps == v.Wraps &&
				s.Values[other].Height.Equal(v.Height)
		}
		if v.Place != Scratch {
			b.outer = append(b.outer, i)
		}
		if v.Place.IsIndexed() && !slices.ContainsFunc(b.indexed, isAlike) {
			b.indexed = append(b.indexed, i)
		}
	}
	return b
}

// isBorrowed reports whether an array is the caller's, and only for this run.
func (r *Runner) isBorrowed(array int) bool {
	return r.arrays[array].isLent || array < len(r.given) && !r.given[array].isConstant
}

func bindArray(v *boundValue, a *array) {
	size := v.value.Type.Size()
	stride := v.stride
	if a.stride != 0 && stride != 0 {
		stride = a.stride
	}
	v.buffer.Bind(unsafe.Add(a.base, v.offset*size), stride*size)
	if v.buffer.Revision != a.version {
		v.buffer.Revision = a.version
	}
}

func (b *boundSweep) run(ctx context.Context) error {
	if len(b.stages) == 0 {
		return nil
	}
	return b.plan.Forward(ctx, b.adds)
}

// release spares a small sweep that has only the runner's own arrays, which the runner holds on to anyway.
func (b *boundSweep) release() {
	if b.plan != nil && (b.borrows || !b.isSmall) {
		b.plan.Release()
	}
}

func (r *Runner) stateOf(b *boundSweep, s *Sweep, state []int) []int {
	rows := r.length(s.Rows)
	if !r.isWide && index.NeedsWide(rows) {
		r.fail(ErrTooManyRows)
	}
	state = append(state, r.host.Threads)
	for _, length := range s.Lengths {
		state = append(state, r.Integer(length))
	}
	for _, i := range b.indexed {
		state = append(state, r.generationOf(&s.Values[i], rows))
	}
	r.findGraph(&b.latest, s, rows)
	return append(state, b.latest.generation)
}
