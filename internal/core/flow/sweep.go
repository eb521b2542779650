package flow

import (
	"context"
	"errors"
	"slices"
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/exec"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/core/topology"
)

// boundSweep is a sweep with its sizes and its indices: a program.Operation.
type boundSweep struct {
	plan *exec.Plan
	sweepGraph
	// floats is the type that it computes in.
	floats dtype.Type
	// adds is true in a run that adds to the outputs that are lent.
	adds   bool
	arrays program.Signature
	stages program.Sweep
	values []boundValue
	// state is all that the plan depends on, and next the room for the next run's.
	state, next []int
	canRebind   bool
	// layer is set for the second sweep of one.
	layer boundLayer
}

// stageCode links the ops that a program's stages may have.
var stageCode = exec.Stages{
	program.Scatter:     exec.Scatter,
	program.Flat:        exec.Flat,
	program.Accumulate:  exec.Accumulate,
	program.Send:        exec.Send,
	program.Total:       exec.Total,
	program.Product:     exec.Product,
	program.BackProduct: exec.Product,
	program.Outer:       exec.Product,
}

type boundValue struct {
	value          *program.Value
	offset, stride int
	// reach is the number of a row's elements that stages touch.
	reach int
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
		r.err = r.runLayer(ctx, r.pending, b, r.program.Steps[number-1].Sweep, s.Sweep)
	default:
		r.err = b.run(ctx)
	}
	b.release()
	r.dropPending()
	if r.err != nil || !s.DependsOn.IsEachRun() {
		r.sweeps[number] = nil
	}
}

// ready returns a step's sweep, planned and with its arrays.
func (r *Runner) ready(number int, s *Step) *boundSweep {
	if r.sweeps[number] == nil {
		r.sweeps[number] = new(boundSweep)
	}
	b := r.sweeps[number]
	if b.next = r.stateOf(s.Sweep, b.next[:0]); r.err == nil && !slices.Equal(b.state, b.next) {
		if !r.rebind(b, s.Sweep) {
			r.bind(b, s)
		}
		b.state = append(b.state[:0], b.next...)
	}
	for i := 0; i < len(b.values) && r.err == nil && len(b.stages) > 0; i++ {
		if v := &b.values[i]; v.value.Kind == program.Argument {
			r.bindArray(b.plan.Buffer(v.value), v, &r.arrays[s.Sweep.Values[i].Array])
		}
	}
	b.adds = r.adds
	return b
}

func (r *Runner) bindArray(buffer *exec.Buffer, v *boundValue, a *array) {
	size := v.value.Type.Size()
	stride := v.stride
	if a.stride != 0 && stride != 0 {
		stride = a.stride
	}
	buffer.Bind(unsafe.Add(a.base, v.offset*size), stride*size)
	buffer.Revision = a.version
}

func (b *boundSweep) run(ctx context.Context) error {
	if len(b.stages) == 0 {
		return nil
	}
	return b.plan.Forward(ctx, b.adds)
}

func (b *boundSweep) release() {
	if b.plan != nil {
		b.plan.Release()
	}
}

func (r *Runner) stateOf(s *Sweep, state []int) []int {
	rows := r.length(s.Rows)
	if !r.isWide && index.NeedsWide(rows) {
		r.fail(errTooManyRows)
	}
	state = append(state, r.host.Threads)
	for _, length := range s.Lengths {
		state = append(state, r.Integer(length))
	}
	for i := range s.Values {
		if v := &s.Values[i]; v.Place.IsIndexed() {
			state = append(state, r.generationOf(v, rows))
		}
	}
	return append(state, r.graphOf(s, rows).generation)
}

func (r *Runner) bind(b *boundSweep, step *Step) {
	s := step.Sweep
	rows := r.length(s.Rows)
	b.sweepGraph = r.graphOf(s, rows)
	by := abi.Dst
	switch {
	case b.graph == nil:
		b.graph = topology.Rows(rows, r.isWide)
		by = abi.Edge
	case !b.isGiven:
		r.lendSchedule(b.graph)
	}
	b.floats = step.Type.Wide()
	b.canRebind = !r.host.Tunes && s.hasFixedStages()
	b.arrays, b.stages, b.values = program.Signature{}, nil, make([]boundValue, len(s.Values))
	for i := range s.Values {
		v := &s.Values[i]
		b.values[i] = boundValue{offset: r.length(v.Offset), stride: r.length(v.Stride)}
		b.values[i].value = r.describe(v, b.floats, b.src, b.dst, rows)
		if v.Place == Scratch && v.Home != i {
			b.values[i].value.Home = b.values[v.Home].value
		}
	}
	for i := range s.Stages {
		if stage := r.stage(b, &s.Stages[i]); stage != nil {
			stage.By, stage.IsPlain, b.stages = by, s.IsPlain, append(b.stages, stage)
			if out := stage.Written(); out.Kind == program.Argument {
				b.arrays.Results = append(b.arrays.Results, out)
			}
		}
	}
	for i := range s.Values {
		r.checkReach(&s.Values[i], &b.values[i], rows)
	}
	if b.arrays.Results == nil {
		b.stages = nil
	} else {
		b.arrays.Result = &program.Value{Type: step.Type} // It picks the kernels, also for a result in bfloat16.
		for _, v := range b.values {
			if v.value.Kind == program.Rank { // The executor counts ranks within the rows of the result.
				b.arrays.Result.Axis = v.value.Axis
			}
		}
		host := r.host
		host.Stages = &stageCode
		host.Multiply = r.products[b.floats]
		host.Tunes = host.Tunes && step.DependsOn.IsEachRun()
		b.plan = exec.New(b.graph, b, host)
	}
}

// widestScratch bounds the memory of a task, which the host does not see.
const widestScratch = 1 << 22

func (r *Runner) describe(v *Value, floats dtype.Type, src, dst *Value, rows int) *program.Value {
	described := &program.Value{Axis: abi.Edge, Type: floats, Width: r.length(v.Width), Rows: 1}
	isLike := func(end *Value) bool {
		return end != nil && v.Place != Table && v.Index == end.Index && v.Height.Equal(end.Height)
	}
	switch {
	case v.HoldsRanks:
		described.Type = floats.Rank()
	case v.Place != Scratch:
		described.Type = r.elementType(v.Array)
		described.IsOverwritten = !r.arrays[v.Array].isLent
	}
	if v.Place == Ranked {
		described.Kind = program.Rank
		r.demand(isLike(src) || isLike(dst))
	}
	switch {
	case v.Place == Scratch:
		if described.Kind = program.Scratch; described.Width > widestScratch {
			r.fail(errors.New("a row has more than 2^22 elements"))
		}
	case v.Place == Own:
	case v.Place == Shared:
		described.Axis = abi.Shared
	case isLike(dst):
		described.Axis = abi.Dst
	case isLike(src):
		described.Axis = abi.Src
	default:
		described.Mapping, described.Rows = r.listOf(v, rows).entries, r.length(v.Height)
	}
	return described
}

// checkReach keeps the kernels, which check nothing, within the arrays and the memory.
func (r *Runner) checkReach(v *Value, bound *boundValue, rows int) {
	switch {
	case v.Place == Scratch:
		r.demand(bound.reach <= bound.value.Width)
		return
	case v.Place == Ranked:
		return
	case v.Place == Shared:
		rows = 1
	case v.Place != Own:
		rows = r.length(v.Height)
	}
	if rows == 0 || bound.reach == 0 {
		bound.offset = 0
	} else {
		r.demand(bound.offset+r.times(rows-1, bound.stride)+bound.reach <= r.arrays[v.Array].count)
	}
}
