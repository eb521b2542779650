package passes

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
)

// This file has the patterns that several passes look for.

// The axes of a product's matrices. Its vectors have their depth along the depthAxis too.
const headAxis, depthAxis, columnAxis = 1, 2, 3

var (
	multiplication = expr.Mul(tensor.Arg(0), tensor.Arg(1))
	subtraction    = expr.Sub(tensor.Arg(0), tensor.Arg(1))
	addition       = expr.Add(tensor.Arg(0), tensor.Arg(1))
	division       = expr.Div(tensor.Arg(0), tensor.Arg(1))
)

// isMap reports whether a node, which may be nil, applies the formula.
func isMap(n *node, formula *expr.Expr) bool {
	return n != nil && n.Op == tensor.OpMap && n.Formula.Same(formula)
}

// operandPairs returns the two operands of a commutative formula in both orders, and nothing for any other node.
func operandPairs(n *node, formula *expr.Expr) [][2]*node {
	if !isMap(n, formula) {
		return nil
	}
	return [][2]*node{{n.Args[0], n.Args[1]}, {n.Args[1], n.Args[0]}}
}

func isSum(n *node) bool { return n.Op == tensor.OpFold && n.Function == flow.Add && n.Fill == 0 }

// isRowView reports whether a node only cuts each row of its operand into other axes.
func isRowView(n *node) bool { return n.Op == tensor.OpReshape && n.Args[0].Rows().Equal(n.Rows()) }

// peeled sees through such views.
func peeled(n *node) *node {
	for isRowView(n) {
		n = n.Args[0]
	}
	return n
}

// compact returns the operand of a broadcast, and any other node as it is.
func compact(n *node) *node {
	if n.Op == tensor.OpBroadcast {
		return n.Args[0]
	}
	return n
}

// width returns the number of elements in a row.
func width(n *node) tensor.Size { return tensor.Count(n.Inner()) }

func lastDim(n *node) tensor.Size { return n.Dims[n.Rank()-1] }

// isScale reports whether a node has the same number throughout each row.
func isScale(n *node) bool { return width(compact(n)).IsOne() }

// scale returns the replacement of such a node as a column.
func (r *rewriter) scale(n *node) *node {
	column := r.of(compact(n))
	return column.Reshape(column.Rows(), tensor.One)
}

// add is Plus for a sum that may be nil.
func add(sum, part *node) *node {
	if sum == nil {
		return part
	}
	return sum.Plus(part)
}

// isLinear reports whether a formula is a sum of the variables that vary, times factors that do not.
func isLinear(e *expr.Expr, varies map[string]bool) bool {
	isFactor := func(e *expr.Expr) bool { return !readsAny(e, varies) }
	switch e.Op {
	case expr.OpVar:
		return varies[e.Name]
	case expr.OpNeg:
		return isLinear(e.Args[0], varies)
	case expr.OpAdd, expr.OpSub:
		return isLinear(e.Args[0], varies) && isLinear(e.Args[1], varies)
	case expr.OpMul, expr.OpDiv:
		return isLinear(e.Args[0], varies) && isFactor(e.Args[1]) ||
			e.Op == expr.OpMul && isFactor(e.Args[0]) && isLinear(e.Args[1], varies)
	default:
		return false
	}
}

func readsAny(e *expr.Expr, names map[string]bool) bool {
	return slices.ContainsFunc(expr.Nodes(e), func(part *expr.Expr) bool { return names[part.Name] })
}

func subtracts(formula *expr.Expr) bool {
	return len(formula.Find(expr.OpSub))+len(formula.Find(expr.OpNeg)) > 0
}
