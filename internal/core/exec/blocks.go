package exec

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/core/sched"
)

// blocks stands in for a pass on a dense graph. It takes the edges in one sweep
// for each block of the gathered rows, which then stay in the second-level cache.
// A fold resumes from sweep to sweep, in the pass's order and so with its bits.
type blocks struct {
	whole  *pass
	source *Buffer
	sweeps []runner

	// The folds build up in sums: the output itself, or else aside.
	sums  Buffer
	aside aside
	// average, if set, divides sums by the degrees.
	average *pass
	// rest is the whole pass on just the rows that the sweeps leave out: hubs, and those without edges.
	rest *pass
}

// inBlocks returns nil where blocks have worse odds.
func (p *pass) inBlocks(least odds) runner {
	source := p.main.inputs[p.widestGathered()]
	rows := p.blockRows(source, least)
	if rows == 0 || !p.canResume() || !slices.ContainsFunc(p.variants, p.inputsInBands().allow) {
		return nil
	}
	count := (source.height + rows - 1) / rows
	groups, longest := p.rows, p.piece
	if p.resultsPerEdge() {
		groups, longest = p.graph.By(abi.Dst), math.MaxInt
	}
	b := &blocks{whole: p, source: source.Buffer}
	for i, part := range cutIntoBands(&groups, source.rows, rows, count, longest) {
		sweep, err := b.newSweep(part, i > 0)
		if err != nil {
			return nil // The pass needs no memory.
		}
		// Scalars that were in order now come in stretches, which need no lining up.
		if slices.ContainsFunc(p.main.inputs, p.linesUp) {
			b.sweeps = append(b.sweeps, sweep.lineUp().afterLineups(sweep))
		} else {
			b.sweeps = append(b.sweeps, sweep)
		}
	}
	if len(b.sweeps) == 0 || !p.resultsPerEdge() && b.planFinish() != nil {
		return nil
	}
	return b
}

// canResume reports whether the pass's results can be computed a few edges at a time.
func (p *pass) canResume() bool {
	if p.resultsPerEdge() {
		return p.main.code.Fold == abi.NoFold && p.main.code.Output.Uniform
	}
	// A row that several runs add to would get their terms in another order.
	code, runs := p.main.code, p.main.cover
	resumes := code.Fold.Resumes() && code.Ignores&abi.Resume == 0
	return resumes && !code.Output.Uniform && len(runs.Offsets)*runs.Length == p.width
}

// inputsInBands returns the inputs as a band reads them. It skips positions, so only a parameter stays sequential.
func (p *pass) inputsInBands() inputs {
	given := slices.Clone(p.main.inputs)
	for i, in := range given {
		if in.access == abi.Sequential && !in.isParameter {
			given[i].access = abi.Gathered
		}
	}
	return given
}

// newSweep is the whole pass on one band of its positions.
func (b *blocks) newSweep(part band, resumes bool) (_ *pass, err error) {
	p, rows := b.whole, b.whole.graph.Items(part.positions())
	if !p.resultsPerEdge() {
		rows.Rows, rows.Offsets = p.rows.Rows, part.offsets
	}
	take := func(l index.List) index.List {
		into, failure := p.host.Allocate(part.positions(), p.index.Size())
		if err = cmp.Or(err, failure); err != nil {
			return l
		}
		return part.take(l, into)
	}
	given := p.inputsInBands()
	for i, in := range given {
		if in.access != abi.Sequential {
			given[i].rows = take(in.rows)
		}
	}
	sweep := p.newPassCutAt(rows, b.source.rowBytes(), p.piece).compute(p.variants, p.main.cover, p.width, given...)
	sweep.fill, sweep.inPart = identities[p.main.code.Fold], true
	if p.resultsPerEdge() {
		sweep.scatter = take(p.scatter)
	} else if resumes {
		sweep.mode = abi.Resume
	}
	return sweep, err
}

var identities = [abi.FoldMin + 1]float64{abi.FoldSum: math.Copysign(0, -1), abi.FoldMax: math.Inf(-1), abi.FoldMin: math.Inf(1)}

func (b *blocks) planFinish() error {
	p := b.whole
	b.sums = Buffer{dtype: p.wide, width: p.width}
	b.rest = p.newPassCutAt(p.rows, b.source.rowBytes(), p.piece).compute(p.variants, p.main.cover, p.width, p.main.inputs...)
	b.rest.mode, b.rest.fill = p.mode, p.fill
	b.rest.split.Tasks = slices.DeleteFunc(b.rest.split.Tasks, func(t sched.Task) bool { return t.Piece == sched.Whole })
	for row := range p.rows.Rows {
		if at := p.rows.Offset(row); p.rows.Degree(row) == 0 {
			b.rest.split.Tasks = append(b.rest.split.Tasks, sched.Task{Row: row, Rows: 1, Begin: at, End: at, Piece: sched.Whole})
		}
	}
	if p.mode&abi.Average == 0 {
		return nil
	}
	degrees, err := p.newBuffer(p.wide, p.rows.Rows, 1)
	if err != nil {
		return err
	}
	for row := range p.rows.Rows {
		degrees.SetFloat(row, float64(max(p.rows.Degree(row), 1)))
	}
	b.average = p.overRows(p.rows.Rows, b.sums.rowBytes()).compute(p.helper(abi.Divide),
		program.OneRun(p.width), p.width, inOrder(abi.Value, &b.sums), inOrder(abi.Scale, degrees))
	return nil
}

func (b *blocks) run(ctx context.Context, out *Buffer, adds bool) (err error) {
	p := b.whole
	if p.resultsPerEdge() {
		return b.sweepAll(ctx, out, adds)
	}
	inPlace := out.dtype == p.wide && out.strided == nil && !adds && out.stride == out.rowBytes()
	sums := out
	if !inPlace {
		if sums, err = b.aside.provide(p.Plan, p.rows.Rows, p.width); err != nil {
			return err
		}
	}
	b.sums = *sums
	defer b.sums.Bind(nil, 0)
	if err = b.sweepAll(ctx, &b.sums, false); err == nil && b.average != nil {
		err = b.average.run(ctx, &b.sums, false)
	}
	if err == nil {
		err = b.rest.run(ctx, &b.sums, false)
	}
	if err != nil || inPlace {
		return err
	}
	return b.aside.deliver.run(ctx, out, adds)
}

func (b *blocks) sweepAll(ctx context.Context, out *Buffer, adds bool) error {
	for _, sweep := range b.sweeps {
		if err := sweep.run(ctx, out, adds); err != nil {
			return err
		}
	}
	return nil
}
