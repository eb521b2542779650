package schedule

import (
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
)

// This file has the rules for a derivative that runs after the rest of its program.

// isSavedFor reports whether a node is stored for a reader that changes more often.
// A derivative takes rows again, which costs no more than loading a copy of them.
func isSavedFor(n, reader *tensor.Node) bool {
	isTakenAgain := n.Op == tensor.OpTake && n.DependsOn.IsEachRun() && isWide(n)
	return n.DependsOn != reader.DependsOn && !isTakenAgain
}

// runningTotals returns the partial sums of gradients that are stored as they grow. Added in one sweep at the end,
// the gradient of an input that many steps read would keep an array from each of those steps until then.
//
//	total = (a + b) + c    stores a + b, if c waits for a later sweep than a and b do
func runningTotals(nodes []*tensor.Node) (totals []*tensor.Node) {
	isSum := func(n *tensor.Node) bool {
		return n.Op == tensor.OpMap && n.DependsOn == flow.Seeded && n.Formula.Same(sumOfTwo)
	}
	// waitsFor has the ID of the last node that must be complete before a node's rows can be computed.
	waitsFor := map[*tensor.Node]int{}
	for _, n := range nodes {
		waitsFor[n] = n.ID
		if !IsRowwise(n) {
			continue
		}
		waitsFor[n] = 0
		for _, base := range bases(n) {
			waitsFor[n] = max(waitsFor[n], waitsFor[base])
		}
		for _, base := range bases(n) {
			if isSum(n) && isSum(base) && isWide(base) && waitsFor[base] < waitsFor[n] {
				totals = append(totals, base)
			}
		}
	}
	return totals
}

// isRunningTotal reports whether a node is kept as one, and so must not wait for the sweep that adds to it.
func (s *storage) isRunningTotal(n *tensor.Node) bool {
	return s.isKept[n] && n.DependsOn == flow.Seeded && s.costs.Kernel == nil
}

var sumOfTwo = expr.Add(tensor.Arg(0), tensor.Arg(1))
