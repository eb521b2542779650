// Package series expands the functions of package math into what a vector machine computes.
package series

import (
	"math"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/expr"
)

// Expand returns the expression with only arithmetic, exp and log, to the precision of a wide type.
func Expand(e *expr.Expr, t dtype.Type) *expr.Expr {
	p := precision(t == dtype.F64)
	return e.Rewrite(func(n *expr.Expr) *expr.Expr {
		switch n.Op {
		case expr.OpSin:
			return keepingZero(n.Args[0], p.sine(n.Args[0], 0))
		case expr.OpCos:
			return p.sine(n.Args[0], 1)
		case expr.OpLog1p:
			return log1p(n.Args[0])
		case expr.OpSmallLog1p:
			return p.smallLog1p(n.Args[0])
		case expr.OpFullExpm1:
			return expm1(n.Args[0])
		case expr.OpErf:
			return p.erf(n.Args[0])
		case expr.OpAtan2:
			return p.atan2(n.Args[0], n.Args[1])
		case expr.OpAcosh:
			return acosh(n.Args[0])
		case expr.OpRound:
			return round(n.Args[0])
		case expr.OpPow:
			return power(n.Args[0], n.Args[1])
		default:
			return n
		}
	})
}

// precision is true for float64.
type precision bool

func (p precision) terms(single, double int) int {
	if p {
		return double
	}
	return single
}

var (
	zero, half, one, two = expr.Const(0), expr.Const(0.5), expr.Const(1), expr.Const(2)
	infinity, notANumber = expr.Const(math.Inf(1)), expr.Const(math.NaN())
)

// keepingZero is for an odd function, whose formula would lose the sign of -0.
func keepingZero(x, value *expr.Expr) *expr.Expr { return expr.Select(expr.Equal(x, zero), x, value) }

// log1p adds back, to the first order, what rounding 1 + x has lost.
func log1p(x *expr.Expr) *expr.Expr {
	sum := expr.Add(x, one)
	lost := expr.Sub(x, expr.Sub(sum, one))
	isInexact := expr.Less(zero, expr.Abs(lost)) // An infinite sum makes this false too.
	return keepingZero(x, expr.Add(expr.Log(sum), expr.Select(isInexact, expr.Div(lost, sum), zero)))
}

// smallLog1p is 2 atanh(s) for s = x / (2 + x), which is at most a third. Since 2s = x - sx, the first term needs no rounding.
func (p precision) smallLog1p(x *expr.Expr) *expr.Expr {
	coefficients := make([]float64, p.terms(6, 15))
	for i := range coefficients {
		coefficients[i] = 2 / float64(2*i+3)
	}
	s := expr.Div(x, expr.Add(x, two))
	square := expr.Mul(s, s)
	return expr.AddProduct(x, s, expr.Sub(expr.Mul(square, expr.Polynomial(square, coefficients)), x))
}

// expm1 keeps the power of two inside the machine's own from overflowing.
func expm1(x *expr.Expr) *expr.Expr {
	const dwarfsOne = 40
	return keepingZero(x, expr.Select(expr.Less(expr.Const(dwarfsOne), x), expr.Exp(x), expr.Expm1(x)))
}

// acosh is log1p(t + √(2t + t²)) for t = x - 1, or where that could overflow log(x) + log(2).
func acosh(x *expr.Expr) *expr.Expr {
	t, isLarge := expr.Sub(x, one), expr.Less(expr.Const(1<<28), x)
	near := expr.Add(t, expr.Sqrt(expr.AddProduct(expr.Add(t, t), t, t)))
	value := expr.Add(log1p(expr.Select(isLarge, t, near)), expr.Select(isLarge, expr.Const(math.Ln2), zero))
	return expr.Select(expr.Less(x, one), notANumber, value)
}

func round(x *expr.Expr) *expr.Expr {
	whole := expr.Floor(expr.Abs(x))
	return expr.CopySign(expr.Select(expr.Less(expr.Sub(expr.Abs(x), whole), half), whole, expr.Add(whole, one)), x)
}

// remainder returns what is left of an integer after the multiples of a power of two.
func remainder(n *expr.Expr, modulus float64) *expr.Expr {
	return expr.AddProduct(n, expr.Floor(expr.Mul(n, expr.Const(1/modulus))), expr.Const(-modulus))
}

// power is e^(y log |x|), with the special cases of math.Pow.
func power(x, y *expr.Expr) *expr.Expr {
	size := expr.Abs(x)
	value := expr.Select(expr.Equal(size, one), one, expr.Exp(expr.Mul(y, expr.Log(size))))
	value = expr.Select(expr.Equal(remainder(y, 2), one), expr.CopySign(value, x), value)
	isNegative := expr.And(expr.Less(x, zero), expr.Less(size, infinity))
	value = expr.Select(expr.And(isNegative, expr.Exceeds(y, expr.Floor(y))), notANumber, value)
	return expr.Select(expr.Equal(y, zero), one, value)
}
