package nn

import (
	"math"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/ndarray"
)

// Linear is x·Wᵀ + b. Its tensors are weight, of shape (out, in), and bias.
type Linear struct {
	store        *Store
	in, out      int
	weight, bias *ndarray.Array
}

// LinearConfig describes a [Linear].
type LinearConfig struct {
	In, Out int
	NoBias  bool
}

// NewLinear adds the layer's tensors to the store.
func NewLinear(store *Store, c LinearConfig) Linear {
	bound := 1 / math.Sqrt(float64(c.In))
	l := Linear{store: store, in: c.In, out: c.Out, weight: store.Parameter("weight", bound, c.Out, c.In)}
	if !c.NoBias {
		l.bias = store.Parameter("bias", bound, c.Out)
	}
	return l
}

// newProjection is the linear map without a bias inside GCN and GAT.
func newProjection(store *Store, in, out int) Linear {
	return Linear{store: store, in: in, out: out, weight: store.glorot("weight", out, in)}
}

// Forward takes a matrix with a row for each node or edge.
func (l Linear) Forward(s *Scope, x autodiff.Value) autodiff.Value {
	if !s.ready(l.store) {
		return autodiff.Value{}
	}
	return s.addBias(l.project(s, x), l.bias)
}

func (l Linear) project(s *Scope, x autodiff.Value) autodiff.Value {
	if e := s.sparse[x]; s.isSparse(x) {
		return autodiff.Reduce(e.places, edgewise.Sum, autodiff.Mul(autodiff.Src(l.matrix(s)), autodiff.Edge(e.values)))
	}
	return x.MatMul(l.matrix(s))
}

// matrix has the shape (in, out).
func (l Linear) matrix(s *Scope) autodiff.Value { return s.Param(l.weight).Permute() }

// aggregated applies the weight before or after a linear aggregation, whichever is cheaper.
func (l Linear) aggregated(s *Scope, x autodiff.Value, aggregate func(autodiff.Value) autodiff.Value) autodiff.Value {
	if !s.isSparse(x) && (s.onBlocks || l.in <= l.out) {
		return l.project(s, aggregate(x))
	}
	return aggregate(l.project(s, x))
}

func (s *Scope) addBias(x autodiff.Value, bias *ndarray.Array) autodiff.Value {
	if bias == nil {
		return x
	}
	return x.Add(s.Param(bias))
}
