// Package series expands the functions of package math into what a vector machine computes.
package series

import (
	"math"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/expr"
)

// Expand returns the expression with only arithmetic, exp, log, sin and cos, to the precision of a wide type.
func Expand(e *expr.Expr, t dtype.Type) *expr.Expr {
	p := precision(t == dtype.F64)
	return e.Rewrite(p.shareLogarithm).Rewrite(func(n *expr.Expr) *expr.Expr {
		switch n.Op {
		case expr.OpSin:
			return keepingZero(n.Args[0], n)
		case expr.OpLog1p:
			return log1p(n.Args[0])
		case expr.OpSmallLog1p:
			return p.smallLog1p(n.Args[0])
		case expr.OpFullExpm1:
			return expm1(n.Args[0])
		case expr.OpLog2:
			return p.log2(n.Args[0])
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
			return p.power(n.Args[0], n.Args[1])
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
