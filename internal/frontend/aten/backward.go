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
	inner.standIn = &variable{node: self, dtype: c.resultType()}
	return &inner
}

// gradient starts from the one that the call is given.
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

// backwards takes the rules of the forward ops.
func backwards(forward map[string]rule) family {
	const gradient = "grad_output self "
	// chained has the gradient as x, and the named argument as y.
	chained := func(formula *expr.Expr, name string) lowering {
		return func(c *call) *node { return tensor.Map(formula, c.self(), c.tensor(name)) }
	}
	return family{
		"softplus_backward: " + gradient + "beta threshold":                                    derived(forward["softplus"]),
		"gelu_backward: " + gradient + "approximate":                                           derived(forward["gelu"]),
		"silu_backward: " + gradient:                                                           derived(forward["silu"]),
		"mish_backward: " + gradient:                                                           derived(forward["mish"]),
		"hardsigmoid_backward: " + gradient:                                                    derived(forward["hardsigmoid"]),
		"hardswish_backward: " + gradient:                                                      derived(forward["hardswish"]),
		"hardtanh_backward: " + gradient + "min_val max_val":                                   derived(forward["hardtanh"]),
		"hardshrink_backward: grad_out self lambd":                                             derived(forward["hardshrink"]),
		"softshrink_backward: " + gradient + "lambd":                                           derived(forward["softshrink"]),
		"log_sigmoid_backward: " + gradient + "buffer":                                         derived(forward["log_sigmoid"]),
		"logit_backward: " + gradient + "eps":                                                  derived(forward["logit"]),
		"glu_backward: " + gradient + "dim":                                                    derived(forward["glu"]),
		"_prelu_kernel_backward: " + gradient + "weight":                                       preluBackward,
		"mse_loss_backward: " + gradient + "target reduction":                                  derived(forward["mse_loss"]),
		"huber_loss_backward: " + gradient + "target reduction delta":                          derived(forward["huber_loss"]),
		"smooth_l1_loss_backward: " + gradient + "target reduction beta":                       derived(forward["smooth_l1_loss"]),
		"nll_loss_backward: " + gradient + "target weight reduction ignore_index total_weight": derived(forward["nll_loss"]),
		"leaky_relu_backward: " + gradient + "negative_slope self_is_result":                   derived(forward["leaky_relu"]),

		"native_layer_norm_backward: grad_out input normalized_shape mean rstd weight bias output_mask": layerNormBackward,
		"native_group_norm_backward: grad_out input mean rstd weight N C HxW group output_mask":         groupNormBackward,
		"native_batch_norm_backward: grad_out input weight running_mean running_var " +
			"save_mean save_invstd train eps output_mask": batchNormBackward,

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
			g, chances := c.selfWithAxis(), atLeast1D(c.tensor("output"))
			return chances.Times(g.Minus(g.Times(chances).Sum(c.dim(g, 0))))
		},
		"_log_softmax_backward_data: grad_output output dim input_dtype": func(c *call) *node {
			g := c.selfWithAxis()
			return g.Minus(tensor.Map(expr.Exp(x), c.tensor("output")).Times(g.Sum(c.dim(g, 0))))
		},

		"select_backward: grad_output input_sizes dim index":                                       placed((*call).selection),
		"slice_backward: grad_output input_sizes dim start end step":                               placed((*call).slice),
		"diagonal_backward: grad_output input_sizes offset dim1 dim2":                              placed((*call).diagonal),
		"embedding_dense_backward: grad_output indices num_weights padding_idx scale_grad_by_freq": embeddingBackward,
	}
}

func eluBackward(c *call) *node {
	g, a, scale := c.self(), c.tensor("self_or_result"), c.factor("scale")
	height, rate := c.factor("alpha").Times(scale), c.factor("input_scale")
	below := a.Plus(height)
	if !c.flag("is_result") {
		below = tensor.Map(expr.Exp(x), a.Times(rate)).Times(height)
	}
	return g.Times(where(atMost(a, c.number(0)), below.Times(rate), scale))
}

func preluBackward(c *call) *node {
	g, a := c.self(), c.tensor("self")
	isPositive := less(c.number(0), a)
	return c.give(where(isPositive, g, g.Times(c.tensor("weight"))), where(isPositive, c.number(0), g.Times(a)))
}

// The norms have their formulas written out, since their calls have the mean and the scale in place of epsilon.

// throughStandard takes the gradient of a tensor that was standardised along some axes, and returns that of the tensor.
func throughStandard(g, standard, scale *node, axes []int) *node {
	return g.Minus(mean(g, axes)).Minus(standard.Times(mean(g.Times(standard), axes))).Times(scale)
}

// giveNormGradients adds those of the weight and the bias, which are sums over the given axes.
func (c *call) giveNormGradients(byInput, standard *node, axes []int) *node {
	g := c.self()
	return c.give(byInput, c.drop(g.Times(standard).Sum(axes...), axes), c.drop(g.Sum(axes...), axes))
}

func layerNormBackward(c *call) *node {
	a, scale := c.tensor("input"), c.tensor("rstd")
	axes, standard := c.normalisedAxes(a), a.Minus(c.tensor("mean")).Times(scale)
	byInput := throughStandard(c.self().Times(c.factor("weight")), standard, scale, axes)
	return c.giveNormGradients(byInput, standard, tensor.Axes(a.Rank()-len(axes)))
}

func groupNormBackward(c *call) *node {
	a, groups := ranked(c.tensor("input"), 2, anyRank), c.size("group")
	scale := ranked(c.tensor("rstd"), 2, 2).Unsqueeze(2)
	standard := grouped(a, groups).Minus(ranked(c.tensor("mean"), 2, 2).Unsqueeze(2)).Times(scale)
	weighted := grouped(c.self().Times(perChannel(c.factor("weight"), a)), groups)
	byInput := throughStandard(weighted, standard, scale, []int{2}).Reshape(a.Dims...)
	return c.giveNormGradients(byInput, standard.Reshape(a.Dims...), exceptChannels(a))
}

func batchNormBackward(c *call) *node {
	a := ranked(c.tensor("input"), 2, anyRank)
	statistic := func(name string) *node { return perChannel(c.tensor(name), a) }
	weighted := c.self().Times(perChannel(c.factor("weight"), a))
	if !c.flag("train") {
		scale := c.inverseRoot(statistic("running_var"), 1e-5)
		return c.giveNormGradients(weighted.Times(scale), a.Minus(statistic("running_mean")).Times(scale), exceptChannels(a))
	}
	scale := statistic("save_invstd")
	standard := a.Minus(statistic("save_mean")).Times(scale)
	return c.giveNormGradients(throughStandard(weighted, standard, scale, exceptChannels(a)), standard, exceptChannels(a))
}

func embeddingBackward(c *call) *node {
	if c.flag("scale_grad_by_freq") {
		tensor.Fail("its scale_grad_by_freq is not known")
	}
	g, entries := ranked(c.self(), 1, anyRank), c.tensor("indices").Flat()
	rows := g.Reshape(entries.Rows(), g.Dims[g.Rank()-1])
	rows = where(equal(entries, c.tensor("padding_idx")).Unsqueeze(1), c.number(0), rows)
	return rows.Fold(flow.Add, listed(entries), c.size("num_weights"), 0)
}
