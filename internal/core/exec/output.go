package exec

import (
	"cmp"
	"context"
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/core/sched"
)

// sink takes a pass's results to the output.
//
// Kernels write whole rows of the wide type, in order. Where the output needs anything else, they write to a
// staging buffer that stays in the cache, and a second kernel rounds, adds or scatters from there.
type sink struct {
	// width is the number of elements in a result's row.
	width int
	// scatter holds each position's row in the output, if the two differ.
	scatter index.List

	out  *Buffer
	adds bool
	// isDirect is true if the main kernel writes the output itself.
	isDirect bool
	// bypass is abi.Bypass if the kernel that writes the output should write past the caches.
	bypass abi.Mode

	staging *Buffer
	// contiguous is a copy of a task's rows of a strided output.
	contiguous *Buffer
	// target is where store writes, and what it adds to: out or contiguous.
	target Buffer
	store  *step
	// stores holds each such step that has been needed.
	stores []knownStore
}

type knownStore struct {
	helper   abi.Helper
	scatters bool
	step     *step
}

// compute sets the step that produces the pass's result.
func (p *pass) compute(variants []abi.Code, r program.Runs, width int, given ...input) *pass {
	p.variants, p.width = variants, width
	p.main = p.newStep(variants, r, given...)
	return p
}

// copyRows makes the pass's result a copy of a buffer of the wide type.
func (p *pass) copyRows(b *Buffer) *pass {
	return p.compute(p.helper(abi.Copy), program.OneRun(b.width), b.width, inOrder(abi.Value, b))
}

func (p *pass) resultsPerEdge() bool {
	return p.main.code.Fold == abi.NoFold || p.rows.Offsets.Absent()
}

// acceptsDirectly reports whether a step can write a run's output itself.
func (p *pass) acceptsDirectly(s *step, out *Buffer, adds bool) bool {
	return out != nil && out.dtype == s.code.Output.Type && out.strided == nil && !adds &&
		p.scatter.Absent() && p.saved[0] == nil && len(s.tiles) > 0
}

// prepareSink decides how the results reach the output of this run.
func (p *pass) prepareSink() error {
	p.isDirect = p.acceptsDirectly(p.main, p.out, p.adds)
	p.bypass = 0
	if p.isDirect && !p.keepsInCache {
		p.bypass = p.main.bypass(p.out)
	}
	hasHubs := p.mostPieces > 0 && !p.resultsPerEdge()
	if p.isDirect && !hasHubs {
		return nil
	}
	p.staging = cmp.Or(p.staging, p.saved[0])
	if p.staging == nil {
		p.staging = p.scratch(p.wide, p.width, p.resultsPerEdge())
	}
	if hasHubs && p.partials[0] == nil {
		if err := p.allocatePartials(); err != nil {
			return err
		}
	}
	if p.out != nil {
		p.chooseStore(p.out)
	}
	return nil
}

func (p *pass) chooseStore(out *Buffer) {
	p.target = *out
	if out.strided != nil {
		out.copier.provideOutput(p, out)
	}
	helper := abi.Store
	if p.adds {
		helper = abi.StoreAdd
	} else if out.dtype != p.data {
		helper = abi.Copy // A temporary is not rounded.
	}
	p.store = p.storeWith(helper, out.strided == nil && !p.scatter.Absent())
	if !p.isDirect {
		p.bypass = p.store.bypass(&p.target)
	}
}

func (p *pass) storeWith(helper abi.Helper, scatters bool) *step {
	for _, known := range p.stores {
		if known.helper == helper && known.scatters == scatters {
			return known.step
		}
	}
	old := inOrder(abi.Old, &p.target)
	if scatters {
		old.rows, old.access = p.scatter, abi.Gathered
	}
	variants := slices.DeleteFunc(p.helper(helper), func(c abi.Code) bool {
		return scatters == (c.Output.Access == abi.Sequential)
	})
	s := p.newStep(variants, program.OneRun(p.width), inOrder(abi.Value, p.staging), old)
	s.overRows = !p.resultsPerEdge()
	s.scatter = p.scatter.Pointer(0)
	p.stores = append(p.stores, knownStore{helper, scatters, s})
	return s
}

// flush moves a task's results from the staging buffer to the output.
func (p *pass) flush(w *worker, t *sched.Task) {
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
		p.out.copier.writeTask(p, w, t, first, end)
	}
}

// accumulator is where sums build up if the output cannot hold them.
type accumulator struct {
	sums *Buffer
	// store rounds or adds the sums to the output. isUsed is true in a run that needs it.
	store  *pass
	isUsed bool
}

// begin returns the output itself if sums can build up there and canShare is set, and else the accumulator's memory.
func (a *accumulator) begin(x *Plan, out *Buffer, rows int, canShare bool) (*Buffer, error) {
	a.isUsed = !canShare || out.dtype != x.wide || out.strided != nil
	if !a.isUsed {
		return out, nil
	}
	if a.sums == nil {
		sums, err := x.newBuffer(x.wide, rows, out.width)
		if err != nil {
			return nil, err
		}
		a.sums = sums
		a.store = x.overRows(rows, sums.rowBytes()).copyRows(sums)
	}
	return a.sums, nil
}

// end takes the sums to the output, unless they are there.
func (a *accumulator) end(ctx context.Context, out *Buffer, adds bool) error {
	if !a.isUsed {
		return nil
	}
	return a.store.run(ctx, out, adds)
}

// clearing returns a pass that zeroes the buffer that it is given as its output.
func (x *Plan) clearing(rows, rowBytes int) *pass {
	p := x.overRows(rows, rowBytes)
	p.addAction(func(w *worker, t *sched.Task) {
		for row := t.Row; row < t.Row+t.Rows; row++ {
			clear(elements[byte](p.out, w, t, row))
		}
	})
	return p
}
