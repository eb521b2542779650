package flow

import (
	"context"
	"errors"
	"unsafe"
)

// A Caller runs the opaque functions of a program. It reads and writes a step's arrays through
// [Runner.Operand] and [Runner.Result].
type Caller interface {
	Call(ctx context.Context, r *Runner, s *Step) error
}

// SetCaller gives the runner what it needs for steps of the op [Call].
func (r *Runner) SetCaller(c Caller) { r.caller = c }

func (r *Runner) call(ctx context.Context, s *Step) {
	if r.caller == nil {
		r.fail(errors.New("only autodiff can run " + s.Text))
		return
	}
	// A caller sees only views that lie within their arrays.
	for i := range s.In {
		r.viewCount(&s.In[i])
	}
	if r.err == nil {
		r.fail(r.caller.Call(ctx, r, s))
	}
}

// Operand returns the address of a call's contiguous operand, and appends its shape to dims.
func (r *Runner) Operand(s *Step, i int, dims []int) (unsafe.Pointer, []int) {
	v := &s.In[i]
	for _, size := range v.Dims {
		dims = append(dims, r.length(size))
	}
	if r.viewCount(v) == 0 {
		return unsafe.Pointer(&nothing), dims
	}
	return unsafe.Add(r.arrays[v.Array].base, r.length(v.Offset)*r.elementType(v.Array).Size()), dims
}

// Result returns the address and the shape of an array that a call is to write.
func (r *Runner) Result(s *Step, i int) (unsafe.Pointer, []int) {
	a := &r.arrays[s.Out[i]]
	return a.base, a.dims
}
