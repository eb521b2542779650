// Package operation writes the library's binary reduce, softmax and attention in the primitives of package tensor.
// They have the meaning that docs/operations.md gives, ties and masked edges included.
package operation

import (
	"math"

	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/tensor"
)

// Operation is a result, with the way to its gradients. Unless the operation is for a GPU, tensor.Gradient and
// tensor.Tangent can also differentiate the result itself.
type Operation struct {
	Result *tensor.Node
	// Report is a second result: the codes of the winners, or the weights of attention. It may be nil.
	Report *tensor.Node
	// Saved lists what a forward pass can keep for the gradient.
	Saved []*tensor.Node

	// terms returns a node on the way to the result, and its gradient. Nil stands for the result itself.
	terms func(seed *tensor.Node, saved []*tensor.Node) (terms, gradient *tensor.Node)
}

// Gradient returns the gradient of each leaf, given a seed for the result.
// It takes Saved, or inputs with the same values.
func (o Operation) Gradient(seed *tensor.Node, saved, leaves []*tensor.Node) []*tensor.Node {
	from := o.Result
	if o.terms != nil {
		from, seed = o.terms(seed, saved)
	}
	return tensor.Gradient([]*tensor.Node{from}, []*tensor.Node{seed}, leaves)
}

// Groups says into which of so many rows each edge folds.
type Groups struct {
	Index tensor.Index
	Rows  tensor.Size
}

var (
	zero, one     = expr.Const(0), expr.Const(1)
	infinity      = expr.Const(math.Inf(1))
	minusInfinity = expr.Const(math.Inf(-1))

	first, second, third = tensor.Arg(0), tensor.Arg(1), tensor.Arg(2)
)

// WithRank appends axes of length 1, so that a number for each row or head broadcasts over the rest.
func WithRank(n *tensor.Node, rank int) *tensor.Node {
	for n.Rank() < rank {
		n = n.Unsqueeze(n.Rank())
	}
	return n
}
