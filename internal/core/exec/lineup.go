package exec

import (
	"context"
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/program"
)

// linedUp stands in for a pass that gathers a scalar for each edge beside a
// wide row. It first copies the scalars into the order of the sweep. On their
// own they stay in the cache, where the rows would push them out.
type linedUp struct {
	copies []job
	sweep  runner
}

func (l *linedUp) run(ctx context.Context, out *Buffer, adds bool) error {
	if err := runAll(ctx, l.copies...); err != nil {
		return err
	}
	return l.sweep.run(ctx, out, adds)
}

// tuned returns the fastest runner for the pass. All give its bits. Only a pass of one kernel has a choice.
func (p *pass) tuned(hasChoice bool) runner {
	switch {
	case p.instead != nil:
		return p.instead
	case !hasChoice || len(p.prepare) > 0 || len(p.main.inputs) == 0:
		return p
	}
	if b := p.inBlocks(); b != nil {
		return b
	}
	return p.linedUp((*pass).inSlabs)
}

func (p *pass) itself() runner { return p }

// linedUp returns the pass, further tuned as given, after any copies that pay.
func (p *pass) linedUp(tune func(*pass) runner) runner {
	l, given := &linedUp{}, slices.Clone(p.main.inputs)
	for i, in := range given {
		if !p.linesUp(in) {
			continue
		}
		lined, err := p.newBuffer(in.dtype, p.rows.Positions(), 1)
		if err != nil {
			return p // It needs no memory.
		}
		given[i] = inOrder(in.role, lined)
		helper := p.helper(abi.Widen)
		if in.dtype == p.wide {
			helper = p.helper(abi.Copy)
		}
		in.role = helper[0].Roles[0]
		gather := p.newPass(p.rows.PerEdge(), 0).compute(helper, program.OneRun(1), 1, in.from(nil))
		l.copies = append(l.copies, job{runner: gather, out: lined})
	}
	if len(l.copies) == 0 {
		return tune(p)
	}
	p.steps = nil
	l.sweep = tune(p.compute(p.variants, program.OneRun(p.width), p.width, given...))
	return l
}
