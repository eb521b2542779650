package formula

import (
	"math"

	"github.com/edgewise/edgewise/internal/core/expr"
)

// expand writes the functions that exist for their derivatives in those that loops have instructions for.
// No derivative may be taken afterwards.
func expand(term *expr.Expr) *expr.Expr {
	term = WithoutZeros(term.Rewrite(Simplify))
	return term.Rewrite(MultiplyOut).Rewrite(exactSigmoidSlope).Lower().Rewrite(Simplify)
}

// MultiplyOut replaces a power whose exponent is a small multiple of a half. It returns any other node as it is.
func MultiplyOut(e *expr.Expr) *expr.Expr {
	const largest = 16
	if e.Op != expr.OpPow || e.Args[1].Op != expr.OpConst || e.Args[0].Op == expr.OpConst {
		return e
	}
	x := e.Args[0]
	exponent := e.Args[1].Value
	whole, fraction := math.Modf(math.Abs(exponent))
	if whole > largest || fraction != 0 && fraction != 0.5 {
		return e
	}
	result := one
	if fraction != 0 {
		result = expr.FlatSqrt(x)
	}
	for range int(whole) {
		result = Multiply(result, x)
	}
	if exponent < 0 {
		return expr.Div(one, result)
	}
	return result
}

// exactSigmoidSlope replaces s(1 - s) for a sigmoid s, in which the difference cancels as s nears 1.
// The new form is t / (t + 1)² with t = e^-|x|, and shares its power with the sigmoid itself.
func exactSigmoidSlope(e *expr.Expr) *expr.Expr {
	if e.Op != expr.OpMul || e.Args[0].Op != expr.OpSigmoid || !e.Args[1].Same(expr.Sub(one, e.Args[0])) {
		return e
	}
	small := expr.Exp(expr.Neg(expr.Abs(e.Args[0].Args[0])))
	sum := expr.Add(small, one)
	return expr.Div(small, expr.Mul(sum, sum))
}
