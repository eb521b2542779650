package tensor

import (
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
)

// Narrow moves products before the gathers that they narrow, for a program that cannot run again without that.
// Where [Simplify] would add a guard, it computes in f64.
func Narrow(outputs []*Node) []*Node {
	return rewrite(outputs, nil, func(r *rewriter, n *Node) *Node { return narrower{r, true}.narrowed(n) })
}

func (r *rewriter) narrowed(n *Node) *Node { return narrower{rewriter: r}.narrowed(n) }

type narrower struct {
	*rewriter
	// widens lets f64 take the place of a guard.
	widens bool
}

// projection is some rows times a matrix.
type projection struct {
	value *Node
	// terms has the sum of the squares of each row's terms, as far as they need a guard. It is nil if none does.
	terms *Node
	// meetsGather is true if the product has moved before a gather.
	meetsGather bool
}

// each applies an operation on whole rows.
func (p projection) each(operation func(*Node) *Node) projection {
	p.value = operation(p.value)
	if p.terms != nil {
		p.terms = operation(p.terms)
	}
	return p
}

// narrowed turns a product of sums over edges into sums of products, if those have fewer columns.
func (r narrower) narrowed(n *Node) *Node {
	m, is := r.asLinearMap(n)
	if !is || !n.Dims[1].IsOne() {
		return nil
	}
	p := r.times(n.Args[0], m.matrix)
	if !p.meetsGather || p.terms != nil && r.guards == nil {
		return nil
	}
	if p.terms != nil {
		r.guards.drop(n)
		r.guards.add(boundTerms(p.terms, sumOfSquares(p.value), m.columns()))
	}
	return p.value.Convert(n.Storage).Reshape(n.Dims...)
}

// times multiplies a node's rows by a matrix, before a gather if it can.
func (r narrower) times(n, matrix *Node) projection {
	if p := r.sunk(n, matrix); p.meetsGather {
		return p
	}
	rows := r.of(n).Reshape(n.Rows(), matrix.Dims[0])
	switch {
	case rows.isRounded:
		return projection{value: rows.linear(matrix)}
	case r.widens && rows.Storage == dtype.F32:
		return projection{value: rows.Convert(dtype.F64).linear(matrix)}
	}
	return projection{value: rows.linear(matrix), terms: termsOfProduct(rows, matrix)}
}

// sunk is times, or empty if the matrix narrows nothing or meets no gather. What others read is needed whole anyway.
func (r narrower) sunk(n, matrix *Node) projection {
	depth, columns := matrix.Dims[0], matrix.Dims[1]
	n = r.private(n)
	if n == nil || n.IsInteger() || depth.AtMost(columns) || !Count(n.Inner()).Equal(depth) {
		return projection{}
	}

	switch {
	case n.Op == OpCopy:
		return r.sunk(n.Args[0], matrix)
	case n.isGather():
		p := r.times(n.Args[0], matrix)
		p.meetsGather = true
		return p.each(func(rows *Node) *Node { return rows.Take(n.Index()) })
	case isSum(n):
		if p := r.sunk(n.Args[0], matrix); p.meetsGather {
			return p.each(func(rows *Node) *Node { return rows.Fold(flow.Add, n.Index(), n.Rows(), 0) })
		}
	case n.Op == OpMap:
		return r.sunkMap(n, matrix)
	case n.Op == OpConcat && n.Axis == 1:
		return r.sunkConcat(n, matrix)
	}
	return projection{}
}

// sunkMap is for a formula that adds whole rows, and scales each by a number.
func (r narrower) sunkMap(n, matrix *Node) (p projection) {
	isWide := map[string]bool{}
	for i, arg := range n.Args {
		isWide[Arg(i).Name] = !isScale(arg)
	}
	// Even f64 would lose small columns beside a huge one that a difference cancels.
	if !isLinear(n.Formula, isWide) || r.widens && !n.isRounded && subtracts(n.Formula) {
		return p
	}

	values, terms := make([]*Node, len(n.Args)), make([]*Node, len(n.Args))
	needsGuard := false
	for i, arg := range n.Args {
		if isScale(arg) {
			values[i], terms[i] = r.scale(arg), r.scale(arg)
			continue
		}
		part := r.times(arg, matrix)
		values[i], terms[i] = part.value, accumulate(part.terms, n.Number(0))
		p.meetsGather = p.meetsGather || part.meetsGather
		needsGuard = needsGuard || part.terms != nil
	}
	p.value = Map(n.Formula, values...)
	if needsGuard {
		p.terms = Map(squaredTerms(n.Formula, isWide), terms...).Broadcast(n.Rows(), One)
	}
	return p
}

func subtracts(formula *expr.Expr) bool {
	return len(formula.Find(expr.OpSub))+len(formula.Find(expr.OpNeg)) > 0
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

// sunkConcat gives each part its rows of the matrix.
func (r narrower) sunkConcat(n, matrix *Node) (sum projection) {
	var start Size
	for _, part := range n.Args {
		depth := Count(part.Inner())
		p := r.times(part, matrix.Slice(0, start, depth))
		start = start.Plus(depth)

		sum.value = accumulate(sum.value, p.value)
		sum.meetsGather = sum.meetsGather || p.meetsGather
		if p.terms != nil {
			sum.terms = accumulate(sum.terms, p.terms)
		}
	}
	return sum
}
