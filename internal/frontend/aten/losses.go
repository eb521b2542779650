package aten

import (
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/tensor"
)

// total applies a loss's reduction: none, the mean or the sum. A mean is over the sum of the weights.
func (c *call) total(losses, weights *node) *node {
	sum := func(a *node) *node { return a.Broadcast(losses.Dims...).Sum(tensor.Axes(losses.Rank())...).Reshape() }
	switch wrap(c.intOr("reduction", 1), 3) {
	case 0:
		return losses
	case 1:
		return sum(losses).Over(sum(weights))
	default:
		return sum(losses)
	}
}

// likelihood takes the logarithms of the classes' chances, and a class for each row.
func (c *call) likelihood(logarithms *node) *node {
	classes := requireRank(c.tensor("target"), 1, 1)
	if !classes.IsInteger() {
		tensor.Fail("its target must be a class for each row")
	}
	counts := not(equal(classes, c.tensorOr("ignore_index", -100)))
	classes = classes.Times(counts)
	weights := counts
	if c.has("weight") {
		weights = take(requireRank(c.tensor("weight"), 1, 1), 0, classes).Times(counts)
	}
	chosen := gather(requireRank(logarithms, 2, 2), 1, classes.Unsqueeze(1)).Flat()
	return c.total(where(counts, negate(chosen).Times(weights), c.number(0)), weights)
}

// These losses have the prediction as x, the target as y, and the weight of a positive as z.
var (
	squaredError  = expr.Mul(expr.Sub(x, y), expr.Sub(x, y))
	absoluteError = expr.Abs(expr.Sub(x, y))
	binaryEntropy = expr.Add(
		expr.Mul(expr.Sub(one, y), expr.Softplus(x)),
		expr.Mul(expr.Mul(y, z), expr.Softplus(expr.Neg(x))))
)

// entropyOfChances keeps the loss and its slope finite at chances of 0 and 1, each by a bound of its own.
func entropyOfChances(chances, targets *node) *node {
	floor := expr.Const(-100)
	ofYes, ofNo := expr.Max(expr.Log(x), floor), expr.Max(expr.Log1p(expr.Neg(x)), floor)
	formula := expr.Sub(expr.Mul(expr.Sub(y, one), ofNo), expr.Mul(y, ofYes))

	slope := expr.Div(expr.Sub(x, y), expr.Max(expr.Mul(expr.Sub(one, x), x), expr.Const(1e-12)))
	byChances := chances.Times(tensor.Map(slope, chances, targets).Detach())
	byTargets := tensor.Map(formula, chances.Detach(), targets)
	return tensor.Map(formula, chances, targets).FirstOrderSurrogate(byChances.Plus(byTargets))
}

func losses() family {
	// byElement has the prediction as x and the target as y.
	byElement := func(formula *expr.Expr, setting string) lowering {
		return func(c *call) *node {
			each := tensor.Map(formula, c.self(), c.tensor("target"), c.numberOr(setting, 1))
			return c.total(each.Times(c.tensorOr("weight", 1)), c.Integer(1))
		}
	}
	miss := expr.Sub(x, y)
	quadratic := times(expr.Mul(miss, miss), 0.5)
	linear := expr.Mul(z, expr.Sub(expr.Abs(miss), times(z, 0.5)))
	huber := expr.Select(expr.Less(expr.Abs(miss), z), quadratic, linear)
	return family{
		"mse_loss: self target reduction":         byElement(squaredError, ""),
		"l1_loss: self target reduction":          byElement(absoluteError, ""),
		"huber_loss: self target reduction delta": byElement(huber, "delta"),
		"smooth_l1_loss: self target reduction beta": byElement(
			expr.Select(expr.Equal(z, zero), expr.Abs(miss), expr.Div(huber, z)), "beta"),
		"binary_cross_entropy: self target weight reduction": func(c *call) *node {
			return c.total(entropyOfChances(c.self(), c.tensor("target")).Times(c.factor("weight")), c.Integer(1))
		},
		"binary_cross_entropy_with_logits: self target weight pos_weight reduction": byElement(
			binaryEntropy, "pos_weight"),
		"nll_loss nll_loss_nd: self target weight reduction ignore_index": func(c *call) *node {
			return c.likelihood(c.self())
		},
		"nll_loss_forward: self target weight reduction ignore_index": func(c *call) *node {
			return c.addResults(c.likelihood(c.self()), c.number(0)) // The total weight serves only nll_loss_backward.
		},
		"cross_entropy_loss: self target weight reduction ignore_index": func(c *call) *node {
			return c.likelihood(requireRank(c.self(), 2, 2).LogSoftmax(1))
		},
	}
}
