package flow

import (
	"slices"
	"testing"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/exec"
)

// twoOutputs has a setting, an operand, a temporary and two outputs. Each stage's Kernel is its number.
//
//	sweep 0: scratch = f(operand); temporary = f(scratch); first = f(operand)
//	sweep 1: second = f(temporary)
func twoOutputs() *Program {
	const setting, operand, temporary, first, second = 0, 1, 2, 3, 4
	own := func(array int) Value { return Value{Place: Own, Array: array} }
	stage := func(number, out, in int) Stage {
		return Stage{Kernel: number, Out: Use{Value: out}, In: []Use{{Value: in}}}
	}
	p := &Program{
		Inputs:  make([]Input, 2),
		Arrays:  slices.Repeat([]Array{{Type: dtype.F64, Dims: []Size{fixed(1)}}}, 5),
		Outputs: []int{first, second},
		Steps: []Step{
			{Out: []int{temporary, first}, Sweep: &Sweep{
				Values: []Value{own(operand), {Place: Scratch}, own(temporary), own(first)},
				Stages: []Stage{stage(0, 1, 0), stage(1, 2, 1), stage(2, 3, 0)},
			}},
			{Out: []int{second}, Sweep: &Sweep{
				Values: []Value{own(temporary), own(second)},
				Stages: []Stage{stage(3, 1, 0)},
			}},
		},
	}
	p.Arrays[setting].Dims = nil
	return p
}

func stageNumbers(p *Program) (numbers []int) {
	for _, step := range p.Steps {
		for _, stage := range step.Sweep.Stages {
			numbers = append(numbers, stage.Kernel)
		}
	}
	return numbers
}

func TestAKernelDropsTheWorkForSkippedOutputs(t *testing.T) {
	p := twoOutputs()
	for _, c := range []struct {
		skipped []bool
		want    []int
	}{
		{[]bool{true, false}, []int{0, 1, 3}},
		{[]bool{false, true}, []int{2}},
		{[]bool{true, true}, nil},
		{[]bool{false, false}, []int{0, 1, 2, 3}}, // The runners before have left the shared program alone.
	} {
		r := NewKernelRunner(p, exec.Host{}, Products{}, dtype.F32, false, c.skipped)
		if got := stageNumbers(r.program); !slices.Equal(got, c.want) {
			t.Errorf("skipping %v leaves the stages %v, want %v", c.skipped, got, c.want)
		}
	}
}

func TestOnlyAKernelsOperandsAndOutputsHave16Bits(t *testing.T) {
	r := NewKernelRunner(twoOutputs(), exec.Host{}, Products{}, dtype.F16, false, make([]bool, 2))
	for array, want := range []dtype.Type{dtype.F32, dtype.F16, dtype.F32, dtype.F16, dtype.F16} {
		if got := r.elementType(array); got != want {
			t.Errorf("array %d has the type %v, want %v", array, got, want)
		}
	}
}

func TestQuotientsAndRemaindersAreThoseOfPython(t *testing.T) {
	for _, c := range [][5]int64{{7, 2, 3, 1, 3}, {-7, 2, -4, 1, -3}, {7, -2, -4, -1, -3}, {-7, -2, 3, -1, 3}} {
		got := [...]int64{
			c[0], c[1], Quotient.Apply(c[0], c[1]), Remainder.Apply(c[0], c[1]), Truncate.Apply(c[0], c[1]),
		}
		if got != c {
			t.Errorf("got %v, want %v", got, c)
		}
	}
}
