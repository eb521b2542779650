package engine

import (
	"context"

	"github.com/edgewise/edgewise/internal/abi"
)

// linedUp stands in for a pass that gathers a scalar for each edge beside a
// wide row. It first copies the scalars into the order of the sweep. On their
// own they stay in the cache, where the rows would push them out.
type linedUp struct {
	copies []job
	sweep  runner
}

func (l *linedUp) run(ctx context.Context, out *buffer, accumulate bool) error {
	if err := runAll(ctx, l.copies...); err != nil {
		return err
	}
	return l.sweep.run(ctx, out, accumulate)
}

// tuned returns the fastest runner for the pass. All give its bits.
func (p *pass) tuned() runner {
	if b := p.inBlocks(); b != nil {
		return b
	}
	return p.linedUp((*pass).inSlabs)
}

func (p *pass) itself() runner { return p }

// linedUp returns the pass, further tuned as given, after any copies that pay.
func (p *pass) linedUp(tune func(*pass) runner) runner {
	l, given := &linedUp{}, roles{}
	for i, in := range p.main.inputs {
		if p.linesUp(in) {
			lined, err := newBuffer(in.dtype, p.rows.Positions(), 1)
			if err != nil {
				return p // It needs no memory.
			}
			gather := p.newPass(p.rows.PerEdge(), 0).compute(p.helper(abi.Widen, in.dtype), oneRun(1), 1, roles{abi.LHS: in.from(nil)})
			l.copies, in = append(l.copies, job{runner: gather, out: lined}), inOrder(lined)
		}
		given[p.main.code.Roles[i]] = in
	}
	if len(l.copies) == 0 {
		return tune(p)
	}
	p.steps = nil
	l.sweep = tune(p.compute(p.variants, oneRun(p.width), p.width, given))
	return l
}
