package series

import (
	"math"

	"github.com/edgewise/edgewise/internal/core/expr"
)

// clamp keeps x within ±limit, and a NaN as it is.
func clamp(x *expr.Expr, limit float64) *expr.Expr {
	return expr.Min(expr.Max(x, expr.Const(-limit)), expr.Const(limit))
}

// exponentLimit is an n for which 2^n overflows and 2^-n rounds to zero.
func (p precision) exponentLimit() float64 { return float64(p.terms(152, 1077)) }

// exponentialTerms returns Taylor's coefficients of e^(rate*x), for a product within ±ln(2)/2.
func (p precision) exponentialTerms(rate float64) []float64 {
	coefficients := []float64{1}
	for n := range p.terms(7, 13) {
		coefficients = append(coefficients, coefficients[n]*rate/float64(n+1))
	}
	return coefficients
}

func (p precision) exp2(x *expr.Expr) *expr.Expr {
	x = clamp(x, p.exponentLimit())
	n := expr.Floor(expr.Add(x, half))
	return expr.Ldexp(expr.Polynomial(expr.Sub(x, n), p.exponentialTerms(math.Ln2)), n)
}

// preciseExp is e^x. Its error before the last rounding is well under half an ulp, so a result that the type
// holds comes out exact. The high part of x must be within exponentLimit * ln(2).
func (p precision) preciseExp(x doubleFloat) *expr.Expr {
	ln2 := p.ln2()
	n := expr.Floor(expr.AddProduct(half, x.high, expr.Const(math.Log2E)))
	r := expr.AddProduct(x.high, n, expr.Const(-ln2.high.Value))
	rLow := expr.AddProduct(x.low, n, expr.Const(-ln2.low.Value))

	linear := fastTwoSum(one, r)
	tail := expr.AddProduct(linear.low, expr.Mul(r, r), expr.Polynomial(r, p.exponentialTerms(1)[2:]))
	// Arguments are computed from the left. With rLow first, its inputs do not wait in registers.
	correction := expr.Mul(rLow, expr.Add(linear.high, tail))
	return expr.Ldexp(expr.Add(expr.Add(correction, tail), linear.high), n)
}

// expm1 keeps the power of two inside the machine's own from overflowing.
func expm1(x *expr.Expr) *expr.Expr {
	const dwarfsOne = 40
	return keepingZero(x, expr.Select(expr.Less(expr.Const(dwarfsOne), x), expr.Exp(x), expr.Expm1(x)))
}
