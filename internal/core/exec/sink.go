package exec

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/core/sched"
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

	out  *Buffer
	adds bool
	// isDirect is true if the main kernel writes the output itself.
	isDirect bool
	// bypass is abi.Bypass if the kernel that does so should write past the caches.
	bypass abi.Mode

	stage *Buffer
	// flat is a contiguous copy of a task's rows of a strided output.
	flat *Buffer
	// target is where store writes, and what it adds to: out or flat.
	target Buffer
	store  *step
	// stores holds the step for each kind that has been needed.
	stores [numStoreKinds]*step
}

// storeKind is 0 for rounding rows in order.
type storeKind = int32

// storeWide is for a temporary, which is not rounded. storeScatters goes with any of the others.
const storeAdds, storeWide, storeScatters, numStoreKinds storeKind = 1, 2, 4, 8

// compute sets the step that produces the pass's result.
func (p *pass) compute(variants []abi.Code, r program.Runs, width int, given ...input) *pass {
	p.variants, p.main, p.width = variants, p.newStep(variants, r, given...), width
	return p
}

// copyRows makes the result a buffer of the wide type.
func (p *pass) copyRows(b *Buffer) *pass {
	return p.compute(p.helper(abi.Copy), program.OneRun(b.width), b.width, inOrder(abi.Value, b))
}

func (p *pass) resultsPerEdge() bool {
	return p.main.code.Fold == abi.NoFold || p.rows.Offsets.Absent()
}

// aim readies the pass for an output.
func (p *pass) aim(out *Buffer, adds bool) error {
	p.out, p.adds, p.bypass = out, adds, 0
	p.isDirect = out != nil && out.dtype == p.main.code.Output.Type && out.strided == nil && !adds &&
		p.scatter.Absent() && p.saved[0] == nil && len(p.main.tiles) > 0
	if p.isDirect && !p.inPart {
		p.bypass = p.main.bypass(out)
	}
	hasHubs := p.split.Pieces > 0 && !p.resultsPerEdge()
	if p.isDirect && !hasHubs {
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
		p.chooseStore(out)
	}
	return nil
}

func (p *pass) chooseStore(out *Buffer) {
	p.target = *out
	if out.strided != nil {
		if p.flat == nil {
			p.flat = p.scratch(out.dtype, p.width, p.resultsPerEdge())
		}
		p.target = *p.flat
	}
	kind := abi.Select(p.adds, storeAdds, abi.Select(out.dtype != p.data, storeWide, 0))
	if out.strided == nil && !p.scatter.Absent() {
		kind |= storeScatters
	}
	if p.store = p.stores[kind]; p.store == nil {
		p.store = p.newStore(kind)
	}
	if !p.isDirect {
		p.bypass = p.store.bypass(&p.target)
	}
}

func (p *pass) newStore(kind storeKind) *step {
	helper := [...]abi.Helper{abi.Store, storeAdds: abi.StoreAdd, storeWide: abi.Copy}[kind&^storeScatters]
	old, scatters := inOrder(abi.Old, &p.target), kind&storeScatters != 0
	if scatters {
		old.rows, old.access = p.scatter, abi.Gathered
	}
	variants := slices.DeleteFunc(p.helper(helper), func(c abi.Code) bool {
		return scatters == (c.Output.Access == abi.Sequential)
	})
	s := p.newStep(variants, program.OneRun(p.width), inOrder(abi.Value, p.stage), old)
	s.overRows, s.scatter = !p.resultsPerEdge(), p.scatter.Pointer(0)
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
	case p.isDirect: // This is a hub's row.
		p.store.into(w, t, &p.target)
	case p.out.strided == nil:
		p.store.run(w, t, t, &p.target, nil, t.Row, p.bypass)
	default:
		for row := first; row < end && p.adds; row++ {
			p.out.strided.ReadRow(p.scatter.Map(row), p.flat.row(w, t, row))
		}
		p.store.into(w, t, &p.target)
		for row := first; row < end; row++ {
			p.out.strided.WriteRow(p.scatter.Map(row), p.flat.row(w, t, row))
		}
	}
}

// aside is where sums build up if the output cannot hold them. deliver then rounds or adds them.
type aside struct {
	sums    *Buffer
	deliver *pass
}

func (a *aside) provide(x *Plan, rows, width int) (*Buffer, error) {
	if a.sums == nil {
		sums, err := x.newBuffer(x.wide, rows, width)
		if err != nil {
			return nil, err
		}
		a.sums, a.deliver = sums, x.overRows(rows, sums.rowBytes()).copyRows(sums)
	}
	return a.sums, nil
}
