package tensor

import (
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/flow"
)

// Halve returns outputs whose sums and extremes over edges gather their rows from a copy in bfloat16. They still accumulate in f32.
func Halve(outputs []*Node, guards *Guards) []*Node {
	return rewrite(outputs, guards, (*rewriter).halved)
}

// IsHalf reports whether the node is stored in 16 bits. Only [Node.Take] and [Node.Widened] may read it.
func (n *Node) IsHalf() bool { return n.Storage == dtype.BF16 || n.Storage == dtype.F16 }

// StoredAs rounds a node of f32 to a 16-bit type, in which it is stored. Any wider type leaves it as it is.
func (n *Node) StoredAs(t dtype.Type) *Node {
	if t.Size() > 2 {
		return n
	}
	return n.add(Node{Op: OpCopy, Types: Types{t, t}, Dims: n.Dims, Args: []*Node{n}})
}

// Widened is the reverse of StoredAs. A sweep does it as it loads the rows.
func (n *Node) Widened() *Node {
	if !n.IsHalf() {
		return n
	}
	return n.add(Node{Op: OpMap, Types: n.wide(), Formula: Arg(0), Dims: n.Dims, Args: []*Node{n}})
}

func (n *Node) isWidening() bool { return n.Op == OpMap && n.Args[0].IsHalf() }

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

	rows := r.of(taken.Args[0]).StoredAs(dtype.BF16)
	halved := rows.Take(taken.Index()).Reshape(messages.Dims...)
	if weights != nil {
		halved = halved.Times(weights)
	}
	return halved.Reshape(n.Args[0].Dims...).Fold(n.Function, n.Index(), n.Rows(), n.Fill)
}
