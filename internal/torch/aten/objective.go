package aten

import (
	"slices"
	"strings"

	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
)

// This file has the losses that a trainer puts after a model. They are means over a matrix of scores.

func (s *scope) endsInSoftmax(out argument) bool {
	return slices.ContainsFunc(s.Nodes, func(o operation) bool {
		isSoftmax := strings.HasPrefix(o.name(), "aten.softmax.") || strings.HasPrefix(o.name(), "aten._softmax.")
		return isSoftmax && len(o.Outputs) == 1 && o.Outputs[0].inner().Name == out.inner().Name
	})
}

// Logits returns a result, without any sigmoid or softmax at its end. A loss on logits would apply that twice.
func (m *Model) Logits(result int) *tensor.Node {
	out := m.Results[result].Node
	if m.Results[result].EndsInSoftmax {
		const least = 1e-30
		return tensor.Map(expr.Log(expr.Add(x, expr.Const(least))), out)
	}
	last := out
	for last.Op == tensor.OpReshape || last.IsRounding() {
		last = last.Args[0]
	}
	if last.Op == tensor.OpMap && last.Formula.Same(expr.Sigmoid(x)) {
		return last.Args[0].Reshape(out.Dims...)
	}
	return out
}

func sumOfAll(a *node) *node { return a.Sum(tensor.Axes(a.Rank())...).Reshape() }

// CrossEntropy takes a class for each row, or a negative label that masks it, and a weight for each class.
func CrossEntropy(scores, labels, weights *tensor.Node) *tensor.Node {
	classes := scores.Dims[1]
	labels.Compute(flow.Less, scores.Length(classes)).Check("a label is beyond the classes that the model scores")
	floats := func(n *node) *node { return n.Convert(scores.Storage) }
	shares := equal(floats(labels).Unsqueeze(1), floats(scores.Iota(classes))).Times(weights)
	terms := tensor.Map(expr.Select(expr.Less(zero, y), expr.Mul(x, y), zero), logSoftmax(scores, 1), shares)
	return negate(sumOfAll(terms)).Over(sumOfAll(shares))
}

// BinaryCrossEntropy takes logits, and a weight for each column's positives. A target of NaN is masked, as below.
func BinaryCrossEntropy(scores, targets, weights *tensor.Node) *tensor.Node {
	return maskedMean(binaryEntropy, scores, targets, weights)
}

// SquaredError is PyTorch's mse_loss.
func SquaredError(scores, targets, _ *tensor.Node) *tensor.Node {
	return maskedMean(squaredError, scores, targets, targets)
}

// AbsoluteError is its l1_loss.
func AbsoluteError(scores, targets, _ *tensor.Node) *tensor.Node {
	return maskedMean(absoluteError, scores, targets, targets)
}

func maskedMean(loss *expr.Expr, scores, targets, weights *node) *node {
	isKnown := equal(targets, targets)
	known := where(isKnown, targets, scores.Number(0))
	return sumOfAll(tensor.Map(loss, scores, known, weights).Times(isKnown)).Over(sumOfAll(isKnown))
}
