package series

import (
	"math"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/expr"
)

// ExpandElementary takes the result of [Expand], and expands exp and log too, for a machine that lacks them.
func ExpandElementary(e *expr.Expr, t dtype.Type) *expr.Expr {
	p := precision(t == dtype.F64)
	return e.Rewrite(func(n *expr.Expr) *expr.Expr {
		switch n.Op {
		case expr.OpExp:
			r, power := p.reduceExponent(n.Args[0])
			return expr.Ldexp(expr.Polynomial(r, p.exponentialTerms(1)), power)
		case expr.OpExpm1:
			return p.smallExpm1(n.Args[0])
		case expr.OpLog:
			return p.log(n.Args[0])
		default:
			return n
		}
	})
}

// reduceExponent writes x as n*ln2 + r, after clamping it to where e^x is neither 0 nor infinite.
func (p precision) reduceExponent(x *expr.Expr) (r, n *expr.Expr) {
	ln2 := p.ln2()
	x = clamp(x, p.exponentLimit()*math.Ln2)
	n = expr.Floor(expr.AddProduct(half, x, expr.Const(math.Log2E)))
	r = expr.AddProduct(x, n, expr.Const(-ln2.high.Value))
	return expr.AddProduct(r, n, expr.Const(-ln2.low.Value)), n
}

// smallExpm1 is 2^n (e^r - 1) + (2^n - 1), for an x whose 2^n is finite.
func (p precision) smallExpm1(x *expr.Expr) *expr.Expr {
	r, n := p.reduceExponent(x)
	small := expr.AddProduct(r, expr.Mul(r, r), expr.Polynomial(r, p.exponentialTerms(1)[2:]))
	power := expr.Ldexp(one, n)
	return expr.AddProduct(expr.Sub(power, one), power, small)
}

func (p precision) log(x *expr.Expr) *expr.Expr {
	special := expr.Select(expr.Less(x, zero), notANumber, x)
	special = expr.Select(expr.Equal(x, zero), expr.Const(math.Inf(-1)), special)
	return expr.Select(expr.And(expr.Less(zero, x), expr.Less(x, infinity)), p.preciseLog(x).high, special)
}
