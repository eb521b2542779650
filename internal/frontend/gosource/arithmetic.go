package gosource

import (
	"go/token"

	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/tensor/formula"
)

// These build nodes as package expr does, but work out those of constants, which the emitters would not compile.

var zero, one = expr.Const(0), expr.Const(1)

func isConst(e *expr.Expr) bool { return e.Op == expr.OpConst }

type (
	unary  func(*expr.Expr) *expr.Expr
	binary func(a, b *expr.Expr) *expr.Expr
)

func (op unary) of(x *expr.Expr) *expr.Expr     { return formula.Simplify(op(x)) }
func (op binary) of(a, b *expr.Expr) *expr.Expr { return formula.Simplify(op(a, b)) }

var (
	negative, root                 unary  = expr.Neg, expr.FlatSqrt
	add, multiply, greatest, least binary = expr.Add, expr.Mul, expr.Max, expr.Min

	operators = map[token.Token]binary{token.ADD: add, token.SUB: expr.Sub, token.MUL: multiply, token.QUO: divide}
)

// divide recognises a sigmoid, whose derivative as a quotient would be NaN where the power overflows.
func divide(a, b *expr.Expr) *expr.Expr {
	if exponent := exponentBesideOne(b); exponent != nil {
		return multiply.of(a, expr.Sigmoid(negative.of(exponent)))
	}
	return expr.Div(a, b)
}

// compare follows Go on NaN: only != holds.
func compare(op token.Token, a, b *expr.Expr) func(yes, no *expr.Expr) *expr.Expr {
	if op == token.GTR || op == token.GEQ {
		a, b = b, a
	}
	test := expr.Less(a, b)
	negated := false
	switch op {
	case token.LEQ, token.GEQ:
		test = expr.Exceeds(a, b)
		negated = true
	case token.EQL, token.NEQ:
		test = expr.Equal(a, b)
		negated = op == token.NEQ
	default:
	}
	return func(yes, no *expr.Expr) *expr.Expr {
		if negated {
			yes, no = no, yes
		}
		return formula.Simplify(expr.Select(test, yes, no))
	}
}

func always(holds bool) truth {
	return truth{func(yes, no *expr.Expr) *expr.Expr { return map[bool]*expr.Expr{true: yes, false: no}[holds] }}
}
