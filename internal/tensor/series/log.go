package series

import (
	"math"

	"github.com/edgewise/edgewise/internal/core/expr"
)

// splitNearOne returns a positive, finite x as m * 2^n, with m between √½ and √2.
func (p precision) splitNearOne(x *expr.Expr) (m, n *expr.Expr) {
	if p.isNormal(x) {
		return expr.Mantissa(x), expr.Exponent(x)
	}
	const lift = 64
	isSubnormal := expr.Less(x, expr.Const(p.smallestNormal()))
	normal := expr.Select(isSubnormal, expr.Mul(x, expr.Const(1<<lift)), x)
	return expr.Mantissa(normal), expr.Sub(expr.Exponent(normal), expr.Select(isSubnormal, expr.Const(lift), zero))
}

func (p precision) smallestNormal() float64 { return math.Ldexp(1, -p.terms(126, 1022)) }

// isNormal reports whether x can be neither negative, 0 nor subnormal, as with max(x, 0) + 1e-7.
func (p precision) isNormal(x *expr.Expr) bool { return lowerBound(x) >= p.smallestNormal() }

// lowerBound returns a number that is not negative and that x never falls below, or -Inf if it knows of none.
// Negative numbers are left out, since they could cancel in a sum with other rounding than here.
func lowerBound(x *expr.Expr) float64 {
	switch {
	case x.Op == expr.OpConst && x.Value >= 0:
		return x.Value
	case x.Op == expr.OpAbs:
		return 0
	case x.Op == expr.OpMax:
		return max(lowerBound(x.Args[0]), lowerBound(x.Args[1]))
	case x.Op == expr.OpAdd:
		return lowerBoundOfSum(lowerBound(x.Args[0]), lowerBound(x.Args[1]))
	default:
		return math.Inf(-1)
	}
}

// lowerBoundOfSum takes the greater term, which rounding cannot undercut.
func lowerBoundOfSum(a, b float64) float64 {
	if min(a, b) < 0 {
		return math.Inf(-1)
	}
	return max(a, b)
}

// splitLog returns the logarithm of x as rest + n*ln2, where n is an integer. The special cases are in rest.
func (p precision) splitLog(x *expr.Expr) (rest, n *expr.Expr) {
	m, n := p.splitNearOne(x)
	isOrdinary := expr.And(expr.Less(zero, x), expr.Less(x, infinity))
	return expr.Log(expr.Select(isOrdinary, m, x)), n
}

func (p precision) log2(x *expr.Expr) *expr.Expr {
	rest, n := p.splitLog(x)
	return expr.AddProduct(n, rest, expr.Const(math.Log2E))
}

// log10 adds its largest term last. The errors before that are too small to move a power of ten off its integer.
func (p precision) log10(x *expr.Expr) *expr.Expr {
	const log10Of2, high = math.Ln2 / math.Ln10, 0x1.34413509f79ffp-2
	unit := p.constant(high, log10Of2-high)
	rest, n := p.splitLog(x)
	small := expr.AddProduct(expr.Mul(n, unit.low), rest, expr.Const(math.Log10E))
	return expr.AddProduct(small, n, unit.high)
}

// log1p adds back, to the first order, what rounding 1 + x has lost.
func log1p(x *expr.Expr) *expr.Expr {
	sum := expr.Add(x, one)
	lost := expr.Sub(x, expr.Sub(sum, one))
	isInexact := expr.Less(zero, expr.Abs(lost)) // An infinite sum makes this false too.
	return keepingZero(x, expr.Add(expr.Log(sum), expr.Select(isInexact, expr.Div(lost, sum), zero)))
}

// smallLog1p is 2 atanh(s) for s = x / (2 + x), which is at most a third.
// Since 2s = x - sx, the first term needs no rounding.
func (p precision) smallLog1p(x *expr.Expr) *expr.Expr {
	coefficients := make([]float64, p.terms(6, 15))
	for i := range coefficients {
		coefficients[i] = 2 / float64(2*i+3)
	}
	s := expr.Div(x, expr.Add(x, two))
	square := expr.Mul(s, s)
	return expr.AddProduct(x, s, expr.Sub(expr.Mul(square, expr.Polynomial(square, coefficients)), x))
}

// acosh is log1p(t + √(2t + t²)) for t = x - 1, or where that could overflow log(x) + log(2).
func acosh(x *expr.Expr) *expr.Expr {
	t := expr.Sub(x, one)
	isLarge := expr.Less(expr.Const(1<<28), x)
	near := expr.Add(t, expr.Sqrt(expr.AddProduct(expr.Add(t, t), t, t)))
	value := expr.Add(log1p(expr.Select(isLarge, t, near)), expr.Select(isLarge, expr.Const(math.Ln2), zero))
	return expr.Select(expr.Less(x, one), notANumber, value)
}
