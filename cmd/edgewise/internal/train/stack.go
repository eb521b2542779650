package train

import (
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/cmd/edgewise/internal/signature"
	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/nn"
)

// Recipe is how a stack of layers is built and trained.
type Recipe struct {
	Kind nn.Kind
	// Hidden is the width of each of GAT's heads, or of the other kinds' hidden layers.
	Layers, Hidden, Heads int
	Activation            nn.Activation
	Aggregation           nn.Aggregation
	Dropout               float64
	Options
}

// Usual returns the settings with which a kind of model is commonly trained on Cora.
func Usual(kind nn.Kind) Recipe {
	r := Recipe{Kind: kind, Layers: 2, Hidden: 16, Heads: 1, Activation: nn.ReLU, Aggregation: nn.Mean, Dropout: 0.5}
	r.Options = Options{Rate: 0.01, WeightDecay: 5e-4, Epochs: 200}
	if kind == nn.KindGAT {
		r.Hidden = 8
		r.Heads = 8
		r.Activation = nn.ELU
		r.Dropout = 0.6
		r.Rate = 0.005
	}
	return r
}

// Settings returns the model with PyG's layout: the last layer averages any heads.
func (r Recipe) Settings(in, out int) nn.Settings {
	layers := slices.Repeat([]nn.LayerSize{{Out: r.Hidden, Heads: r.Heads}}, max(r.Layers-1, 0))
	layers = append(layers, nn.LayerSize{Out: out, Heads: r.Heads, MeanHeads: r.Heads > 1})
	return nn.Settings{
		Kind: r.Kind, In: in, Layers: layers, Activation: r.Activation, Aggregation: r.Aggregation, Dropout: r.Dropout,
	}
}

// stackSignature is the signature of [model.NewTrainable]. Its widths are open, since they follow from the data.
func stackSignature(task Task) *signature.Signature {
	nodes := signature.Rows{Place: signature.Nodes}
	edges := signature.Rows{Place: signature.Edges}
	graphs := signature.Rows{Place: signature.Graphs}
	input := func(name string, t ndarray.DType, role signature.Role, rows signature.Rows, dims ...int) signature.Input {
		return signature.Input{
			Port: model.Port{Name: name, DType: t, Dims: dims}, Argument: name, Role: role, Rows: rows,
		}
	}
	s := &signature.Signature{
		Inputs: []signature.Input{
			input("x", ndarray.F32, signature.Column, nodes, -1, -1),
			input("edge_index", ndarray.I64, signature.List, edges, 2, -1),
		},
		Outputs: []signature.Output{{
			Port: model.Port{Name: "out", DType: ndarray.F32, Dims: []int{-1, -1}}, Rows: nodes,
		}},
		Kinds:     []signature.Kind{{Fixed: -1}},
		Relations: []signature.Relation{{Name: "edge_index", Fixed: -1}},
	}
	if task == Graphs {
		s.Inputs = append(s.Inputs,
			input("batch", ndarray.I64, signature.Owners, nodes, -1),
			input("num_graphs", ndarray.I64, signature.Count, graphs))
		s.Outputs[0].Rows = graphs
	}
	return s
}

// NewStackTrainer returns a trainer for a new stack of layers, whose every bit follows from the recipe's seed.
// A link's score is the dot product of its ends' outputs, and a graph's is the mean of its nodes'.
func (p *Problem) NewStackTrainer(r Recipe) (*Trainer, error) {
	if r.Fanouts != nil && len(r.Fanouts) != r.Layers {
		return nil, fmt.Errorf("there are %d fanouts, want one for each of the %d layers", len(r.Fanouts), r.Layers)
	}
	features := p.data.Column(0)
	if features.Values.Size() == 0 {
		return nil, fmt.Errorf("%s has the shape %v, want (nodes, width)", features.Source, features.Values.Shape())
	}
	out := r.Hidden * r.Heads
	if p.Task != Links {
		out = p.Width()
	}
	stack, err := nn.NewModel(r.Settings(features.Width(), out), r.Seed)
	if err != nil {
		return nil, err
	}

	own := *p // The problem stays without a model, for other stacks.
	own.model, err = model.NewTrainable(stack, p.Task == Graphs)
	if err != nil {
		return nil, err
	}
	s, err := signature.Of(own.model.Model)
	if err != nil {
		return nil, err
	}
	t, err := own.newTrainer(s, r.Options)
	if err != nil {
		return nil, err
	}
	t.Model = stack
	return t, nil
}
