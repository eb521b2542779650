package expr

import (
	"math"
	"slices"
)

// This file computes formulas in float64, one number at a time.

// Apply computes an op that has arguments and does not contract. A condition gives 1 or 0.
func (o Op) Apply(args ...float64) float64 {
	switch info := &ops[o]; info.arity {
	case 1:
		return info.unary(args[0])
	case 2:
		return info.binary(args[0], args[1])
	case 3:
		return info.ternary(args[0], args[1], args[2])
	default:
		return horner(args[0], args[1:])
	}
}

// Fold returns the constant that a node of constants computes. It returns any other node as it is.
// A condition is not folded on its own, but a Select whose condition compares constants gives the side that is taken.
func (e *Expr) Fold() *Expr {
	switch {
	case e.Op == OpSelect && e.Args[0].hasOnlyConstants():
		if e.Args[0].Evaluate(nil) != 0 {
			return e.Args[1]
		}
		return e.Args[2]
	case e.hasOnlyConstants() && !e.Op.IsCondition() && !e.Op.Contracts():
		return Const(e.Evaluate(nil))
	}
	return e
}

func (e *Expr) hasOnlyConstants() bool {
	return len(e.Args) > 0 && !slices.ContainsFunc(e.Args, func(arg *Expr) bool { return arg.Op != OpConst })
}

// Evaluate computes a formula for a run of one column, given the values of its variables by name.
func (e *Expr) Evaluate(variables map[string]float64) float64 {
	values := map[string]float64{}
	for _, n := range Nodes(e) {
		args := make([]float64, len(n.Args))
		for i, arg := range n.Args {
			args[i] = values[arg.text]
		}
		switch {
		case n.Op == OpVar:
			values[n.text] = variables[n.Name]
		case n.Op == OpConst:
			values[n.text] = n.Value
		case n.Op.Contracts():
			values[n.text] = args[0]
		default:
			values[n.text] = n.Op.Apply(args...)
		}
	}
	return values[e.text]
}

func negative(a float64) float64      { return -a }
func sum(a, b float64) float64        { return a + b }
func difference(a, b float64) float64 { return a - b }
func product(a, b float64) float64    { return a * b }
func quotient(a, b float64) float64   { return a / b }

func isEqual(a, b float64) float64 { return truthValue(a == b) }
func isLess(a, b float64) float64  { return truthValue(a < b) }
func exceeds(a, b float64) float64 { return 1 - truthValue(a <= b) }

func truthValue(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

func selectValue(truth, yes, no float64) float64 {
	if truth != 0 {
		return yes
	}
	return no
}

func sigmoidValue(a float64) float64  { return 1 / (1 + math.Exp(-a)) }
func softplusValue(a float64) float64 { return max(a, 0) + math.Log1p(math.Exp(-math.Abs(a))) }

func eluValue(a, alpha float64) float64 {
	if a > 0 {
		return a
	}
	return math.Expm1(a) * alpha
}

func leakyValue(a, b, slope float64) float64 {
	switch {
	case exceeds(a, 0) != 0:
		return b
	case slope == 0:
		return 0
	}
	return b * slope
}

func addProductValue(sum, a, b float64) float64 { return math.FMA(a, b, sum) }
func ldexpValue(a, n float64) float64           { return math.Ldexp(a, int(n)) }

const mantissaBits = 52

// sqrtHalfBits are the bits of √½. With them subtracted, a number's exponent field counts from √½.
const sqrtHalfBits = 0x3fe6a09e667f3bcd

func mantissaValue(a float64) float64 {
	return math.Float64frombits((math.Float64bits(a)-sqrtHalfBits)&(1<<mantissaBits-1) + sqrtHalfBits)
}

func exponentValue(a float64) float64 {
	return float64(int64(math.Float64bits(a)-sqrtHalfBits) >> mantissaBits)
}

func horner(x float64, coefficients []float64) float64 {
	last := len(coefficients) - 1
	value := coefficients[last]
	for _, c := range slices.Backward(coefficients[:last]) {
		value = math.FMA(value, x, c)
	}
	return value
}
