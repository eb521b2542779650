package formula

import (
	"math"

	"github.com/edgewise/edgewise/internal/core/expr"
)

var zero, one = expr.Const(0), expr.Const(1)

var identities = map[expr.Op]*expr.Expr{
	expr.OpMul: one,
	expr.OpMax: expr.Const(math.Inf(-1)),
	expr.OpMin: expr.Const(math.Inf(1)),
}

// Simplify works out a node of constants, which the emitters would not compile, and skips an operation with its
// identity. Zero is not quite the identity of a sum, since it turns -0 into 0; see [WithoutZeros].
func Simplify(e *expr.Expr) *expr.Expr {
	e = e.Fold()
	identity := identities[e.Op]
	switch {
	case identity != nil && e.Args[0].Same(identity):
		return e.Args[1]
	case identity != nil && e.Args[1].Same(identity):
		return e.Args[0]
	case e.Op == expr.OpNeg && e.Args[0].Op == expr.OpNeg:
		return e.Args[0].Args[0]
	case e.Op == expr.OpSelect && e.Args[1].Same(e.Args[2]):
		return e.Args[1]
	}
	return e
}

// WithoutZeros skips the additions of zero, except under Atan2, where the sign of a zero changes the angle.
func WithoutZeros(term *expr.Expr) *expr.Expr {
	isUnderAtan2 := map[string]bool{}
	for _, n := range expr.Nodes(term.Find(expr.OpAtan2)...) {
		isUnderAtan2[n.String()] = true
	}
	return term.Rewrite(func(n *expr.Expr) *expr.Expr {
		if n.Op != expr.OpAdd || isUnderAtan2[n.String()] {
			return n
		}
		return Add(n.Args[0], n.Args[1])
	})
}

// Add is for the sums that the compiler makes, whose zeros have no sign to keep.
func Add(a, b *expr.Expr) *expr.Expr {
	switch {
	case a.Same(zero):
		return b
	case b.Same(zero):
		return a
	}
	return Simplify(expr.Add(a, b))
}

// Multiply is a * b, simplified.
func Multiply(a, b *expr.Expr) *expr.Expr { return Simplify(expr.Mul(a, b)) }

// Negate is -a, simplified.
func Negate(a *expr.Expr) *expr.Expr { return Simplify(expr.Neg(a)) }
