package aten

import (
	"math"
	"slices"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
)

func (c *call) inverseRoot(variance *node, eps float64) *node {
	return tensor.Map(expr.Div(one, expr.Sqrt(expr.Add(x, y))), variance, c.numberOr("eps", eps))
}

// standardise also returns the mean, and one over the deviation.
func (c *call) standardise(a *node, axes []int) (standard, centre, scale *node) {
	centre = mean(a, axes)
	scale = c.inverseRoot(variance(a, axes, c.Integer(0)), 1e-5)
	return a.Minus(centre).Times(scale), centre, scale
}

func (c *call) affine(a *node, layOut func(*node) *node) *node {
	if c.has("weight") {
		a = a.Times(layOut(c.tensor("weight")))
	}
	if c.has("bias") {
		a = a.Plus(layOut(c.tensor("bias")))
	}
	return a
}

func (c *call) affineByChannel(a *node) *node {
	return c.affine(a, func(n *node) *node { return perChannel(n, a) })
}

func (c *call) normalisedAxes(a *node) []int {
	length := len(c.sizes("normalized_shape"))
	return tensor.Axes(requireRank(a, length, anyRank).Rank())[a.Rank()-length:]
}

// moments takes the mean for a constant, which leaves the variance's gradient as it is.
// That holds only to the first order, so for higher derivatives the mean varies.
func moments(a *node, axes []int) (centre, centred, variance *node) {
	centre = meanOrZero(a, axes)
	centred = a.Minus(centre.FirstOrderSurrogate(nil))
	// The proxy doubles the gradient once for each channel, and not for each element.
	proxy := meanOrZero(centred.Times(centred.Detach()), axes).Times(a.Number(2))
	return centre, centred, meanOrZero(centred.Times(centred), axes).FirstOrderSurrogate(proxy)
}

// meanOrZero keeps a norm's gradients finite for a sample that has no node of its kind.
func meanOrZero(a *node, axes []int) *node {
	return a.Sum(axes...).Over(count(a, axes).Compute(flow.Max, a.Integer(1)))
}

// channelNorm takes the statistics along the axes, or else the running statistics.
func (c *call) channelNorm(takesOwn bool, axes []int) *node {
	a := requireRank(c.self(), 2, anyRank)
	empty := c.number(0).Broadcast(nil)
	if takesOwn {
		// The mean's gradient goes through an offset of 0, so that all sums of the backward pass take one sweep.
		centre, centred, variance := moments(a, axes)
		scale := c.inverseRoot(variance, 1e-5)
		offset := centre.Filled(0, centre.Dims...).Surrogate(meanOrZero(centred, axes))
		gain := scale.Times(perChannel(c.tensorOr("weight", 1), a))
		shift := perChannel(c.tensorOr("bias", 0), a).Minus(offset.Times(gain))
		return c.addResults(centred.Times(gain).Plus(shift), centre.Flat(), scale.Flat())
	}
	scale := c.inverseRoot(c.tensor("running_var"), 1e-5).Times(c.tensorOr("weight", 1))
	centred := a.Minus(perChannel(c.tensor("running_mean"), a))
	return c.addResults(centred.Times(perChannel(scale, a)).Plus(perChannel(c.tensorOr("bias", 0), a)), empty, empty)
}

func exceptChannels(a *node) []int { return slices.Delete(tensor.Axes(max(a.Rank(), 2)), 1, 2) }

// grouped has an axis for the groups of a group norm, and one for the elements of each.
func grouped(a *node, groups tensor.Size) *node {
	return a.Reshape(a.Rows(), groups, a.Combine(flow.Quotient, tensor.Count(a.Inner()), groups))
}

// batchNorm moves the running statistics in place. Its functional form returns the new statistics instead.
func batchNorm(isFunctional bool) lowering {
	return func(c *call) *node {
		axes := exceptChannels(c.self())
		if !c.has("running_mean") {
			return c.channelNorm(c.flag("training"), axes)
		}
		updatesStatistics := c.updatesStatistics("training")
		c.channelNorm(updatesStatistics, axes)
		// The saved mean and scale serve only PyTorch's own gradient.
		// They have the shapes of the mode that was exported.
		if updatesStatistics != c.flag("training") {
			saved := c.number(0).Broadcast(nil)
			if !updatesStatistics {
				saved = c.tensor("running_mean")
			}
			c.results[1].node, c.results[2].node = saved, saved
		}
		if !updatesStatistics {
			return c.addResults(c.tensor("running_mean"), c.tensor("running_var"))
		}

		centre, variance := c.movedStatistics(axes, c.countBatch())
		if !isFunctional {
			c.setStatistics(centre, variance)
		}
		return c.addResults(centre, variance)
	}
}

func instanceNorm(c *call) *node {
	axes := tensor.Axes(max(c.self().Rank(), 2))[2:]
	if !c.has("running_mean") {
		return c.channelNorm(c.flag("use_input_stats"), axes)
	}
	updatesStatistics := c.updatesStatistics("use_input_stats")
	c.channelNorm(updatesStatistics, axes)
	if updatesStatistics {
		c.setStatistics(c.movedStatistics(axes, c.numberOr("momentum", 0)))
	}
	return nil
}

