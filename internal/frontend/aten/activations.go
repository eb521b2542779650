package aten

import (
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
)

// activations has the ops that need more than their row in the table of element-wise functions.
func activations() family {
	return family{
		"relu: self": floatsOrIntegers(formulaOf("ReLU"), func(a *node) *node {
			return a.Compute(flow.Max, a.Integer(0))
		}),
		"relu6: self": func(c *call) *node {
			return hardTanh(c.self(), c.Integer(0), c.Integer(6))
		},
		"hardtanh: self min_val max_val": func(c *call) *node {
			return hardTanh(c.self(), c.promoted(c.tensorOr("min_val", -1)), c.promoted(c.tensorOr("max_val", 1)))
		},
		"threshold: self threshold value": func(c *call) *node {
			return where(atMost(c.self(), c.widened(c.tensor("threshold"))), c.operand(2), c.self())
		},
		"log_sigmoid_forward: self": func(c *call) *node {
			return c.addResults(tensor.Map(formulaOf("LogSigmoid"), c.self()), c.self())
		},
		"gelu: self approximate": func(c *call) *node {
			if c.choice("approximate", "none", "tanh") == "tanh" {
				return tensor.Map(formulaOf("TanhGELU"), c.self())
			}
			return tensor.Map(formulaOf("GELU"), c.self())
		},
		"prelu: self weight": func(c *call) *node {
			return tensor.Map(prelu(), c.self(), perChannel(c.tensor("weight"), c.self()))
		},
		"_prelu_kernel: self weight":        binary(prelu()),
		"elu: self alpha scale input_scale": elu,
		"softplus: self beta threshold":     softplus,
		"logit special_logit: self eps":     logit,
		"glu: self dim":                     gatedLinearUnit,

		"rrelu rrelu_with_noise rrelu_with_noise_functional: self noise lower upper training generator": randomReLU,
	}
}

func hardTanh(a, least, most *node) *node { return a.Apply(flow.Max, least).Apply(flow.Min, most) }

// prelu is a leaky ReLU whose slope y gets a gradient.
func prelu() *expr.Expr { return expr.Select(expr.Less(zero, x), x, expr.Mul(x, y)) }

func elu(c *call) *node {
	formula := formulaOf("ELU")
	if c.floatOr("input_scale", 1) != 1 {
		formula = expr.Select(expr.Less(zero, x), x, expr.Mul(expr.FullExpm1(expr.Mul(x, z)), y))
	}
	unscaled := tensor.Map(formula, c.self(), c.numberOr("alpha", 1), c.numberOr("input_scale", 1))
	return unscaled.Times(c.numberOr("scale", 1))
}

func softplus(c *call) *node {
	const exactFrom = 20 // Beyond this threshold the two branches agree in f32.
	formula := expr.Div(expr.Softplus(expr.Mul(x, y)), y)
	if c.floatOr("threshold", exactFrom) < exactFrom || c.resultType() == dtype.F64 {
		formula = expr.Select(expr.Exceeds(expr.Mul(x, y), z), x, formula)
	}
	return tensor.Map(formula, c.self(), c.numberOr("beta", 1), c.numberOr("threshold", exactFrom))
}

func logit(c *call) *node {
	p := x
	if c.has("eps") {
		most := expr.Sub(one, y)
		p = expr.Select(expr.Less(x, y), y, expr.Select(expr.Less(most, x), most, x))
	}
	return tensor.Map(expr.Log(expr.Div(p, expr.Sub(one, p))), c.floating(c.self()), c.numberOr("eps", 0))
}

func gatedLinearUnit(c *call) *node {
	a := c.self()
	axis := c.dim(a, -1)
	length := tensor.Fixed(constant(a.Dims[axis]) / 2)
	return tensor.Map(expr.Mul(x, expr.Sigmoid(y)), a.Slice(axis, nil, length), a.Slice(axis, length, length))
}

// randomReLU takes the mean of the slopes, as PyTorch does outside training.
func randomReLU(c *call) *node {
	if c.isTraining("training") {
		tensor.Fail("its random slopes cannot be trained with; take leaky_relu")
	}
	slope := c.number((c.floatOr("lower", 1.0/8) + c.floatOr("upper", 1.0/3)) / 2)
	return c.addResults(tensor.Map(formulaOf("LeakyReLU"), c.self(), slope), c.tensorOr("noise", 0))
}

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
