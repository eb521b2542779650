package expr

import (
	"math"

	"github.com/edgewise/edgewise/internal/core/abi"
)

// Op is the kind of a node.
type Op uint8

// The kinds of node. Each has a constructor, which gives its meaning, and a row in the table below.
const (
	OpVar Op = iota
	OpConst
	OpNeg
	OpAdd
	OpSub
	OpMul
	OpDiv
	OpMax
	OpMin
	OpMod
	OpAbs
	OpSqrt
	OpExp
	OpExpm1
	OpLog
	OpSigmoid
	OpTanh
	OpFlatSqrt
	OpHypot
	OpLeaky
	OpELU
	OpSin
	OpCos
	OpLog1p
	// OpSmallLog1p is OpLog1p from 0 to 1. Only [Expr.Lower] makes it.
	OpSmallLog1p
	OpFullExpm1
	OpLog2
	OpLog10
	OpExp2
	OpErf
	OpErfc
	OpAtan2
	OpAcosh
	OpRound
	OpPow
	OpFloor
	OpSoftplus
	OpCopySign
	OpAddProduct
	OpPolynomial
	OpMantissa
	OpExponent
	OpLdexp
	OpSum
	OpPeak
	OpEqual
	OpLess
	OpExceeds
	OpAnd
	OpSelect

	numOps
)

// traits is a set of an op's properties. The methods of [Op] explain each.
type traits uint8

const (
	commutes traits = 1 << iota
	condition
	contracts
	series
	longSeries
)

// opInfo is a row of the table.
type opInfo struct {
	// name is printed between the arguments if the op has a precedence, and otherwise as a call.
	name       string
	precedence int
	arity      int
	traits     traits
	// cost counts the vector instructions, roughly. An op that [Expr.Lower] replaces has none.
	cost int
	// portable names the function of package abi that portable Go calls.
	portable string

	// The field that fits the arity computes the op. A condition gives 1 or 0.
	unary   func(a float64) float64
	binary  func(a, b float64) float64
	ternary func(a, b, c float64) float64
}

// variadic is the arity of a polynomial.
const variadic = -1

