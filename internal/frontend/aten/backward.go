package aten

import (
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
)

// This file has the ops of PyTorch's own backward pass. A model has them if it differentiates itself, as one
// that returns forces does once make_fx has traced it.

// derived returns the gradient of a forward op by its operand. The call names that op's arguments alike.
func derived(forward rule) lowering {
	return func(c *call) *node {
		// A view of its own keeps the operand apart from another argument that has the same node.
		leaf := c.tensor("self").Surrogate(c.tensor("self"))
		return c.gradient(forward.lower(c.forward(leaf)), leaf)
	}
}

// forward returns the call with another operand.
func (c *call) forward(self *node) *call {
	inner := *c
	inner.rule = rule{parameters: []string{"self"}}
	inner.selfOverride = &variable{node: self, dtype: c.resultType()}
	return &inner
}

// gradient differentiates out by a leaf, starting from the gradient that the call is given.
func (c *call) gradient(out, leaf *node) *node {
	defer func(module string) { c.Module = module }(c.Module)
	return tensor.Gradient([]*node{out}, []*node{c.self().Broadcast(out.Dims...)}, []*node{leaf})[0]
}

// placed returns zeros, with the call's gradient in a view of them.
func placed(view func(*call) alias) lowering {
	return func(c *call) *node {
		zeros := c.number(0).Broadcast(c.sizes("input_sizes")...).Copy()
		return c.gradient(view(c.forward(zeros)).view(zeros), zeros)
	}
}

// backwards returns the rules of the backward ops, given the rules of the forward ops.
func backwards(forward map[string]rule) family {
	const (
		gradient        = "grad_output self "
		normInputs      = "grad_out input weight output_mask "
		batchStatistics = "running_mean running_var save_mean save_invstd "
	)
	// chained has the gradient as x, and the named argument as y.
	chained := func(formula *expr.Expr, name string) lowering {
		return func(c *call) *node { return tensor.Map(formula, c.self(), c.tensor(name)) }
	}
	rules := family{
		"_prelu_kernel_backward: " + gradient + "weight": preluBackward,

		"native_layer_norm_backward: " + normInputs + "normalized_shape mean rstd bias": layerNormBackward,
		"native_group_norm_backward: " + normInputs + "mean rstd N C HxW group":         groupNormBackward,
		"native_batch_norm_backward: " + normInputs + batchStatistics + "train eps":     batchNormBackward,

		"sigmoid_backward: grad_output output": chained(expr.Mul(expr.Mul(x, expr.Sub(one, y)), y), "output"),
		"tanh_backward: grad_output output":    chained(expr.Mul(x, expr.Sub(one, expr.Mul(y, y))), "output"),
		"threshold_backward: " + gradient + "threshold": func(c *call) *node {
			return where(atMost(c.tensor("self"), c.widened(c.tensor("threshold"))), c.number(0), c.self())
		},
		"elu_backward: grad_output alpha scale input_scale is_result self_or_result": eluBackward,
		"native_dropout_backward: grad_output mask scale": func(c *call) *node {
			return c.self().Times(c.tensor("mask")).Times(c.tensor("scale"))
		},
		"_softmax_backward_data: grad_output output dim input_dtype": func(c *call) *node {
			g := c.selfWithAxis()
			chances := atLeast1D(c.tensor("output"))
			return chances.Times(g.Minus(g.Times(chances).Sum(c.dim(g, 0))))
		},
		"_log_softmax_backward_data: grad_output output dim input_dtype": func(c *call) *node {
			g := c.selfWithAxis()
			return g.Minus(tensor.Map(expr.Exp(x), c.tensor("output")).Times(g.Sum(c.dim(g, 0))))
		},

		"select_backward: grad_output input_sizes dim index":          placed((*call).selection),
		"slice_backward: grad_output input_sizes dim start end step":  placed((*call).slice),
		"diagonal_backward: grad_output input_sizes offset dim1 dim2": placed((*call).diagonal),

		"embedding_dense_backward: grad_output indices num_weights padding_idx scale_grad_by_freq": embeddingBackward,
	}
	for name, parameters := range derivedBackwards {
		rules[name+"_backward: "+parameters] = derived(forward[name])
	}
	return rules
}

