package tensor

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
)

// This file has the steps of [Simplify] that move arithmetic from the edges to the nodes.

// mappedFirst applies a formula or a conversion of one end's row before the gather.
func (r *rewriter) mappedFirst(n *Node) *Node {
	if n.Op != OpMap && n.Op != OpConvert || !n.Rows().IsOpen() {
		return nil
	}
	var first *Node
	tables := make([]*Node, len(n.Args))
	for i, arg := range n.Args {
		if arg.Repeats(0) {
			tables[i] = r.of(arg.compact())
			continue
		}
		taken := r.of(arg)
		if r.uses[arg] > 1 || !taken.isGather() || taken.Args[0].isFoldBy(taken.Index()) ||
			first != nil && (taken.Index() != first.Index() || !taken.Args[0].Rows().Equal(first.Args[0].Rows())) {
			return nil
		}
		first, tables[i] = taken, taken.Args[0]
	}
	if first == nil {
		return nil
	}
	return n.Rebuild(n, tables, nil).Take(first.Index())
}

// normalisedLast divides a weighted sum, in place of each weight, by the total of a softmax.
func (r *rewriter) normalisedLast(n *Node) *Node {
	if !isSum(n) || r.guards == nil {
		return nil
	}
	messages := r.private(n.Args[0])
	for _, pair := range messages.Factors() {
		weights := r.private(pair[1])
		if weights == nil || weights.Op != OpMap || !weights.Formula.Same(expr.Div(Arg(0), Arg(1))) {
			continue
		}
		if totals := r.totals(weights.Args[1], n); totals != nil {
			scaled := r.of(pair[0]).Times(r.of(weights.Args[0]).Reshape(messages.Dims...))
			sums := scaled.Reshape(n.Args[0].Dims...).Fold(flow.Add, n.Index(), n.Rows(), 0)
			r.guards.add(finite(sums))
			return sums.Over(totals.Reshape(n.Dims...))
		}
	}
	return nil
}

// totals returns a divisor for each row of a fold, or nil. It must be a sum by the same index plus
// a positive number, so that a row without edges stays 0.
func (r *rewriter) totals(divisor, fold *Node) *Node {
	if !divisor.addsConstant() || divisor.Args[0].Op != OpTake {
		return nil
	}
	taken, formula := divisor.Args[0], divisor.Formula
	sums := taken.Args[0]
	if !isSum(sums) || slices.ContainsFunc([]*Node{taken, sums}, func(n *Node) bool { return n.Index() != fold.Index() }) ||
		!sums.Rows().Equal(fold.Rows()) || formula.Args[0].Op != expr.OpVar || formula.Args[1].Value <= 0 {
		return nil
	}
	return Map(formula, r.of(sums))
}
