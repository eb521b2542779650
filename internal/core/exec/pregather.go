package exec

import (
	"context"
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/program"
)

// pregathered is a strategy for a pass that gathers a scalar for each edge beside a
// wide row. It first copies the scalars into the order of the pass. On their
// own the scalars stay in the cache, where the rows would push them out.
type pregathered struct {
	copies []pregather
	next   runner
}

// pregather copies one input, unless it has that revision already.
type pregather struct {
	*pass
	from, to *Buffer
}

func (g *pregathered) run(ctx context.Context, out *Buffer, adds bool) error {
	for _, c := range g.copies {
		if c.from.Revision != 0 && c.from.Revision == c.to.Revision {
			continue
		}
		if err := c.run(ctx, c.to, false); err != nil {
			return err
		}
		if !c.isDryRun {
			c.to.Revision = c.from.Revision
		}
	}
	return g.next.run(ctx, out, adds)
}

// pregatherScalars makes the pass read copies of its scalars, where that pays.
func (p *pass) pregatherScalars() {
	var copies []pregather
	given := slices.Clone(p.main.inputs)
	for i, in := range given {
		if !p.shouldPregather(in) {
			continue
		}
		ordered, err := p.newBuffer(in.dtype, p.rows.Positions(), 1)
		if err != nil {
			return // The pass needs no memory as it is.
		}
		given[i] = inOrder(in.role, ordered)
		helper := p.helper(abi.Widen)
		if in.dtype == p.wide {
			helper = p.helper(abi.Copy)
		}
		in.role = helper[0].Roles[0]
		gather := p.newPass(p.rows.PerEdge(), 0).compute(helper, program.OneRun(1), 1, in.from(nil))
		copies = append(copies, pregather{pass: gather, from: in.Buffer, to: ordered})
	}
	if copies != nil {
		p.steps = nil
		p.pregathers = copies
		p.compute(p.variants, program.OneRun(p.width), p.width, given...)
	}
}

// afterPregathers puts the pass's copies, if it has any, before a strategy for the pass.
func (p *pass) afterPregathers(next runner) runner {
	if p.pregathers == nil {
		return next
	}
	return &pregathered{p.pregathers, next}
}
