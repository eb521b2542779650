package flow

import (
	"context"
	"fmt"
	"unsafe"
)

// RunDerivative runs the steps that depend on seeds. They read what the last [Runner.Run] has stored, so that
// run must have succeeded. Set the seeds first, and the other inputs again as they were. A seed's shape is not read.
func (r *Runner) RunDerivative(ctx context.Context) error {
	defer r.Release()
	defer r.dropPending()
	for i := range r.given {
		if r.program.Inputs[i].IsSeed {
			r.checkSeed(i)
		}
	}
	if r.err != nil {
		return r.err
	}
	return r.runSteps(ctx, Seeded)
}

func (r *Runner) checkSeed(input int) {
	want := 1
	for _, size := range r.program.Arrays[input].Dims {
		want = r.times(want, r.length(size))
	}
	if got := r.arrays[input].count; !r.given[input].isSet || got != want {
		r.fail(fmt.Errorf("%s has %d elements, want %d", r.program.Inputs[input].Name, got, want))
	}
}

// Owns reports whether an address lies in memory that a run may write.
func (r *Runner) Owns(address unsafe.Pointer) bool {
	for _, slot := range r.slots {
		if uintptr(address)-uintptr(unsafe.Pointer(unsafe.SliceData(slot))) < uintptr(len(slot)) {
			return true
		}
	}
	return false
}
