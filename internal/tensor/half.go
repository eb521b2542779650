package tensor

import (
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/flow"
)

// Halve returns outputs whose sums and extremes over edges gather their rows from a copy in bfloat16. They still accumulate in f32.
func Halve(outputs []*Node, guards *Guards) []*Node {
	return rewrite(outputs, guards, (*rewriter).halved)
}

// IsHalf reports whether the node is such a copy.
func (n *Node) IsHalf() bool { return n.Storage == dtype.BF16 }

func (r *rewriter) halved(n *Node) *Node {
	const shortest = 8 // A shorter row is less than a vector.
	if n.Op != OpFold || n.Storage != dtype.F32 || n.Function == flow.Mul || !Fixed(shortest).AtMost(Count(n.Inner())) {
		return nil
	}
	messages := r.private(n.Args[0])
	taken, weights := messages, (*Node)(nil)
	for _, pair := range messages.Factors() {
		if n.Function == flow.Add && pair[1].Repeats(pair[1].Rank()-1) {
			taken, weights = r.private(pair[0]), r.of(pair[1])
		}
	}
	if taken == nil || !taken.isGather() {
		return nil
	}

	rows := r.of(taken.Args[0])
	rows = rows.add(Node{Op: OpCopy, Types: Types{dtype.BF16, dtype.BF16}, Dims: rows.Dims, Args: []*Node{rows}})
	halved := rows.Take(taken.Index()).Reshape(messages.Dims...)
	if weights != nil {
		halved = halved.Times(weights)
	}
	return halved.Reshape(n.Args[0].Dims...).Fold(n.Function, n.Index(), n.Rows(), n.Value)
}
