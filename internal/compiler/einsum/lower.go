package einsum

import (
	"math"

	"github.com/edgewise/edgewise/internal/core/expr"
)

// lower rewrites a term for the emitters, once no more derivatives will be taken.
func lower(term *expr.Expr) *expr.Expr {
	return term.Rewrite(Simplify).Rewrite(MultiplyOut).Lower().Rewrite(Simplify)
}

// MultiplyOut replaces a power whose exponent is a small multiple of a half. It returns any other node as it is.
func MultiplyOut(e *expr.Expr) *expr.Expr {
	const largest = 16
	if e.Op != expr.OpPow || e.Args[1].Op != expr.OpConst || ofConstants(e) {
		return e
	}
	x, exponent := e.Args[0], e.Args[1].Value
	whole, fraction := math.Modf(math.Abs(exponent))
	if whole > largest || fraction != 0 && fraction != 0.5 {
		return e
	}
	result := one
	if fraction != 0 {
		result = expr.FlatSqrt(x)
	}
	for range int(whole) {
		result = multiply(result, x)
	}
	if exponent < 0 {
		return expr.Div(one, result)
	}
	return result
}
