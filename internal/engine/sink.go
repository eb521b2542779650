package engine

import (
	"slices"

	"github.com/edgewise/edgewise/internal/abi"
	"github.com/edgewise/edgewise/internal/index"
	"github.com/edgewise/edgewise/internal/sched"
)

// sink takes a pass's results to the output.
//
// Kernels write whole rows of the wide type, in order. Where the output needs
// anything else, they write to a stage that stays in cache, and a second
// kernel rounds, adds or scatters from there.
type sink struct {
	// width is the number of elements in a result's row.
	width int
	// scatter holds each position's row in the output, if they differ.
	scatter index.List

	out        *buffer
	accumulate bool
	direct     bool
	stage      *buffer
	// flat is a contiguous copy of a task's rows of a ragged output.
	flat *buffer
	// target is where store writes, and what it adds to: out or flat.
	target buffer
	store  *step
	stores map[storeKind]*step
}

type storeKind struct{ accumulate, scatter bool }

// compute sets the step that produces the pass's result.
func (p *pass) compute(variants []abi.Code, r runs, width int, given roles) *pass {
	p.main, p.width = p.newStep(variants, r, given), width
	return p
}

// inUserOrder makes a per-edge result go to the rows of the edges' own numbers.
func (p *pass) inUserOrder() *pass {
	p.scatter = p.rows.Order
	return p
}

func (p *pass) resultsPerEdge() bool {
	return p.main.code.Fold == abi.NoFold || p.rows.Offsets.Absent()
}

// aim readies the pass for an output. A pass's outputs all have one dtype.
func (p *pass) aim(out *buffer, accumulate bool) error {
	p.out, p.accumulate = out, accumulate
	p.direct = out != nil && out.dtype == p.wide && out.ragged == nil && !accumulate &&
		p.scatter.Absent() && p.saved[0] == nil && len(p.main.tiles) > 0
	hasHubs := p.split.Pieces > 0 && !p.resultsPerEdge()
	if p.direct && !hasHubs {
		return nil
	}
	if p.stage == nil {
		if p.stage = p.saved[0]; p.stage == nil {
			p.stage = p.scratch(p.wide, p.width, p.resultsPerEdge())
		}
	}
	if hasHubs && p.partials[0] == nil {
		if err := p.allocatePartials(); err != nil {
			return err
		}
	}
	if out == nil {
		return nil
	}
	p.target = *out
	if out.ragged != nil {
		if p.flat == nil {
			p.flat = p.scratch(out.dtype, p.width, p.resultsPerEdge())
		}
		p.target = *p.flat
	}
	kind := storeKind{accumulate, out.ragged == nil && !p.scatter.Absent()}
	if p.store = p.stores[kind]; p.store == nil {
		p.store = p.newStore(kind)
	}
	return nil
}

func (p *pass) newStore(kind storeKind) *step {
	helper, old := abi.Store, inOrder(&p.target)
	if kind.accumulate {
		helper = abi.StoreAdd
	}
	if kind.scatter {
		old = input{buffer: &p.target, rows: p.scatter}
	}
	variants := slices.DeleteFunc(p.helper(helper, p.target.dtype), func(c abi.Code) bool {
		return kind.scatter == (c.Output.Access == abi.Sequential)
	})
	s := p.newStep(variants, oneRun(p.width), roles{abi.Value: inOrder(p.stage), abi.Old: old})
	s.overRows, s.scatter = !p.resultsPerEdge(), p.scatter.Pointer(0)
	if p.stores == nil {
		p.stores = map[storeKind]*step{}
	}
	p.stores[kind] = s
	return s
}

// deliver moves a task's results from the stage to the output.
func (p *pass) deliver(w *worker, t *sched.Task) {
	if p.out == nil {
		return
	}
	ragged := p.out.ragged
	if ragged == nil {
		p.store.into(w, t, &p.target)
		return
	}
	first, end := t.Row, t.Row+t.Rows
	if p.resultsPerEdge() {
		first, end = t.Begin, t.End
	}
	for row := first; row < end && p.accumulate; row++ {
		ragged.ReadRow(p.scatter.Map(row), p.flat.row(w, t, row))
	}
	p.store.into(w, t, &p.target)
	for row := first; row < end; row++ {
		ragged.WriteRow(p.scatter.Map(row), p.flat.row(w, t, row))
	}
}
