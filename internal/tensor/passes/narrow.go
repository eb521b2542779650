package passes

import (
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
)

// narrowProducts moves a product that has fewer columns than its rows before the gathers that those rows come from.
// It passes through sums, linear formulas and concatenations.
//
//	sum(x[src] * weights) @ w    becomes    sum((x @ w)[src] * weights)
//	(x + sum(x[src])) @ w        becomes    x @ w + sum((x @ w)[src])
func narrowProducts(p *program) {
	var model costs
	p.rewrite(func(r *rewriter, n *node) *node {
		if !isLinearMap(n) || !n.Dims[headAxis].IsOne() || depthOf(n).AtMost(width(n)) {
			return nil
		}
		if model.sizes == nil {
			model = r.newCosts()
		}
		return (&narrower{rewriter: r, costs: model, products: map[*node]bool{}}).narrowed(n)
	})
}

// A narrower moves one product.
type narrower struct {
	*rewriter
	costs costs
	// products holds the products that take its place.
	products map[*node]bool
	// gain is what the narrower gathers save, less the cost of those products.
	gain float64
}

// A projection is some rows times a matrix.
type projection struct {
	value *node
	// terms has the sum of the squares of each row's terms, as far as they need a guard. It is nil if none does.
	terms *node
}

// each applies an operation on whole rows.
func (p projection) each(operation func(*node) *node) projection {
	p.value = operation(p.value)
	if p.terms != nil {
		p.terms = operation(p.terms)
	}
	return p
}

func (r *narrower) narrowed(n *node) *node {
	if !r.meetsGather(n.Args[0], depthOf(n), width(n)) {
		return nil
	}
	p := r.times(n.Args[0], r.linearMap(n).matrix)
	pays := r.IsForPartitions || r.gain+r.costs.product(n.Rows(), depthOf(n), width(n)) > 0
	if !pays || p.terms != nil && !r.mayGuard {
		return nil
	}
	if p.terms != nil {
		r.unguard(n)
		r.guards = append(r.guards, boundTerms(p.terms, sumOfSquares(p.value), width(n)))
	}
	return p.value.Convert(n.Storage).Reshape(n.Dims...)
}

// meetsGather reports whether a product of a node's rows can move before a gather that it narrows.
// What has other readers is needed whole anyway.
func (r *narrower) meetsGather(n *node, depth, columns tensor.Size) bool {
	n = r.private(n)
	if n == nil || n.IsInteger() || depth.AtMost(columns) || !width(n).Equal(depth) {
		return false
	}
	switch {
	case r.isGather(n):
		return true
	case n.Op == tensor.OpCopy || isSum(n):
		return r.meetsGather(n.Args[0], depth, columns)
	case n.Op == tensor.OpConcat && n.Axis == 1, n.Op == tensor.OpMap && r.canPass(n):
		for _, arg := range n.Args {
			if (n.Op == tensor.OpConcat || !isScale(arg)) && r.meetsGather(arg, width(arg), columns) {
				return true
			}
		}
	}
	return false
}

// canPass reports whether a map adds whole rows, and scales each by a number.
func (r *narrower) canPass(n *node) bool {
	// Even f64 would lose small columns beside a huge one that a difference cancels.
	if r.IsForPartitions && !r.isRounded(n) && subtracts(n.Formula) {
		return false
	}
	return isLinear(n.Formula, wideOperands(n))
}

// wideOperands marks the variables of a map that are no scales.
func wideOperands(n *node) map[string]bool {
	isWide := map[string]bool{}
	for i, arg := range n.Args {
		isWide[tensor.Arg(i).Name] = !isScale(arg)
	}
	return isWide
}

// times multiplies a node's rows by a matrix, before a gather if it can.
func (r *narrower) times(n, matrix *node) projection {
	depth, columns := matrix.Dims[0], matrix.Dims[1]
	if !r.meetsGather(n, depth, columns) {
		return r.multiply(n, matrix, tensor.Index{})
	}

	n = r.private(n)
	switch n.Op {
	case tensor.OpTake:
		r.gain += r.costs.sweep(n.Rows(), depth) - r.costs.sweep(n.Rows(), columns)
		return r.beforeGather(n, matrix).each(func(rows *node) *node { return rows.Take(r.indexOf(n)) })
	case tensor.OpFold:
		sum := func(rows *node) *node { return rows.Fold(flow.Add, r.indexOf(n), n.Rows(), 0) }
		return r.times(n.Args[0], matrix).each(sum)
	case tensor.OpMap:
		return r.throughMap(n, matrix)
	case tensor.OpConcat:
		return r.throughConcat(n, matrix)
	default:
		return r.times(n.Args[0], matrix)
	}
}

// beforeGather multiplies a gather's table. A gradient must mask the rows that no edge reads, so it goes no further.
func (r *narrower) beforeGather(take, matrix *node) projection {
	if r.keepsGradients() {
		return r.multiply(take.Args[0], matrix, r.indexOf(take))
	}
	return r.times(take.Args[0], matrix)
}

// multiply is where a product stops. The index, if there is one, will take the product's rows.
func (r *narrower) multiply(n, matrix *node, index tensor.Index) (p projection) {
	rows := r.of(n).Reshape(n.Rows(), matrix.Dims[0])
	switch {
	case r.isRounded(rows):
	case r.IsForPartitions && rows.Storage == dtype.F32:
		rows = rows.Convert(dtype.F64)
	default:
		p.terms = termsOfProduct(rows, matrix)
	}
	p.value = r.linearFor(index, rows, matrix)
	if !r.products[p.value] {
		r.products[p.value] = true
		r.gain -= r.costs.product(n.Rows(), matrix.Dims[0], matrix.Dims[1])
	}
	return p
}

func (r *narrower) throughMap(n, matrix *node) (p projection) {
	values := make([]*node, len(n.Args))
	terms := make([]*node, len(n.Args))
	needsGuard := false
	for i, arg := range n.Args {
		if isScale(arg) {
			values[i] = r.scale(arg)
			terms[i] = values[i]
			continue
		}
		part := r.times(arg, matrix)
		values[i] = part.value
		terms[i] = add(part.terms, n.Number(0))
		needsGuard = needsGuard || part.terms != nil
	}
	p.value = tensor.Map(n.Formula, values...)
	if needsGuard {
		p.terms = tensor.Map(squaredTerms(n.Formula, wideOperands(n)), terms...).Broadcast(n.Rows(), tensor.One)
	}
	return p
}

// squaredTerms returns the sum of the squares of a linear formula's terms. Its wide variables are squares already.
func squaredTerms(e *expr.Expr, isWide map[string]bool) *expr.Expr {
	squared := func(arg *expr.Expr) *expr.Expr { return squaredTerms(arg, isWide) }
	switch {
	case !readsAny(e, isWide):
		return expr.Mul(e, e)
	case e.Op == expr.OpNeg:
		return squared(e.Args[0])
	case e.Op == expr.OpSelect:
		return expr.Select(e.Args[0], e.Args[1], squared(e.Args[2]))
	case e.Op == expr.OpSub:
		return expr.Add(squared(e.Args[0]), squared(e.Args[1]))
	}
	return e.Map(squared)
}

// throughConcat gives each part its rows of the matrix.
func (r *narrower) throughConcat(n, matrix *node) (sum projection) {
	var start tensor.Size
	for _, part := range n.Args {
		p := r.times(part, matrix.Slice(0, start, width(part)))
		start = start.Plus(width(part))

		sum.value = add(sum.value, p.value)
		if p.terms != nil {
			sum.terms = add(sum.terms, p.terms)
		}
	}
	return sum
}
