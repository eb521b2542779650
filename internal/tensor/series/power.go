package series

import (
	"math"

	"github.com/edgewise/edgewise/internal/core/expr"
)

// power is e^(y log |x|), with the special cases of math.Pow.
func (p precision) power(x, y *expr.Expr) *expr.Expr {
	if p.isNormal(x) {
		return p.positivePower(x, y)
	}
	size := expr.Abs(x)
	sign := expr.CopySign(one, expr.Select(isOdd(y), x, zero))
	isNegative := expr.And(expr.Less(x, zero), expr.Less(size, infinity))
	sign = expr.Select(expr.And(isNegative, expr.Exceeds(y, expr.Floor(y))), notANumber, sign)
	return expr.Mul(p.positivePower(size, y), sign)
}

func isOdd(n *expr.Expr) *expr.Expr {
	halved := expr.Mul(n, half)
	return expr.Equal(expr.Sub(halved, expr.Floor(halved)), half)
}

// shareLogarithm takes the logarithm in x^y * log(x), a power's slope by its exponent, from the power's own series.
// It returns any other node as it is.
func (p precision) shareLogarithm(e *expr.Expr) *expr.Expr {
	if e.Op != expr.OpMul {
		return e
	}
	power, logarithm := e.Args[0], e.Args[1]
	if power.Op != expr.OpPow {
		power, logarithm = logarithm, power
	}
	if power.Op != expr.OpPow || !logarithm.Same(expr.Log(power.Args[0])) {
		return e
	}
	x := power.Args[0]
	if p.isNormal(x) {
		return expr.Mul(power, p.positiveLog(x).high)
	}
	return expr.Mul(power, expr.Select(expr.Less(x, zero), notANumber, p.positiveLog(expr.Abs(x)).high))
}

// positiveLog is preciseLog for any x that is not negative. The special cases are in the high part.
func (p precision) positiveLog(x *expr.Expr) doubleFloat {
	logarithm := p.preciseLog(x)
	logarithm.high = expr.Select(expr.Less(x, infinity), logarithm.high, x)
	if !p.isNormal(x) {
		logarithm.high = expr.Select(expr.Equal(x, zero), expr.Const(math.Inf(-1)), logarithm.high)
	}
	return logarithm
}

// positivePower keeps y log x as a double-float, since its absolute error becomes the relative error of the result.
func (p precision) positivePower(x, y *expr.Expr) *expr.Expr {
	logarithm := p.positiveLog(x)
	// 1^y and x^0 are 1, even if the other argument is infinite or NaN.
	y = expr.Select(expr.Equal(x, one), zero, y)
	high := expr.Select(expr.Equal(y, zero), zero, logarithm.high)

	product := twoProduct(high, y)
	low := expr.AddProduct(product.low, y, logarithm.low)

	// Out of range, the low part could be large or NaN.
	bounded := clamp(product.high, p.exponentLimit()*math.Ln2)
	return p.preciseExp(doubleFloat{bounded, expr.Select(expr.Equal(bounded, product.high), low, zero)})
}

// preciseLog is the logarithm of a positive, finite x, with about 11 bits more than the type has:
//
//	n*ln2 + u + u³/12 + u⁵/80 + ..., where x = m * 2^n and u = 2(m - 1) / (m + 1)
//
// The terms up to the cube are double-floats.
func (p precision) preciseLog(x *expr.Expr) doubleFloat {
	m, n := p.splitNearOne(x)
	f := expr.Sub(m, one)
	inverse := expr.Div(two, expr.Add(m, one))
	u := expr.Mul(f, inverse)
	uLow := expr.Mul(expr.AddProduct(expr.Sub(f, u), u, expr.Mul(f, expr.Const(-0.5))), inverse)

	square := twoProduct(u, u)
	cube := twoProduct(square.high, u)
	const twelfth = 0x1.5555555555555p-4
	factor := p.constant(twelfth, 1.0/12-twelfth)
	sum := addProduct(u, cube.high, factor.high)
	ln2 := p.ln2()
	total := addToProduct(n, ln2.high, sum.high)

	// The series' slope times uLow makes up for the rounding of u.
	slope := expr.Polynomial(square.high, []float64{1, 1.0 / 4, 1.0 / 16})
	low := expr.Add(expr.AddProduct(expr.Mul(n, ln2.low), uLow, slope), sum.low)
	low = expr.AddProduct(low, expr.AddProduct(cube.low, square.low, u), factor.high)
	coefficients := []float64{factor.low.Value}
	for k := 2; k <= p.terms(5, 11); k++ {
		coefficients = append(coefficients, math.Ldexp(1/float64(2*k+1), -2*k))
	}
	low = expr.AddProduct(low, cube.high, expr.Polynomial(square.high, coefficients))
	return fastTwoSum(total.high, expr.Add(low, total.low))
}
