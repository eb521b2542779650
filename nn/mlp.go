package nn

import (
	"cmp"
	"fmt"

	"github.com/edgewise/edgewise/autodiff"
)

// A Layer passes messages over a graph. [GCN], [SAGE], [GAT] and [GIN] are layers.
type Layer interface {
	Forward(*Scope, Input) autodiff.Value
}

// A LayerFunc makes a [Layer] of a function.
type LayerFunc func(*Scope, Input) autodiff.Value

// Forward calls f.
func (f LayerFunc) Forward(s *Scope, in Input) autodiff.Value {
	if f == nil {
		return autodiff.Value{}
	}
	return f(s, in)
}

// MLP is PyG's: each [Linear] but the last is followed by any norm, the activation and dropout. Its tensors are those
// of lins.0, lins.1 and so on, and of norms.0.module, or for a layer norm norms.0. Its Forward can be a GIN's Network.
type MLP struct {
	store    *Store
	linears  []Linear
	norms    []func(*Scope, autodiff.Value) autodiff.Value
	activate func(autodiff.Value) autodiff.Value
	dropout  float64
}

// A Norm is a kind of normalisation. The values are PyG's, and the empty one is none.
type Norm string

// The norms. A layer norm works on each row, which is PyG's mode "node".
const (
	NormBatch Norm = "batch_norm"
	NormLayer Norm = "layer_norm"
)

// MLPConfig describes an [MLP].
type MLPConfig struct {
	// Widths lists that of the input, and then that of each layer.
	Widths     []int
	Activation Activation
	// Norm is none by default, whereas PyG has a batch norm.
	Norm    Norm
	Dropout float64
	NoBias  bool
	// ActivateLast treats the last layer like the others, as plain_last=False does.
	ActivateLast bool
}

// NewMLP adds the layers' tensors to the store.
func NewMLP(store *Store, c MLPConfig) MLP {
	settings := Settings{Activation: cmp.Or(c.Activation, ReLU), ActivationSlope: new(defaultActivationSlope)}
	l := MLP{store: store, activate: settings.activation(), dropout: c.Dropout}
	switch isRate := c.Dropout >= 0 && c.Dropout <= 1; {
	case len(c.Widths) < 2:
		store.fail("", fmt.Errorf("the MLP has the widths %v, want that of the input and at least one more", c.Widths))
	case l.activate == nil:
		store.fail("", fmt.Errorf("the activation is %.40q, want relu, elu, leaky_relu, tanh, sigmoid or none", c.Activation))
	case !isRate:
		store.fail("", fmt.Errorf("the dropout rate is %v, want from 0 to 1", c.Dropout))
	case c.Norm != "" && c.Norm != NormBatch && c.Norm != NormLayer:
		store.fail("", fmt.Errorf("the norm is %.40q, want batch_norm, layer_norm or none", c.Norm))
	}

	for i := range len(c.Widths) - 1 {
		linear := LinearConfig{In: c.Widths[i], Out: c.Widths[i+1], NoBias: c.NoBias}
		l.linears = append(l.linears, NewLinear(store.Sub(fmt.Sprint("lins.", i)), linear))
		if i < len(c.Widths)-2 || c.ActivateLast {
			l.norms = append(l.norms, c.Norm.add(store.Sub(fmt.Sprint("norms.", i)), linear.Out))
		}
	}
	return l
}

func (n Norm) add(store *Store, width int) func(*Scope, autodiff.Value) autodiff.Value {
	switch n {
	case NormBatch:
		return NewBatchNorm(store.Sub("module"), NormConfig{Width: width}).Forward
	case NormLayer:
		return NewLayerNorm(store, NormConfig{Width: width}).Forward
	}
	return func(_ *Scope, x autodiff.Value) autodiff.Value { return x }
}

// Forward takes a matrix with a row for each node, edge or graph.
func (l MLP) Forward(s *Scope, x autodiff.Value) autodiff.Value {
	if !s.ready(l.store) {
		return autodiff.Value{}
	}
	for i, linear := range l.linears {
		x = linear.Forward(s, x)
		if i < len(l.norms) {
			x = s.Dropout(l.activate(l.norms[i](s, x)), l.dropout)
		}
	}
	return x
}
