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
	copies []lineup
	sweep  runner
}

// lineup copies one input, unless it has that version already.
type lineup struct {
	*pass
	from, to *Buffer
}

func (l *linedUp) run(ctx context.Context, out *Buffer, adds bool) error {
	for _, c := range l.copies {
		if c.from.Revision != 0 && c.from.Revision == c.to.Revision {
			continue
		}
		if err := c.run(ctx, c.to, false); err != nil {
			return err
		}
		if !c.isRehearsal {
			c.to.Revision = c.from.Revision
		}
	}
	return l.sweep.run(ctx, out, adds)
}

// lineUp makes the pass read copies of its scalars, where that pays.
func (p *pass) lineUp() *pass {
	var copies []lineup
	given := slices.Clone(p.main.inputs)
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
		copies = append(copies, lineup{pass: gather, from: in.Buffer, to: lined})
	}
	if copies != nil {
		p.steps, p.lineups = nil, copies
		p.compute(p.variants, program.OneRun(p.width), p.width, given...)
	}
	return p
}

// afterLineups puts any copies before a way of running the pass.
func (p *pass) afterLineups(sweep runner) runner {
	if p.lineups == nil {
		return sweep
	}
	return &linedUp{p.lineups, sweep}
}