// movedStatistics returns a norm's running mean and variance, moved towards the statistics along the axes.
// For an instance norm, those are averaged over the instances. A batch without rows moves nothing.
func (c *call) movedStatistics(axes []int, momentum *node) (runningMean, runningVariance *node) {
	a := c.self()
	centre, _, variance := moments(a, axes)
	rows := c.floating(count(a, axes))
	unbiased := variance.Times(rows.Over(rows.Minus(c.Integer(1)).Apply(flow.Max, c.Integer(1))))
	hasRows := less(c.Integer(0), c.Length(a.Count()))
	move := func(name string, towards *node) *node {
		old := c.tensor(name)
		moved := old.Plus(mean(towards, []int{0}).Flat().Minus(old).Times(momentum))
		return where(hasRows, moved, old).Convert(c.variable(name).dtype).Detach()
	}
	return move("running_mean", centre), move("running_var", unbiased)
}

func (c *call) setStatistics(runningMean, runningVariance *node) {
	c.variable("running_mean").write(runningMean)
	c.variable("running_var").write(runningVariance)
}

// normExceptDim takes the norm of the whole tensor for the axis -1, as PyTorch does.
func (c *call) normExceptDim(order float64) *node {
	v := c.self()
	axes := tensor.Axes(v.Rank())
	if c.intOr("dim", 0) != -1 {
		axes = slices.Delete(axes, c.dim(v, 0), c.dim(v, 0)+1)
	}
	return norm(v, order, axes)
}

func groupNorm(c *call) *node {
	a := requireRank(c.self(), 2, anyRank)
	groups := c.size(c.given("num_groups", "group"))
	standard, centre, scale := c.standardise(grouped(a, groups), []int{2})
	result := c.affineByChannel(standard.Reshape(a.Dims...))
	return c.addResults(result, centre.Reshape(a.Rows(), groups), scale.Reshape(a.Rows(), groups))
}

func norms() family {
	const statistics = "input weight bias running_mean running_var momentum eps"
	const batch = statistics + " training cudnn_enabled"
	return family{
		"batch_norm native_batch_norm: " + batch:                           batchNorm(false),
		"_native_batch_norm_legit: " + batch:                               batchNorm(false),
		"_native_batch_norm_legit_no_training: " + statistics:              batchNorm(false),
		"_native_batch_norm_legit_functional: " + statistics + " training": batchNorm(true),
		"instance_norm: " + statistics + " use_input_stats cudnn_enabled":  instanceNorm,
		"layer_norm native_layer_norm: input normalized_shape weight bias eps cudnn_enable": func(c *call) *node {
			standard, centre, scale := c.standardise(c.self(), c.normalisedAxes(c.self()))
			return c.addResults(c.affine(standard, same), centre, scale)
		},
		"rms_norm: input normalized_shape weight eps": func(c *call) *node {
			a := c.self()
			epsilon := map[dtype.Type]float64{dtype.F32: 0x1p-23, dtype.F64: 0x1p-52}[c.resultType().Wide()]
			return c.affine(a.Times(c.inverseRoot(mean(a.Times(a), c.normalisedAxes(a)), epsilon)), same)
		},
		"group_norm native_group_norm: input num_groups group weight bias eps cudnn_enabled N C HxW": groupNorm,
		"_weight_norm _weight_norm_interface: v g dim": func(c *call) *node {
			lengths := c.normExceptDim(2)
			return c.addResults(c.self().Times(c.tensor("g").Over(lengths)), lengths)
		},
		"norm_except_dim: v pow dim": func(c *call) *node { return c.normExceptDim(c.floatOr("pow", 2)) },
		"renorm: self p dim maxnorm": func(c *call) *node {
			a := c.self()
			lengths := norm(a, c.floatOr("p", 2), slices.Delete(tensor.Axes(a.Rank()), c.dim(a, 0), c.dim(a, 0)+1))
			factor := expr.Select(expr.Less(y, x), expr.Div(y, expr.Add(x, expr.Const(1e-7))), one)
			return a.Times(tensor.Map(factor, lengths, c.tensor("maxnorm")))
		},
		"cosine_similarity: x1 x2 dim eps": func(c *call) *node {
			dims := tensor.CommonShape(atLeast1D(c.tensor("x1")), c.tensor("x2"))
			axes := []int{wrap(c.intOr("dim", 1), len(dims))}
			unit := func(a *node) *node {
				length := norm(c.floating(a).Broadcast(dims...), 2, axes)
				return a.Over(length.Apply(flow.Max, c.numberOr("eps", 1e-8)).Surrogate(length))
			}
			return c.drop(unit(c.tensor("x1")).Times(unit(c.tensor("x2"))).Sum(axes...), axes)
		},
		"pairwise_distance: x1 x2 p eps keepdim": func(c *call) *node {
			a, b := c.compared("x1", "x2")
			difference := a.Minus(b).Convert(commonType(c.variable("x1"), c.variable("x2")))
			difference = difference.Plus(c.numberOr("eps", 1e-6))
			axes := []int{wrap(-1, difference.Rank())}
			return c.drop(norm(difference, c.floatOr("p", 2), axes), axes)
		},
		"cdist _cdist_forward: x1 x2 p compute_mode": func(c *call) *node {
			a, b := requireRank(c.tensor("x1"), 2, anyRank), requireRank(c.tensor("x2"), 2, anyRank)
			difference := a.Unsqueeze(a.Rank() - 1).Minus(b.Unsqueeze(b.Rank() - 2))
			axes := []int{difference.Rank() - 1}
			distances := norm(difference, c.floatOr("p", 2), axes)
			if math.IsInf(c.floatOr("p", 2), 1) { // Each of the elements that tie gets the whole gradient.
				sizes := abs(difference)
				distances = distances.Surrogate(sizes.Times(equal(sizes, distances)).Sum(axes...))
			}
			return c.drop(distances, axes)
		},
	}
}
