package nn

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/edgewise/edgewise/autodiff"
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

// pointwise is a loss of a prediction x and a target y.
type pointwise struct {
	name        string
	loss, slope func(x, y, weight float64) float64
	// takesChances limits the targets to those from 0 to 1.
	takesChances bool
}

var (
	squaredError = pointwise{
		name:  "MSE",
		loss:  func(x, y, _ float64) float64 { return (x - y) * (x - y) },
		slope: func(x, y, _ float64) float64 { return 2 * (x - y) },
	}
	absoluteError = pointwise{
		name: "L1",
		loss: func(x, y, _ float64) float64 { return math.Abs(x - y) },
		slope: func(x, y, _ float64) float64 {
			if x == y {
				return 0
			}
			return math.Copysign(1, x-y)
		},
	}
	binaryEntropy = pointwise{
		name: "BCEWithLogits", takesChances: true,
		loss: func(x, y, weight float64) float64 {
			tail := math.Log1p(math.Exp(-math.Abs(x)))
			return (1-y)*(max(x, 0)+tail) + weight*y*(max(-x, 0)+tail)
		},
		slope: func(x, y, weight float64) float64 {
			odds := math.Exp(-math.Abs(x))
			if x < 0 {
				return ((1-y)*odds - weight*y) / (1 + odds)
			}
			return (1 - y - weight*y*odds) / (1 + odds)
		},
	}
)

func (p pointwise) apply(predictions autodiff.Value, constants ...autodiff.Value) autodiff.Value {
	inputs := []autodiff.Value{predictions}
	for _, v := range constants {
		inputs = append(inputs, v.StopGradient())
	}
	return autodiff.Op{
		Name: p.name, Shape: pointwiseShape, Contiguous: true,
		Forward: byType(
			func(c *autodiff.Call) error { return pointwiseMean[float32](p, c) },
			func(c *autodiff.Call) error { return pointwiseMean[float64](p, c) }),
		Backward: byType(
			func(c *autodiff.Call) error { return pointwiseGradient[float32](p, c) },
			func(c *autodiff.Call) error { return pointwiseGradient[float64](p, c) }),
	}.Apply(inputs...)
}

// pointwiseShape does not broadcast, which would compare each of a column's rows with all targets.
func pointwiseShape(in []shape.Bounds, _ shape.Bounds) (shape.Bounds, error) {
	if !slices.EqualFunc(in[0], in[1], mayEqual) {
		return nil, fmt.Errorf("the predictions have shape %v and the targets %v, want the same", in[0], in[1])
	}
	return shape.Bounds{}, nil
}

// eachTarget calls f for each element with a target, and returns their number.
func eachTarget[T float](p pointwise, c *autodiff.Call, f func(i int, x, y, weight float64)) (count int, err error) {
	predictions, targets := c.Inputs[0], c.Inputs[1]
	if targets.DType() != predictions.DType() || !slices.Equal(dims(targets), dims(predictions)) {
		return 0, fmt.Errorf("the predictions are %v%v and the targets %v%v, want the same",
			predictions.DType(), predictions.Shape(), targets.DType(), targets.Shape())
	}
	columns := 1
	if len(dims(targets)) > 1 {
		columns = dim(targets, len(dims(targets))-1)
	}
	weights, err := lossWeights[T](c, columns)
	if err != nil {
		return 0, err
	}

	xs := elements[T](predictions)
	for i, y := range elements[T](targets) {
		switch {
		case math.IsNaN(float64(y)):
		case p.takesChances && (y < 0 || y > 1):
			return 0, fmt.Errorf("target %d is %v, want from 0 to 1", i, y)
		default:
			f(i, float64(xs[i]), float64(y), weights.at(i))
			count++
		}
	}
	if count == 0 {
		return 0, errors.New("no element has a target, so there is no mean")
	}
	return count, nil
}

func pointwiseMean[T float](p pointwise, c *autodiff.Call) error {
	var sum float64
	count, err := eachTarget[T](p, c, func(_ int, x, y, weight float64) { sum += p.loss(x, y, weight) })
	elements[T](c.Output)[0] = T(sum / float64(count))
	return err
}

func pointwiseGradient[T float](p pointwise, c *autodiff.Call) error {
	grad := elements[T](c.Grads[0])
	clear(grad)
	count, err := eachTarget[T](p, c, func(i int, x, y, weight float64) { grad[i] = T(p.slope(x, y, weight)) })
	share := elements[T](c.GradOutput)[0] / T(count)
	for i := range grad {
		grad[i] *= share
	}
	return err
}
