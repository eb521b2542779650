package einsum

import (
	"math"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/expr"
)

var (
	unaryValues = map[expr.Op]func(float64) float64{
		expr.OpNeg: func(x float64) float64 { return -x }, expr.OpAbs: math.Abs,
		expr.OpSqrt: math.Sqrt, expr.OpFlatSqrt: math.Sqrt, expr.OpFloor: math.Floor, expr.OpRound: math.Round,
		expr.OpExp: abi.Exp[float64], expr.OpExp2: abi.Exp2[float64], expr.OpFullExpm1: math.Expm1,
		expr.OpLog: abi.Log[float64], expr.OpLog2: abi.Log2[float64], expr.OpLog10: abi.Log10[float64],
		expr.OpLog1p: math.Log1p, expr.OpSin: abi.Sin[float64], expr.OpCos: abi.Cos[float64],
		expr.OpTanh: math.Tanh, expr.OpAcosh: math.Acosh, expr.OpErf: math.Erf, expr.OpErfc: math.Erfc,
		expr.OpSigmoid:  func(x float64) float64 { return 1 / (1 + math.Exp(-x)) },
		expr.OpSoftplus: func(x float64) float64 { return max(x, 0) + math.Log1p(math.Exp(-math.Abs(x))) },
	}
	binaryValues = map[expr.Op]func(a, b float64) float64{
		expr.OpAdd: func(a, b float64) float64 { return a + b },
		expr.OpSub: func(a, b float64) float64 { return a - b },
		expr.OpMul: func(a, b float64) float64 { return a * b },
		expr.OpDiv: func(a, b float64) float64 { return a / b },
		expr.OpMax: math.Max, expr.OpMin: math.Min, expr.OpHypot: math.Hypot, expr.OpAtan2: math.Atan2,
		expr.OpPow: abi.Pow[float64],
	}
	identities = map[expr.Op]*expr.Expr{
		expr.OpMul: one, expr.OpMax: expr.Const(math.Inf(-1)), expr.OpMin: expr.Const(math.Inf(1)),
	}
)

// Simplify works out a node of constants, which the emitters would not compile, and skips an operation with its
// identity. Zero is not quite the identity of a sum, since it turns -0 into 0; see [WithoutZeros].
func Simplify(e *expr.Expr) *expr.Expr {
	switch identity := identities[e.Op]; {
	case unaryValues[e.Op] != nil && ofConstants(e):
		return expr.Const(unaryValues[e.Op](e.Args[0].Value))
	case binaryValues[e.Op] != nil && ofConstants(e):
		return expr.Const(binaryValues[e.Op](e.Args[0].Value, e.Args[1].Value))
	case identity != nil && e.Args[0].Same(identity):
		return e.Args[1]
	case identity != nil && e.Args[1].Same(identity):
		return e.Args[0]
	case e.Op == expr.OpNeg && e.Args[0].Op == expr.OpNeg:
		return e.Args[0].Args[0]
	case e.Op != expr.OpSelect:
		return e
	case e.Args[1].Same(e.Args[2]) || ofConstants(e.Args[0]) && holds(e.Args[0]):
		return e.Args[1]
	case ofConstants(e.Args[0]):
		return e.Args[2]
	}
	return e
}

func ofConstants(e *expr.Expr) bool {
	return e.Args[0].Op == expr.OpConst && e.Args[len(e.Args)-1].Op == expr.OpConst
}

func holds(condition *expr.Expr) bool {
	a, b := condition.Args[0].Value, condition.Args[1].Value
	return map[expr.Op]bool{expr.OpEqual: a == b, expr.OpLess: a < b, expr.OpExceeds: !(a <= b)}[condition.Op]
}

// WithoutZeros skips the additions of zero, except under Atan2, where the sign of a zero changes the angle.
func WithoutZeros(term *expr.Expr) *expr.Expr {
	isUnderAtan2 := map[string]bool{}
	for _, n := range expr.Nodes(term.Find(expr.OpAtan2)...) {
		isUnderAtan2[n.String()] = true
	}
	return term.Rewrite(func(n *expr.Expr) *expr.Expr {
		if n.Op != expr.OpAdd || isUnderAtan2[n.String()] {
			return n
		}
		return add(n.Args[0], n.Args[1])
	})
}

// add is for the sums that the compiler makes, whose zeros have no sign to keep.
func add(a, b *expr.Expr) *expr.Expr {
	switch {
	case a.Same(zero):
		return b
	case b.Same(zero):
		return a
	}
	return Simplify(expr.Add(a, b))
}

func multiply(a, b *expr.Expr) *expr.Expr { return Simplify(expr.Mul(a, b)) }
func negate(a *expr.Expr) *expr.Expr      { return Simplify(expr.Neg(a)) }
