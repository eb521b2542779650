package ndarray

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/edgewise/edgewise/internal/compute/dense"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/sys/mapped"
)

// An Option changes how one call runs.
type Option struct {
	ctx     context.Context
	threads int
}

// Threads sets the most goroutines that work at once. The default, 0, is GOMAXPROCS.
func Threads(n int) Option { return Option{threads: n} }

// Context makes the call stop soon after ctx ends. It then returns the
// context's error, and its output is undefined.
func Context(ctx context.Context) Option { return Option{ctx: ctx} }

var runs = sync.Pool{New: func() any { return new(dense.Run) }}

// compute lends f the memory for a call, and names the operation in its error.
func compute(op string, options []Option, f func(*dense.Run) error) (err error) {
	var merged Option
	for _, o := range options {
		if o.ctx != nil {
			merged.ctx = o.ctx
		}
		if o.threads != 0 {
			merged.threads = o.threads
		}
	}
	r := runs.Get().(*dense.Run)
	defer runs.Put(r)
	defer r.End()
	defer mapped.Arm().Catch(&err)
	err = r.Begin(merged.ctx, merged.threads)
	if err == nil {
		err = f(r)
	}
	if merged.ctx != nil && errors.Is(err, merged.ctx.Err()) {
		return err
	}
	return fail(op, err)
}

func checkOutput(dst *Array) error {
	switch {
	case !dst.raw().Valid():
		return errors.New("the output is nil")
	case dst.IsReadOnly():
		return errors.New("the output is read-only")
	}
	return nil
}

func checkInput(name string, dst, a *Array) error {
	switch {
	case !a.raw().Valid():
		return fmt.Errorf("%s is nil", name)
	case a.DType() != dst.DType():
		return fmt.Errorf("%s has dtype %v, want %v like the output", name, a.DType(), dst.DType())
	}
	return nil
}

func checkApart(name string, dst, a *Array) error {
	if strided.Overlap(dst.raw(), a.raw()) {
		return fmt.Errorf("the output overlaps %s", name)
	}
	return nil
}

// checkElementwise allows a to be the output itself, since each element is read before it is written.
func checkElementwise(name string, dst, a *Array) error {
	switch {
	case !a.raw().BroadcastsTo(dst.raw().Dims()):
		return fmt.Errorf("%s has shape %v, which does not broadcast to the output's %v", name, a.Shape(), dst.Shape())
	case strided.Overlap(dst.raw(), a.raw()) && !strided.Same(dst.raw(), a.raw()):
		return fmt.Errorf("the output partly overlaps %s", name)
	}
	return nil
}

// into allocates an array and lets f fill it.
func into(t DType, dims []int, f func(dst *Array) error) (*Array, error) {
	dst, err := Zeros(t, dims...)
	if err == nil {
		err = f(dst)
	}
	if err != nil {
		return nil, err
	}
	return dst, nil
}
