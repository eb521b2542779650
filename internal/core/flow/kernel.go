package flow

import (
	"context"
	"slices"
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/exec"
	"github.com/edgewise/edgewise/internal/core/index"
)

// A kernel is a program that works in the memory of its caller. Its operands and outputs may have any type of float
// and gaps between their rows, so only sweeps may touch them, and only row by row.

// NewKernelRunner returns a runner for a kernel. The operands and outputs have the given type, and the indices 64 bits
// if isWide is set. The runner leaves out the work for the skipped outputs. The host must have the code of the stages.
func NewKernelRunner(
	p *Program, host exec.Host, products Products, data dtype.Type, isWide bool, skipped []bool,
) *Runner {
	own := *p
	own.setTypes(data)
	own.prune(skipped)
	r := newRunner(&own, host, products)
	r.code.plain = (*Runner).runKernelPlain
	r.isKernel = true
	r.isWide = isWide
	return r
}

// runKernelPlain runs the few steps without a sweep that a kernel has. They work out sizes and positions.
func (r *Runner) runKernelPlain(_ context.Context, s *Step) {
	out := s.Out[0]
	switch t := r.elementType(out); {
	case s.Op == Iota:
		Enumerate(whole[int64](r, out))
	case s.Op == Compute:
		r.fail(Combine(s.Function, whole[int64](r, out), elements[int64](r, &s.In[0]), elements[int64](r, &s.In[1])))
	case s.Op == Convert && r.elementType(s.In[0].Array) == dtype.I64:
		r.fail(convertFrom(r, s, elements[int64](r, &s.In[0])))
	case s.Op != Constant:
		r.fail(index.Errorf("a kernel has no code for op %d of a step", int(s.Op)))
	case t == dtype.F32:
		setConstant[float32](r, s)
	case t == dtype.F64:
		setConstant[float64](r, s)
	default:
		setConstant[int64](r, s)
	}
}

// setTypes gives the operands and the outputs a type, and all other floats the type of arithmetic on that.
func (p *Program) setTypes(data dtype.Type) {
	p.Arrays = slices.Clone(p.Arrays)
	for i := range p.Arrays {
		a := &p.Arrays[i]
		isOperand := i < len(p.Inputs) && len(a.Dims) > 0
		switch {
		case !a.Type.IsFloat():
		case isOperand || slices.Contains(p.Outputs, i):
			a.Type = data
		default:
			a.Type = data.Wide()
		}
	}
	p.Steps = slices.Clone(p.Steps)
	for i := range p.Steps {
		if s := &p.Steps[i]; s.Op == RunSweep {
			s.Type = data
		}
	}
}

// prune drops the stages and the sweeps that only skipped outputs need. The steps must be the program's own copy.
func (p *Program) prune(skipped []bool) {
	isNeeded := make([]bool, len(p.Arrays))
	for i, out := range p.Outputs {
		isNeeded[out] = !skipped[i]
	}
	for i := len(p.Steps) - 1; i >= 0; i-- {
		s := &p.Steps[i]
		for _, in := range s.In {
			isNeeded[in.Array] = true
		}
		if s.Op == RunSweep {
			s.Sweep = s.Sweep.pruned(isNeeded)
			s.Out = slices.DeleteFunc(slices.Clone(s.Out), func(out int) bool { return !isNeeded[out] })
		}
	}
	p.Steps = slices.DeleteFunc(p.Steps, func(s Step) bool { return s.Op == RunSweep && len(s.Out) == 0 })
}

// pruned returns the sweep with only the stages that needed arrays depend on. It marks the arrays that those read.
func (s *Sweep) pruned(isNeeded []bool) *Sweep {
	isScratchNeeded := make([]bool, len(s.Values))
	flag := func(value int) *bool {
		if v := &s.Values[value]; v.Place != Scratch && v.Place != Ranked {
			return &isNeeded[v.Array]
		}
		return &isScratchNeeded[value]
	}
	own := *s
	own.Stages = nil
	for i := len(s.Stages) - 1; i >= 0; i-- {
		if stage := s.Stages[i]; *flag(stage.Out.Value) {
			own.Stages = append(own.Stages, stage)
			for _, use := range stage.In {
				*flag(use.Value) = true
			}
		}
	}
	slices.Reverse(own.Stages)
	return &own
}

// SetRows lends the next run an operand of a kernel, whose shape the symbols must have been set for.
// The stride counts the elements from one row to the next, and is 0 if the rows have no gaps.
func (r *Runner) SetRows(input int, base unsafe.Pointer, stride int) {
	r.measure(input)
	r.arrays[input].base = base
	r.arrays[input].stride = stride
	r.given[input].isSet = true
}

// SetOutputRows is SetRows for an output. The run adds to what the output holds, or else overwrites it.
func (r *Runner) SetOutputRows(output int, base unsafe.Pointer, stride int, adds bool) {
	a := &r.arrays[r.program.Outputs[output]]
	a.base = base
	a.stride = stride
	a.isLent = true
	r.adds = adds
}

// SetList is SetIntegers for one axis.
func (r *Runner) SetList(input int, entries index.List) {
	r.given[input].isSet = true
	own := r.change(input, []int{entries.Len()})
	if r.err == nil {
		Widen(own, entries)
	}
}
