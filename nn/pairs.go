package nn

import (
	"context"

	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/live"
	"github.com/edgewise/edgewise/internal/serving"
	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/ndarray"
)

// A PairSet describes the argument in which a function takes the pairs to score, as the edges of a graph.
type PairSet struct {
	Name string
	// Src and Dst name the kinds of node.
	Src, Dst string
}

// A Query asks [Predictor.Rank] for the K best destinations of one source.
type Query struct {
	Src, K int
	// Except, if set, names a relation. The nodes that it joins to the source are left out.
	Except string
	// Features has one row for each further input that the model takes of a pair. That row holds for all candidates.
	Features []graph.Features
}

func (p *Predictor) pairs() (*serving.Pairs, error) {
	if !p.inner().IsValid() {
		return nil, errNoPredictor
	}
	pairs, err := p.inner().Pairs()
	if err != nil {
		return nil, fault.Errorf("nn: %w", err)
	}
	return pairs, nil
}

func valuesOf(features []graph.Features) (values []live.Values) {
	for _, f := range features {
		values = append(values, live.Values(f))
	}
	return values
}

// Score returns a row of the model's output for each pair of src[i] and dst[i].
// The features are the model's further inputs with a row for each pair, if it has any.
//
// The predictor keeps the embeddings that it computes, until an update reaches them. MaxEdges does not bound that work.
func (p *Predictor) Score(ctx context.Context, src, dst []int, features ...graph.Features) (*ndarray.Array, error) {
	pairs, err := p.pairs()
	if err != nil {
		return nil, err
	}
	out, err := newRows(pairs.Row(), len(src))
	if err != nil {
		return nil, err
	}
	if err := pairs.Score(ctx, (*strided.Array)(out).Bytes(), src, dst, valuesOf(features)); err != nil {
		return nil, predictionFailure(ctx, err)
	}
	return out, nil
}

// Rank scores a source with every node of the destinations' kind, and returns the best, from the highest score down.
// Of equal scores the lower node comes first, and NaN comes last. There are fewer than K if there are no more.
//
// The first call computes the embeddings of all candidates, and later calls those that updates have reached.
// What a call has computed stays, even if its context ends first.
func (p *Predictor) Rank(ctx context.Context, q Query) (nodes []int, scores []float64, err error) {
	pairs, err := p.pairs()
	if err != nil {
		return nil, nil, err
	}
	query := serving.Query{Src: q.Src, K: q.K, Columns: valuesOf(q.Features)}
	if q.Except != "" {
		if query.Except.Relation, err = p.inner().Graph().Relation(q.Except); err != nil {
			return nil, nil, fault.Errorf("nn: %w", err)
		}
	}

	best, err := pairs.Rank(ctx, query)
	if err != nil {
		return nil, nil, predictionFailure(ctx, err)
	}
	for _, c := range best {
		nodes = append(nodes, c.Node)
		scores = append(scores, c.Score)
	}
	return nodes, scores, nil
}
