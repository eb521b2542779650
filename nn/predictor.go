package nn

import (
	"context"
	"slices"
	"sync"

	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/sys/fault"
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
	// weights and degrees are a weighted GCN's, for the whole graph.
	weights, degrees *ndarray.Array
	program          *autodiff.Program
	// requests pools the memory for predictions.
	requests sync.Pool
}

// PredictorConfig limits each prediction, and completes the graph.
type PredictorConfig struct {
	// MaxEdges, if positive, makes a larger neighbourhood fail with graph.ErrTooManyEdges.
	MaxEdges int
	// Threads is the most goroutines on one prediction. The default, 0, is GOMAXPROCS.
	Threads int
	// EdgeWeights, if set, is a GCN's edge_weight: a number for each edge. It is copied.
	EdgeWeights *ndarray.Array
}

// NewPredictor serves a model on a graph and its features, in any real dtype. It copies neither
// the model's weights nor the features: each prediction reads both anew, and they must not change during one.
func NewPredictor(m *Model, g *graph.Graph, features *ndarray.Array, c PredictorConfig) (*Predictor, error) {
	if err := m.checkInput(g, features); err != nil {
		return nil, err
	}
	if c.MaxEdges < 0 || c.Threads < 0 {
		return nil, fault.Errorf("nn: the predictor has the limits %d and %d, want none negative", c.MaxEdges, c.Threads)
	}
	p := &Predictor{config: c, graph: g, features: features, hops: len(m.layers)}
	p.inPlace = m.settings.Kind == KindSAGE && isPlainF32(features)
	err := p.weigh(m.settings)
	if err == nil {
		p.program, err = autodiff.Prepare(func(s *autodiff.Scope) autodiff.Value {
			return m.forward(&Scope{Scope: s, onBlocks: true}, p.inputs(s))
		}, autodiff.Primal, p.bounds())
	}
	if err != nil {
		return nil, err
	}
	return p, nil
}

func (p *Predictor) weigh(s Settings) (err error) {
	weights := p.config.EdgeWeights
	switch {
	case weights == nil:
		return nil
	case s.Kind != KindGCN:
		return fault.Errorf("nn: the model is %s, but only gcn takes edge weights", s.Kind)
	case !slices.Equal(weights.Shape(), []int{p.graph.NumEdges()}):
		return fault.Errorf("nn: the edge weights have shape %v, want (%d)", weights.Shape(), p.graph.NumEdges())
	}
	if p.weights, err = convert("the edge weights", weights, ndarray.F32); err != nil {
		return err
	}
	p.degrees, err = GCN{loops: s.SelfLoops == On}.Degrees(context.Background(), p.graph, p.weights)
	return err
}

// bounds describes the arguments: the features that were gathered, all features if they are read
// in place, and for each layer a graph, with any weights and degrees.
func (p *Predictor) bounds() []autodiff.Arg {
	nodes, edges := shape.UpTo(p.graph.NumSrc()), shape.UpTo(p.graph.NumEdges())
	args := []autodiff.Arg{autodiff.BoundedArray(ndarray.F32, nodes, shape.Fixed(dim(p.features, 1)))}
	if p.inPlace {
		args = append(args, autodiff.ArrayArg(p.features))
	}
	for range p.hops {
		args = append(args, autodiff.BoundedGraph(nodes, nodes, edges))
		if p.weights != nil {
			args = append(args, autodiff.BoundedArray(ndarray.F32, edges), autodiff.BoundedArray(ndarray.F32, nodes))
		}
	}
	return args
}

// inputs hands those arguments to the layers.
func (p *Predictor) inputs(s *autodiff.Scope) []Input {
	inputs, next := make([]Input, p.hops), 1
	inputs[0].Src = s.Arg(0)
	if p.inPlace {
		inputs[0].Src, inputs[0].Dst, next = s.Arg(1), s.Arg(0), 2
	}
	for i := range inputs {
		inputs[i].Graph = s.Graph(next)
		next++
		if p.weights != nil {
			inputs[i].Edge, inputs[i].Degrees = s.Arg(next), s.Arg(next+1)
			next += 2
		}
	}
	return inputs
}

// Predict returns a new array with a row of logits for each of the nodes.
func (p *Predictor) Predict(ctx context.Context, nodes []int) (*ndarray.Array, error) {
	if p == nil || p.program == nil {
		return nil, fault.New("nn: the predictor is nil, or not from NewPredictor")
	}
	if err := index.Check("nodes", nodes, p.graph.NumSrc()); err != nil {
		return nil, fault.Errorf("nn: %w", err)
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
