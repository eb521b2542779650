package tensor

import (
	"github.com/edgewise/edgewise/internal/core/expr"
)

// This file has the two normal forms that constructors choose so that the edges stay in one sweep.
// Every rewrite that weighs costs is in package passes.

// finishesFold reports whether a map only adds a constant to a fold by the index, as a softmax does to its sums.
// Done for each edge instead, it need not wait for all rows.
func (n *Node) finishesFold(index Index) bool {
	return n.AddsConstant() && n.Args[0].IsFoldBy(index)
}

// AddsConstant reports whether the node is its one operand plus a number.
func (n *Node) AddsConstant() bool {
	return n.Op == OpMap && len(n.Args) == 1 && n.Formula.Op == expr.OpAdd && n.Formula.Args[1].Op == expr.OpConst
}

// IsFoldBy reports whether the node has the rows that the index folds into.
func (n *Node) IsFoldBy(index Index) bool {
	return n.View.KeepsRows && n.View.Base.Op == OpFold && n.View.Base.Index().Entries == index.Entries
}

type regrouping struct {
	node  *Node
	heads int
}

// regroup is for a node whose rows are the heads of each edge, and which is about to get the given shape.
// It computes the node with a row for each edge. It returns nil if there is nothing to gain.
func (n *Node) regroup(dims []Size) *Node {
	if n.IsInteger() || n.Rank() == 0 || len(dims) == 0 || !dims[0].IsOpen() {
		return nil
	}
	quotient, _ := n.Rows().Over(dims[0])
	heads, _ := quotient.Constant()
	if heads <= 1 || !quotient.AtMost(mostHeads) {
		return nil
	}
	key := regrouping{n, heads}
	split := func(n *Node) *Node { return n.Reshape(n.With(0, dims[0], quotient)...) }
	if known, isKnown := n.regrouped[key]; isKnown {
		return known
	}
	var regrouped *Node
	switch {
	case n.Op == OpMap:
		regrouped = Map(n.Formula, Each(n.Args, split)...)
	case n.Op == OpReduce:
		regrouped = split(n.Args[0]).reduce(n.Function, n.Axis+1)
	case n.Op == OpProduct && len(n.Args) == 2 && quotient.Times(n.Dims[1]).AtMost(mostHeads):
		all := quotient.Times(n.Dims[1])
		matrices := n.Matrices()
		if !matrices.Dims[1].IsOne() {
			repeated := matrices.Broadcast(matrices.With(0, quotient)...)
			matrices = repeated.Reshape(One, all, matrices.Dims[2], matrices.Dims[3])
		}
		regrouped = n.Args[0].Reshape(dims[0], all, n.Args[0].Dims[2]).Product(matrices, nil)
	case n.Op == OpBroadcast && !n.Repeats(0):
		regrouped = split(n.Args[0]).Broadcast(n.With(0, dims[0], quotient)...)
	}
	n.regrouped[key] = regrouped
	return regrouped
}

// accumulate is Plus for a sum that may be nil.
func accumulate(sum, part *Node) *Node {
	if sum == nil {
		return part
	}
	return sum.Plus(part)
}
