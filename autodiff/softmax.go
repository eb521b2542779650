package autodiff

import (
	"cmp"

	"github.com/edgewise/edgewise/internal/abi"
	"github.com/edgewise/edgewise/internal/engine"
	"github.com/edgewise/edgewise/internal/index"
	"github.com/edgewise/edgewise/internal/strided"
	"github.com/edgewise/edgewise/shape"
)

// Softmax is [edgewise.Softmax].
func Softmax(g Graph, scores Value) Value {
	return recordOn(g, func(s *Scope, in []*node) *node { return s.softmax(g, in[0]) }, scores)
}

func bindSoftmax(s *site) (func() error, error) {
	plan, err := engine.NewSoftmax(s.topology(), s.in[0], engine.Options{Threads: s.threads, Trusted: true})
	grads := []*strided.Array{s.out}
	return func() error {
		if plan.Hold(s.in); len(s.in) == 1 {
			return plan.Forward(s.ctx, s.out, nil)
		}
		return plan.Backward(s.ctx, s.in[1], grads, false)
	}, err
}

// softmax has a symmetric Jacobian, so one kernel gives both derivatives.
func (b *builder) softmax(g Graph, scores *node) *node {
	return b.insert(&node{graph: g, inputs: []*node{scores}, op: &operator{
		name: "edge_softmax", bind: bindSoftmax,
		infer: func(in []tensor, graph shape.Bounds) (tensor, error) {
			return in[0], cmp.Or(sameFloats(in[0]), checkRows(in[0], abi.Edge, graph))
		},
		tangent: func(b *builder, n *node, t []*node) *node { return b.softmaxGrad(n, t[0]) },
		adjoint: func(b *builder, n, grad *node, _ []bool) []*node { return []*node{b.softmaxGrad(n, grad)} },
	}})
}

// softmaxGrad is y * (grad - the sum over each destination of y*grad).
func (b *builder) softmaxGrad(y, grad *node) *node {
	return b.insert(&node{graph: y.graph, inputs: []*node{y.inputs[0], grad}, op: &operator{
		name: "derivative of edge_softmax", infer: likeFirst, bind: bindSoftmax,
		tangent: func(b *builder, n *node, t []*node) *node {
			if t[0] == nil {
				return b.repeat(n, 1, t[1])
			}
			change, grad := b.softmaxGrad(y, t[0]), n.inputs[1]
			onEdges := func(op string, x, weights *node) *node {
				sums := b.addKernel(plainKernel(mul, abi.Sum, abi.Edge, abi.Edge), y.graph, weights, grad)
				return b.addKernel(plainKernel(op, abi.None, abi.Edge, abi.Dst), y.graph, x, sums)
			}
			return b.plus(b.repeat(n, 1, t[1]), b.sub(b.mul(change, onEdges("sub", grad, y)), onEdges(mul, y, change)))
		},
	}})
}

func plainKernel(op string, reducer abi.Reducer, lhs, rhs abi.Target) kernel {
	return kernel{op: op, reducer: reducer, targets: []abi.Target{lhs, rhs}, mappings: make([]index.List, 2)}
}
