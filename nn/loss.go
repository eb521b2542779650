package nn

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/shape"
)

// CrossEntropy is the mean of -log softmax(logits)[label] over the rows of a
// matrix. Labels are int64, and a negative one masks its row.
func CrossEntropy(logits, labels autodiff.Value) autodiff.Value {
	return crossEntropy.Apply(contiguous(logits), contiguous(labels))
}

// WeightedCrossEntropy is [CrossEntropy] with a constant weight for each class. As in
// PyTorch, it divides by the sum of the labelled rows' weights.
func WeightedCrossEntropy(logits, labels, classWeights autodiff.Value) autodiff.Value {
	return crossEntropy.Apply(contiguous(logits), contiguous(labels), classWeights.StopGradient())
}

// columnWeights has one for each column of a matrix. It has none if all are 1.
type columnWeights[T float] []T

func (w columnWeights[T]) at(element int) float64 {
	if len(w) == 0 {
		return 1
	}
	return float64(w[element%len(w)])
}

// lossWeights returns those in a loss's third input, if it has one.
func lossWeights[T float](c *autodiff.Call, columns int) (columnWeights[T], error) {
	if len(c.Inputs) < 3 {
		return nil, nil
	}
	given := c.Inputs[2]
	if given.DType() != c.Inputs[0].DType() || given.Size() != columns && given.Size() != 1 {
		return nil, fmt.Errorf("the weights are %v%v, want one of %v for each of the %d columns",
			given.DType(), given.Shape(), c.Inputs[0].DType(), columns)
	}
	weights := elements[T](given)
	if i := slices.IndexFunc(weights, func(w T) bool { return !isFiniteSize(float64(w)) }); i >= 0 {
		return nil, fmt.Errorf("weight %d is %v, want a finite number from 0 up", i, weights[i])
	}
	return weights, nil
}

// MaskLabels returns the labels in int64, with -1 for all but the given nodes.
func MaskLabels[I graph.Index](labels *ndarray.Array, nodes []I) (*ndarray.Array, error) {
	if len(labels.Shape()) != 1 || !dtype.Type(labels.DType()).IsInteger() {
		return nil, fault.Errorf("nn: the labels are %v%v, want a vector of integers", labels.DType(), labels.Shape())
	}
	if err := index.Check("nodes", nodes, labels.Size()); err != nil {
		return nil, fault.Errorf("nn: %w", err)
	}
	all, err := labels.Convert(ndarray.I64)
	if err != nil {
		return nil, err
	}
	masked := slices.Repeat([]int64{-1}, labels.Size())
	for _, node := range nodes {
		masked[node] = elements[int64](all)[node]
	}
	return ndarray.From(masked)
}

var crossEntropy = autodiff.Op{
	Name: "CrossEntropy",
	Shape: func(in []shape.Bounds, _ shape.Bounds) (shape.Bounds, error) {
		if len(in[0]) != 2 || len(in[1]) != 1 || !mayEqual(in[0][0], in[1][0]) {
			return nil, fmt.Errorf("the logits have shape %v and the labels %v, want (rows, classes) and (rows)", in[0], in[1])
		}
		return shape.Bounds{}, nil
	},
	Forward:  byType(entropy[float32], entropy[float64]),
	Backward: byType(entropyGradient[float32], entropyGradient[float64]),
}

// eachLabelled calls f with each labelled row, the logarithm of its softmax's divisor, and its share of the mean.
func eachLabelled[T float](c *autodiff.Call, f func(row, label int, logits []T, logSum, share float64)) error {
	if t := c.Inputs[1].DType(); t != ndarray.I64 {
		return fmt.Errorf("the labels have dtype %v, want int64", t)
	}
	labels, classes, total := elements[int64](c.Inputs[1]), dim(c.Inputs[0], 1), 0.0
	weights, err := lossWeights[T](c, classes)
	if err != nil {
		return err
	}
	for row, label := range labels {
		if label >= int64(classes) {
			return fmt.Errorf("row %d has the label %d, want less than the %d classes", row, label, classes)
		}
		if label >= 0 {
			total += weights.at(int(label))
		}
	}
	if total == 0 {
		return errors.New("no row has a label that counts, so there is no mean")
	}
	for row, label := range labels {
		if label < 0 {
			continue
		}
		logits := elements[T](c.Inputs[0])[row*classes:][:classes]
		highest, sum := float64(slices.Max(logits)), 0.0
		for _, x := range logits {
			sum += math.Exp(float64(x) - highest)
		}
		f(row, int(label), logits, highest+math.Log(sum), weights.at(int(label))/total)
	}
	return nil
}

func entropy[T float](c *autodiff.Call) error {
	var loss float64
	err := eachLabelled(c, func(_, label int, logits []T, logSum, share float64) {
		loss += (logSum - float64(logits[label])) * share
	})
	elements[T](c.Output)[0] = T(loss)
	return err
}

func entropyGradient[T float](c *autodiff.Call) error {
	grad, seed := elements[T](c.Grads[0]), float64(elements[T](c.GradOutput)[0])
	clear(grad)
	return eachLabelled(c, func(row, label int, logits []T, logSum, share float64) {
		for class, x := range logits {
			probability := math.Exp(float64(x) - logSum)
			if class == label {
				probability--
			}
			grad[row*len(logits)+class] = T(probability * share * seed)
		}
	})
}
