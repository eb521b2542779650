package nn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/ndarray"
)

// A Kind is the layer that a [Model] is made of.
type Kind string

// The kinds, which are PyG's models GCN, GraphSAGE and GAT.
const (
	KindGCN  Kind = "gcn"
	KindSAGE Kind = "sage"
	KindGAT  Kind = "gat"
)

// An Activation comes between a model's layers. The values are PyG's, and the empty one is ReLU.
type Activation string

// The activations.
const (
	ReLU      Activation = "relu"
	ELU       Activation = "elu"
	LeakyReLU Activation = "leaky_relu"
	Tanh      Activation = "tanh"
	Sigmoid   Activation = "sigmoid"
)

var activations = map[Activation]func(autodiff.Value) autodiff.Value{
	ReLU: autodiff.Value.ReLU, Tanh: autodiff.Value.Tanh, Sigmoid: autodiff.Value.Sigmoid,
	ELU:       func(x autodiff.Value) autodiff.Value { return x.ELU(1) },
	LeakyReLU: func(x autodiff.Value) autodiff.Value { return x.LeakyReLU(0.01) },
}

// Settings describes a [Model].
type Settings struct {
	Kind Kind
	// In is the width of the features.
	In         int
	Layers     []LayerSize
	Activation Activation
	// Aggregation is for GraphSAGE.
	Aggregation Aggregation
	// Dropout applies between the layers, and to GAT's attention.
	Dropout float64
}

// LayerSize is the width of a layer's result. For GAT it is that of each head.
type LayerSize struct {
	Out, Heads int
	MeanHeads  bool
}

func (l LayerSize) width() int {
	if l.MeanHeads {
		return l.Out
	}
	return l.Out * max(l.Heads, 1)
}

// A Model is a stack of layers in f32, with the tensors of PyG's model of its kind.
type Model struct {
	settings Settings
	store    *Store
	layers   []func(*Scope, Input) autodiff.Value
	// assumed lists the settings that neither a file nor the caller gave.
	assumed []string
}

var errNoModel = errors.New("nn: the model is nil, or not from NewModel or LoadModel")

// NewModel returns an untrained model.
func NewModel(s Settings, seed uint64) (*Model, error) {
	return newModel(s, seed, naming{layer: stackedName})
}

// naming is where a model's tensors are.
type naming struct {
	layer func(int) string
	// splitGAT is for PyG before 2.5, whose GAT has lin_src and lin_dst.
	splitGAT bool
}

func stackedName(layer int) string { return fmt.Sprint("convs.", layer) }

func newModel(s Settings, seed uint64, names naming) (*Model, error) {
	s.Layers, s.Activation, s.Aggregation = slices.Clone(s.Layers), cmp.Or(s.Activation, ReLU), cmp.Or(s.Aggregation, Mean)
	if err := s.check(); err != nil {
		return nil, fmt.Errorf("nn: %w", err)
	}
	m, in := &Model{settings: s, store: NewStore(ndarray.F32, seed)}, s.In
	for i, size := range s.Layers {
		switch store := m.store.Sub(names.layer(i)); s.Kind {
		case KindGCN:
			m.layers = append(m.layers, NewGCN(store, GCNConfig{In: in, Out: size.Out}).Forward)
		case KindSAGE:
			m.layers = append(m.layers, NewSAGE(store, SAGEConfig{In: in, Out: size.Out, Aggregation: s.Aggregation}).Forward)
		case KindGAT:
			c := GATConfig{In: in, Out: size.Out, Heads: size.Heads, MeanHeads: size.MeanHeads, Dropout: s.Dropout}
			if names.splitGAT {
				c.DstIn = in
			}
			m.layers = append(m.layers, NewGAT(store, c).Forward)
		}
		in = size.width()
	}
	if err := m.store.Err(); err != nil {
		return nil, err
	}
	return m, nil
}

func (s Settings) check() error {
	switch validRate := s.Dropout >= 0 && s.Dropout <= 1; {
	case !slices.Contains([]Kind{KindGCN, KindSAGE, KindGAT}, s.Kind):
		return fmt.Errorf("the model is %.40q, want gcn, sage or gat", s.Kind)
	case len(s.Layers) == 0:
		return errors.New("the model has no layers")
	case activations[s.Activation] == nil:
		return fmt.Errorf("the activation is %.40q, want relu, elu, leaky_relu, tanh or sigmoid", s.Activation)
	case !validRate:
		return fmt.Errorf("the dropout rate is %v, want from 0 to 1", s.Dropout)
	case s.Kind != KindSAGE && s.Aggregation != Mean:
		return fmt.Errorf("the aggregation is %.40q, but only sage has a choice", s.Aggregation)
	case s.Kind != KindGAT && slices.ContainsFunc(s.Layers, func(l LayerSize) bool { return l.Heads > 1 }):
		return errors.New("a layer has several heads, which only gat can have")
	}
	return nil
}

func (m *Model) valid() bool { return m != nil && m.store != nil }

// Settings returns the model's settings, with the defaults filled in.
func (m *Model) Settings() Settings {
	if !m.valid() {
		return Settings{}
	}
	s := m.settings
	s.Layers = slices.Clone(s.Layers)
	return s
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
	return m.forward(s, Input{Src: x}, graphs)
}

func (m *Model) forward(s *Scope, in Input, graphs []autodiff.Graph) (x autodiff.Value) {
	for i, layer := range m.layers {
		if i > 0 {
			in = Input{Src: s.Dropout(activations[m.settings.Activation](x), m.settings.Dropout)}
		}
		in.Graph = graphs[i%len(graphs)]
		x = layer(s, in)
	}
	return x
}

// Infer returns the logits of every node, on at most so many threads, or all cores for 0.
func (m *Model) Infer(ctx context.Context, g *graph.Graph, features *ndarray.Array, threads int) (*ndarray.Array, error) {
	features, err := m.accept(g, features)
	if err != nil {
		return nil, err
	}
	args := []autodiff.Arg{autodiff.GraphArg(g), autodiff.ArrayArg(features)}
	program, err := autodiff.Prepare(func(s *autodiff.Scope) autodiff.Value {
		return m.Forward(Inference(s), s.Arg(1), s.Graph(0))
	}, autodiff.Primal, args)
	if err != nil {
		return nil, err
	}
	session := program.NewSession()
	session.SetThreads(threads)
	return session.Run(ctx, args...)
}

// accept checks a whole graph's features, and returns them contiguous and in f32.
func (m *Model) accept(g *graph.Graph, features *ndarray.Array) (*ndarray.Array, error) {
	switch {
	case !m.valid():
		return nil, errNoModel
	case g == nil || g.IsBipartite():
		return nil, errors.New("nn: the graph is nil or bipartite, want one set of nodes")
	case !slices.Equal(features.Shape(), []int{g.NumSrc(), m.settings.In}):
		return nil, fmt.Errorf("nn: the features have shape %v, want (%d, %d): a row for each node, as wide as the model's input", features.Shape(), g.NumSrc(), m.settings.In)
	case features.DType() == ndarray.F32 && features.IsContiguous():
		return features, nil
	}
	return features.Convert(ndarray.F32)
}
