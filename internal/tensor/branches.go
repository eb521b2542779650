package tensor

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/expr"
)

// This file has the rules of differentiation for a builder that SkipsUntakenBranches.
//
// A select computes both branches, and gives the one that is not taken the gradient 0. Further back, that 0 may meet
// an infinite slope or a NaN. So a gradient that can hold such zeros counts as masked, and stops where it is 0.

// isMasked reports whether a gradient has zeros for a branch that was not taken.
func (n *Node) isMasked() bool {
	if n.masked == nil {
		n.masked = map[*Node]bool{}
	}
	isMasked, isKnown := n.masked[n]
	switch {
	case isKnown:
	case n.Op == OpMap:
		isMasked = n.isMaskedMap()
	case ops[n.Op].isLinear || n.Op == OpProduct:
		isMasked = n.Args[0].isMasked()
	}
	n.masked[n] = isMasked
	return isMasked
}

func (n *Node) isMaskedMap() bool {
	masked := map[string]bool{expr.Const(0).String(): true}
	for i, arg := range n.Args {
		masked[Arg(i).String()] = arg.isMasked()
	}
	for _, e := range expr.Nodes(n.Formula) {
		switch e.Op {
		case expr.OpSelect, expr.OpAdd, expr.OpSub, expr.OpNeg, expr.OpMul:
			masked[e.String()] = slices.ContainsFunc(e.Args, func(arg *expr.Expr) bool { return masked[arg.String()] })
		default:
		}
	}
	return masked[n.Formula.String()]
}

func (n *Node) maskedMapAdjoint(operand int, g *Node) *Node {
	formula, err := expr.AdjointWhere(nil, n.Formula, Arg(operand), Arg(len(n.Args)), g.isMasked())
	if err != nil {
		Fail("%w", err)
	}
	if formula == nil {
		return nil
	}
	return Map(formula, append(slices.Clone(n.Args), g)...)
}

// unlessMasked returns the vectors of a product, with zeros in each row and head that has no gradient g.
func (n *Node) unlessMasked(g *Node) *Node {
	if !n.SkipsUntakenBranches || !g.isMasked() {
		return n
	}
	zero := expr.Const(0)
	size := Map(expr.Abs(Arg(0)), g).Sum(g.Rank() - 1)
	return Map(expr.Select(expr.Equal(Arg(0), zero), zero, Arg(1)), size, n)
}
