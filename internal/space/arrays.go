package space

import (
	"math"

	"github.com/edgewise/edgewise/internal/abi"
	"github.com/edgewise/edgewise/internal/dtype"
	"github.com/edgewise/edgewise/internal/expr"
)

// ProductTypes lists the types that MatMul has loops for, in the order of abi.Table.Products.
var ProductTypes = []dtype.Type{dtype.F32, dtype.F64}

// ProductSymbols names a type's loops.
func ProductSymbols(t dtype.Type) [abi.NumProductLoops]string {
	return [...]string{
		abi.Multiply:     "product_" + t.String() + abi.VectorSuffix,
		abi.MultiplyWide: "product_" + t.String() + abi.WideSuffix,
		abi.Transpose:    "transpose_" + t.String() + abi.VectorSuffix,
	}
}

// arrayOp is an element-wise function of package ndarray.
type arrayOp struct {
	helper abi.Helper
	op
	// broadcasts is true if either operand may be a scalar along a run.
	broadcasts bool
}

var (
	zero, one          = expr.Const(0), expr.Const(1)
	scale, secondScale = scalar(abi.Scale), scalar(abi.Bias)
)

var arrayOps = []arrayOp{
	{abi.ArrayAdd, op{"add", expr.Add}, true},
	{abi.ArraySub, op{"sub", expr.Sub}, true},
	{abi.ArrayMul, op{"mul", expr.Mul}, true},
	{abi.ArrayDiv, op{"div", expr.Div}, true},
	{abi.ArrayMod, op{"mod", expr.Mod}, true},
	{abi.ArrayMin, op{"min", expr.Min}, true},
	{abi.ArrayMax, op{"max", expr.Max}, true},
	{abi.ArrayHypot, op{"hypot", hypot}, true},
	{abi.ArrayScaledAdd, op{"scaled_add", func(x, y *expr.Expr) *expr.Expr { return expr.Add(expr.Mul(x, scale), expr.Mul(y, secondScale)) }}, false},
	{abi.ArrayWhere, op{"where", whereLeaky}, false},

	{abi.ArrayReLU, unary("relu", func(x *expr.Expr) *expr.Expr { return expr.Max(x, zero) }), false},
	{abi.ArrayLeakyReLU, unary("leaky_relu", func(x *expr.Expr) *expr.Expr { return whereLeaky(x, x) }), false},
	{abi.ArrayELU, unary("elu", func(x *expr.Expr) *expr.Expr {
		return expr.Select(expr.Less(zero, x), x, expr.Mul(expr.Expm1(x), scale))
	}), false},
	{abi.ArraySigmoid, unary("sigmoid", expr.Sigmoid), false},
	{abi.ArrayTanh, unary("tanh", expr.Tanh), false},
	{abi.ArrayExp, unary("exp", expr.Exp), false},
	{abi.ArrayLog, unary("log", expr.Log), false},
	{abi.ArraySqrt, unary("sqrt", expr.Sqrt), false},
}

func unary(name string, f func(*expr.Expr) *expr.Expr) op {
	return op{name, func(x, _ *expr.Expr) *expr.Expr { return f(x) }}
}

// whereLeaky gives exactly 0 for a scale of 0, even if y is not finite.
func whereLeaky(x, y *expr.Expr) *expr.Expr {
	return expr.Select(expr.Exceeds(x, zero), y, expr.Select(isZero(scale), zero, expr.Mul(y, scale)))
}

// hypot divides by the larger side, since the squares could overflow.
func hypot(x, y *expr.Expr) *expr.Expr {
	a, b, inf := expr.Abs(x), expr.Abs(y), expr.Const(math.Inf(1))
	long := expr.Max(a, b)
	ratio := expr.Div(expr.Min(a, b), long)
	length := expr.Select(isZero(long), zero, expr.Mul(long, expr.Sqrt(expr.Add(one, expr.Mul(ratio, ratio)))))
	return expr.Select(expr.Equal(a, inf), a, expr.Select(expr.Equal(b, inf), b, length))
}

func addArrayHelpers(helpers *[abi.NumHelpers][]formula) {
	inOrder := accesses{abi.LHS: abi.Sequential, abi.RHS: abi.Sequential, abi.Scale: abi.Sequential, abi.Bias: abi.Sequential}
	for _, o := range arrayOps {
		forms := []abi.Form{abi.VectorVector}
		if o.broadcasts {
			forms = o.forms(abi.UpTo2)
		}
		for _, form := range forms {
			helpers[o.helper] = append(helpers[o.helper], formula{
				name: "array_" + o.name + "_" + form.String(), value: o.message(operands(form)), form: form,
				flat: true, narrow: true, access: inOrder, wide: []abi.Role{abi.Scale, abi.Bias},
			})
		}
	}
	x := vector(abi.LHS)
	// The product makes a signalling NaN quiet, which rounding to bfloat16 relies on.
	helpers[abi.ArrayNarrow] = []formula{{name: "narrow", value: expr.Mul(x, one), flat: true, narrow: true, access: inOrder, wide: []abi.Role{abi.LHS}}}
	helpers[abi.AxisSum] = []formula{{name: "axis", fold: abi.FoldSum, value: x, access: inOrder}}
	helpers[abi.AxisMax] = []formula{{name: "axis", fold: abi.FoldMax, value: x, access: inOrder}}
	helpers[abi.LastAxisSum] = []formula{{name: "last_axis", value: expr.Sum(x), contracts: true, access: inOrder}}
}
