package formula

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
)

// HasWinners reports whether the outputs depend on the winners of a fold.
func HasWinners(outputs []*tensor.Node) bool {
	return slices.ContainsFunc(tensor.Needed(outputs, operands), (*tensor.Node).HoldsRanks)
}

// SumWinners works out what the winner of a maximum or minimum gets while the rows of its destination are in the
// cache. That leaves the sources one number for each element of the result, which the executor can scatter.
//
//	fold(select(won, f, 0), src)    becomes    fold(select(won, take(t, dst), 0), src)
//	                                where      t = fold(select(won, f, 0), dst)
func SumWinners(outputs []*tensor.Node) []*tensor.Node {
	in := newInliner()
	var allSums []*tensor.Node
	outputs = rewrite(outputs, func(n *tensor.Node) *tensor.Node {
		if n.Op != tensor.OpFold || n.Function != flow.Add {
			return n
		}
		terms := n.Args[0]
		masked := in.formula(terms)
		winners := in.winnersOf(masked)
		if winners == nil || winners.Index() == n.Index() || in.isRowOf(masked.Args[1], winners.Index()) {
			return n
		}
		sums := terms.Fold(flow.Add, winners.Index(), winners.Rows(), 0)
		allSums = append(allSums, sums)
		chosen := in.node(expr.Select(masked.Args[0], in.variable(sums.Take(winners.Index())), zero), terms)
		return chosen.Fold(flow.Add, n.Index(), n.Rows(), n.Fill)
	})
	return tensor.Each(outputs, func(n *tensor.Node) *tensor.Node { return in.fromOpposite(n, allSums) })
}

// fromOpposite returns a sum as the negative of one of some others, if their terms differ only in the sign.
// The gradients of a difference's ends are such sums. It returns any other node as it is.
func (in inliner) fromOpposite(n *tensor.Node, sums []*tensor.Node) *tensor.Node {
	isSum := func(n *tensor.Node) bool { return n.Op == tensor.OpFold && n.Function == flow.Add && n.Fill == 0 }
	for _, sum := range sums {
		isAlike := isSum(n) && isSum(sum) && n.Index() == sum.Index() && tensor.SameShape(n.Dims, sum.Dims)
		if isAlike && relativeSign(in.formula(n.Args[0]), in.formula(sum.Args[0])) < 0 {
			return tensor.Map(expr.Sub(zero, tensor.Arg(0)), sum) // Unlike a negation, this leaves no -0.
		}
	}
	return n
}

// winnersOf returns the fold whose winners alone get a formula's value, element by element, or else nil.
func (in inliner) winnersOf(e *expr.Expr) *tensor.Node {
	if e.Op != expr.OpSelect || e.Args[0].Op != expr.OpEqual || !e.Args[2].Same(zero) {
		return nil
	}
	taken := in.leaves[e.Args[0].Args[0].Name]
	if taken == nil || taken.Op != tensor.OpTake || !taken.Args[0].HoldsRanks() || taken.Args[0].Op != tensor.OpFold {
		return nil
	}
	return taken.Args[0]
}

// isRowOf reports whether a formula only takes rows by the index, and perhaps negates them.
func (in inliner) isRowOf(e *expr.Expr, index tensor.Index) bool {
	if e.Op == expr.OpNeg {
		e = e.Args[0]
	}
	taken := in.leaves[e.Name]
	return taken != nil && taken.Op == tensor.OpTake && taken.Index() == index
}

// IsScatter reports whether a fold adds up, for the winners alone, rows of the winners' own groups or their negatives.
func IsScatter(fold *tensor.Node) bool {
	if fold.Op != tensor.OpFold || fold.Function != flow.Add {
		return false
	}
	terms := fold.Args[0].Plain()
	if terms.Op != tensor.OpMap || !slices.ContainsFunc(terms.Args, (*tensor.Node).HoldsRanks) {
		return false
	}
	in := newInliner()
	masked := in.formula(terms)
	winners := in.winnersOf(masked)
	return winners != nil && winners.Index() != fold.Index() && in.isRowOf(masked.Args[1], winners.Index())
}
