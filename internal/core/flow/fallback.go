package flow

import (
	"context"

	"github.com/edgewise/edgewise/internal/core/dtype"
)

// guard notes whether the run may go on with the program's rewrites.
func (r *Runner) guard(s *Step) {
	if r.elementType(s.In[0].Array) == dtype.F64 {
		r.fallsBack = Cancels(elements[float64](r, &s.In[0]), elements[float64](r, &s.In[1]), s.Number)
	} else {
		r.fallsBack = Cancels(elements[float32](r, &s.In[0]), elements[float32](r, &s.In[1]), s.Number)
	}
}

// runFallback gives the inputs of the present run to a runner of the program's fallback.
func (r *Runner) runFallback(ctx context.Context) error {
	if r.fallback == nil {
		p := *r.program.Fallback
		p.Kernels = r.program.Kernels
		r.fallback = NewRunner(&p, r.host, r.products)
		r.fallback.device = r.device
		r.fallback.isFallback = true
	}
	if r.constants != nil {
		r.fallback.SetConstants(r.constants)
	}
	for i := range r.given {
		r.lend(i, r.fallback)
	}
	return r.fallback.Run(ctx, r.host.Threads)
}

func (r *Runner) lend(input int, to *Runner) {
	switch a, from := &r.arrays[input], &r.given[input]; {
	case !from.isSet || from.isConstant:
	case from.graph != nil:
		to.SetGraph(input, from.graph)
	case !r.elementType(input).IsFloat():
		SetIntegers(to, input, whole[int64](r, input), a.dims)
	default:
		to.SetFloats(input, a.base, a.dims)
	}
}

// Latest returns the runner that has the results of the last run: r, or that of the fallback.
func (r *Runner) Latest() *Runner {
	if r.fallsBack {
		return r.fallback
	}
	return r
}
