package passes

import (
	"github.com/edgewise/edgewise/internal/tensor"
)

// hoistMaps applies a formula or a conversion of one end's row once for each node.
//
//	relu(x[src] + bias)    becomes    relu(x + bias)[src]
//
// It comes after the gradient, in which a row that no edge reads could otherwise contribute 0 times a NaN.
func hoistMaps(p *program) { p.rewrite(hoistMap) }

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
		take := r.of(arg)
		// A fold that its own index reads back stays in its task, which a map on all nodes would prevent.
		if r.uses[arg] > 1 || !r.isGather(take) || take.Args[0].IsHalf() || take.Args[0].IsFoldBy(take.Index()) {
			return nil
		}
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
