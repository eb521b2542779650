package nn

import (
	"cmp"
	"math"

	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/ndarray"
)

// An Optimiser trains the parameters that a store has when it is made, as PyTorch's of the same name does.
type Optimiser struct {
	parameters  []*parameter
	weightDecay float64
	update      func(p *parameter) error
	seed, steps uint64
}

// parameter is a tensor with the optimiser's memory for it.
type parameter struct {
	value *ndarray.Array
	// grad includes the weight decay, and is scratch once it has been used.
	grad, first, second *ndarray.Array
	steps               float64
}

// SGDConfig describes stochastic gradient descent. Rate is 0.001 by default.
type SGDConfig struct{ Rate, Momentum, WeightDecay float64 }

// NewSGD returns stochastic gradient descent.
func NewSGD(store *Store, c SGDConfig) (*Optimiser, error) {
	c.Rate = cmp.Or(c.Rate, 1e-3)
	if valid := c.Rate > 0 && c.Momentum >= 0 && c.WeightDecay >= 0; !valid {
		return nil, fault.Errorf("nn: SGD has the settings %+v, want none negative", c)
	}
	return newOptimiser(store, c.WeightDecay, func(p *parameter) error {
		return cmp.Or(
			scaledAdd(p.first, c.Momentum, p.first, 1, p.grad),
			scaledAdd(p.value, 1, p.value, -c.Rate, p.first))
	})
}

// AdamConfig describes Adam. The defaults are a Rate of 0.001, betas of 0.9 and
// 0.999, and an Epsilon of 1e-8. WeightDecay is added to the gradient.
type AdamConfig struct{ Rate, Beta1, Beta2, Epsilon, WeightDecay float64 }

// NewAdam returns Adam.
func NewAdam(store *Store, c AdamConfig) (*Optimiser, error) {
	c = AdamConfig{cmp.Or(c.Rate, 1e-3), cmp.Or(c.Beta1, 0.9), cmp.Or(c.Beta2, 0.999), cmp.Or(c.Epsilon, 1e-8), c.WeightDecay}
	if valid := min(c.Rate, c.Beta1, c.Beta2, c.Epsilon, c.WeightDecay) >= 0 && max(c.Beta1, c.Beta2) < 1; !valid {
		return nil, fault.Errorf("nn: Adam has the settings %+v, want none negative, and betas below 1", c)
	}
	return newOptimiser(store, c.WeightDecay, func(p *parameter) error {
		// Both corrections of the bias are moved into scalars.
		root, step := math.Sqrt(1-math.Pow(c.Beta2, p.steps)), p.grad
		return cmp.Or(
			scaledAdd(p.first, c.Beta1, p.first, 1-c.Beta1, p.grad),
			ndarray.Mul(p.grad, p.grad, p.grad, oneThread),
			scaledAdd(p.second, c.Beta2, p.second, 1-c.Beta2, p.grad),
			ndarray.Sqrt(step, p.second, oneThread),
			ndarray.Add(step, step, ndarray.Scalar(c.Epsilon*root), oneThread),
			ndarray.Div(step, p.first, step, oneThread),
			scaledAdd(p.value, 1, p.value, -c.Rate*root/(1-math.Pow(c.Beta1, p.steps)), step))
	})
}

// oneThread suits the small weights of a GNN, and respects any limit that the caller has set on threads.
var oneThread = ndarray.Threads(1)

func scaledAdd(z *ndarray.Array, a float64, x *ndarray.Array, b float64, y *ndarray.Array) error {
	return ndarray.ScaledAdd(z, ndarray.Times(a), x, ndarray.Times(b), y, oneThread)
}

func newOptimiser(store *Store, weightDecay float64, update func(*parameter) error) (*Optimiser, error) {
	if err := store.Err(); err != nil {
		return nil, err
	}
	o := &Optimiser{weightDecay: weightDecay, update: update, seed: store.all.seed}
	for _, name := range store.Names() {
		if !store.all.trained[store.prefix+name] {
			continue
		}
		p := &parameter{value: store.Tensor(name)}
		for _, state := range []**ndarray.Array{&p.grad, &p.first, &p.second} {
			var err error
			if *state, err = ndarray.ZerosLike(p.value); err != nil {
				return nil, err
			}
		}
		o.parameters = append(o.parameters, p)
	}
	return o, nil
}

// Step moves each parameter that has a gradient in the session. It also gives
// the session a new seed, so that the next run drops other elements.
func (o *Optimiser) Step(session *autodiff.Session) error {
	if o == nil {
		return fault.New("nn: the optimiser is nil")
	}
	moved := false
	for _, p := range o.parameters {
		grad := session.Grad(p.value)
		if grad == nil {
			continue
		}
		moved = true
		p.steps++
		if err := cmp.Or(scaledAdd(p.grad, 1, grad, o.weightDecay, p.value), o.update(p)); err != nil {
			return err
		}
	}
	if !moved {
		return fault.New("nn: the session has no gradient for any of the optimiser's parameters; call Gradient first")
	}
	o.steps++
	session.SetSeed(o.seed<<32 + o.steps)
	return nil
}