var ops = [numOps]opInfo{
	OpVar:   {name: "var"},
	OpConst: {name: "const"},

	OpNeg:   {name: "neg", arity: 1, cost: 1, unary: negative},
	OpAdd:   {name: "+", precedence: 3, arity: 2, traits: commutes, cost: 1, binary: sum},
	OpSub:   {name: "-", precedence: 3, arity: 2, cost: 1, binary: difference},
	OpMul:   {name: "*", precedence: 4, arity: 2, traits: commutes, cost: 1, binary: product},
	OpDiv:   {name: "/", precedence: 4, arity: 2, cost: 4, binary: quotient},
	OpMax:   {name: "max", arity: 2, cost: 1, portable: "Greatest", binary: abi.Greatest[float64]},
	OpMin:   {name: "min", arity: 2, cost: 1, portable: "Least", binary: abi.Least[float64]},
	OpMod:   {name: "mod", arity: 2, cost: 1, portable: "Mod", binary: abi.Mod[float64]},
	OpAbs:   {name: "abs", arity: 1, cost: 1, portable: "Abs", unary: math.Abs},
	OpSqrt:  {name: "sqrt", arity: 1, cost: 4, portable: "Sqrt", unary: math.Sqrt},
	OpFloor: {name: "floor", arity: 1, cost: 1, portable: "Floor", unary: math.Floor},
	OpRound: {name: "round", arity: 1, cost: 1, portable: "Round", unary: math.Round},

	OpExp:        {name: "exp", arity: 1, traits: series, cost: 14, portable: "Exp", unary: abi.Exp[float64]},
	OpExp2:       {name: "exp2", arity: 1, traits: series, cost: 16, portable: "Exp2", unary: math.Exp2},
	OpExpm1:      {name: "expm1", arity: 1, traits: series, cost: 14, portable: "Expm1", unary: math.Expm1},
	OpLog:        {name: "log", arity: 1, traits: series, cost: 20, portable: "Log", unary: abi.Log[float64]},
	OpSmallLog1p: {name: "smalllog1p", arity: 1, traits: series, cost: 14, portable: "Log1p", unary: math.Log1p},

	OpFullExpm1: {name: "fullexpm1", arity: 1, traits: longSeries, cost: 20, portable: "Expm1", unary: math.Expm1},
	OpLog1p:     {name: "log1p", arity: 1, traits: longSeries, cost: 20, portable: "Log1p", unary: math.Log1p},
	OpLog2:      {name: "log2", arity: 1, traits: longSeries, cost: 30, portable: "Log2", unary: abi.Log2[float64]},
	OpLog10:     {name: "log10", arity: 1, traits: longSeries, cost: 30, portable: "Log10", unary: abi.Log10[float64]},
	OpSin:       {name: "sin", arity: 1, traits: longSeries, cost: 25, portable: "Sin", unary: abi.Sin[float64]},
	OpCos:       {name: "cos", arity: 1, traits: longSeries, cost: 25, portable: "Cos", unary: abi.Cos[float64]},
	OpErf:       {name: "erf", arity: 1, traits: longSeries, cost: 20, portable: "Erf", unary: math.Erf},
	OpErfc:      {name: "erfc", arity: 1, traits: longSeries, cost: 45, portable: "Erfc", unary: math.Erfc},
	OpAcosh:     {name: "acosh", arity: 1, traits: longSeries, cost: 30, portable: "Acosh", unary: math.Acosh},
	OpAtan2:     {name: "atan2", arity: 2, traits: longSeries, cost: 30, portable: "Atan2", binary: abi.Atan2[float64]},
	OpPow:       {name: "pow", arity: 2, traits: longSeries, cost: 90, portable: "Pow", binary: abi.Pow[float64]},

	// These ops exist for their derivatives. [Expr.Lower] replaces them.
	OpSigmoid:  {name: "sigmoid", arity: 1, unary: sigmoidValue},
	OpTanh:     {name: "tanh", arity: 1, unary: math.Tanh},
	OpSoftplus: {name: "softplus", arity: 1, unary: softplusValue},
	OpFlatSqrt: {name: "flatsqrt", arity: 1, unary: math.Sqrt},
	OpHypot:    {name: "hypot", arity: 2, binary: math.Hypot},
	OpELU:      {name: "elu", arity: 2, binary: eluValue},
	OpLeaky:    {name: "leaky", arity: 3, ternary: leakyValue},

	// Only the expansions of series have these ops.
	OpMantissa:   {name: "mantissa", arity: 1, cost: 1, unary: mantissaValue},
	OpExponent:   {name: "exponent", arity: 1, cost: 1, unary: exponentValue},
	OpLdexp:      {name: "ldexp", arity: 2, cost: 1, binary: ldexpValue},
	OpCopySign:   {name: "copysign", arity: 2, cost: 1, binary: math.Copysign},
	OpAddProduct: {name: "addproduct", arity: 3, cost: 1, ternary: addProductValue},
	OpPolynomial: {name: "polynomial", arity: variadic, cost: 1},

	OpSum:  {name: "sum", arity: 1, traits: contracts, cost: 1},
	OpPeak: {name: "peak", arity: 1, traits: contracts, cost: 1},

	OpEqual:   {name: "==", precedence: 2, arity: 2, traits: condition, cost: 1, binary: isEqual},
	OpLess:    {name: "<", precedence: 2, arity: 2, traits: condition, cost: 1, binary: isLess},
	OpExceeds: {name: "exceeds", arity: 2, traits: condition, cost: 1, binary: exceeds},
	OpAnd:     {name: "&&", precedence: 1, arity: 2, traits: condition, cost: 1, binary: product},
	OpSelect:  {name: "select", arity: 3, cost: 1, portable: "Select", ternary: selectValue},
}

// String returns the op's name in a printed formula.
func (o Op) String() string { return ops[o].name }

// Commutes reports whether the op's two arguments may swap places without changing any bit of the result.
func (o Op) Commutes() bool { return o.has(commutes) }

// IsCondition reports whether the op gives a truth value, which only And and Select can read.
func (o Op) IsCondition() bool { return o.has(condition) }

// Contracts reports whether the op takes all columns of a run.
func (o Op) Contracts() bool { return o.has(contracts) }

// IsSeries reports whether vector code computes the op by a chain of instructions that wait for each other.
func (o Op) IsSeries() bool { return o.has(series | longSeries) }

// IsLongSeries reports whether the op's series needs most of the vector registers.
func (o Op) IsLongSeries() bool { return o.has(longSeries) }

// Portable names the function of package abi that computes the op. It returns "" if there is no such function.
func (o Op) Portable() string { return ops[o].portable }

func (o Op) has(wanted traits) bool { return ops[o].traits&wanted != 0 }

// Cost estimates the vector instructions that compute a formula for one column. An addition costs 1.
func (e *Expr) Cost() int {
	total := 0
	for _, n := range Nodes(e.Lower()) {
		total += ops[n.Op].cost
	}
	return total
}
