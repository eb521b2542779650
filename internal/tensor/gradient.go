package tensor

import (
	"maps"
	"slices"

	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
)

// Gradient returns the gradient of each leaf, given a seed for each output: reverse mode.
// An output's seed may be nil. A leaf that no seed reaches gets zeros.
func Gradient(outputs, seeds, leaves []*Node) []*Node {
	return OrZeros(ReachedGradient(outputs, seeds, leaves), leaves)
}

// ReachedGradient is [Gradient] with nil for a leaf that no seed reaches.
func ReachedGradient(outputs, seeds, leaves []*Node) []*Node {
	nodes := Needed(outputs, (*Node).differentiable)
	varies := map[*Node]bool{}
	for _, leaf := range leaves {
		varies[leaf] = true
	}
	for _, n := range nodes {
		varies[n] = varies[n] || slices.ContainsFunc(n.differentiable(), func(arg *Node) bool { return varies[arg] })
	}

	gradients := map[*Node]*Node{}
	for i, out := range outputs {
		if seeds[i] != nil {
			gradients[out] = accumulate(gradients[out], seeds[i])
		}
	}
	for _, n := range slices.Backward(nodes) {
		n.Module = n.Where
		for i, arg := range n.differentiable() {
			if gradients[n] == nil || !varies[arg] {
				continue
			}
			if part := n.adjoint(i, gradients[n]); part != nil {
				gradients[arg] = accumulate(gradients[arg], part.Reshape(arg.Dims...))
			}
		}
	}
	return Each(leaves, func(leaf *Node) *Node { return gradients[leaf] })
}

// OrZeros replaces each nil among some changes by zeros like the node that it belongs to.
func OrZeros(changes, of []*Node) []*Node {
	all := slices.Clone(changes)
	for i, n := range of {
		if all[i] == nil {
			all[i] = n.Filled(0, n.Dims...)
		}
	}
	return all
}

// Needed returns the nodes that the roots lead to, each after its operands.
func Needed(roots []*Node, operands func(*Node) []*Node) []*Node {
	seen := map[*Node]bool{}
	for stack := slices.Clone(roots); len(stack) > 0; {
		n := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		if !seen[n] {
			seen[n] = true
			stack = append(stack, operands(n)...)
		}
	}
	return slices.SortedFunc(maps.Keys(seen), ByID)
}

// differentiable returns the operands that a derivative flows through.
// A maximum or a minimum is constant, unless a surrogate says which of its ties count.
func (n *Node) differentiable() []*Node {
	switch {
	case n.IsInteger() || n.Function == flow.Max || n.Function == flow.Min || n.HoldsRanks():
		return nil
	case n.Op == OpConvert && n.Args[0].IsInteger(), n.Op == OpCall && n.Callee.Rules == nil:
		return nil
	case n.Op == OpSurrogate:
		return n.Args[1:]
	case ops[n.Op].isIndexed && n.Index().Entries != nil:
		return n.Args[:len(n.Args)-1]
	}
	return n.Args
}

// refuseProduct stops at a product of elements. Only a first-order surrogate gives such a product a derivative.
func (n *Node) refuseProduct() {
	if n.Function == flow.Mul {
		Fail("%s: it has no tangent of its gradient, since it multiplies the elements along an axis", n.Where)
	}
}

// adjoint returns what the node's gradient g adds to that of an operand, or nil.
func (n *Node) adjoint(operand int, g *Node) *Node {
	n.refuseProduct()
	arg := n.Args[operand]
	switch n.Op {
	case OpCall:
		return n.Callee.Rules.Adjoint(n, operand, g)
	case OpMap:
		return n.mapAdjoint(operand, g)
	case OpConvert:
		return g.Convert(arg.Storage)
	case OpConcat:
		var start Size
		for _, part := range n.Args[:operand] {
			start = start.Plus(part.Dims[n.Axis])
		}
		return g.Slice(n.Axis, start, arg.Dims[n.Axis])
	case OpReduce:
		return g.Broadcast(arg.Dims...)
	case OpTake:
		return g.Fold(flow.Add, n.Index(), arg.Rows(), 0)
	case OpFold:
		return g.Take(n.Index())
	case OpProduct, OpOuter:
		return n.productAdjoint(operand, g)
	case OpScan:
		return g.Flip(n.Axis).Scan(n.Axis).Flip(n.Axis)
	case OpPermute:
		return g.Permute(Inverse(n.Order)...)
	case OpBroadcast:
		return g.SumTo(arg.Dims)
	case OpSlice:
		if n.Stride == 1 {
			return g.Pad(n.Axis, n.Start, arg.Dims[n.Axis])
		}
		places := n.Iota(n.Dims[n.Axis]).Times(n.Integer(n.Stride)).Plus(n.Length(n.Start))
		return g.FoldAlong(n.Axis, flow.Add, Index{Entries: places}, arg.Dims[n.Axis], 0)
	default:
		return g
	}
}

// mapAdjoint reads the node's own value where it can, in place of computing it again or keeping its operand.
func (n *Node) mapAdjoint(operand int, g *Node) *Node {
	if n.IsRounding() {
		return g.Convert(n.Type) // A gradient has the type of its tensor.
	}
	if n.SkipsUntakenBranches {
		return n.maskedMapAdjoint(operand, g)
	}
	seed, own := Arg(len(n.Args)), Arg(len(n.Args)+1)
	formula, err := expr.Adjoint(n.Formula, Arg(operand), seed)
	switch zero := expr.Const(0); {
	case err != nil:
		Fail("%w", err)
	case formula == nil:
		return nil
	case n.Formula.Same(expr.Max(Arg(0), zero)):
		formula = expr.Leaky(own, seed, zero)
	}
	var replace func(*expr.Expr) *expr.Expr
	replace = func(e *expr.Expr) *expr.Expr {
		if e.Same(n.Formula) {
			return own
		}
		return e.Map(replace)
	}
	return Map(replace(formula), append(slices.Clone(n.Args), g, n)...)
}

func (n *Node) productAdjoint(operand int, g *Node) *Node {
	x, y := n.Args[0], n.Args[1]
	keys := n.Index().Entries
	switch {
	case n.Op == OpOuter && operand == 0:
		return y.Product(g.Move(2, 3), keys)
	case n.Op == OpOuter:
		return x.Product(g, keys)
	case operand == 0:
		return g.Product(n.Matrices().Move(2, 3), keys).unlessMasked(g)
	case n.Transposed:
		return g.Outer(x.unlessMasked(g), keys, y.Dims[0], y.Dims[1])
	default:
		return x.unlessMasked(g).Outer(g, keys, y.Dims[0], y.Dims[1])
	}
}
