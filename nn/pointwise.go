package nn

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/frontend/symbolic"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/loss"
	"github.com/edgewise/edgewise/shape"
)

// These losses are means over the elements of two arrays of one shape and dtype. The targets are
// constants, and NaN among them masks its element, as a negative label does for [CrossEntropy].

// BCEWithLogits is the binary cross-entropy of sigmoid(logits), for targets from 0 to 1. It and its gradient
// are exact at 0, and finite for all finite logits. A target that is NaN masks its element.
func BCEWithLogits(logits, targets autodiff.Value) autodiff.Value {
	return binaryEntropy.apply(logits, targets)
}

// WeightedBCEWithLogits multiplies the part of the positives by a weight, like PyTorch's pos_weight.
// There is one weight, or one for each column.
func WeightedBCEWithLogits(logits, targets, positiveWeights autodiff.Value) autodiff.Value {
	return binaryEntropy.apply(logits, targets, positiveWeights)
}

// MSE is the mean of the squared errors. A target that is NaN masks its element.
func MSE(predictions, targets autodiff.Value) autodiff.Value {
	return squaredError.apply(predictions, targets)
}

// L1 is the mean of the absolute errors. A target that is NaN masks its element.
func L1(predictions, targets autodiff.Value) autodiff.Value {
	return absoluteError.apply(predictions, targets)
}

// pointwise is a loss of each prediction and its target.
type pointwise struct {
	name string
	mean func(predictions, targets, weights *tensor.Node) *tensor.Node
	// takesChances limits the targets to those from 0 to 1.
	takesChances bool
}

var (
	squaredError  = pointwise{name: "MSE", mean: loss.SquaredError}
	absoluteError = pointwise{name: "L1", mean: loss.AbsoluteError}
	binaryEntropy = pointwise{name: "BCEWithLogits", mean: loss.BinaryCrossEntropy, takesChances: true}
)

func (p pointwise) apply(operands ...autodiff.Value) autodiff.Value {
	return apply(symbolic.Op{Name: p.name, Infer: inferPointwise, Build: p.build}, operands...)
}

// inferPointwise does not broadcast, which would compare each of a column's rows with all targets.
func inferPointwise(in []symbolic.Type, _ shape.Bounds) (symbolic.Type, error) {
	predictions, targets := in[predictionsOperand], in[targetsOperand]
	if !slices.EqualFunc(predictions.Bounds, targets.Bounds, symbolic.MayEqual) {
		return predictions, fmt.Errorf("the predictions have shape %v and the targets %v, want the same",
			predictions.Bounds, targets.Bounds)
	}
	columns := shape.Fixed(1)
	if rank := len(targets.Bounds); rank > 1 {
		columns = targets.Bounds[rank-1]
	}
	return predictions.WithBounds(), cmp.Or(checkFloats(predictions, targets), checkLossWeights(in, columns))
}

func (p pointwise) build(c *symbolic.Context) *tensor.Node {
	predictions := c.In[predictionsOperand]
	targets := c.Conform(c.In[targetsOperand].Detach(), predictions.Dims)
	weights := predictions.Number(1)
	if predictions.Rank() > 1 {
		weights = lossWeights(c, predictions.Dims[predictions.Rank()-1])
	} else if len(c.In) > weightsOperand {
		weights = lossWeights(c, tensor.One).Reshape()
	}

	target, no, yes := tensor.Arg(0), expr.Const(0), expr.Const(1)
	if p.takesChances {
		isChance := expr.Select(expr.Less(target, no), no, expr.Select(expr.Less(yes, target), no, yes))
		places := c.Iota(targets.Count()).Reshape(targets.Dims...)
		tensor.Map(isChance, targets).Check("target %v is %v, want from 0 to 1", places, targets)
	}
	known := tensor.Map(expr.Select(expr.Equal(target, target), yes, no), targets)
	known.Sum(tensor.Axes(known.Rank())...).Convert(dtype.Bool).Check("no element has a target, so there is no mean")
	return p.mean(predictions, targets, weights)
}
