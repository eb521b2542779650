package aten

import (
	"math"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
)

func times(a *expr.Expr, factor float64) *expr.Expr { return expr.Mul(a, expr.Const(factor)) }

func functions() family {
	cosine := expr.Sqrt(expr.Mul(expr.Sub(one, x), expr.Add(one, x)))
	turn := times(x, math.Pi)
	// This form keeps its digits near 0.
	arsinh := func(a *expr.Expr) *expr.Expr {
		near := expr.Log1p(expr.Add(a, expr.Mul(a, expr.Div(a, expr.Add(expr.Hypot(a, one), one)))))
		return expr.Select(expr.Less(expr.Const(1<<28), a), expr.Add(expr.Log(a), expr.Const(math.Ln2)), near)
	}
	// Far out, half the power is finite for a little longer than the power itself.
	hyperbolic := func(near, sign *expr.Expr) lowering {
		root := expr.Exp(times(expr.Abs(x), 0.5))
		far := expr.Mul(expr.Mul(root, sign), root)
		return unary(expr.Select(expr.Less(expr.Const(40), expr.Abs(x)), far, times(near, 0.5)))
	}
	signedHalf := expr.Select(expr.Less(x, zero), expr.Const(-0.5), half)
	return family{
		"exp: self":                       unary(expr.Exp(x)),
		"exp2 special_exp2: self":         unary(expr.Exp2(x)),
		"expm1 special_expm1: self":       unary(expr.FullExpm1(x)),
		"log: self":                       unary(expr.Log(x)),
		"log2: self":                      unary(expr.Log2(x)),
		"log10: self":                     unary(expr.Log10(x)),
		"log1p special_log1p: self":       unary(expr.Log1p(x)),
		"sqrt sym_sqrt _sym_sqrt: self":   unary(expr.Sqrt(x)),
		"rsqrt: self":                     unary(expr.Div(one, expr.Sqrt(x))),
		"reciprocal: self":                unary(expr.Div(one, x)),
		"sin: self":                       unary(expr.Sin(x)),
		"cos: self":                       unary(expr.Cos(x)),
		"tan: self":                       unary(expr.Div(expr.Sin(x), expr.Cos(x))),
		"asin arcsin: self":               unary(expr.Atan2(x, cosine)),
		"acos arccos: self":               unary(expr.Atan2(cosine, x)),
		"atan arctan: self":               unary(expr.Atan2(x, one)),
		"sinh: self":                      hyperbolic(expr.Sub(expr.FullExpm1(x), expr.FullExpm1(expr.Neg(x))), signedHalf),
		"cosh: self":                      hyperbolic(expr.Add(expr.Exp(x), expr.Exp(expr.Neg(x))), half),
		"asinh arcsinh: self":             unary(expr.Select(expr.Less(x, zero), expr.Neg(arsinh(expr.Neg(x))), arsinh(x))),
		"acosh arccosh: self":             unary(expr.Acosh(x)),
		"atanh arctanh: self":             unary(times(expr.Sub(expr.Log1p(x), expr.Log1p(expr.Neg(x))), 0.5)),
		"sinc special_sinc: self":         unary(expr.Select(expr.Equal(x, zero), one, expr.Div(expr.Sin(turn), turn))),
		"erf special_erf: self":           unary(expr.Erf(x)),
		"erfc special_erfc: self":         unary(expr.Erfc(x)),
		"deg2rad: self":                   unary(times(x, math.Pi/180)),
		"rad2deg: self":                   unary(times(x, 180/math.Pi)),
		"atan2 arctan2: self other":       binary(expr.Atan2(x, y)),
		"hypot: self other":               binary(expr.Hypot(x, y)),
		"xlogy special_xlogy: self other": binary(timesLog(x, y)),
		"logaddexp: self other":           binary(logAddExp()),
		"logit special_logit: self eps": func(c *call) *node {
			p := x
			if c.has("eps") {
				most := expr.Sub(one, y)
				p = expr.Select(expr.Less(x, y), y, expr.Select(expr.Less(most, x), most, x))
			}
			return tensor.Map(expr.Log(expr.Div(p, expr.Sub(one, p))), c.floating(c.self()), c.numberOr("eps", 0))
		},
	}
}

// timesLog is a log b, and 0 where a is 0 and the logarithm is not finite, unless b is NaN.
func timesLog(a, b *expr.Expr) *expr.Expr {
	product := expr.Mul(a, expr.Log(b))
	ofZero := expr.Select(expr.Exceeds(b, zero), expr.Select(expr.Equal(b, inf), zero, product), zero)
	return expr.Select(expr.Equal(a, zero), ofZero, product)
}

// logAddExp needs care only for two equal infinities, whose difference is NaN.
func logAddExp() *expr.Expr {
	fromX := expr.Add(x, expr.Softplus(expr.Sub(y, x)))
	ofEquals := expr.Select(expr.Equal(expr.Abs(x), inf), x, fromX)
	fromY := expr.Add(y, expr.Softplus(expr.Sub(x, y)))
	return expr.Select(expr.Less(x, y), fromY, expr.Select(expr.Equal(x, y), ofEquals, fromX))
}

