package passes

import (
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
)

// divideLast divides a weighted sum, in place of each weight, by the total of a softmax.
//
//	sum(m * (e / (sum(e)[dst] + tiny)))    becomes    sum(m * e) / (sum(e) + tiny)
//
// The undivided sum is larger, so a guard makes sure that it is finite.
func divideLast(p *program) { p.rewrite(divideSum) }

func divideSum(r *rewriter, n *node) *node {
	if !isSum(n) {
		return nil
	}
	messages := r.private(n.Args[0])
	for _, pair := range operandPairs(messages, multiplication) {
		weights := r.private(pair[1])
		if !isMap(weights, division) {
			continue
		}
		if totals := r.totals(weights.Args[1], n); totals != nil {
			scaled := r.of(pair[0]).Times(r.of(weights.Args[0]).Reshape(messages.Dims...))
			sums := scaled.Reshape(n.Args[0].Dims...).Fold(flow.Add, r.indexOf(n), n.Rows(), 0)
			r.guards = append(r.guards, finite(sums))
			return sums.Over(totals.Reshape(n.Dims...))
		}
	}
	return nil
}

// totals returns a divisor for each row of a fold, or nil. The divisor must be a sum by the same index plus
// a positive number, so that a row without edges stays 0.
func (r *rewriter) totals(divisor, fold *node) *node {
	if !divisor.AddsConstant() || divisor.Args[0].Op != tensor.OpTake {
		return nil
	}
	take := divisor.Args[0]
	sums := take.Args[0]
	if !isSum(sums) || take.Index() != fold.Index() || sums.Index() != fold.Index() || !sums.Rows().Equal(fold.Rows()) {
		return nil
	}
	formula := divisor.Formula
	if formula.Args[0].Op != expr.OpVar || formula.Args[1].Value <= 0 {
		return nil
	}
	return tensor.Map(formula, r.of(sums))
}
