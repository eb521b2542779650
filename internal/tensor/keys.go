package tensor

import "github.com/edgewise/edgewise/internal/core/flow"

// WithoutKeys writes the products that look up a matrix for each row, and their gradients, in other primitives.
// It is for a target whose products share their matrices among all rows.
//
//	product(x, table, keys)    becomes    sum(x * take(table, keys))
//	outer(x, y, keys)          becomes    fold(x * y, keys)
func WithoutKeys(outputs []*Node) []*Node { return rewrite(outputs, nil, (*rewriter).withoutKeys) }

func (r *rewriter) withoutKeys(n *Node) *Node {
	if n.Op != OpProduct && n.Op != OpOuter || n.Index().Entries == nil {
		return nil
	}
	const headAxis, rowAxis, columnAxis = 1, 2, 3
	x := r.of(n.Args[0]).Unsqueeze(columnAxis)
	if n.Op == OpProduct {
		return x.Times(r.matrices(n).Packed().Take(n.Index())).Sum(rowAxis).Reshape(n.Dims...)
	}

	terms := x.Times(r.of(n.Args[1]).Unsqueeze(rowAxis))
	if n.Dims[headAxis].IsOne() {
		terms = terms.Sum(headAxis)
	}
	sums := terms.Fold(flow.Add, n.Index(), n.Rows(), 0)
	return sums.Pad(columnAxis, nil, n.Dims[columnAxis]).Pad(rowAxis, nil, n.Dims[rowAxis])
}
