package engine

import (
	"slices"
	"unsafe"

	"github.com/edgewise/edgewise/internal/abi"
	"github.com/edgewise/edgewise/internal/dtype"
	"github.com/edgewise/edgewise/internal/index"
	"github.com/edgewise/edgewise/internal/memory"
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
	route      route
	// bypass is abi.Bypass if the route's last kernel should write past the caches.
	bypass abi.Mode

	stage *buffer
	// flat is a contiguous copy of a task's rows of a ragged output.
	flat *buffer
	// target is where store writes, and what it adds to: out or flat.
	target buffer
	store  *step
	stores map[storeKind]*step
	pourer pourer
}

// route is the way from the main kernel to the output.
type route uint8

const (
	direct route = iota
	// poured copies the stage past the caches, where rows straddle cache lines.
	poured
	stored
)

type storeKind struct {
	dtype               dtype.Type
	accumulate, scatter bool
}

// compute sets the step that produces the pass's result.
func (p *pass) compute(variants []abi.Code, r runs, width int, given roles) *pass {
	p.variants, p.main, p.width = variants, p.newStep(variants, r, given), width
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

// aim readies the pass for an output.
func (p *pass) aim(out *buffer, accumulate bool) error {
	p.out, p.accumulate, p.route, p.bypass = out, accumulate, stored, 0
	if out != nil && out.dtype == p.wide && out.ragged == nil && !accumulate &&
		p.scatter.Absent() && p.saved[0] == nil && len(p.main.tiles) > 0 {
		p.chooseShortRoute()
	}
	hasHubs := p.split.Pieces > 0 && !p.resultsPerEdge()
	if p.route == direct && !hasHubs {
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
	if out != nil {
		p.chooseStore()
	}
	return nil
}

func (p *pass) chooseShortRoute() {
	switch p.route = direct; {
	case p.inPart || !p.main.floods(p.out, bypassShare):
	case p.main.canBypass(p.out):
		p.bypass = abi.Bypass
	case p.main.floods(p.out, pourShare) && p.out.stride == p.out.rowBytes() && p.out.stride > memory.Alignment:
		if p.route = poured; p.pourer.code.Kernel == nil {
			p.pourer = p.newPourer()
		}
	}
}

func (p *pass) chooseStore() {
	out := p.out
	p.target = *out
	if out.ragged != nil {
		if p.flat == nil {
			p.flat = p.scratch(out.dtype, p.width, p.resultsPerEdge())
		}
		p.target = *p.flat
	}
	kind := storeKind{out.dtype, p.accumulate, out.ragged == nil && !p.scatter.Absent()}
	if p.store = p.stores[kind]; p.store == nil {
		p.store = p.newStore(kind)
	}
	if p.route == stored && p.store.floods(&p.target, bypassShare) && p.store.canBypass(&p.target) {
		p.bypass = abi.Bypass
	}
}

func (p *pass) newStore(kind storeKind) *step {
	helper, old := abi.Store, inOrder(&p.target)
	if kind.accumulate {
		helper = abi.StoreAdd
	}
	if kind.scatter {
		old = input{buffer: &p.target, rows: p.scatter}
	}
	variants := slices.DeleteFunc(p.helper(helper, kind.dtype), func(c abi.Code) bool {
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
	first, end := t.Row, t.Row+t.Rows
	if p.resultsPerEdge() {
		first, end = t.Begin, t.End
	}
	switch {
	case p.out == nil || first == end:
	case p.route == direct: // This is a hub's row.
		p.store.into(w, t, &p.target)
	case p.route == poured:
		rows := func(b *buffer) []byte { return unsafe.Slice((*byte)(b.row(w, t, first)), (end-first)*b.stride) }
		p.pourer.copy(w, rows(p.out), rows(p.stage))
	case p.out.ragged == nil:
		p.store.run(w, t, &p.target, nil, t.Row, p.bypass)
	default:
		for row := first; row < end && p.accumulate; row++ {
			p.out.ragged.ReadRow(p.scatter.Map(row), p.flat.row(w, t, row))
		}
		p.store.into(w, t, &p.target)
		for row := first; row < end; row++ {
			p.out.ragged.WriteRow(p.scatter.Map(row), p.flat.row(w, t, row))
		}
	}
}