// derivedBackwards lists the ops whose backward op is the gradient of their own rule, with that op's parameters.
var derivedBackwards = map[string]string{
	"softplus":       "grad_output self beta threshold",
	"gelu":           "grad_output self approximate",
	"silu":           "grad_output self",
	"mish":           "grad_output self",
	"hardsigmoid":    "grad_output self",
	"hardswish":      "grad_output self",
	"hardtanh":       "grad_output self min_val max_val",
	"hardshrink":     "grad_out self lambd",
	"softshrink":     "grad_output self lambd",
	"log_sigmoid":    "grad_output self buffer",
	"logit":          "grad_output self eps",
	"glu":            "grad_output self dim",
	"leaky_relu":     "grad_output self negative_slope self_is_result",
	"mse_loss":       "grad_output self target reduction",
	"huber_loss":     "grad_output self target reduction delta",
	"smooth_l1_loss": "grad_output self target reduction beta",
	"nll_loss":       "grad_output self target weight reduction ignore_index total_weight",
}

func eluBackward(c *call) *node {
	g := c.self()
	a := c.tensor("self_or_result")
	scale := c.factor("scale")
	height := c.factor("alpha").Times(scale)
	rate := c.factor("input_scale")
	below := a.Plus(height)
	if !c.flag("is_result") {
		below = tensor.Map(expr.Exp(x), a.Times(rate)).Times(height)
	}
	return g.Times(where(atMost(a, c.number(0)), below.Times(rate), scale))
}

func preluBackward(c *call) *node {
	g := c.self()
	a := c.tensor("self")
	isPositive := less(c.number(0), a)
	return c.addResults(where(isPositive, g, g.Times(c.tensor("weight"))), where(isPositive, c.number(0), g.Times(a)))
}

// The norms have their formulas written out, since their calls have the mean and the scale in place of epsilon.

// throughStandard turns the gradient of a tensor that was standardised along some axes into the tensor's own gradient.
func throughStandard(g, standard, scale *node, axes []int) *node {
	return g.Minus(mean(g, axes)).Minus(standard.Times(mean(g.Times(standard), axes))).Times(scale)
}

// addNormGradients adds the gradients of the weight and the bias, which are sums over the given axes.
func (c *call) addNormGradients(byInput, standard *node, axes []int) *node {
	g := c.self()
	return c.addResults(byInput, c.drop(g.Times(standard).Sum(axes...), axes), c.drop(g.Sum(axes...), axes))
}

func layerNormBackward(c *call) *node {
	a, scale := c.tensor("input"), c.tensor("rstd")
	axes := c.normalisedAxes(a)
	standard := a.Minus(c.tensor("mean")).Times(scale)
	byInput := throughStandard(c.self().Times(c.factor("weight")), standard, scale, axes)
	return c.addNormGradients(byInput, standard, tensor.Axes(a.Rank()-len(axes)))
}

func groupNormBackward(c *call) *node {
	a := requireRank(c.tensor("input"), 2, anyRank)
	groups := c.size("group")
	scale := requireRank(c.tensor("rstd"), 2, 2).Unsqueeze(2)
	standard := grouped(a, groups).Minus(requireRank(c.tensor("mean"), 2, 2).Unsqueeze(2)).Times(scale)
	weighted := grouped(c.self().Times(perChannel(c.factor("weight"), a)), groups)
	byInput := throughStandard(weighted, standard, scale, []int{2}).Reshape(a.Dims...)
	return c.addNormGradients(byInput, standard.Reshape(a.Dims...), exceptChannels(a))
}

func batchNormBackward(c *call) *node {
	a := requireRank(c.tensor("input"), 2, anyRank)
	statistic := func(name string) *node { return perChannel(c.tensor(name), a) }
	weighted := c.self().Times(perChannel(c.factor("weight"), a))
	if !c.flag("train") {
		scale := c.inverseRoot(statistic("running_var"), 1e-5)
		standard := a.Minus(statistic("running_mean")).Times(scale)
		return c.addNormGradients(weighted.Times(scale), standard, exceptChannels(a))
	}
	scale := statistic("save_invstd")
	standard := a.Minus(statistic("save_mean")).Times(scale)
	axes := exceptChannels(a)
	return c.addNormGradients(throughStandard(weighted, standard, scale, axes), standard, axes)
}

func embeddingBackward(c *call) *node {
	if c.flag("scale_grad_by_freq") {
		tensor.Fail("its scale_grad_by_freq is not known")
	}
	g := requireRank(c.self(), 1, anyRank)
	entries := c.tensor("indices").Flat()
	rows := g.Reshape(entries.Rows(), g.Dims[g.Rank()-1])
	rows = where(equal(entries, c.tensor("padding_idx")).Unsqueeze(1), c.number(0), rows)
	return rows.Fold(flow.Add, indexOf(entries), c.size("num_weights"), 0)
}
