package passes

import (
	"math"
	"slices"

	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
)

// expandProducts writes some products in other primitives. It is for a GPU, whose products share their matrices
// among all rows, and need their rows in scratch.
//
//	product(x, table, keys)     becomes    sum(x * take(table, keys))
//	outer(x, y, keys)           becomes    fold(x * y, keys)
//	product(x, w) of depth 2    becomes    x[0]*w[0] + x[1]*w[1]
//
// Each guard gets one row, so that the device hands two numbers to the host.
func expandProducts(p *program) {
	p.guards = tensor.Each(p.guards, asTotals)
	p.rewrite(expandProduct)
}

func asTotals(guard *node) *node {
	defer guard.In(guard.Where)()
	terms, results := tensor.Arg(0), tensor.Arg(1)
	isExceeded := expr.Less(expr.Mul(results, expr.Const(guard.Limit)), terms)
	marked := tensor.Map(expr.Select(isExceeded, expr.Const(math.Inf(1)), terms), guard.Args...)
	return tensor.Guard(marked.Sum(0), guard.Args[1].Sum(0), guard.Limit)
}

func expandProduct(r *rewriter, n *node) *node {
	switch {
	case isRowView(n) && n.Args[0].Op == tensor.OpProduct:
		return reshapedMap(r.of(n.Args[0]), n.Dims)
	case n.Op != tensor.OpProduct && n.Op != tensor.OpOuter:
		return nil
	case n.Index().Entries == nil:
		return r.unrolled(n)
	}
	x := r.of(n.Args[0]).Unsqueeze(columnAxis)
	if n.Op == tensor.OpProduct {
		return x.Times(r.matrices(n).Packed().Take(r.indexOf(n))).Sum(depthAxis).Reshape(n.Dims...)
	}

	terms := x.Times(r.of(n.Args[1]).Unsqueeze(depthAxis))
	if n.Dims[headAxis].IsOne() {
		terms = terms.Sum(headAxis)
	}
	return terms.Fold(flow.Add, r.indexOf(n), n.Rows(), 0)
}

// unrolled returns a shallow product as one formula, or nil for any other.
func (r *rewriter) unrolled(n *node) *node {
	const deepest = 7
	x := r.of(n.Args[0])
	depth, _ := x.Dims[depthAxis].Constant()
	if n.Op != tensor.OpProduct || depth < 1 || depth > deepest {
		return nil
	}

	matrices := r.matrices(n).Packed()
	formula := multiplication
	var operands []*node
	for k := range depth {
		row := matrices.Slice(depthAxis, tensor.Fixed(k), tensor.One).Reshape(matrices.With(depthAxis)...)
		operands = append(operands, x.Slice(depthAxis, tensor.Fixed(k), tensor.One), row)
		if k > 0 {
			formula = expr.AddProduct(formula, tensor.Arg(2*k), tensor.Arg(2*k+1))
		}
	}
	return tensor.Map(formula, operands...).Broadcast(n.Dims...)
}

// reshapedMap gives the operands of a map another shape, so that no view keeps the map from merging with its readers.
// It returns nil for any other node, and if that would copy an operand.
func reshapedMap(n *node, dims []tensor.Size) *node {
	if n.Op != tensor.OpMap {
		return nil
	}
	reshaped := tensor.Each(n.Args, func(arg *node) *node { return arg.Reshape(dims...) })
	if !slices.EqualFunc(reshaped, n.Args, func(a, b *node) bool { return a.View.Base == b.View.Base }) {
		return nil
	}
	return tensor.Map(n.Formula, reshaped...)
}
