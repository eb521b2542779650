package elementwise

import (
	"math"

	"github.com/edgewise/edgewise/internal/core/expr"
)

// This file has the formulas that are more than one node of package expr.

var (
	zero     = expr.Const(0)
	half     = expr.Const(0.5)
	one      = expr.Const(1)
	infinity = expr.Const(math.Inf(1))
)

func times(x *expr.Expr, factor float64) *expr.Expr { return expr.Mul(x, expr.Const(factor)) }

// Indicator is 1 where a condition holds, and 0 elsewhere.
func Indicator(condition *expr.Expr) *expr.Expr { return expr.Select(condition, one, zero) }

// HasSignBit is the condition that x is negative or -0.
func HasSignBit(x *expr.Expr) *expr.Expr { return expr.Less(expr.Add(x, reciprocal(x)), zero) }

func copySign(x, y *expr.Expr) *expr.Expr {
	return expr.Select(HasSignBit(y), expr.Neg(expr.Abs(x)), expr.Abs(x))
}

func reciprocal(x *expr.Expr) *expr.Expr  { return expr.Div(one, x) }
func inverseRoot(x *expr.Expr) *expr.Expr { return reciprocal(expr.Sqrt(x)) }

// truncatedRemainder is the remainder of x / y with the sign of x.
func truncatedRemainder(x, y *expr.Expr) *expr.Expr {
	sign := expr.Select(expr.Less(x, zero), expr.Const(-1), one)
	return expr.Mul(expr.Mod(expr.Mul(x, sign), expr.Abs(y)), sign)
}

// flooredQuotient goes by the exact remainder, since x / y may be rounded up to a whole number.
func flooredQuotient(x, y *expr.Expr) *expr.Expr {
	rest := truncatedRemainder(x, y)
	signedRest := expr.Select(expr.Less(y, zero), expr.Neg(rest), rest)
	quotient := expr.Sub(expr.Div(expr.Sub(x, rest), y), Indicator(expr.Less(signedRest, zero)))
	whole := expr.Floor(quotient)
	whole = expr.Add(whole, Indicator(expr.Less(half, expr.Sub(quotient, whole))))
	return expr.Select(expr.Equal(y, zero), expr.Floor(expr.Div(x, y)), whole)
}

func ceiling(x *expr.Expr) *expr.Expr  { return expr.Neg(expr.Floor(expr.Neg(x))) }
func fraction(x *expr.Expr) *expr.Expr { return expr.Sub(x, truncated(x)) }

func truncated(x *expr.Expr) *expr.Expr {
	return expr.Select(expr.Less(x, zero), ceiling(x), expr.Floor(x))
}

func roundToEven(x *expr.Expr) *expr.Expr {
	isTie := expr.Equal(expr.Sub(x, expr.Floor(x)), half)
	return expr.Select(isTie, times(expr.Round(times(x, 0.5)), 2), expr.Round(x))
}

// timesLog is x log y. It is 0 where x is 0 and the logarithm is not finite, unless y is NaN.
func timesLog(x, y *expr.Expr) *expr.Expr {
	product := expr.Mul(x, expr.Log(y))
	ofZero := expr.Select(expr.Exceeds(y, zero), expr.Select(expr.Equal(y, infinity), zero, product), zero)
	return expr.Select(expr.Equal(x, zero), ofZero, product)
}

// logAddExp needs care only for two equal infinities, whose difference is NaN.
func logAddExp(x, y *expr.Expr) *expr.Expr {
	fromX := expr.Add(x, expr.Softplus(expr.Sub(y, x)))
	fromY := expr.Add(y, expr.Softplus(expr.Sub(x, y)))
	ofEquals := expr.Select(expr.Equal(expr.Abs(x), infinity), x, fromX)
	return expr.Select(expr.Less(x, y), fromY, expr.Select(expr.Equal(x, y), ofEquals, fromX))
}

func tan(x *expr.Expr) *expr.Expr     { return expr.Div(expr.Sin(x), expr.Cos(x)) }
func asin(x *expr.Expr) *expr.Expr    { return expr.Atan2(x, otherLeg(x)) }
func acos(x *expr.Expr) *expr.Expr    { return expr.Atan2(otherLeg(x), x) }
func atan(x *expr.Expr) *expr.Expr    { return expr.Atan2(x, one) }
func radians(x *expr.Expr) *expr.Expr { return times(x, math.Pi/180) }
func degrees(x *expr.Expr) *expr.Expr { return times(x, 180/math.Pi) }

