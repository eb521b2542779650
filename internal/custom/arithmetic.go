package custom

import (
	"go/token"
	"math"

	"github.com/edgewise/edgewise/internal/expr"
)

// These build nodes as package expr does, but work out those of constants, which the emitters would not compile.

var zero, one = expr.Const(0), expr.Const(1)

func isConst(e *expr.Expr) bool { return e.Op == expr.OpConst }

type unary struct {
	node  func(*expr.Expr) *expr.Expr
	exact func(float64) float64
}

func (u unary) of(x *expr.Expr) *expr.Expr {
	if isConst(x) {
		return expr.Const(u.exact(x.Value))
	}
	return u.node(x)
}

type binary struct {
	node  func(a, b *expr.Expr) *expr.Expr
	exact func(a, b float64) float64
}

func (op binary) of(a, b *expr.Expr) *expr.Expr {
	if isConst(a) && isConst(b) {
		return expr.Const(op.exact(a.Value, b.Value))
	}
	return op.node(a, b)
}

var (
	negative = unary{negate, func(x float64) float64 { return -x }}
	root     = unary{expr.Sqrt, math.Sqrt}
	greatest = binary{expr.Max, math.Max}
	least    = binary{expr.Min, math.Min}

	operators = map[token.Token]binary{
		token.ADD: {add, func(a, b float64) float64 { return a + b }},
		token.SUB: {expr.Sub, func(a, b float64) float64 { return a - b }},
		token.MUL: {multiply, func(a, b float64) float64 { return a * b }},
		token.QUO: {divide, func(a, b float64) float64 { return a / b }},
	}
	mathUnary  = map[string]unary{"Abs": {expr.Abs, math.Abs}, "Sqrt": root, "Exp": {expr.Exp, math.Exp}, "Log": {expr.Log, math.Log}, "Tanh": {expr.Tanh, math.Tanh}}
	mathBinary = map[string]binary{"Max": greatest, "Min": least}
)

func negate(x *expr.Expr) *expr.Expr {
	if x.Op == expr.OpNeg {
		return x.Args[0]
	}
	return expr.Neg(x)
}

// without skips an operation with its identity.
func without(identity *expr.Expr, node func(a, b *expr.Expr) *expr.Expr, a, b *expr.Expr) *expr.Expr {
	switch {
	case a.Same(identity):
		return b
	case b.Same(identity):
		return a
	}
	return node(a, b)
}

func add(a, b *expr.Expr) *expr.Expr      { return without(zero, expr.Add, a, b) }
func multiply(a, b *expr.Expr) *expr.Expr { return without(one, expr.Mul, a, b) }

// divide recognises a sigmoid, whose derivative as a quotient would be NaN where the power overflows.
func divide(a, b *expr.Expr) *expr.Expr {
	for i := 0; b.Op == expr.OpAdd && i < 2; i++ {
		if power := b.Args[i]; power.Op == expr.OpExp && b.Args[1-i].Same(one) {
			return multiply(a, expr.Sigmoid(negate(power.Args[0])))
		}
	}
	return expr.Div(a, b)
}

// power takes an exponent that is a small multiple of a half.
func power(x *expr.Expr, exponent float64) (result *expr.Expr, ok bool) {
	const largest = 16
	whole, fraction := math.Modf(math.Abs(exponent))
	if valid := whole <= largest && (fraction == 0 || fraction == 0.5); !valid {
		return nil, false
	}
	if result = one; fraction != 0 {
		result = root.of(x)
	}
	for range int(whole) {
		result = operators[token.MUL].of(result, x)
	}
	if exponent < 0 {
		result = operators[token.QUO].of(one, result)
	}
	return result, true
}

// compare follows Go on NaN: only != holds.
func compare(op token.Token, a, b *expr.Expr) func(yes, no *expr.Expr) *expr.Expr {
	if op == token.GTR || op == token.GEQ {
		a, b = b, a
	}
	test, holds, negated := expr.Less(a, b), a.Value < b.Value, false
	switch op {
	case token.LEQ, token.GEQ:
		test, holds, negated = expr.Exceeds(a, b), a.Value > b.Value || math.IsNaN(a.Value) || math.IsNaN(b.Value), true
	case token.EQL, token.NEQ:
		test, holds, negated = expr.Equal(a, b), a.Value == b.Value, op == token.NEQ
	default:
	}
	return func(yes, no *expr.Expr) *expr.Expr {
		if negated {
			yes, no = no, yes
		}
		switch known := isConst(a) && isConst(b); {
		case yes.Same(no) || known && holds:
			return yes
		case known:
			return no
		}
		return expr.Select(test, yes, no)
	}
}

func always(holds bool) truth {
	return truth{uniform: true, choose: func(yes, no *expr.Expr) *expr.Expr { return map[bool]*expr.Expr{true: yes, false: no}[holds] }}
}
