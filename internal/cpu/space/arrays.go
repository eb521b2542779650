package space

import (
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/tensor/elementwise"
)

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
	tabulated("Add", "add"),
	tabulated("Sub", "sub"),
	tabulated("Mul", "mul"),
	tabulated("Div", "div"),
	tabulated("Mod", "mod"),
	{"Min", op{"min", elementwise.Named("Minimum").Binary}, true},
	{"Max", op{"max", elementwise.Named("Maximum").Binary}, true},
	tabulated("Hypot", "hypot"),
	tabulated("Atan2", "atan2"),
	tabulated("Pow", "pow"),
	{"ScaledAdd", op{"scaled_add", scaledAdd}, false},

	tabulated("ReLU", "relu"),
	tabulated("LeakyReLU", "leaky_relu"),
	tabulated("ELU", "elu"),
	tabulated("Sigmoid", "sigmoid"),
	tabulated("Tanh", "tanh"),
	tabulated("Exp", "exp"),
	tabulated("Log", "log"),
	tabulated("Sqrt", "sqrt"),
	tabulated("Abs", "abs"),
	tabulated("Sin", "sin"),
	tabulated("Cos", "cos"),
	tabulated("Log1p", "log1p"),
	tabulated("Expm1", "expm1"),
	tabulated("Erf", "erf"),
	tabulated("Acosh", "acosh"),
	tabulated("Floor", "floor"),
	tabulated("Round", "round"),
	tabulated("Softplus", "softplus"),
	tabulated("GELU", "gelu"),
}

// tabulated takes a function from the table of element-wise functions. Its parameter, if it has any, is the scale.
func tabulated(title, symbol string) arrayOp {
	f := elementwise.Named(title)
	if f.Arity() == 2 && f.Parameter.Name == "" {
		return arrayOp{title, op{symbol, f.Binary}, true}
	}
	return arrayOp{title, op{symbol, func(x, _ *expr.Expr) *expr.Expr { return f.Of(x, scale) }}, false}
}

func scaledAdd(x, y *expr.Expr) *expr.Expr {
	return expr.Add(expr.Mul(x, scale), expr.Mul(y, secondScale))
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
