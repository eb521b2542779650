package exec

import (
	"context"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/sched"
)

// rounded is a strategy for a plain sum of 16-bit rows. Its kernel rounds each row while the inputs of the next row
// are on their way, where the pass would stop to round a whole staging buffer.
type rounded struct {
	*pass
	sum *step
	// mode is that of the present run. isSuited is false if the run's output needs the staging buffer.
	mode     abi.Mode
	isSuited bool
}

// withRounding returns the pass itself if its kernel has no rounding twin, or if the twin would need more tiles.
func (p *pass) withRounding() runner {
	main := p.main
	if main.code.Rounding == nil || !p.isTunable() {
		return p
	}
	sum := p.newStep([]abi.Code{main.code.Rounded(p.host.CPU.ISA)}, main.runs, main.inputs...)
	if !sum.code.IsVector() || len(sum.tiles) > len(main.tiles) {
		return p
	}
	return &rounded{pass: p, sum: sum}
}

func (r *rounded) run(ctx context.Context, out *Buffer, adds bool) error {
	r.isSuited = r.acceptsDirectly(r.sum, out, adds)
	r.mode = r.pass.mode | r.sum.bypass(out)
	return r.runAs(ctx, r, out, adds)
}

// RunTask implements sched.Job.
func (r *rounded) RunTask(worker, task int) {
	w, t := r.workers[worker], &r.split.Tasks[task]
	if r.isSuited && t.Piece == sched.Whole {
		r.sum.run(w, t, t, r.out, nil, t.Row, r.mode)
	} else {
		r.runTask(w, t)
	}
}
