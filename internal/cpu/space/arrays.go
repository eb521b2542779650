package space

import (
	"fmt"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/expr"
)

// ProductTypes lists the types that MatMul has loops for, in the order of their numbers.
var ProductTypes = []dtype.Type{dtype.F32, dtype.F64}

// ProductSymbols names a type's loops. AVX-512 has no transpose of its own.
func ProductSymbols(t dtype.Type, isa abi.ISA) (multiply, transpose string) {
	return fmt.Sprintf("product_%v_%v", t, isa), fmt.Sprintf("transpose_%v_%v", t, Transposer(isa))
}

// Transposer returns the set whose transpose the given one uses.
func Transposer(isa abi.ISA) abi.ISA {
	if isa == abi.AVX512 {
		return abi.AVX2
	}
	return isa
}

// arrayOp is an element-wise function of package ndarray.
type arrayOp struct {
	title string
	op
	// broadcasts is true if either operand may be a scalar along a run.
	broadcasts bool
}

var (
	zero, one          = expr.Const(0), expr.Const(1)
	scale, secondScale = scalar(abi.Scale), scalar(abi.Bias)
)

var arrayOps = []arrayOp{
	{"Add", op{"add", expr.Add}, true},
	{"Sub", op{"sub", expr.Sub}, true},
	{"Mul", op{"mul", expr.Mul}, true},
	{"Div", op{"div", expr.Div}, true},
	{"Mod", op{"mod", expr.Mod}, true},
	{"Min", op{"min", expr.Min}, true},
	{"Max", op{"max", expr.Max}, true},
	{"Hypot", op{"hypot", expr.Hypot}, true},
	{"Atan2", op{"atan2", expr.Atan2}, true},
	{"Pow", op{"pow", expr.Pow}, true},
	{"ScaledAdd", op{"scaled_add", func(x, y *expr.Expr) *expr.Expr { return expr.Add(expr.Mul(x, scale), expr.Mul(y, secondScale)) }}, false},
	{"Where", op{"where", func(x, y *expr.Expr) *expr.Expr { return expr.Leaky(x, y, scale) }}, true},

	{"ReLU", unary("relu", func(x *expr.Expr) *expr.Expr { return expr.Max(x, zero) }), false},
	{"LeakyReLU", unary("leaky_relu", func(x *expr.Expr) *expr.Expr { return expr.Leaky(x, x, scale) }), false},
	{"ELU", unary("elu", func(x *expr.Expr) *expr.Expr { return expr.ELU(x, scale) }), false},
	{"Sigmoid", unary("sigmoid", expr.Sigmoid), false},
	{"Tanh", unary("tanh", expr.Tanh), false},
	{"Exp", unary("exp", expr.Exp), false},
	{"Log", unary("log", expr.Log), false},
	{"Sqrt", unary("sqrt", expr.Sqrt), false},
	{"Abs", unary("abs", expr.Abs), false},
	{"Sin", unary("sin", expr.Sin), false},
	{"Cos", unary("cos", expr.Cos), false},
	{"Log1p", unary("log1p", expr.Log1p), false},
	{"Expm1", unary("expm1", expr.FullExpm1), false},
	{"Erf", unary("erf", expr.Erf), false},
	{"Acosh", unary("acosh", expr.Acosh), false},
	{"Floor", unary("floor", expr.Floor), false},
	{"Round", unary("round", expr.Round), false},
	{"Softplus", unary("softplus", expr.Softplus), false},
	{"GELU", unary("gelu", expr.GELU), false},
}

func unary(name string, f func(*expr.Expr) *expr.Expr) op {
	return op{name, func(x, _ *expr.Expr) *expr.Expr { return f(x) }}
}

// ArrayFunction is an abi.Function whose variants are still to be emitted, as the variable Symbol.
type ArrayFunction struct {
	Symbol, Name string
	Variants     []Variant
}

// arrayFunctions take their operands as LHS and RHS, and their parameters as Scale and Bias.
func (k *Kernels) arrayFunctions() (all []ArrayFunction) {
	add := func(prefix, name string, formulas ...formula) {
		all = append(all, ArrayFunction{prefix + name, name, k.each(formulas)})
	}
	inOrder := accesses{}
	for _, role := range []abi.Role{abi.LHS, abi.RHS, abi.Scale, abi.Bias} {
		inOrder[role] = abi.Sequential
	}
	for _, o := range arrayOps {
		forms := []abi.Form{abi.VectorVector}
		if o.broadcasts {
			forms = o.forms(abi.UpTo2)
		}
		var formulas []formula
		for _, form := range forms {
			formulas = append(formulas, formula{
				name: "array_" + o.name + "_" + form.String(), value: o.message(operands(form)), form: form,
				flat: true, narrow: true, access: inOrder, wide: []abi.Role{abi.Scale, abi.Bias},
			})
		}
		add("Array", o.title, formulas...)
	}
	x := vector(abi.LHS)
	add("Array", "Widen", formula{name: "widen", value: x, access: inOrder})
	// The product makes a signalling NaN quiet, which rounding to bfloat16 relies on.
	add("Array", "Narrow", formula{
		name: "narrow", value: expr.Mul(x, one), flat: true, narrow: true, access: inOrder, wide: []abi.Role{abi.LHS},
	})
	add("", "AxisSum", formula{name: "axis", fold: abi.FoldSum, value: x, access: inOrder})
	add("", "AxisMax", formula{name: "axis", fold: abi.FoldMax, value: x, access: inOrder})
	add("", "LastAxisSum", formula{name: "last_axis", value: expr.Sum(x), contracts: true, access: inOrder})
	return all
}
