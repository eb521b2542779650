package train

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/cmd/edgewise/internal/signature"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/ndarray"
)

// errDiverged comes from the last step, whose effect no epoch has seen.
var errDiverged = divergence{errors.New("the model has diverged: the rate is too high")}

// Evaluate measures the model on a part, with all neighbours. The last metric is the main one.
// Validation fails if most losses are far beyond the first step's, which is that of a model that knows nothing.
func (t *Trainer) Evaluate(ctx context.Context, part Part) ([]Metric, error) {
	var r results
	examples := t.problem.Parts[part]
	for some := range slices.Chunk(examples, min(t.evaluationSize, len(examples))) {
		b, err := t.evaluator().batch(part, some, 0)
		if err != nil {
			return nil, err
		}
		scores, err := t.score(ctx, b)
		if err == nil {
			err = r.add(scores, b.targets)
		}
		if err != nil {
			return nil, err
		}
	}

	const mostGrowth = 1000
	isBounded := r.typicalLoss(t.problem.Loss) <= mostGrowth*max(t.firstLoss, r.scale(), 1)
	if !isBounded && part == Validation {
		return nil, errDiverged
	}
	metrics := r.metrics(t.problem.Loss)
	if t.problem.Loss == model.BPR { // Its scores have no threshold.
		metrics = metrics[len(metrics)-1:]
	}
	return metrics, nil
}

// evaluator is the second feeder, since the first may hold a fixed batch.
func (t *Trainer) evaluator() *feeder { return t.feeders[1] }

// score returns a row for each of a batch's examples, which lasts until the next call.
func (t *Trainer) score(ctx context.Context, b *batch) (*ndarray.Array, error) {
	given, err := t.evaluator().feed(b)
	if err != nil {
		return nil, err
	}
	return t.engine.Scores(ctx, given)
}

// causeOfDivergence looks for a feature that is not finite. Such a one is no fault until a step fails.
func (p *Problem) causeOfDivergence() string {
	for i, in := range p.data.Inputs {
		c := p.data.Column(i)
		if c == nil || in.Rows.Place == signature.Shared || in.DType == ndarray.I64 {
			continue
		}
		values := (*strided.Array)(c.Values)
		element := values.NextNonFinite(0)
		if element < 0 {
			continue
		}
		row := fmt.Sprint("row ", values.RowOf(element)+1)
		if in.Rows.Place == signature.Nodes {
			row = fmt.Sprintf("the node %.60q", p.data.Set.Kinds[in.Rows.Of].ID(values.RowOf(element)))
		}
		return fmt.Sprintf("%s has %v for %s, and the features must be finite; --fill replaces NaN in text",
			c.Source, strided.LoadFloat(values.Element(element), values.Type()), row)
	}
	return "the rate is too high, or the features are too large"
}
