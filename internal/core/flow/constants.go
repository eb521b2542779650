package flow

import (
	"context"
	"slices"
	"sync"

	"github.com/edgewise/edgewise/internal/core/dtype"
)

// Constants holds the inputs of one program that stay the same from run to run, and the arrays that its steps make
// of nothing else, such as packed weights. The first run computes those arrays, and all runners then share them.
type Constants struct {
	inputs []ConstantInput

	lock     sync.Mutex
	computed map[constantsKey]map[int]array
}

// constantsKey tells a program from its fallback, and the two ways in which a runner's code may want matrices packed.
type constantsKey struct{ isFallback, multipliesBF16 bool }

// ConstantInput is the contiguous elements of an input that depends on no other change than [Once].
// Only steps with that same cause, and steps of each run, may depend on the input.
type ConstantInput struct {
	Input    int
	Elements []byte
	Dims     []int
	// IsLive lets floats change between runs. If [Program.DerivesConstantsFrom] the input, that needs new Constants.
	IsLive bool
}

// NewConstants returns the constants for some inputs, which it does not copy.
func NewConstants(inputs []ConstantInput) *Constants {
	return &Constants{inputs: inputs, computed: map[constantsKey]map[int]array{}}
}

// DerivesConstantsFrom reports whether a step that runs only once reads an input of floats.
func (p *Program) DerivesConstantsFrom(input int) bool {
	isView := func(v View) bool { return v.Array == input }
	isValue := func(v Value) bool { return v.Place != Scratch && v.Array == input }
	for i := range p.Steps {
		s := &p.Steps[i]
		if s.DependsOn != Once {
			continue
		}
		if slices.ContainsFunc(s.In, isView) || s.Sweep != nil && slices.ContainsFunc(s.Sweep.Values, isValue) {
			return true
		}
	}
	return p.Fallback != nil && p.Fallback.DerivesConstantsFrom(input)
}

// SetConstants sets some inputs for all later runs. It costs nothing if the runner has those constants already.
func (r *Runner) SetConstants(c *Constants) {
	if r.constants == c {
		return
	}
	for _, in := range c.inputs {
		r.SetElements(in.Input, in.Elements, in.Dims)
		r.given[in.Input].isConstant = true
		r.given[in.Input].isSettled = false
		if !in.IsLive {
			r.arrays[in.Input].version++
		}
	}
	r.constants = c
	if r.err != nil {
		r.constants = nil // The next run must meet the same error.
	}
	r.lacksConstants = r.constants != nil
}

// shareConstants gives the runner the arrays of the steps that run only once, so that it can skip those steps.
func (r *Runner) shareConstants(ctx context.Context) error {
	arrays, err := r.constants.arraysFor(ctx, r)
	for number, shared := range arrays {
		shared.version = r.arrays[number].version + 1
		r.arrays[number] = shared
	}
	r.lacksConstants = err != nil
	return err
}

func (c *Constants) arraysFor(ctx context.Context, r *Runner) (arrays map[int]array, err error) {
	c.lock.Lock()
	defer c.lock.Unlock()
	code := r.products[dtype.F32]
	key := constantsKey{r.isFallback, code != nil && code.MultiplyBF16 != nil}
	if c.computed[key] == nil {
		c.computed[key], err = r.computeConstants(ctx)
	}
	return c.computed[key], err
}

// computeConstants runs the steps in a runner of their own, so that no later run writes their memory.
func (r *Runner) computeConstants(ctx context.Context) (map[int]array, error) {
	p := r.program
	once := NewRunner(p, r.host, r.products)
	for i := range r.given {
		if r.given[i].isConstant || p.Inputs[i].IsSymbol {
			once.arrays[i] = r.arrays[i]
			once.arrays[i].dims = slices.Clone(r.arrays[i].dims)
		}
	}
	tenants := make([]int, p.Slots)
	for _, a := range p.Arrays {
		tenants[a.Slot]++
	}

	arrays := map[int]array{}
	for i := range p.Steps {
		s := &p.Steps[i]
		if s.DependsOn != Once {
			continue
		}
		if err := once.tryStep(ctx, i, s); err != nil {
			return nil, err
		}
		for _, out := range s.Out {
			// An array that shares its slot is a temporary, which only these steps read.
			if tenants[p.Arrays[out].Slot] == 1 {
				arrays[out] = once.arrays[out]
			}
		}
	}
	return arrays, nil
}
