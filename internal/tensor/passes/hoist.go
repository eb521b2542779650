package passes

import (
	"github.com/edgewise/edgewise/internal/tensor"
)

// hoistMaps applies a formula or a conversion of one end's row once for each node.
//
//	relu(x[src] + bias)    becomes    relu(x + bias)[src]
//
// It comes after the gradient, in which a row that no edge reads could otherwise contribute 0 times a NaN.
func hoistMaps(p *program) {
	p.rewrite(regroupBias)
	p.rewrite(hoistMap)
}

// regroupBias adds a bias to one end of an edge first, so that it can be hoisted.
//
//	(h[dst] + rest) + bias    becomes    (h[dst] + bias) + rest    if h comes from a product
//
// The new sum is rounded at the size of h, whose own errors have that size already.
func regroupBias(r *rewriter, n *node) *node {
	for _, outer := range operandPairs(n, addition) {
		sum, bias := outer[0], outer[1]
		if n.Rank() == 0 || !bias.Repeats(0) || r.private(sum) != sum {
			continue
		}
		for _, inner := range operandPairs(sum, addition) {
			end, rest := inner[0], inner[1]
			if end.Op == tensor.OpTake && r.isHoistable(end) && r.uses[end.Args[0]] == 1 && r.isRounded(end) {
				return r.of(end).Plus(r.of(bias)).Plus(r.of(rest))
			}
		}
	}
	return nil
}

// isHoistable reports whether a map of a node can be applied before the node's take.
func (r *rewriter) isHoistable(n *node) bool {
	take := r.of(n)
	// A fold that its own index reads back stays in its task, which a map on all nodes would prevent.
	return r.uses[n] == 1 && r.isGather(take) && !take.Args[0].IsHalf() && !take.Args[0].IsFoldBy(take.Index())
}

func hoistMap(r *rewriter, n *node) *node {
	if n.Op != tensor.OpMap && n.Op != tensor.OpConvert || n.IsInteger() || n.Rank() == 0 {
		return nil
	}
	var first *node
	tables := make([]*node, len(n.Args))
	for i, arg := range n.Args {
		if arg.Repeats(0) {
			tables[i] = r.of(compact(arg))
			continue
		}
		if !r.isHoistable(arg) {
			return nil
		}
		take := r.of(arg)
		if first != nil && (take.Index() != first.Index() || !take.Args[0].Rows().Equal(first.Args[0].Rows())) {
			return nil
		}
		first = take
		tables[i] = take.Args[0]
	}
	if first == nil {
		return nil
	}
	return n.Rebuild(n, tables, sameSize).Take(first.Index())
}
