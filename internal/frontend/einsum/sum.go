package einsum

import (
	"cmp"
	"math"
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/tensor/formula"
)

var minusInfinity = expr.Const(math.Inf(-1))

// Sum adds a term over an index.
func (b *Builder) Sum(over Index, w *Width, term *expr.Expr) *expr.Expr {
	return formula.WithoutZeros(b.SumFrom(zero, over, w, term))
}

// SumFrom adds a term over an index to a start.
func (b *Builder) SumFrom(start *expr.Expr, over Index, w *Width, term *expr.Expr) *expr.Expr {
	term = formula.WithoutZeros(term)
	switch {
	case term.Same(zero):
		return start
	case !b.varies(term, over):
		return formula.Simplify(expr.Add(start, formula.Multiply(term, b.Length(w))))
	}
	if sum := b.asProduct(over, w, term); sum != nil {
		return expr.Add(start, sum)
	}
	return b.contract(start, Array{Name: "sum", Op: Sum, Term: term, Over: w}, over, expr.Add)
}

// Peak is the maximum of a term over an index. The first of equal ones gets the gradient.
func (b *Builder) Peak(over Index, w *Width, term *expr.Expr) *expr.Expr {
	term = formula.WithoutZeros(term)
	if !b.varies(term, over) {
		return term
	}
	return b.contract(minusInfinity, Array{Name: "peak", Op: Peak, Term: term, Over: w}, over, expr.Max)
}

// contract writes out the few terms of a point in space, in the loop's own order.
func (b *Builder) contract(start *expr.Expr, a Array, over Index, combine func(a, b *expr.Expr) *expr.Expr) *expr.Expr {
	n := a.Over.Root().Fixed
	if n == 0 || n > formula.LongestUnrolled {
		return formula.Simplify(combine(start, b.define(a, over)))
	}
	all := start
	for column := range n {
		all = formula.Simplify(combine(all, b.Substitute(a.Term, []Index{over}, []Index{At(column)})))
	}
	return all
}

// isMatrix reports whether e reads a matrix that many edges share, along the index and one other.
func (b *Builder) isMatrix(e *expr.Expr, over Index) bool {
	m := b.Element(e)
	return e.Op == expr.OpVar && m.Op == Argument && m.Target > abi.Shared && len(m.At) == 2 &&
		slices.Contains(m.At, over) && m.At[0] != m.At[1] && !slices.ContainsFunc(m.At, Index.IsConstant)
}

// asProduct returns the sum by way of matrices times vectors, or nil if it has no such form. It splits neither
// a difference nor the terms of one matrix, because large terms that cancel would take the digits of small terms
// with them.
func (b *Builder) asProduct(over Index, w *Width, term *expr.Expr) *expr.Expr {
	isMatrix := func(e *expr.Expr) bool { return b.isMatrix(e, over) }
	sum := func(e *expr.Expr) *expr.Expr { return b.Sum(over, w, e) }
	variables := term.Find(expr.OpVar)
	first := slices.IndexFunc(variables, isMatrix)
	switch {
	case first < 0:
		return nil
	case term.Op == expr.OpNeg:
		return formula.Negate(sum(term.Args[0]))
	case term.Op == expr.OpAdd && b.areOfOtherMatrices(term.Args[0], term.Args[1], over):
		return formula.Add(sum(term.Args[0]), sum(term.Args[1]))
	case term.Op == expr.OpSelect && !b.varies(term.Args[0], over):
		return expr.Select(term.Args[0], sum(term.Args[1]), sum(term.Args[2]))
	case term.Op == expr.OpDiv && !b.varies(term.Args[1], over):
		return expr.Div(sum(term.Args[0]), term.Args[1])
	}

	matrix := variables[first]
	hasMatrix := false
	vector, outside := one, one
	for _, factor := range factors(term, isMatrix) {
		rest := coefficient(factor, matrix)
		if rest != nil && !hasMatrix {
			factor = rest
			hasMatrix = true
		}
		switch free, _ := b.Free(factor); {
		case !slices.Contains(free, over):
			outside = formula.Multiply(outside, factor)
		case len(free) == 1:
			vector = formula.Multiply(vector, factor)
		default:
			return nil
		}
	}
	if !hasMatrix || vector.Same(one) {
		return nil
	}
	return formula.Multiply(outside, b.product(over, w, matrix, vector))
}

// areOfOtherMatrices reports whether each of two terms has a matrix, and neither has one of the other's.
func (b *Builder) areOfOtherMatrices(first, second *expr.Expr, over Index) bool {
	matrices := func(e *expr.Expr) (all []*Array) {
		for _, v := range e.Find(expr.OpVar) {
			if b.isMatrix(v, over) {
				all = append(all, b.Element(v).Array)
			}
		}
		return all
	}
	own, others := matrices(first), matrices(second)
	shareMatrix := slices.ContainsFunc(own, func(a *Array) bool { return slices.Contains(others, a) })
	return own != nil && others != nil && !shareMatrix
}

// coefficient returns what e multiplies the matrix by, such as a - b for w*a - w*b. It is nil if e is no multiple.
func coefficient(e, matrix *expr.Expr) *expr.Expr {
	coefficients := map[string]*expr.Expr{matrix.String(): one}
	isMultiple := func(n *expr.Expr) bool { return coefficients[n.String()] != nil }
	withoutMatrix := func(n *expr.Expr) *expr.Expr { return cmp.Or(coefficients[n.String()], n) }
	for _, n := range expr.Nodes(e) {
		isLinear := false
		switch n.Op {
		case expr.OpNeg:
			isLinear = isMultiple(n.Args[0])
		case expr.OpAdd, expr.OpSub:
			isLinear = isMultiple(n.Args[0]) && isMultiple(n.Args[1])
		case expr.OpMul:
			isLinear = isMultiple(n.Args[0]) != isMultiple(n.Args[1])
		default:
		}
		if isLinear {
			coefficients[n.String()] = formula.Simplify(n.Map(withoutMatrix))
		}
	}
	return coefficients[e.String()]
}

// factors takes apart the products that lead to a matrix.
func factors(e *expr.Expr, isMatrix func(*expr.Expr) bool) []*expr.Expr {
	if e.Op != expr.OpMul || e.Args[0].Same(e.Args[1]) || !slices.ContainsFunc(e.Find(expr.OpVar), isMatrix) {
		return []*expr.Expr{e}
	}
	return append(factors(e.Args[0], isMatrix), factors(e.Args[1], isMatrix)...)
}

func (b *Builder) product(over Index, w *Width, matrix, vector *expr.Expr) *expr.Expr {
	term := expr.Mul(matrix, vector)
	return b.define(Array{Name: "product", Op: Product, Term: term, Over: w}, over)
}
