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
	// A logit of -Inf, as a mask gives, costs nothing for a target of 0, where its term would be 0 times Inf.
	term := func(share, logit *expr.Expr) *expr.Expr {
		return expr.Select(expr.Equal(share, zero), zero, expr.Mul(share, expr.Softplus(logit)))
	}
	formula := expr.Add(term(expr.Sub(one, y), x), term(expr.Mul(y, z), expr.Neg(x)))
	return maskedMean(formula, scores, targets, weights)
}

// PairwiseRanking is the BPR loss. It takes one column of scores, and for each comparison the row of the better score
// and that of the worse, in the shape [2, comparisons].
func PairwiseRanking(scores, comparisons, _ *tensor.Node) *tensor.Node {
	better := scores.Take(tensor.Index{Entries: comparisons.Select(0, nil)})
	worse := scores.Take(tensor.Index{Entries: comparisons.Select(0, tensor.One)})
	terms := tensor.Map(expr.Softplus(x), worse.Minus(better))
	return sumOfAll(terms).Over(scores.Length(comparisons.Dims[1]))
}

// SquaredError is PyTorch's mse_loss.
func SquaredError(scores, targets, _ *tensor.Node) *tensor.Node {
	return maskedMean(squaredError, scores, targets, targets)
}

// AbsoluteError is PyTorch's l1_loss.
func AbsoluteError(scores, targets, _ *tensor.Node) *tensor.Node {
	return maskedMean(absoluteError, scores, targets, targets)
}

func maskedMean(loss *expr.Expr, scores, targets, weights *node) *node {
	isKnown := equal(targets, targets)
	// A masked score may be infinite, so it is replaced as well.
	known := func(a *node) *node { return where(isKnown, a, scores.Number(0)) }
	return sumOfAll(tensor.Map(loss, known(scores), known(targets), weights).Times(isKnown)).Over(sumOfAll(isKnown))
}
