package nn

import (
	"cmp"
	"math"

	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/ndarray"
)

// rule says how an optimiser turns a gradient into a step. SGD's momentum is Beta1.
type rule struct {
	Method      string  `json:"method"`
	Rate        float64 `json:"rate"`
	Beta1       float64 `json:"beta1"`
	Beta2       float64 `json:"beta2"`
	Epsilon     float64 `json:"epsilon"`
	WeightDecay float64 `json:"weight_decay"`
}

const sgd, adam, adamW = "SGD", "Adam", "AdamW"

// SGDConfig describes stochastic gradient descent. Rate is 0.001 by default.
type SGDConfig struct{ Rate, Momentum, WeightDecay float64 }

// NewSGD returns stochastic gradient descent.
func NewSGD(store *Store, c SGDConfig) (*Optimiser, error) {
	r := rule{Method: sgd, Rate: cmp.Or(c.Rate, 1e-3), Beta1: c.Momentum, WeightDecay: c.WeightDecay}
	return newOptimiser(store, r)
}

// AdamConfig describes Adam. The defaults are a Rate of 0.001, betas of 0.9 and
// 0.999, and an Epsilon of 1e-8. WeightDecay is added to the gradient.
type AdamConfig struct{ Rate, Beta1, Beta2, Epsilon, WeightDecay float64 }

func (c AdamConfig) rule(method string) rule {
	return rule{
		Method: method, Rate: cmp.Or(c.Rate, 1e-3), WeightDecay: c.WeightDecay,
		Beta1: cmp.Or(c.Beta1, 0.9), Beta2: cmp.Or(c.Beta2, 0.999), Epsilon: cmp.Or(c.Epsilon, 1e-8),
	}
}

// NewAdam returns Adam.
func NewAdam(store *Store, c AdamConfig) (*Optimiser, error) {
	return newOptimiser(store, c.rule(adam))
}

// NewAdamW returns the Adam whose WeightDecay shrinks the weights themselves, in proportion
// to the rate. There is none by default, whereas PyTorch has 0.01.
func NewAdamW(store *Store, c AdamConfig) (*Optimiser, error) {
	return newOptimiser(store, c.rule(adamW))
}

func (r rule) check() error {
	isNatural := min(r.Rate, r.Beta1, r.Beta2, r.Epsilon, r.WeightDecay) >= 0
	switch {
	case r.Method == sgd && !isNatural:
		return fault.Errorf("nn: SGD has the settings %+v, want none negative", SGDConfig{r.Rate, r.Beta1, r.WeightDecay})
	case r.Method != sgd && (!isNatural || max(r.Beta1, r.Beta2) >= 1):
		return fault.Errorf("nn: %s has the settings %+v, want none negative, and betas below 1",
			r.Method, AdamConfig{r.Rate, r.Beta1, r.Beta2, r.Epsilon, r.WeightDecay})
	}
	return nil
}

// update takes a parameter's step of the given number, for a gradient times a scale.
func (r rule) update(p state, grad *ndarray.Array, scale float64, step int64) error {
	penalty, kept := r.WeightDecay, 1.0
	if r.Method == adamW {
		penalty, kept = 0, 1-r.Rate*r.WeightDecay
	}
	if scale != 1 || penalty != 0 {
		if err := scaledAdd(p.scratch, scale, grad, penalty, p.value); err != nil {
			return err
		}
		grad = p.scratch
	}
	if r.Method == sgd {
		return cmp.Or(
			scaledAdd(p.first, r.Beta1, p.first, 1, grad),
			scaledAdd(p.value, 1, p.value, -r.Rate, p.first))
	}

	// Both corrections of the bias are moved into scalars.
	root := math.Sqrt(1 - math.Pow(r.Beta2, float64(step)))
	length := r.Rate * root / (1 - math.Pow(r.Beta1, float64(step)))
	return cmp.Or(
		scaledAdd(p.first, r.Beta1, p.first, 1-r.Beta1, grad),
		ndarray.Mul(p.scratch, grad, grad, oneThread),
		scaledAdd(p.second, r.Beta2, p.second, 1-r.Beta2, p.scratch),
		ndarray.Sqrt(p.scratch, p.second, oneThread),
		ndarray.Add(p.scratch, p.scratch, ndarray.Scalar(r.Epsilon*root), oneThread),
		ndarray.Div(p.scratch, p.first, p.scratch, oneThread),
		scaledAdd(p.value, kept, p.value, -length, p.scratch))
}

// oneThread suits the small weights of a GNN, and respects any limit that the caller has set on threads.
var oneThread = ndarray.Threads(1)

func scaledAdd(z *ndarray.Array, a float64, x *ndarray.Array, b float64, y *ndarray.Array) error {
	return ndarray.ScaledAdd(z, ndarray.Times(a), x, ndarray.Times(b), y, oneThread)
}
