package elementwise

import "github.com/edgewise/edgewise/internal/core/expr"

// Functions is the table. Callers must not change it.
var Functions = []Function{
	// Arithmetic.
	{Name: "Add", Binary: expr.Add},
	{Name: "Sub", Binary: expr.Sub},
	{Name: "Mul", Binary: expr.Mul},
	{Name: "Div", Binary: expr.Div},
	{Name: "Mod", Binary: expr.Mod},
	{Name: "FMod", Binary: truncatedRemainder},
	{Name: "FloorDiv", Binary: flooredQuotient},
	{Name: "Minimum", Binary: expr.Min, Math: "Min"},
	{Name: "Maximum", Binary: expr.Max, Math: "Max"},
	{Name: "Neg", Unary: expr.Neg},
	{Name: "Abs", Unary: expr.Abs, Math: "Abs"},
	{Name: "CopySign", Binary: copySign, ATen: "copysign"},
	{Name: "Reciprocal", Unary: reciprocal, ATen: "reciprocal"},

	// Rounding.
	{Name: "Floor", Unary: expr.Floor, Math: "Floor"},
	{Name: "Ceil", Unary: ceiling},
	{Name: "Trunc", Unary: truncated},
	{Name: "Round", Unary: expr.Round, Math: "Round"},
	{Name: "RoundToEven", Unary: roundToEven},
	{Name: "Frac", Unary: fraction, ATen: "frac"},

	// Powers and logarithms.
	{Name: "Sqrt", Unary: expr.Sqrt, ATen: "sqrt sym_sqrt _sym_sqrt", Math: "Sqrt"},
	{Name: "Rsqrt", Unary: inverseRoot, ATen: "rsqrt"},
	{Name: "Hypot", Binary: expr.Hypot, ATen: "hypot", Math: "Hypot"},
	{Name: "Pow", Binary: expr.Pow, Math: "Pow"},
	{Name: "Exp", Unary: expr.Exp, ATen: "exp", Math: "Exp"},
	{Name: "Exp2", Unary: expr.Exp2, ATen: "exp2 special_exp2", Math: "Exp2"},
	{Name: "Expm1", Unary: expr.FullExpm1, ATen: "expm1 special_expm1", Math: "Expm1"},
	{Name: "Log", Unary: expr.Log, ATen: "log", Math: "Log"},
	{Name: "Log2", Unary: expr.Log2, ATen: "log2", Math: "Log2"},
	{Name: "Log10", Unary: expr.Log10, ATen: "log10", Math: "Log10"},
	{Name: "Log1p", Unary: expr.Log1p, ATen: "log1p special_log1p", Math: "Log1p"},
	{Name: "XLogY", Binary: timesLog, ATen: "xlogy special_xlogy"},
	{Name: "LogAddExp", Binary: logAddExp, ATen: "logaddexp"},

	// Angles.
	{Name: "Sin", Unary: expr.Sin, ATen: "sin", Math: "Sin"},
	{Name: "Cos", Unary: expr.Cos, ATen: "cos", Math: "Cos"},
	{Name: "Tan", Unary: tan, ATen: "tan"},
	{Name: "Sinc", Unary: sinc, ATen: "sinc special_sinc"},
	{Name: "Asin", Unary: asin, ATen: "asin arcsin"},
	{Name: "Acos", Unary: acos, ATen: "acos arccos"},
	{Name: "Atan", Unary: atan, ATen: "atan arctan"},
	{Name: "Atan2", Binary: expr.Atan2, ATen: "atan2 arctan2", Math: "Atan2"},
	{Name: "Radians", Unary: radians, ATen: "deg2rad"},
	{Name: "Degrees", Unary: degrees, ATen: "rad2deg"},

	// Hyperbolic and error functions.
	{Name: "Sinh", Unary: sinh, ATen: "sinh"},
	{Name: "Cosh", Unary: cosh, ATen: "cosh"},
	{Name: "Tanh", Unary: expr.Tanh, ATen: "tanh", Math: "Tanh"},
	{Name: "Asinh", Unary: asinh, ATen: "asinh arcsinh"},
	{Name: "Acosh", Unary: expr.Acosh, ATen: "acosh arccosh", Math: "Acosh"},
	{Name: "Atanh", Unary: atanh, ATen: "atanh arctanh"},
	{Name: "Erf", Unary: expr.Erf, ATen: "erf special_erf", Math: "Erf"},
	{Name: "Erfc", Unary: expr.Erfc, ATen: "erfc special_erfc", Math: "Erfc"},

	// Activations.
	{Name: "ReLU", Unary: relu},
	{Name: "LeakyReLU", Binary: leakyReLU, Parameter: Parameter{"negative_slope", 0.01}, ATen: "leaky_relu"},
	{Name: "ELU", Binary: expr.ELU, Parameter: Parameter{"alpha", 1}},
	{Name: "CELU", Binary: celu, Parameter: Parameter{"alpha", 1}, ATen: "celu"},
	{Name: "SELU", Unary: selu, ATen: "selu"},
	{Name: "GELU", Unary: expr.GELU},
	{Name: "TanhGELU", Unary: tanhGELU},
	{Name: "Sigmoid", Unary: expr.Sigmoid, ATen: "sigmoid special_expit"},
	{Name: "LogSigmoid", Unary: logSigmoid, ATen: "log_sigmoid"},
	{Name: "Softplus", Unary: expr.Softplus},
	{Name: "SiLU", Unary: silu, ATen: "silu"},
	{Name: "Mish", Unary: mish, ATen: "mish"},
	{Name: "HardSigmoid", Unary: hardSigmoid, ATen: "hardsigmoid"},
	{Name: "HardSwish", Unary: hardSwish, ATen: "hardswish"},
	{Name: "HardShrink", Binary: hardShrink, Parameter: Parameter{"lambd", 0.5}, ATen: "hardshrink"},
	{Name: "SoftShrink", Binary: softShrink, Parameter: Parameter{"lambd", 0.5}, ATen: "softshrink"},
}
