package tensor

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
)

// ExpandProducts writes some products in other primitives. It is for a target whose products share their matrices
// among all rows, and need their rows in scratch.
//
//	product(x, table, keys)     becomes    sum(x * take(table, keys))
//	outer(x, y, keys)           becomes    fold(x * y, keys)
//	product(x, w) of depth 2    becomes    x[0]*w[0] + x[1]*w[1]
func ExpandProducts(outputs []*Node) []*Node { return rewrite(outputs, nil, (*rewriter).expanded) }

// The axes of a product's matrices.
const headAxis, rowAxis, columnAxis = 1, 2, 3

func (r *rewriter) expanded(n *Node) *Node {
	switch {
	case n.Op == OpReshape && n.Args[0].Op == OpProduct && n.Rows().Equal(n.Args[0].Rows()):
		return r.of(n.Args[0]).reshapedMap(n.Dims)
	case n.Op != OpProduct && n.Op != OpOuter:
		return nil
	case n.Index().Entries == nil:
		return r.unrolled(n)
	}
	x := r.of(n.Args[0]).Unsqueeze(columnAxis)
	if n.Op == OpProduct {
		return x.Times(r.matrices(n).Packed().Take(n.Index())).Sum(rowAxis).Reshape(n.Dims...)
	}

	terms := x.Times(r.of(n.Args[1]).Unsqueeze(rowAxis))
	if n.Dims[headAxis].IsOne() {
		terms = terms.Sum(headAxis)
	}
	sums := terms.Fold(flow.Add, n.Index(), n.Rows(), 0)
	return sums.Pad(columnAxis, nil, n.Dims[columnAxis]).Pad(rowAxis, nil, n.Dims[rowAxis])
}

// unrolled returns a shallow product as one formula, or nil for any other.
func (r *rewriter) unrolled(n *Node) *Node {
	const deepest = 7
	x := r.of(n.Args[0])
	depth, _ := x.Dims[rowAxis].Constant()
	if n.Op != OpProduct || depth < 1 || depth > deepest {
		return nil
	}

	matrices, formula := r.matrices(n).Packed(), expr.Mul(Arg(0), Arg(1))
	var factors []*Node
	for k := range depth {
		row := matrices.Slice(rowAxis, Fixed(k), One).Reshape(matrices.With(rowAxis)...)
		factors = append(factors, x.Slice(rowAxis, Fixed(k), One), row)
		if k > 0 {
			formula = expr.AddProduct(formula, Arg(2*k), Arg(2*k+1))
		}
	}
	return Map(formula, factors...).Broadcast(n.Dims...)
}

// reshapedMap gives the operands of a map another shape, so that no view keeps it from merging with its readers.
// It returns nil for any other node, and if that would copy an operand.
func (n *Node) reshapedMap(dims []Size) *Node {
	needsCopy := func(arg *Node) bool {
		_, fits := arg.stridesFor(dims)
		return !fits
	}
	if n.Op != OpMap || slices.ContainsFunc(n.Args, needsCopy) {
		return nil
	}
	return Map(n.Formula, Each(n.Args, func(arg *Node) *Node { return arg.Reshape(dims...) })...)
}
