package engine

import (
	"context"
	"math"
	"slices"

	"github.com/edgewise/edgewise/internal/abi"
	"github.com/edgewise/edgewise/internal/sched"
)

// blocks stands in for a pass on a dense graph. It takes the edges in one sweep
// for each block of the gathered rows, which then stay in the second-level cache.
// A fold resumes from sweep to sweep, in the pass's order and so with its bits.
type blocks struct {
	whole  *pass
	source *buffer
	sweeps []runner

	// The folds build up in sums: the output itself, or else own, which deliver then rounds or adds.
	sums    buffer
	own     *buffer
	deliver *pass
	// average, if set, divides sums by the degrees.
	average *pass
	// rest is the whole pass on just the rows that the sweeps leave out: hubs, and those without edges.
	rest *pass
}

// inBlocks returns nil where blocks would not pay.
func (p *pass) inBlocks() runner {
	source := p.main.inputs[p.widestGathered()]
	rows := p.blockRows(source)
	if rows == 0 || !p.canResume() || !slices.ContainsFunc(p.variants, p.inputsInBands().allow) {
		return nil
	}
	groups, longest := p.rows, p.piece
	if p.resultsPerEdge() {
		groups, longest = p.graph.By(abi.Dst), math.MaxInt
	}
	b := &blocks{whole: p, source: source.buffer}
	for i, part := range cutIntoBands(&groups, source.rows, rows, (source.height+rows-1)/rows, longest) {
		// Scalars that were in order now come in stretches, which need no lining up.
		if sweep := b.newSweep(part, i > 0); slices.ContainsFunc(p.main.inputs, p.linesUp) {
			b.sweeps = append(b.sweeps, sweep.linedUp((*pass).itself))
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
	return p.main.code.Fold.Resumes() && !p.main.code.Output.Uniform && len(p.main.cover.offsets)*p.main.cover.length == p.width
}

// inputsInBands returns the inputs as a band reads them. It skips positions, so none is sequential.
func (p *pass) inputsInBands() roles {
	given := p.main.given()
	for role, in := range given {
		if in.access == abi.Sequential {
			in.access = abi.Gathered
		}
		given[role] = in
	}
	return given
}

// newSweep is the whole pass on one band of its positions.
func (b *blocks) newSweep(part band, resumes bool) *pass {
	p, rows := b.whole, b.whole.graph.Items(part.positions())
	if !p.resultsPerEdge() {
		rows.Rows, rows.Offsets = p.rows.Rows, part.offsets
	}
	given := p.inputsInBands()
	for role, in := range given {
		in.rows = part.take(in.rows)
		given[role] = in
	}
	sweep := p.newPassCutAt(rows, b.source.rowBytes(), p.piece).compute(p.variants, p.main.cover, p.width, given)
	if sweep.fill = identities[p.main.code.Fold]; p.resultsPerEdge() {
		sweep.scatter = part.take(p.scatter)
	} else if resumes {
		sweep.mode = abi.Resume
	}
	sweep.inPart = true
	return sweep
}

var identities = map[abi.Fold]float64{abi.FoldSum: math.Copysign(0, -1), abi.FoldMax: math.Inf(-1), abi.FoldMin: math.Inf(1)}

func (b *blocks) planFinish() error {
	p := b.whole
	b.sums = buffer{dtype: p.wide, width: p.width}
	b.rest = p.newPassCutAt(p.rows, b.source.rowBytes(), p.piece).compute(p.variants, p.main.cover, p.width, p.main.given())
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
	degrees, err := newBuffer(p.wide, p.rows.Rows, 1)
	if err != nil {
		return err
	}
	for row := range p.rows.Rows {
		degrees.setFloat(row, float64(max(p.rows.Degree(row), 1)))
	}
	divide, _ := p.catalog.HelperIn(abi.ArrayDiv, abi.VectorScalar, p.wide)
	b.average = p.newPass(p.graph.Items(p.rows.Rows), b.sums.rowBytes()).
		compute([]abi.Code{divide}, oneRun(p.width), p.width, roles{abi.LHS: inOrder(&b.sums), abi.RHS: inOrder(degrees)})
	return nil
}

func (b *blocks) run(ctx context.Context, out *buffer, accumulate bool) (err error) {
	p := b.whole
	if p.resultsPerEdge() {
		return b.sweepAll(ctx, out, accumulate)
	}
	inPlace := out.dtype == p.wide && out.ragged == nil && !accumulate && out.stride == out.rowBytes()
	if !inPlace && b.own == nil {
		if b.own, err = newBuffer(p.wide, p.rows.Rows, p.width); err != nil {
			return err
		}
		b.deliver = p.newPass(p.graph.Items(p.rows.Rows), b.own.rowBytes()).
			compute(p.helper(abi.Widen, p.wide), oneRun(p.width), p.width, roles{abi.LHS: inOrder(b.own)})
	}
	if b.sums = *out; !inPlace {
		b.sums = *b.own
	}
	if err = b.sweepAll(ctx, &b.sums, false); err == nil && b.average != nil {
		err = b.average.run(ctx, &b.sums, false)
	}
	if err == nil {
		err = b.rest.run(ctx, &b.sums, false)
	}
	if err != nil || inPlace {
		return err
	}
	return b.deliver.run(ctx, out, accumulate)
}

func (b *blocks) sweepAll(ctx context.Context, out *buffer, accumulate bool) error {
	for _, sweep := range b.sweeps {
		if err := sweep.run(ctx, out, accumulate); err != nil {
			return err
		}
	}
	return nil
}
