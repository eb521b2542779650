package einsum

import "github.com/edgewise/edgewise/internal/core/expr"

// This file takes a gradient through a matrix times a vector.

// The indices of a Product's term.
const row, column Index = 0, 1

// outer is what one edge adds to a matrix's gradient: the gradient of a product times that product's vector.
type outer struct {
	matrix       Element
	rows         *Width
	grad, vector *expr.Expr
}

// throughProduct goes back by the transposed matrix, whose own gradient is an outer product.
func (b *backward) throughProduct(a *Array, grad *expr.Expr) {
	matrix, vector := a.Term.Args[0], a.Term.Args[1]
	back := b.Substitute(b.product(row, a.Widths[0], matrix, grad), []Index{column}, []Index{row})
	back = b.unlessMasked(grad, a.Widths[0], back)
	b.spread(b.Substitute(vector, []Index{column}, []Index{row}), []*Width{a.Over}, back, nil)
	b.addOuter(outer{b.Element(matrix), a.Widths[0], grad, vector})
}

// addOuter joins g⊗a and -g⊗b into g⊗(a - b), so that large columns cancel before the edges are added up.
func (b *backward) addOuter(next outer) {
	all := b.outers[next.matrix.Array]
	for i, old := range all {
		sign := relativeSign(next.grad, old.grad)
		if sign != nil && old.matrix.At[0] == next.matrix.At[0] {
			all[i].vector = add(old.vector, sign(next.vector))
			return
		}
	}
	b.outers[next.matrix.Array] = append(all, next)
}

// outerTerm returns the outer product with the indices of the matrix's own array.
func (b *backward) outerTerm(o outer) *expr.Expr {
	vector := b.unlessMasked(o.grad, o.rows, o.vector)
	if o.matrix.At[0] == row {
		return expr.Mul(o.grad, vector)
	}
	return b.Substitute(expr.Mul(vector, o.grad), o.matrix.At, Counting(2))
}

// unlessMasked returns e, or zero on an edge that has no gradient and so must pass on no infinities.
func (b *backward) unlessMasked(grad *expr.Expr, rows *Width, e *expr.Expr) *expr.Expr {
	if !b.isMasked(grad) {
		return e
	}
	return expr.Select(expr.Equal(b.Sum(row, rows, expr.Abs(grad)), zero), zero, e)
}
