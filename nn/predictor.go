package nn

import (
	"context"
	"errors"
	"slices"

	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/serving"
	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/ndarray"
)

// A Predictor computes a model's output for a few nodes from their exact neighbourhoods,
// with the values that the whole graph gives. Any number of goroutines may use it at once.
//
// It comes from [NewPredictor] for a [Model] on a fixed graph, from [NewLivePredictor] for
// any layers on a graph that changes, and from package model for an exported model.
type Predictor serving.Predictor

// PredictorConfig limits each prediction, and completes the graph.
type PredictorConfig struct {
	// MaxEdges, if positive, makes a larger neighbourhood fail with graph.ErrTooManyEdges.
	MaxEdges int
	// Threads is the most goroutines on one prediction. The default, 0, is GOMAXPROCS.
	Threads int
	// EdgeWeights, if set, is a GCN's edge_weight for [NewPredictor]: a number for each edge. It is copied.
	EdgeWeights *ndarray.Array
	// MaxBytes, if positive, makes a prediction fail with edgewise.ErrTooLarge if the model's values need more memory.
	MaxBytes int64
	// SampleHubs keeps a neighbourhood within MaxEdges by leaving its largest hubs only a sample
	// of their edges. [Predictor.PredictInto] says which results that has touched.
	SampleHubs bool
}

func (c PredictorConfig) limits() serving.Limits {
	return serving.Limits{Edges: c.MaxEdges, Threads: c.Threads, Bytes: c.MaxBytes, SamplesHubs: c.SampleHubs}
}

var errNoPredictor = fault.New("nn: the predictor is nil, or not from NewPredictor")

func (p *Predictor) inner() *serving.Predictor { return (*serving.Predictor)(p) }

// Graph returns the graph that it reads, to be updated. It is nil for one from [NewPredictor].
func (p *Predictor) Graph() *graph.Live {
	if !p.inner().IsValid() || p.inner().Follows() {
		return nil
	}
	return (*graph.Live)(p.inner().Graph())
}

// Hops returns how many edges away a change can alter a node's result.
// That is the number of layers, and one more if they read their sources' degrees, as GCN does.
func (p *Predictor) Hops() int {
	if !p.inner().IsValid() {
		return 0
	}
	return p.inner().Hops()
}

// Predict returns a new array with a row of the model's output for each of the nodes.
func (p *Predictor) Predict(ctx context.Context, nodes []int) (*ndarray.Array, error) {
	if !p.inner().IsValid() {
		return nil, errNoPredictor
	}
	t, row := p.inner().Output()
	out, err := ndarray.Zeros(ndarray.DType(t), append([]int{len(nodes)}, row...)...)
	if err == nil {
		_, err = p.PredictInto(ctx, out, nodes)
	}
	if err != nil {
		return nil, err
	}
	return out, nil
}

// PredictInto is [Predictor.Predict] for a contiguous array of the caller's. It allocates nothing, once the predictor
// has met a neighbourhood as large. With SampleHubs, it returns the places among the nodes of those that are not exact.
func (p *Predictor) PredictInto(ctx context.Context, out *ndarray.Array, nodes []int) (sampled []int, err error) {
	if !p.inner().IsValid() {
		return nil, errNoPredictor
	}
	a := (*strided.Array)(out)
	switch t, row := p.inner().Output(); {
	case !a.Valid() || a.ReadOnly() || !a.ContiguousFrom(0):
		return nil, fault.New("nn: the output is nil, read-only or not contiguous")
	case a.Type() != t || len(a.Dims()) == 0 || a.Dims()[0] != len(nodes) || !slices.Equal(a.Dims()[1:], row):
		return nil, fault.Errorf("nn: the output is %v%v, want %d rows of %v%v", a.Type(), a.Dims(), len(nodes), t, row)
	}

	sampled, err = p.inner().Predict(ctx, a.Bytes(), nil, nodes)
	if err == nil || errors.Is(err, graph.ErrTooManyEdges) || ctx != nil && errors.Is(err, ctx.Err()) {
		return sampled, err
	}
	return nil, fault.Errorf("nn: %w", err)
}
