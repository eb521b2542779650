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
		case expr.OpLog2:
			return log2(n.Args[0])
		case expr.OpLog10:
			return p.log10(n.Args[0])
		case expr.OpExp2:
			return p.exp2(n.Args[0])
		case expr.OpErf:
			return p.erf(n.Args[0])
		case expr.OpErfc:
			return p.erfc(n.Args[0])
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
