package series

import (
	"math"

	"github.com/edgewise/edgewise/internal/core/expr"
)

// quarterTurn returns three numbers of the type that add up to π/2.
func (p precision) quarterTurn() [3]float64 {
	if p {
		return [3]float64{0x1.921fb54442d18p0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110}
	}
	const first, second = 0x1.921fb6p0, -0x1.777a5cp-25
	return [3]float64{first, second, math.Pi/2 - first - second}
}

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

// sine is that of x plus some quarter turns. It takes the nearest whole quarters off x, and sums Taylor's series of the rest.
func (p precision) sine(x *expr.Expr, quarters float64) *expr.Expr {
	n, rest := expr.Floor(expr.AddProduct(half, x, expr.Const(2/math.Pi))), x
	for _, part := range p.quarterTurn() {
		rest = expr.AddProduct(rest, n, expr.Const(-part))
	}
	// Where neighbouring numbers are a quarter apart, the rest means nothing. This keeps the result between -1 and 1.
	rest = expr.Min(expr.Max(rest, expr.Const(-1.5)), expr.Const(1.5))

	sin := oddSeries(rest, alternating(p.terms(4, 8), func(n int) float64 { return 1 / factorial(2*n+1) }))
	cosTerms := alternating(p.terms(5, 8), func(n int) float64 { return 1 / factorial(2*n) })
	cos := expr.Polynomial(expr.Mul(rest, rest), append([]float64{1}, cosTerms...))
	if quarters != 0 {
		n = expr.Add(n, expr.Const(quarters))
	}
	value := expr.Select(expr.Equal(remainder(n, 2), one), cos, sin)
	return expr.Select(expr.Less(remainder(n, 4), two), value, expr.Neg(value))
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
