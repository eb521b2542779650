package expr

import (
	"strconv"
	"strings"
)

// notation is how a node is written: between its arguments if it has a
// precedence, and otherwise as a call.
type notation struct {
	symbol     string
	precedence int
}

var notations = map[Op]notation{
	OpAnd:   {"&&", 1},
	OpEqual: {"==", 2}, OpLess: {"<", 2},
	OpAdd: {"+", 3}, OpSub: {"-", 3},
	OpMul: {"*", 4}, OpDiv: {"/", 4},
	OpNeg: {symbol: "neg"}, OpMax: {symbol: "max"}, OpMin: {symbol: "min"}, OpExp: {symbol: "exp"},
	OpMod: {symbol: "mod"}, OpAbs: {symbol: "abs"}, OpSqrt: {symbol: "sqrt"}, OpExpm1: {symbol: "expm1"}, OpLog: {symbol: "log"},
	OpSigmoid: {symbol: "sigmoid"}, OpTanh: {symbol: "tanh"}, OpFlatSqrt: {symbol: "flatsqrt"},
	OpHypot: {symbol: "hypot"}, OpLeaky: {symbol: "leaky"}, OpELU: {symbol: "elu"},
	OpSin: {symbol: "sin"}, OpCos: {symbol: "cos"}, OpLog1p: {symbol: "log1p"}, OpSmallLog1p: {symbol: "smalllog1p"}, OpFullExpm1: {symbol: "fullexpm1"},
	OpLog2: {symbol: "log2"}, OpLog10: {symbol: "log10"}, OpExp2: {symbol: "exp2"}, OpErfc: {symbol: "erfc"},
	OpErf: {symbol: "erf"}, OpAtan2: {symbol: "atan2"}, OpAcosh: {symbol: "acosh"}, OpRound: {symbol: "round"},
	OpPow: {symbol: "pow"}, OpFloor: {symbol: "floor"}, OpSoftplus: {symbol: "softplus"},
	OpCopySign: {symbol: "copysign"}, OpAddProduct: {symbol: "addproduct"}, OpPolynomial: {symbol: "polynomial"},
	OpMantissa: {symbol: "mantissa"}, OpExponent: {symbol: "exponent"}, OpLdexp: {symbol: "ldexp"},
	OpSum: {symbol: "sum"}, OpPeak: {symbol: "peak"}, OpExceeds: {symbol: "exceeds"}, OpSelect: {symbol: "select"},
}

// String returns the formula, with a[i] for an input that varies by column. A long one is a hash.
func (e *Expr) String() string { return e.text }

// Operator returns the Go operator of an infix node, and "" for any other.
func (e *Expr) Operator() string {
	if n := notations[e.Op]; n.precedence > 0 {
		return n.symbol
	}
	return ""
}

// NeedsParens reports whether argument i of an infix node must be bracketed to
// keep the order of evaluation.
func (e *Expr) NeedsParens(i int) bool {
	inner := notations[e.Args[i].Op].precedence
	return inner > 0 && inner < notations[e.Op].precedence+i
}

func format(e *Expr) string {
	switch {
	case e.Op == OpConst:
		return strconv.FormatFloat(e.Value, 'g', -1, 64)
	case e.Op == OpVar && e.Uniform:
		return e.Name
	case e.Op == OpVar:
		return e.Name + "[i]"
	}
	args := make([]string, len(e.Args))
	for i, arg := range e.Args {
		args[i] = arg.text
		if e.NeedsParens(i) {
			args[i] = "(" + arg.text + ")"
		}
	}
	if operator := e.Operator(); operator != "" {
		return strings.Join(args, " "+operator+" ")
	}
	return notations[e.Op].symbol + "(" + strings.Join(args, ", ") + ")"
}
