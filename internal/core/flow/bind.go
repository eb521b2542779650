package flow

import (
	"errors"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/exec"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/core/topology"
)

// This file makes the executor's plan for a sweep, from the sizes and the indices of the present run.

// stageCode links the ops that a model's stages may have.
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

func (r *Runner) bind(b *boundSweep, step *Step) {
	s := step.Sweep
	rows := r.length(s.Rows)
	b.sweepGraph = b.latest
	by := abi.Dst
	switch {
	case b.graph == nil:
		b.graph = topology.Rows(rows, r.isWide)
		by = abi.Edge
	case b.own != nil:
		r.lendSchedule(b.graph)
	}
	b.floats = step.Type.Wide()
	b.productCode = r.products[b.floats]
	b.widest = r.widestRow(s)
	b.isSmall = r.isSmall(b, rows)
	// Scattering from the winners pays at any size, but not for a sweep that has met a second graph.
	mayScatter := s.Stages[0].Op == program.Scatter && b.state == nil
	b.tunes = r.host.Tunes && step.DependsOn.IsEachRun() && (!b.isSmall || mayScatter)
	b.canRebind = !b.tunes && s.hasFixedStages()
	// The result's type picks the kernels, and the executor counts ranks within the result's rows.
	b.arrays = program.Signature{Result: &program.Value{Type: step.Type}}

	r.bindValues(b, s, rows)
	r.bindStages(b, s, by)
	for i := range s.Values {
		r.checkReach(&s.Values[i], &b.values[i], rows)
	}
	if b.arrays.Results == nil {
		b.stages = nil
		return
	}
	host := r.host
	host.Tunes = b.tunes
	if !b.canRebind {
		host.Adopt = nil
	}
	b.plan = exec.New(b.graph, b, host)
	for _, i := range b.outer {
		if bound := &b.values[i]; bound.value.Kind != program.Rank {
			bound.buffer = b.plan.Buffer(bound.value)
		}
	}
}

// isSmall reports whether a sweep has so few elements that no strategy can gain much. Its plan is then one for any
// graph. A sweep that has met a second graph will meet more, and tuning for each pays only at a greater size.
func (r *Runner) isSmall(b *boundSweep, rows int) bool {
	const fewRows, fewElements, fewElementsOfChanging = 1 << 15, 1 << 22, 1 << 23
	elements := float64(rows) * float64(b.widest)
	switch {
	case r.pending != nil && r.pending.tunes: // The two sweeps of a layer are tuned together.
		return false
	case b.state != nil:
		return elements <= fewElementsOfChanging
	}
	return rows <= fewRows && elements <= fewElements
}

func (r *Runner) widestRow(s *Sweep) (widest int) {
	for i := range s.Values {
		if v := &s.Values[i]; v.Place != Shared && v.Place != Table {
			widest = max(widest, r.length(v.Width))
		}
	}
	return max(widest, 1)
}

func (r *Runner) bindValues(b *boundSweep, s *Sweep, rows int) {
	b.values = make([]boundValue, len(s.Values))
	for i := range s.Values {
		v := &s.Values[i]
		described := r.describe(b, s, v, rows)
		b.values[i] = boundValue{value: described, offset: r.length(v.Offset), stride: r.length(v.Stride)}
		if v.Place == Scratch && v.Home != i {
			described.Home = b.values[v.Home].value
		}
		if described.Kind == program.Rank {
			r.demand(described.Mapping.Absent())
			b.arrays.Result.Axis = described.Axis
		}
	}
}

func (r *Runner) bindStages(b *boundSweep, s *Sweep, by abi.Target) {
	b.stages = nil
	for i := range s.Stages {
		stage := r.stage(b, &s.Stages[i])
		if stage == nil {
			continue
		}
		stage.By = by
		stage.IsPlain = s.IsPlain
		if stage.Op == program.Scatter && !r.leavesRanksToPlan(b, s) {
			stage.Op = program.Fold
		}
		b.stages = append(b.stages, stage)
		if out := stage.Written(); out.Kind != program.Scratch {
			b.arrays.Results = append(b.arrays.Results, out)
		}
	}
}

// widestScratch bounds the memory of a task, which the host does not see.
const widestScratch = 1 << 22

func (r *Runner) describe(b *boundSweep, s *Sweep, v *Value, rows int) *program.Value {
	described := &program.Value{Axis: abi.Edge, Type: b.floats, Width: r.length(v.Width), Rows: 1}
	if v.Place == Scratch {
		described.Kind = program.Scratch
		if described.Width > widestScratch {
			r.fail(errors.New("a row has more than 2^22 elements"))
		}
		return described
	}

	described.Type = r.elementType(v.Array)
	described.IsOverwritten = !r.arrays[v.Array].isLent
	if v.HoldsRanks {
		described.Type = b.floats.Rank()
	}
	if v.Place == Ranked && r.leavesRanksToPlan(b, s) {
		described.Kind = program.Rank
	}
	isLike := func(end *Value) bool {
		return end != nil && v.Place != Table && v.Index == end.Index && v.Height.Equal(end.Height)
	}
	switch {
	case v.Place == Own || v.Place == Ranked && described.Kind != program.Rank:
	case v.Place == Sorted && isLike(b.dst):
		described.Kind = program.Temporary // The executor keeps such rows in the order of the sweep.
	case v.Place == Sorted:
		described.Mapping = r.positionsOf(v, rows)
		described.Rows = rows
	case v.Place == Shared:
		described.Axis = abi.Shared
	case isLike(b.dst):
		described.Axis = abi.Dst
	case isLike(b.src):
		described.Axis = abi.Src
	default:
		described.Mapping = r.listOf(v, rows).entries
		described.Rows = r.length(v.Height)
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
	case v.Place != Own && v.Place != Sorted:
		rows = r.length(v.Height)
	}
	bound.count = r.arrays[v.Array].count
	if rows == 0 || bound.reach == 0 {
		bound.offset = 0
	} else {
		r.demand(bound.offset+r.times(rows-1, bound.stride)+bound.reach <= r.arrays[v.Array].count)
	}
}