// otherLeg is √(1 - x²), in a form that keeps its digits near 1.
func otherLeg(x *expr.Expr) *expr.Expr {
	return expr.Sqrt(expr.Mul(expr.Sub(one, x), expr.Add(one, x)))
}

func sinc(x *expr.Expr) *expr.Expr {
	angle := times(x, math.Pi)
	return expr.Select(expr.Equal(x, zero), one, expr.Div(expr.Sin(angle), angle))
}

func sinh(x *expr.Expr) *expr.Expr {
	signedHalf := expr.Select(expr.Less(x, zero), expr.Const(-0.5), half)
	return hyperbolic(x, expr.Sub(expr.FullExpm1(x), expr.FullExpm1(expr.Neg(x))), signedHalf)
}

func cosh(x *expr.Expr) *expr.Expr {
	return hyperbolic(x, expr.Add(expr.Exp(x), expr.Exp(expr.Neg(x))), half)
}

// hyperbolic is half of doubled for an ordinary x. For a large x it multiplies e^|x| by the factor in two steps,
// since half of that power is finite for a little longer than the power itself.
func hyperbolic(x, doubled, factor *expr.Expr) *expr.Expr {
	root := expr.Exp(times(expr.Abs(x), 0.5))
	far := expr.Mul(expr.Mul(root, factor), root)
	return expr.Select(expr.Less(expr.Const(40), expr.Abs(x)), far, times(doubled, 0.5))
}

func asinh(x *expr.Expr) *expr.Expr {
	return expr.Select(expr.Less(x, zero), expr.Neg(positiveAsinh(expr.Neg(x))), positiveAsinh(x))
}

// positiveAsinh keeps its digits near 0, and does not overflow.
func positiveAsinh(x *expr.Expr) *expr.Expr {
	near := expr.Log1p(expr.Add(x, expr.Mul(x, expr.Div(x, expr.Add(expr.Hypot(x, one), one)))))
	far := expr.Add(expr.Log(x), expr.Const(math.Ln2))
	return expr.Select(expr.Less(expr.Const(1<<28), x), far, near)
}

func atanh(x *expr.Expr) *expr.Expr {
	return times(expr.Sub(expr.Log1p(x), expr.Log1p(expr.Neg(x))), 0.5)
}

func relu(x *expr.Expr) *expr.Expr             { return expr.Max(x, zero) }
func leakyReLU(x, slope *expr.Expr) *expr.Expr { return expr.Leaky(x, x, slope) }
func logSigmoid(x *expr.Expr) *expr.Expr       { return expr.Neg(expr.Softplus(expr.Neg(x))) }
func silu(x *expr.Expr) *expr.Expr             { return expr.Mul(x, expr.Sigmoid(x)) }
func mish(x *expr.Expr) *expr.Expr             { return expr.Mul(x, expr.Tanh(expr.Softplus(x))) }
func hardSwish(x *expr.Expr) *expr.Expr        { return expr.Mul(x, hardSigmoid(x)) }

func celu(x, alpha *expr.Expr) *expr.Expr {
	return expr.Select(expr.Less(zero, x), x, expr.Mul(expr.FullExpm1(expr.Div(x, alpha)), alpha))
}

func selu(x *expr.Expr) *expr.Expr {
	const alpha, scale = 1.6732632423543772, 1.0507009873554805
	return times(expr.ELU(x, expr.Const(alpha)), scale)
}

func tanhGELU(x *expr.Expr) *expr.Expr {
	cube := expr.Mul(expr.Mul(x, x), x)
	inner := times(expr.Add(x, times(cube, 0.044715)), math.Sqrt2/math.SqrtPi)
	return expr.Mul(times(x, 0.5), expr.Add(expr.Tanh(inner), one))
}

func hardSigmoid(x *expr.Expr) *expr.Expr {
	six := expr.Const(6)
	return expr.Div(expr.Min(relu(expr.Add(x, expr.Const(3))), six), six)
}

func hardShrink(x, limit *expr.Expr) *expr.Expr {
	return expr.Select(expr.Exceeds(expr.Abs(x), limit), x, zero)
}

func softShrink(x, limit *expr.Expr) *expr.Expr {
	below := expr.Select(expr.Less(x, expr.Neg(limit)), expr.Add(x, limit), zero)
	return expr.Select(expr.Exceeds(x, limit), expr.Sub(x, limit), below)
}
