package nn

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/index"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/shape"
)

// A Predictor computes the logits of a few nodes from their exact neighbourhoods,
// with the values that the whole graph gives. Any number of goroutines may use it at once.
type Predictor struct {
	config   PredictorConfig
	graph    *graph.Graph
	features *ndarray.Array
	hops     int
	// inPlace makes the first layer read its sources from the whole graph's
	// features. Most of a neighbourhood then needs neither numbering nor copying.
	// GCN's degrees and GAT's projection would be for every node, so only GraphSAGE can.
	inPlace bool
	program *autodiff.Program
	// requests pools the memory for predictions.
	requests sync.Pool
}

// PredictorConfig limits each prediction.
type PredictorConfig struct {
	// MaxEdges, if positive, makes a larger neighbourhood fail with graph.ErrTooManyEdges.
	MaxEdges int
	// Threads is the most goroutines on one prediction. The default, 0, is GOMAXPROCS.
	Threads int
}

// NewPredictor serves a model on a graph and its features. It reads the model's weights anew for each prediction.
func NewPredictor(m *Model, g *graph.Graph, features *ndarray.Array, c PredictorConfig) (*Predictor, error) {
	features, err := m.accept(g, features)
	if err != nil {
		return nil, err
	}
	if c.MaxEdges < 0 || c.Threads < 0 {
		return nil, fmt.Errorf("nn: the predictor has the limits %+v, want none negative", c)
	}
	p := &Predictor{config: c, graph: g, features: features, hops: len(m.layers), inPlace: m.settings.Kind == KindSAGE}

	// The arguments are the features that were gathered, all features, and a graph for each layer.
	nodes := shape.UpTo(g.NumSrc())
	args := []autodiff.Arg{autodiff.BoundedArray(ndarray.F32, nodes, shape.Fixed(m.settings.In)), autodiff.ArrayArg(features)}
	args = append(args, slices.Repeat([]autodiff.Arg{autodiff.BoundedGraph(nodes, nodes, shape.UpTo(g.NumEdges()))}, p.hops)...)
	p.program, err = autodiff.Prepare(func(s *autodiff.Scope) autodiff.Value {
		first, blocks := Input{Src: s.Arg(0)}, make([]autodiff.Graph, p.hops)
		if p.inPlace {
			first = Input{Src: s.Arg(1), Dst: s.Arg(0)}
		}
		for i := range blocks {
			blocks[i] = s.Graph(2 + i)
		}
		return m.forward(&Scope{Scope: s, onBlocks: true}, first, blocks)
	}, autodiff.Primal, args)
	if err != nil {
		return nil, err
	}
	return p, nil
}

// Predict returns a new array with a row of logits for each of the nodes.
func (p *Predictor) Predict(ctx context.Context, nodes []int) (*ndarray.Array, error) {
	if p == nil || p.program == nil {
		return nil, errors.New("nn: the predictor is nil, or not from NewPredictor")
	}
	if err := index.Check("nodes", nodes, p.graph.NumSrc()); err != nil {
		return nil, fmt.Errorf("nn: %w", err)
	}
	r, reused := p.requests.Get().(*request)
	if !reused {
		r = &request{Predictor: p, sampler: graph.NewSampler(p.graph), session: p.program.NewSession()}
		r.sampler.MaxEdges = p.config.MaxEdges
		r.session.SetThreads(p.config.Threads)
	}
	defer p.requests.Put(r)
	return r.predict(ctx, nodes)
}
