package series

import (
	"math"

	"github.com/edgewise/edgewise/internal/core/expr"
)

// alternating returns so many coefficients, of which the first is negative.
func alternating(count int, size func(n int) float64) (coefficients []float64) {
	for n := 1; n <= count; n++ {
		coefficients = append(coefficients, size(n)*float64(1-n%2*2))
	}
	return coefficients
}

func factorial(n int) float64 {
	if n == 0 {
		return 1
	}
	return float64(n) * factorial(n-1)
}

// oddSeries is x + c[0]*x³ + c[1]*x⁵ + ..., whose first term is exact.
func oddSeries(x *expr.Expr, coefficients []float64) *expr.Expr {
	square := expr.Mul(x, x)
	return expr.AddProduct(x, expr.Mul(x, square), expr.Polynomial(square, coefficients))
}

// atan2 finds the angle within the first eighth of a turn, and then mirrors it.
func (p precision) atan2(y, x *expr.Expr) *expr.Expr {
	rise, run := expr.Abs(y), expr.Abs(x)
	long := expr.Max(rise, run)
	slope := expr.Select(expr.Equal(rise, run), one, expr.Div(expr.Min(rise, run), long))
	slope = expr.Select(expr.Equal(long, zero), zero, slope)

	// The series is slow for a steep slope, which is therefore taken from the diagonal.
	isSteep := expr.Less(half, slope)
	slope = expr.Select(isSteep, expr.Div(expr.Sub(slope, one), expr.Add(slope, one)), slope)
	angle := oddSeries(slope, alternating(p.terms(10, 24), func(n int) float64 { return 1 / float64(2*n+1) }))
	angle = expr.Add(angle, expr.Select(isSteep, expr.Const(math.Pi/4), zero))

	angle = expr.Select(expr.Less(run, rise), expr.Sub(expr.Const(math.Pi/2), angle), angle)
	angle = expr.Select(expr.Less(expr.CopySign(one, x), zero), expr.Sub(expr.Const(math.Pi), angle), angle)
	return expr.CopySign(angle, y)
}
