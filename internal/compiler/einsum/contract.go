package einsum

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/expr"
)

// Sum adds a term over an index.
func (b *Builder) Sum(over Index, w *Width, term *expr.Expr) *expr.Expr {
	switch {
	case term.Same(zero):
		return zero
	case !b.varies(term, over):
		return multiply(term, b.Length(w))
	}
	if sum := b.asProducts(over, w, term); sum != nil {
		return sum
	}
	return b.contract(Array{Name: "sum", Op: Sum, Term: term, Over: w}, over, expr.Add)
}

// Peak is the maximum of a term over an index. The first of equal ones gets the gradient.
func (b *Builder) Peak(over Index, w *Width, term *expr.Expr) *expr.Expr {
	if !b.varies(term, over) {
		return term
	}
	return b.contract(Array{Name: "peak", Op: Peak, Term: term, Over: w}, over, expr.Max)
}

// contract writes out the few terms of a point in space.
func (b *Builder) contract(a Array, over Index, combine func(a, b *expr.Expr) *expr.Expr) *expr.Expr {
	const longestUnrolled = 4
	n := a.Over.Root().Fixed
	if n == 0 || n > longestUnrolled {
		return b.define(a, b.domainOf(a.Term), over)
	}
	termAt := func(column int) *expr.Expr { return b.Substitute(a.Term, []Index{over}, []Index{At(column)}) }
	all := termAt(0)
	for column := 1; column < n; column++ {
		all = Simplify(combine(all, termAt(column)))
	}
	return all
}

// isMatrix reports whether e reads a matrix that many edges share, along the index and one other.
func (b *Builder) isMatrix(e *expr.Expr, over Index) bool {
	m := b.Element(e)
	return e.Op == expr.OpVar && m.Op == Argument && m.Target > abi.Shared && len(m.At) == 2 &&
		slices.Contains(m.At, over) && m.At[0] != m.At[1] && !slices.ContainsFunc(m.At, Index.IsConstant)
}

// asProducts takes a sum apart as far as that leads to a matrix times a vector, and is otherwise nil.
func (b *Builder) asProducts(over Index, w *Width, term *expr.Expr) *expr.Expr {
	isMatrix := func(e *expr.Expr) bool { return b.isMatrix(e, over) }
	sum := func(e *expr.Expr) *expr.Expr { return b.Sum(over, w, e) }
	switch {
	case !slices.ContainsFunc(term.Find(expr.OpVar), isMatrix):
		return nil
	case term.Op == expr.OpAdd || term.Op == expr.OpSub || term.Op == expr.OpNeg:
		return Simplify(term.Map(sum))
	case term.Op == expr.OpSelect && !b.varies(term.Args[0], over):
		return expr.Select(term.Args[0], sum(term.Args[1]), sum(term.Args[2]))
	case term.Op == expr.OpDiv && !b.varies(term.Args[1], over):
		return expr.Div(sum(term.Args[0]), term.Args[1])
	}

	var matrix *expr.Expr
	vector, outside := one, one
	for _, factor := range factors(term, isMatrix) {
		switch free, _ := b.Free(factor); {
		case matrix == nil && isMatrix(factor):
			matrix = factor
		case !slices.Contains(free, over):
			outside = multiply(outside, factor)
		case len(free) == 1:
			vector = multiply(vector, factor)
		default:
			return nil
		}
	}
	if matrix == nil || vector.Same(one) {
		return nil
	}
	return multiply(outside, b.product(over, w, matrix, vector))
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
	return b.define(Array{Name: "product", Op: Product, Term: term, Over: w}, b.domainOf(term), over)
}

// softmax normalises a score over each destination's edges. Where all are -Inf, it gives zeros.
func (b *Builder) softmax(score *expr.Expr) *expr.Expr {
	peak := b.Read(b.Add(Array{Name: "highest", Op: Fold, Target: abi.Dst, Term: score, Reducer: abi.Max}))
	power := expr.Exp(expr.Sub(score, expr.Select(expr.Equal(peak, identities[expr.OpMax]), zero, peak)))
	steps := expr.Div(power, expr.Max(b.sumByDst(nil, power), one))
	return b.Read(b.Add(Array{Name: "weight", Op: Softmax, Target: abi.Edge, Term: score, Steps: steps}))
}

// sumByDst adds a term over each destination's edges. The term has the indices of a definition.
func (b *Builder) sumByDst(widths []*Width, term *expr.Expr) *expr.Expr {
	return b.Whole(b.Add(Array{Name: "total", Op: Fold, Target: abi.Dst, Widths: widths, Term: term}))
}
