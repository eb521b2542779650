// Package loss has the losses of package nn and of the trainer, in the primitives of package tensor.
// Each is a mean, and takes the scores, the targets and some weights.
package loss

import (
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/elementwise"
)

var (
	x, y, z = tensor.Arg(0), tensor.Arg(1), tensor.Arg(2)
	zero    = expr.Const(0)
	one     = expr.Const(1)
)

func sumOfAll(n *tensor.Node) *tensor.Node { return n.Sum(tensor.Axes(n.Rank())...).Reshape() }

func equal(a, b *tensor.Node) *tensor.Node {
	return tensor.Map(elementwise.Indicator(expr.Equal(x, y)), a, b)
}

// CrossEntropy takes a class for each row, or a negative label that masks the row, and a weight for each class.
func CrossEntropy(scores, labels, weights *tensor.Node) *tensor.Node {
	classes := scores.Dims[1]
	labels.Compute(flow.Less, scores.Length(classes)).Check("a label is beyond the classes that the model scores")
	isLabel := equal(labels.Convert(scores.Storage).Unsqueeze(1), scores.Iota(classes).Convert(scores.Storage))
	shares := isLabel.Times(weights)
	terms := tensor.Map(expr.Select(expr.Less(zero, y), expr.Mul(x, y), zero), scores.LogSoftmax(1), shares)
	return sumOfAll(terms).Times(scores.Number(-1)).Over(sumOfAll(shares))
}

// BinaryCrossEntropy takes logits, and a weight for each column's positives. A target of NaN masks its element.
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

// SquaredError is PyTorch's mse_loss. A target of NaN masks its element.
func SquaredError(scores, targets, _ *tensor.Node) *tensor.Node {
	return maskedMean(expr.Mul(expr.Sub(x, y), expr.Sub(x, y)), scores, targets, targets)
}

// AbsoluteError is PyTorch's l1_loss. A target of NaN masks its element.
func AbsoluteError(scores, targets, _ *tensor.Node) *tensor.Node {
	return maskedMean(expr.Abs(expr.Sub(x, y)), scores, targets, targets)
}

// maskedMean takes a formula with the score as x, the target as y and the weight as z.
func maskedMean(formula *expr.Expr, scores, targets, weights *tensor.Node) *tensor.Node {
	isKnown := equal(targets, targets)
	// A masked score may be infinite, so it is replaced as well.
	known := func(n *tensor.Node) *tensor.Node {
		return tensor.Map(expr.Select(expr.Equal(x, zero), zero, y), isKnown, n)
	}
	terms := tensor.Map(formula, known(scores), known(targets), weights)
	return sumOfAll(terms.Times(isKnown)).Over(sumOfAll(isKnown))
}
