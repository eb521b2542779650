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
//
// If the model has an output for each of some pairs of nodes, the predictor can also score and rank pairs.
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
	// Pairs is for a function of [NewLivePredictor] that scores pairs of nodes.
	Pairs PairSet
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

// output returns that for a kind of node. The main one needs no name.
func (p *Predictor) output(kind string) (*serving.Output, error) {
	if !p.inner().IsValid() {
		return nil, errNoPredictor
	}
	if kind == "" {
		return p.inner().Outputs()[0], nil
	}
	k, err := p.inner().Graph().Kind(kind)
	if err != nil {
		return nil, fault.Errorf("nn: %w", err)
	}
	if o := p.inner().OutputFor(k); o != nil {
		return o, nil
	}
	return nil, fault.Errorf("nn: the model has no output for the nodes %q", kind)
}

// Predict returns a new array with a row of the model's output for each of the nodes.
// For a model that scores pairs, that is the embedding which its decoder reads of a destination.
func (p *Predictor) Predict(ctx context.Context, nodes []int) (*ndarray.Array, error) {
	return p.PredictKind(ctx, "", nodes)
}

// PredictKind is [Predictor.Predict] for nodes of any kind that the model has an output or an embedding for.
func (p *Predictor) PredictKind(ctx context.Context, kind string, nodes []int) (*ndarray.Array, error) {
	o, err := p.output(kind)
	if err != nil {
		return nil, err
	}
	out, err := newRows(o.Row(), len(nodes))
	if err != nil {
		return nil, err
	}
	if _, err := o.Predict(ctx, (*strided.Array)(out).Bytes(), nil, nodes); err != nil {
		return nil, predictionFailure(ctx, err)
	}
	return out, nil
}

func newRows(row serving.Row, count int) (*ndarray.Array, error) {
	return ndarray.Zeros(ndarray.DType(row.Type), append([]int{count}, row.Dims...)...)
}

// PredictInto is [Predictor.Predict] for a contiguous array of the caller's. It allocates nothing, once the predictor
// has met a neighbourhood as large. With SampleHubs, it returns the places among the nodes of those that are not exact.
func (p *Predictor) PredictInto(ctx context.Context, out *ndarray.Array, nodes []int) (sampled []int, err error) {
	o, err := p.output("")
	if err != nil {
		return nil, err
	}
	a := (*strided.Array)(out)
	switch row := o.Row(); {
	case !a.Valid() || a.ReadOnly() || !a.ContiguousFrom(0):
		return nil, fault.New("nn: the output is nil, read-only or not contiguous")
	case a.Type() != row.Type || len(a.Dims()) == 0 || a.Dims()[0] != len(nodes) || !slices.Equal(a.Dims()[1:], row.Dims):
		return nil, fault.Errorf("nn: the output is %v%v, want %d rows of %v%v",
			a.Type(), a.Dims(), len(nodes), row.Type, row.Dims)
	}

	sampled, err = o.Predict(ctx, a.Bytes(), nil, nodes)
	if err != nil {
		return nil, predictionFailure(ctx, err)
	}
	return sampled, nil
}

// predictionFailure leaves those errors as they are that callers compare.
func predictionFailure(ctx context.Context, err error) error {
	if errors.Is(err, graph.ErrTooManyEdges) || ctx != nil && errors.Is(err, ctx.Err()) {
		return err
	}
	return fault.Errorf("nn: %w", err)
}