func activations() family {
	const seluAlpha, seluScale = 1.6732632423543772, 1.0507009873554805
	between := func(a *expr.Expr, least, most float64) *expr.Expr {
		return expr.Min(expr.Max(a, expr.Const(least)), expr.Const(most))
	}
	hardSigmoid := expr.Div(between(expr.Add(x, expr.Const(3)), 0, 6), expr.Const(6))
	with := func(formula *expr.Expr, name string, otherwise float64) lowering {
		return func(c *call) *node { return tensor.Map(formula, c.self(), c.numberOr(name, otherwise)) }
	}
	return family{
		"relu: self":                  either(expr.Max(x, zero), func(a *node) *node { return a.Compute(flow.Max, a.Integer(0)) }),
		"relu6: self":                 func(c *call) *node { return hardTanh(c.self(), c.Integer(0), c.Integer(6)) },
		"sigmoid special_expit: self": unary(expr.Sigmoid(x)),
		"tanh: self":                  unary(expr.Tanh(x)),
		"silu: self":                  unary(expr.Mul(x, expr.Sigmoid(x))),
		"mish: self":                  unary(expr.Mul(x, expr.Tanh(expr.Softplus(x)))),
		"selu: self":                  unary(times(expr.ELU(x, expr.Const(seluAlpha)), seluScale)),
		"log_sigmoid: self":           unary(expr.Neg(expr.Softplus(expr.Neg(x)))),
		"log_sigmoid_forward: self": func(c *call) *node {
			return c.give(tensor.Map(expr.Neg(expr.Softplus(expr.Neg(x))), c.self()), c.self())
		},
		"_prelu_kernel: self weight":      binary(expr.Select(expr.Less(zero, x), x, expr.Mul(x, y))),
		"hardsigmoid: self":               unary(hardSigmoid),
		"hardswish: self":                 unary(expr.Mul(x, hardSigmoid)),
		"leaky_relu: self negative_slope": with(expr.Leaky(x, x, y), "negative_slope", 0.01),
		"celu: self alpha":                with(expr.Select(expr.Less(zero, x), x, expr.Mul(expr.FullExpm1(expr.Div(x, y)), y)), "alpha", 1),
		"hardshrink: self lambd":          with(expr.Select(expr.Exceeds(expr.Abs(x), y), x, zero), "lambd", 0.5),
		"softshrink: self lambd": with(
			expr.Select(expr.Exceeds(x, y), expr.Sub(x, y), expr.Select(expr.Less(x, expr.Neg(y)), expr.Add(x, y), zero)), "lambd", 0.5),
		"threshold: self threshold value": func(c *call) *node {
			return where(atMost(c.self(), c.widened(c.tensor("threshold"))), c.operand(2), c.self())
		},
		"hardtanh: self min_val max_val": func(c *call) *node {
			return hardTanh(c.self(), c.promoted(c.tensorOr("min_val", -1)), c.promoted(c.tensorOr("max_val", 1)))
		},
		"elu: self alpha scale input_scale": func(c *call) *node {
			formula := expr.ELU(x, y)
			if c.floatOr("input_scale", 1) != 1 {
				formula = expr.Select(expr.Less(zero, x), x, expr.Mul(expr.FullExpm1(expr.Mul(x, z)), y))
			}
			return tensor.Map(formula, c.self(), c.numberOr("alpha", 1), c.numberOr("input_scale", 1)).Times(c.numberOr("scale", 1))
		},
		"gelu: self approximate": func(c *call) *node {
			if c.choice("approximate", "none", "tanh") == "none" {
				return tensor.Map(expr.GELU(x), c.self())
			}
			inner := times(expr.Add(x, times(expr.Mul(expr.Mul(x, x), x), 0.044715)), math.Sqrt2/math.SqrtPi)
			return tensor.Map(expr.Mul(times(x, 0.5), expr.Add(expr.Tanh(inner), one)), c.self())
		},
		"softplus: self beta threshold": func(c *call) *node {
			const exactFrom = 20 // Beyond it the two branches agree in f32.
			formula := expr.Div(expr.Softplus(expr.Mul(x, y)), y)
			if c.floatOr("threshold", exactFrom) < exactFrom || c.resultType() == dtype.F64 {
				formula = expr.Select(expr.Exceeds(expr.Mul(x, y), z), x, formula)
			}
			return tensor.Map(formula, c.self(), c.numberOr("beta", 1), c.numberOr("threshold", exactFrom))
		},
		"prelu: self weight": func(c *call) *node {
			return tensor.Map(expr.Select(expr.Less(zero, x), x, expr.Mul(x, y)), c.self(), perChannel(c.tensor("weight"), c.self()))
		},
		"rrelu rrelu_with_noise rrelu_with_noise_functional: self noise lower upper training generator": func(c *call) *node {
			if c.isTraining("training") {
				tensor.Fail("its random slopes cannot be trained with; take leaky_relu")
			}
			slope := c.number((c.floatOr("lower", 1.0/8) + c.floatOr("upper", 1.0/3)) / 2)
			return c.give(tensor.Map(expr.Leaky(x, x, y), c.self(), slope), c.tensorOr("noise", 0))
		},
		"glu: self dim": func(c *call) *node {
			a := c.self()
			axis := c.dim(a, -1)
			length := tensor.Fixed(constant(a.Dims[axis]) / 2)
			return tensor.Map(expr.Mul(x, expr.Sigmoid(y)), a.Slice(axis, nil, length), a.Slice(axis, length, length))
		},
	}
}

func hardTanh(a, least, most *node) *node { return a.Apply(flow.Max, least).Apply(flow.Min, most) }

// perChannel lays a vector along the second axis of a tensor.
func perChannel(vector, of *node) *node {
	vector = vector.Flat()
	if of.Rank() == 0 {
		return vector.Reshape()
	}
	for range of.Rank() - 2 {
		vector = vector.Unsqueeze(1)
	}
	return vector
}
