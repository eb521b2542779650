package nn

import (
	"fmt"
	"slices"
	"sync"

	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/ndarray"
)

// A Model is a stack of layers in f32, with the tensors of PyG's model of its kind.
type Model struct {
	settings Settings
	store    *Store
	layers   []Layer
	// assumed names the options that neither a file nor the caller gave.
	assumed []string
	// small is what Infer keeps for small graphs.
	small *smallInference
}

var errNoModel = fault.New("nn: the model is nil, or not from NewModel or LoadModel")

// NewModel returns an untrained model.
func NewModel(s Settings, seed uint64) (*Model, error) {
	names := make([]naming, len(s.Layers))
	for i := range names {
		names[i].prefix = fmt.Sprint("convs.", i, ".")
	}
	return newModel(s, seed, names)
}

// naming is where a layer's tensors are.
type naming struct {
	prefix string
	// splitGAT is for PyG before 2.5, whose GAT has lin_src and lin_dst.
	splitGAT bool
}

func newModel(s Settings, seed uint64, names []naming) (*Model, error) {
	s = s.completed()
	if err := s.check(); err != nil {
		return nil, fault.Errorf("nn: %w", err)
	}
	m := &Model{settings: s, store: NewStore(ndarray.F32, seed)}
	m.small = &smallInference{program: sync.OnceValues(m.prepareForSmallGraphs)}
	in := s.In
	for i, size := range s.Layers {
		m.layers = append(m.layers, s.newLayer(m.store.under(names[i].prefix), in, size, names[i].splitGAT))
		in = size.width()
	}
	if err := m.store.Err(); err != nil {
		return nil, err
	}
	return m, nil
}

func (s Settings) newLayer(store *Store, in int, size LayerSize, splitGAT bool) Layer {
	noLoops := s.SelfLoops == Off
	switch s.Kind {
	case KindGCN:
		return NewGCN(store, GCNConfig{
			In: in, Out: size.Out, NoSelfLoops: noLoops, NoBias: s.NoBias, NoNormalize: s.Normalize == Off,
		})
	case KindSAGE:
		return NewSAGE(store, SAGEConfig{
			In: in, Out: size.Out, Aggregation: s.Aggregation, NoBias: s.NoBias, NoRoot: s.NoRoot, Normalize: s.Normalize == On,
		})
	}
	c := GATConfig{
		In: in, Out: size.Out, Heads: size.Heads, MeanHeads: size.MeanHeads, Dropout: s.Dropout,
		Slope: *s.Slope, ZeroSlope: *s.Slope == 0, NoSelfLoops: noLoops, NoBias: s.NoBias,
	}
	if splitGAT {
		c.DstIn = in
	}
	return NewGAT(store, c)
}

func (m *Model) valid() bool { return m != nil && m.store != nil }

// Settings returns the model's settings, with the defaults filled in.
func (m *Model) Settings() Settings {
	if !m.valid() {
		return Settings{}
	}
	return m.settings.completed()
}

// Store returns the model's tensors.
func (m *Model) Store() *Store {
	if !m.valid() {
		return nil
	}
	return m.store
}

// Forward returns the logits. It takes the whole graph, or a block for each layer.
func (m *Model) Forward(s *Scope, x autodiff.Value, graphs ...autodiff.Graph) autodiff.Value {
	if !s.ready(m.Store()) {
		return autodiff.Value{}
	}
	if len(graphs) != 1 && len(graphs) != len(m.layers) {
		s.Fail(fmt.Errorf("got %d graphs, want one, or one for each of the %d layers", len(graphs), len(m.layers)))
		return x
	}
	s.onBlocks = len(graphs) > 1
	defer func() { s.onBlocks = false }()
	inputs := make([]Input, len(m.layers))
	for i := range inputs {
		inputs[i].Graph = graphs[i%len(graphs)]
	}
	inputs[0].Src = x
	return m.forward(s, inputs)
}

// forward takes each layer's input, of which only the first has features.
func (m *Model) forward(s *Scope, inputs []Input) (x autodiff.Value) {
	for i, in := range inputs {
		if i > 0 {
			in.Src = s.Dropout(m.settings.activation()(x), m.settings.Dropout)
		}
		x = m.layers[i].Forward(s, in)
	}
	return x
}

// checkInput checks a whole graph and its features.
func (m *Model) checkInput(g *graph.Graph, features *ndarray.Array) error {
	switch {
	case !m.valid():
		return errNoModel
	case g == nil || g.IsBipartite():
		return fault.New("nn: the graph is nil or bipartite, want one set of nodes")
	case !slices.Equal(features.Shape(), []int{g.NumSrc(), m.settings.In}):
		return fault.Errorf("nn: the features have shape %v, want (%d, %d): a row for each node, as wide as the model's input",
			features.Shape(), g.NumSrc(), m.settings.In)
	case dtype.Type(features.DType()).IsComplex():
		return fault.Errorf("nn: the features have dtype %v, want real numbers", features.DType())
	}
	return nil
}

func isPlainF32(a *ndarray.Array) bool { return a.DType() == ndarray.F32 && a.IsContiguous() }

// asF32 returns the array contiguous and in f32, which must hold its numbers.
func asF32(name string, a *ndarray.Array) (*ndarray.Array, error) {
	if isPlainF32(a) {
		return a, nil
	}
	return convert(name, a, ndarray.F32)
}

func convert(name string, a *ndarray.Array, t ndarray.DType) (*ndarray.Array, error) {
	converted, err := a.Convert(t)
	if err != nil {
		return nil, err
	}
	if err := strided.CheckConverted((*strided.Array)(converted), (*strided.Array)(a)); err != nil {
		return nil, fault.Errorf("nn: %s: %w", name, err)
	}
	return converted, nil
}
