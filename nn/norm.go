package nn

import (
	"cmp"
	"fmt"

	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/internal/frontend/symbolic"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/shape"
)

// NormConfig describes a [BatchNorm] or a [LayerNorm].
type NormConfig struct {
	Width int
	// Epsilon is 1e-5 by default. Momentum, for batch norm, is 0.1.
	Epsilon, Momentum float64
}

// affine is what both norms end with.
type affine struct {
	store        *Store
	weight, bias *ndarray.Array
	epsilon      float64
}

func newAffine(store *Store, c NormConfig) affine {
	if valid := c.Epsilon >= 0 && c.Momentum >= 0 && c.Momentum <= 1; !valid {
		store.fail("", fmt.Errorf("epsilon is %v and momentum %v, want 0 or more, and from 0 to 1", c.Epsilon, c.Momentum))
	}
	return affine{store, store.filled("weight", 1, c.Width), store.filled("bias", 0, c.Width), cmp.Or(c.Epsilon, 1e-5)}
}

func (a affine) deviation(variance autodiff.Value) autodiff.Value {
	return variance.Add(autodiff.Scalar(a.epsilon)).Sqrt()
}

// LayerNorm normalises each row, like PyTorch's LayerNorm and PyG's in its "node" mode. Its tensors are weight and bias.
type LayerNorm struct{ affine affine }

// NewLayerNorm adds the layer's tensors to the store.
func NewLayerNorm(store *Store, c NormConfig) LayerNorm { return LayerNorm{newAffine(store, c)} }

// Forward normalises the last axis.
func (l LayerNorm) Forward(s *Scope, x autodiff.Value) autodiff.Value {
	a := l.affine
	if !s.ready(a.store) {
		return autodiff.Value{}
	}
	centred := x.Sub(x.Mean(-1).ExpandDims(-1))
	variance := centred.Mul(centred).Mean(-1).ExpandDims(-1)
	return s.addBias(centred.Div(a.deviation(variance)).Mul(s.Param(a.weight)), a.bias)
}

// BatchNorm normalises each column, like PyTorch's BatchNorm1d. Its tensors are
// weight, bias, running_mean, running_var and num_batches_tracked. PyG's
// BatchNorm has them under "module".
//
// Each run in training updates the running statistics, so only one may go at a time.
type BatchNorm struct {
	affine                  affine
	mean, variance, batches *ndarray.Array
	momentum                float64
}

// NewBatchNorm adds the layer's tensors to the store.
func NewBatchNorm(store *Store, c NormConfig) BatchNorm {
	return BatchNorm{newAffine(store, c), store.buffer("running_mean", 0, c.Width), store.buffer("running_var", 1, c.Width),
		store.add("num_batches_tracked", ndarray.I64, 0), cmp.Or(c.Momentum, 0.1)}
}

// Forward takes a matrix, which in training needs two rows or more.
func (l BatchNorm) Forward(s *Scope, x autodiff.Value) autodiff.Value {
	a := l.affine
	if !s.ready(a.store) {
		return autodiff.Value{}
	}
	mean, variance := s.State(l.mean), s.State(l.variance)
	if !s.training {
		return s.addBias(x.Sub(mean).Mul(s.Param(a.weight).Div(a.deviation(variance))), a.bias)
	}
	batchMean := x.Mean(0)
	centred := x.Sub(batchMean)
	batchVariance := centred.Mul(centred).Mean(0)

	keep, take, batches := autodiff.Scalar(1-l.momentum), autodiff.Scalar(l.momentum), s.State(l.batches)
	mean.Set(autodiff.ScaledAdd(keep, mean, take, batchMean))
	variance.Set(autodiff.ScaledAdd(keep, variance, take, batchVariance.Mul(apply(unbiasing, centred))))
	batches.Set(apply(increment, batches))
	return s.addBias(centred.Mul(s.Param(a.weight).Div(a.deviation(batchVariance))), a.bias)
}

// unbiasing is n/(n-1) for a matrix of n rows.
var unbiasing = symbolic.Op{
	Name: "BatchNorm",
	Infer: func(in []symbolic.Type, _ shape.Bounds) (symbolic.Type, error) {
		if bounds := in[0].Bounds; len(bounds) != 2 || bounds[0].Max < 2 {
			return in[0], fmt.Errorf("the shape is %v, want a matrix of two rows or more in training", bounds)
		}
		return in[0].WithBounds(), nil
	},
	Build: func(c *symbolic.Context) *tensor.Node {
		rows := c.Length(c.In[0].Rows()).Convert(c.In[0].Storage)
		return rows.Over(rows.Minus(rows.Number(1)))
	},
}

var increment = symbolic.Op{
	Name:  "Increment",
	Infer: symbolic.LikeFirst,
	Build: func(c *symbolic.Context) *tensor.Node { return c.In[0].Plus(c.Integer(1)) },
}
