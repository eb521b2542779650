package exec

import (
	"context"
	"math"
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/core/sched"
)

// blocks is cache blocking, a strategy for dense graphs. It takes the edges in one pass
// for each block of the gathered rows, which then stay in the second-level cache.
// A fold resumes from block to block, in the order of the whole pass and so with its bits.
type blocks struct {
	whole  *pass
	source *Buffer
	parts  []runner

	// The folds build up in sums: the output itself, or else the memory of spill.
	sums  Buffer
	spill accumulator
	// average, if set, divides sums by the degrees.
	average *pass
	// rest is the whole pass on just the rows that the parts leave out: hubs, and rows without edges.
	rest *pass
}

// inBlocks returns nil where blocks have less than the given chance of paying.
func (p *pass) inBlocks(least chance) runner {
	source := p.main.inputs[p.widestGathered()]
	rows := p.blockRows(source, least)
	if rows == 0 || !p.canResume() || !slices.ContainsFunc(p.variants, p.reorderedInputs().allow) {
		return nil
	}
	groups, longest := p.rows, p.piece
	if p.resultsPerEdge() {
		groups = p.graph.By(abi.Dst)
		longest = math.MaxInt
	}
	b := &blocks{whole: p, source: source.Buffer}
	for i, edges := range cutIntoBands(&groups, source.rows, rows, ceilDiv(source.height, rows), longest) {
		part, err := b.newPart(edges, i > 0)
		if err != nil {
			return nil // The whole pass needs no memory.
		}
		// Scalars that were in order now come in stretches, which need no pregathering.
		if slices.ContainsFunc(p.main.inputs, p.shouldPregather) {
			part.pregatherScalars()
		}
		b.parts = append(b.parts, part.afterPregathers(part))
	}
	if len(b.parts) == 0 || !p.resultsPerEdge() && b.planFinish() != nil {
		return nil
	}
	return b
}

// canResume reports whether the pass's results can be computed a few edges at a time.
func (p *pass) canResume() bool {
	code, runs := p.main.code, p.main.runs
	if p.resultsPerEdge() {
		return code.Fold == abi.NoFold && code.Output.Uniform
	}
	// A row that several runs add to would get their terms in another order.
	resumes := code.Fold.Resumes() && code.Ignores&abi.Resume == 0
	return resumes && !code.Output.Uniform && len(runs.Offsets)*runs.Length == p.width
}

// reorderedInputs returns the inputs for a pass that skips or moves positions. Only a parameter stays sequential.
func (p *pass) reorderedInputs() inputs {
	given := slices.Clone(p.main.inputs)
	for i, in := range given {
		if in.access == abi.Sequential && !in.isParameter {
			given[i].access = abi.Gathered
		}
	}
	return given
}

// newPart returns the whole pass on one band of its positions.
func (b *blocks) newPart(edges band, resumes bool) (_ *pass, err error) {
	p := b.whole
	rows := p.graph.Items(edges.positions())
	if !p.resultsPerEdge() {
		rows.Rows, rows.Offsets = p.rows.Rows, edges.offsets
	}
	take := func(l index.List) index.List {
		into, failure := p.host.Allocate(edges.positions(), p.index.Size())
		if failure != nil {
			err = failure
			return l
		}
		return edges.take(l, into)
	}
	given := p.reorderedInputs()
	for i, in := range given {
		if in.access != abi.Sequential {
			given[i].rows = take(in.rows)
		}
	}
	part := p.onOtherRows(rows, b.source.rowBytes()).compute(p.variants, p.main.runs, p.width, given...)
	part.mode, part.fill = 0, identities[p.main.code.Fold]
	part.keepsInCache = true
	if p.resultsPerEdge() {
		part.scatter = take(p.scatter)
	} else if resumes {
		part.mode = abi.Resume
	}
	return part, err
}

// identities has an entry for each fold that resumes.
var identities = [...]float64{abi.FoldSum: math.Copysign(0, -1), abi.FoldMax: math.Inf(-1), abi.FoldMin: math.Inf(1)}

func (b *blocks) planFinish() error {
	p := b.whole
	b.sums = Buffer{dtype: p.wide, width: p.width}
	b.rest = p.onOtherRows(p.rows, b.source.rowBytes()).compute(p.variants, p.main.runs, p.width, p.main.inputs...)
	tasks := slices.DeleteFunc(b.rest.split.Tasks, func(t sched.Task) bool { return t.Piece == sched.Whole })
	for row := range p.rows.Rows {
		if at := p.rows.Offset(row); p.rows.Degree(row) == 0 {
			tasks = append(tasks, sched.Task{Row: row, Rows: 1, Begin: at, End: at, Piece: sched.Whole})
		}
	}
	b.rest.split.Tasks = tasks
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

func (b *blocks) run(ctx context.Context, out *Buffer, adds bool) error {
	p := b.whole
	if p.resultsPerEdge() {
		return b.runParts(ctx, out, adds)
	}
	sums, err := b.spill.begin(p.Plan, out, p.rows.Rows, !adds && out.stride == out.rowBytes())
	if err != nil {
		return err
	}
	b.sums = *sums
	defer b.sums.Bind(nil, 0)
	err = b.runParts(ctx, &b.sums, false)
	if err == nil && b.average != nil {
		err = b.average.run(ctx, &b.sums, false)
	}
	if err == nil {
		err = b.rest.run(ctx, &b.sums, false)
	}
	if err != nil {
		return err
	}
	return b.spill.end(ctx, out, adds)
}

func (b *blocks) runParts(ctx context.Context, out *Buffer, adds bool) error {
	for _, part := range b.parts {
		if err := part.run(ctx, out, adds); err != nil {
			return err
		}
	}
	return nil
}
