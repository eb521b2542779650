package serve

import (
	"context"
	"errors"
	"fmt"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/live"
	"github.com/edgewise/edgewise/internal/serving"
	"github.com/edgewise/edgewise/nn"
)

// Reload gives later requests the predictor that a function makes for the same graph.
// The old one stays if that fails, or if the new one cannot answer what the old one can.
func (s *Server) Reload(ctx context.Context, load func() (*nn.Predictor, error)) error {
	p, err := load()
	if err == nil {
		err = s.replace(ctx, (*serving.Predictor)(p))
	}
	if err != nil {
		s.metrics.failedReloads.Inc()
		return err
	}
	s.metrics.reloads.Inc()
	return nil
}

func (s *Server) replace(ctx context.Context, p *serving.Predictor) error {
	// From the next commit on, updates must suit both models.
	s.candidate.Store(p)
	defer s.candidate.Store(nil)
	s.graph.Begin().Abort()

	if err := s.prepare(ctx, p); err != nil {
		return err
	}
	if err := s.compare(ctx, s.predictor.Load(), p); err != nil {
		return err
	}
	s.predictor.Store(p)
	return nil
}

// prepare makes sure that a model takes all present features, and does the work that its first requests would.
func (s *Server) prepare(ctx context.Context, p *serving.Predictor) error {
	if err := p.CheckGraph(ctx); err != nil {
		return err
	}
	for _, o := range p.Outputs() {
		if _, err := o.Predict(ctx, nil, nil, nil); err != nil {
			return err
		}
	}
	if pairs, err := p.Pairs(); err == nil && p.IsForPairs() {
		return pairs.Prepare(ctx)
	}
	return nil
}

// A probe computes the result for one sample of the graph, and reports whether that is finite.
type probe func(ctx context.Context, sample int) (isFinite bool, err error)

const samples = 16

// compare tries both models on nodes and pairs from all over the graph.
func (s *Server) compare(ctx context.Context, old, candidate *serving.Predictor) error {
	for _, before := range old.Outputs() {
		name := s.schema.kindOf(before.Kind()).name
		after := candidate.OutputFor(before.Kind())
		if after == nil {
			return fmt.Errorf("the new model has no output for the nodes %q", name)
		}
		if err := compareProbes(ctx, s.nodeProbe(before), s.nodeProbe(after)); err != nil {
			return fmt.Errorf("the new model cannot answer for the nodes %q: %w", name, err)
		}
	}

	before, err := old.Pairs()
	if err != nil {
		return nil
	}
	after, err := candidate.Pairs()
	if err != nil || after.Kinds != before.Kinds {
		return errors.New("the new model does not score the same pairs")
	}
	if !old.IsForPairs() { // A probe would make both keep embeddings that nobody may ask for.
		return nil
	}
	if err := compareProbes(ctx, s.pairProbe(before), s.pairProbe(after)); err != nil {
		return fmt.Errorf("the new model cannot score pairs: %w", err)
	}
	return nil
}

// compareProbes passes over a neighbourhood that is beyond the limits, as long as some sample is within them.
func compareProbes(ctx context.Context, before, after probe) error {
	var beyondLimits error
	hasAnswered := false
	for sample := range samples {
		if wasFinite, err := before(ctx, sample); err != nil || !wasFinite {
			continue
		}
		switch isFinite, err := after(ctx, sample); {
		case errors.Is(err, graph.ErrTooManyEdges), errors.Is(err, edgewise.ErrTooLarge):
			beyondLimits = err
		case err != nil:
			return err
		case !isFinite:
			return errors.New("its output is not finite")
		default:
			hasAnswered = true
		}
	}
	if hasAnswered {
		return nil
	}
	return beyondLimits
}

func (s *Server) sampleOf(k *live.Kind, sample int) []int {
	return []int{(s.graph.Size(&k.Set) - 1) * sample / (samples - 1)}
}

func (s *Server) nodeProbe(o *serving.Output) probe {
	return func(ctx context.Context, sample int) (bool, error) {
		result, err := newRows(o.Row(), 1)
		if err != nil {
			return false, err
		}
		_, err = o.Predict(ctx, result.Bytes(), nil, s.sampleOf(o.Kind(), sample))
		return result.NextNonFinite(0) < 0, err
	}
}

// pairProbe gives zeros for any further inputs of a pair.
func (s *Server) pairProbe(p *serving.Pairs) probe {
	var columns []live.Values
	for _, t := range p.Columns.Tables {
		columns = append(columns, live.ValuesIn(t.Name, t.Type, make([]byte, t.RowBytes), nil))
	}
	return func(ctx context.Context, sample int) (bool, error) {
		result, err := newRows(p.Row(), 1)
		if err != nil {
			return false, err
		}
		src, dst := s.sampleOf(p.Kinds[abi.Src], sample), s.sampleOf(p.Kinds[abi.Dst], samples-1-sample)
		err = p.Score(ctx, result.Bytes(), src, dst, columns)
		return result.NextNonFinite(0) < 0, err
	}
}
