package flow

import (
	"context"
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/exec"
	"github.com/edgewise/edgewise/internal/core/index"
)

// Device runs a program's steps in memory of its own. The runner still checks the inputs, decides which steps are
// due, and lends the device its sizes, its indices and its own way of running a step.
type Device interface {
	// RunStep gets the runner of the program, or that of its fallback.
	RunStep(ctx context.Context, r *Runner, number int) error
}

// NewDeviceRunner returns a Runner whose steps go to a device. The function allocates memory of the host.
func NewDeviceRunner(p *Program, d Device, allocate func(count, size int) ([]byte, error)) *Runner {
	r := NewRunner(p, exec.Host{Allocate: allocate}, Products{})
	r.device = d
	return r
}

// Program returns the one that r runs.
func (r *Runner) Program() *Program { return r.program }

// SetShape sets an input whose elements only the device has.
func (r *Runner) SetShape(input int, dims []int) { r.SetFloats(input, nil, dims) }

// KeepIntegers sets an input to the integers of the run before, without comparing them. It reports whether it has any.
func (r *Runner) KeepIntegers(input int) bool {
	r.given[input].isSet = r.arrays[input].base != nil || r.given[input].graph != nil
	return r.given[input].isSet
}

// Err returns the first error that the present step has met in the following methods.
func (r *Runner) Err() error { return r.err }

// Length returns the value of a size that cannot be negative.
func (r *Runner) Length(s Size) int { return r.length(s) }

// Integer returns the element of an array that sizes are made of.
func (r *Runner) Integer(array int) int {
	if !r.demand(r.arrays[array].count == 1) {
		return 0
	}
	return int(whole[int64](r, array)[0])
}

// Demand fails the step unless its sizes agree.
func (r *Runner) Demand(sizesAgree bool) bool { return r.demand(sizesAgree) }

// Times multiplies two lengths, and fails the step if the product is too large for an array.
func (r *Runner) Times(a, b int) int { return r.times(a, b) }

// Entries returns the rows that a value's index leads to, checked. The generation changes whenever they do.
func (r *Runner) Entries(v *Value, rows int) (entries index.List, generation int) {
	l := r.listOf(v, rows)
	return l.entries, l.generation
}

// RunOnHost runs a step that is no sweep. Its inputs must be in the host's memory.
func (r *Runner) RunOnHost(ctx context.Context, number int) {
	r.runStep(ctx, number, &r.program.Steps[number])
}

// HostBytes returns an array that the host has written.
func (r *Runner) HostBytes(array int) []byte {
	r.copyEdges(array)
	a := &r.arrays[array]
	return unsafe.Slice((*byte)(a.base), a.count*r.elementType(array).Size())
}

// NewHostBytes returns the host's memory for an array that the device has written.
func (r *Runner) NewHostBytes(array int) []byte {
	r.provide(array)
	return r.HostBytes(array)
}
