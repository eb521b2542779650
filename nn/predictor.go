package nn

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"unsafe"

	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/dtype"
	"github.com/edgewise/edgewise/internal/index"
	"github.com/edgewise/edgewise/internal/strided"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/shape"
)

// A Predictor computes the logits of a few nodes from their exact neighbourhoods,
// with the values that the whole graph gives. Any number of goroutines may use it at once.
type Predictor struct {
	config   PredictorConfig
	graph    *graph.Graph
	features []float32
	width    int
	hops     int
	program  *autodiff.Program
	workers  sync.Pool
}

// PredictorConfig limits each prediction.
type PredictorConfig struct {
	// MaxEdges, if positive, makes a larger neighbourhood fail with graph.ErrTooManyEdges.
	MaxEdges int
	// Threads is the most goroutines on one prediction. The default, 0, is GOMAXPROCS.
	Threads int
}

// predictorWorker is the memory for one prediction at a time.
type predictorWorker struct {
	sampler  *graph.Sampler
	session  *autodiff.Session
	targets  []int
	gathered []float32
	input    strided.Array
	args     []autodiff.Arg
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
	p := &Predictor{config: c, graph: g, features: elements[float32](features), width: m.settings.In, hops: len(m.layers)}
	nodes := shape.Dim{Max: g.NumSrc()}
	args := slices.Repeat([]autodiff.Arg{autodiff.BoundedGraph(nodes, nodes, shape.Dim{Max: g.NumEdges()})}, p.hops)
	p.program, err = autodiff.Prepare(func(s *autodiff.Scope) autodiff.Value {
		blocks := make([]autodiff.Graph, p.hops)
		for i := range blocks {
			blocks[i] = s.Graph(i)
		}
		return m.Forward(Inference(s), s.Arg(p.hops), blocks...)
	}, autodiff.Primal, append(args, autodiff.BoundedArray(ndarray.F32, nodes, shape.Fixed(p.width))))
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
	w, reused := p.workers.Get().(*predictorWorker)
	if !reused {
		w = &predictorWorker{sampler: graph.NewSampler(p.graph), session: p.program.NewSession()}
		w.sampler.MaxEdges = p.config.MaxEdges
		w.session.SetThreads(p.config.Threads)
	}
	defer p.workers.Put(w)

	w.targets = append(w.targets[:0], nodes...)
	slices.Sort(w.targets)
	w.targets = slices.Compact(w.targets)
	blocks, err := w.sampler.Neighbourhood(w.targets, p.hops)
	if err != nil {
		return nil, err
	}
	w.args = w.args[:0]
	for _, block := range blocks {
		w.args = append(w.args, autodiff.GraphArg(block.Graph))
	}
	w.args = append(w.args, autodiff.ArrayArg(p.gather(w, blocks[0].Nodes)))
	logits, err := w.session.Run(ctx, w.args...)
	if err != nil {
		return nil, err
	}
	rows := make([]int, len(nodes))
	for i, node := range nodes {
		rows[i], _ = slices.BinarySearch(w.targets, node)
	}
	return ndarray.Take(logits, rows)
}

func (p *Predictor) gather(w *predictorWorker, nodes []int) *ndarray.Array {
	w.gathered = slices.Grow(w.gathered[:0], len(nodes)*p.width+1) // Even an empty array needs an address.
	for _, node := range nodes {
		w.gathered = append(w.gathered, p.features[node*p.width:][:p.width]...)
	}
	w.input.Rebind(unsafe.Pointer(unsafe.SliceData(w.gathered)), dtype.F32, []int{len(nodes), p.width})
	return (*ndarray.Array)(&w.input)
}
