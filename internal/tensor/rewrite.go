package tensor

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
)

// This file has the rewrites that keep work off the edges, or keep the edges in one sweep.

// finishesFold reports whether a map only adds a constant to a fold by the index, as a softmax does to its sums.
// Done for each edge instead, it need not wait for all rows.
func (n *Node) finishesFold(index Index) bool {
	return n.addsConstant() && n.Args[0].isFoldBy(index)
}

func (n *Node) addsConstant() bool {
	return n.Op == OpMap && len(n.Args) == 1 && n.Formula.Op == expr.OpAdd && n.Formula.Args[1].Op == expr.OpConst
}

// isFoldBy reports whether the node has the rows that the index folds into.
func (n *Node) isFoldBy(index Index) bool {
	return n.View.KeepsRows && n.View.Base.Op == OpFold && n.View.Base.Index().Entries == index.Entries
}

type regrouping struct {
	node  *Node
	heads int
}

// regroup is for a node whose rows are the heads of each edge, and which is about to get the given shape.
// It computes the node with a row for each edge. It returns nil if there is nothing to gain.
func (n *Node) regroup(dims []Size) *Node {
	if n.IsInteger() || n.Rank() == 0 || len(dims) == 0 || !dims[0].IsOpen() {
		return nil
	}
	quotient, _ := n.Rows().Over(dims[0])
	heads, _ := quotient.Constant()
	if heads <= 1 || !quotient.AtMost(mostHeads) {
		return nil
	}
	key, split := regrouping{n, heads}, func(n *Node) *Node { return n.Reshape(n.With(0, dims[0], quotient)...) }
	if known, isKnown := n.regrouped[key]; isKnown {
		return known
	}
	var regrouped *Node
	switch {
	case n.Op == OpMap:
		regrouped = Map(n.Formula, Each(n.Args, split)...)
	case n.Op == OpReduce:
		regrouped = split(n.Args[0]).reduce(n.Function, n.Axis+1)
	case n.Op == OpProduct && len(n.Args) == 2 && quotient.Times(n.Dims[1]).AtMost(mostHeads):
		all, matrices := quotient.Times(n.Dims[1]), n.Matrices()
		if !matrices.Dims[1].IsOne() {
			matrices = matrices.Broadcast(matrices.With(0, quotient)...).Reshape(One, all, matrices.Dims[2], matrices.Dims[3])
		}
		regrouped = n.Args[0].Reshape(dims[0], all, n.Args[0].Dims[2]).Product(matrices, nil)
	case n.Op == OpBroadcast && !n.Repeats(0):
		regrouped = split(n.Args[0]).Broadcast(n.With(0, dims[0], quotient)...)
	}
	n.regrouped[key] = regrouped
	return regrouped
}

// summand is rows times a matrix. With an index, it takes the rows from that product.
type summand struct {
	rows, matrix *Node
	index        Index
}

// distribute is linear for rows that are made of those of nodes: it multiplies each node's once, and
// adds for each edge. It returns nil for other rows.
func (n *Node) distribute(matrix *Node) *Node {
	parts := n.summands(matrix)
	var summands []summand
	var gradient *Node
	for _, s := range parts {
		ends := s.rows.endsOfDifference()
		if ends == nil || s.index.Entries != nil || !s.rows.isRounded {
			summands = append(summands, s)
			continue
		}
		// The matrix's gradient still comes from the difference, which is exactly 0 between equal rows.
		constant := s.matrix.Detach()
		summands = slices.Concat(summands, ends[0].summands(constant), ends[1].summands(Map(expr.Neg(Arg(0)), constant)))
		gradient = accumulate(gradient, s.rows.Detach().linear(s.matrix))
	}

	// Any other difference gets a product of its own, which [Simplify] can split behind a guard.
	pays := func(s summand) bool {
		return s.index.Entries != nil || len(parts) > 1 && s.rows.endsOfDifference() != nil
	}
	if !slices.ContainsFunc(summands, pays) {
		return nil
	}
	sum := addUp(summands)
	if gradient != nil {
		return sum.FirstOrderSurrogate(sum.Plus(gradient))
	}
	return sum
}

// addUp takes the summands of each index together, and multiplies equal rows only once.
func addUp(summands []summand) (sum *Node) {
	for len(summands) > 0 {
		index, part := summands[0].index, (*Node)(nil)
		for len(summands) > 0 {
			i := slices.IndexFunc(summands, func(s summand) bool {
				return s.index == index && (part == nil || s.rows.Rows().Equal(part.Rows()))
			})
			if i < 0 {
				break
			}
			rows, weights := summands[i].rows, (*Node)(nil)
			summands = slices.DeleteFunc(summands, func(s summand) bool {
				isSame := s.index == index && s.rows == rows
				if isSame {
					weights = accumulate(weights, s.matrix)
				}
				return isSame
			})
			part = accumulate(part, rows.linearFor(index, weights))
		}
		if index.Entries != nil {
			part = part.Take(index)
		}
		sum = accumulate(sum, part)
	}
	return sum
}

// linearFor is linear for rows that an index will take. A row that it does not name adds nothing to the matrix's
// gradient, where its gradient of 0 times a NaN would.
func (n *Node) linearFor(index Index, matrix *Node) *Node {
	if index.Entries == nil {
		return n.linear(matrix)
	}
	readers := n.readers(index).Reshape(n.Places(0).Dims...)
	return n.linear(matrix).Surrogate(n.whereRead(readers).linear(matrix))
}

// readers is a column that counts how often the index names each row.
func (n *Node) readers(index Index) *Node {
	return n.Number(1).Broadcast(index.Length()).Fold(flow.Add, index, n.Rows(), 0).Reshape(n.Rows(), One)
}

var zeroIfUnread = expr.Select(expr.Equal(Arg(0), expr.Const(0)), expr.Const(0), Arg(1))

// whereRead makes the rows without readers 0, and their gradients too. Nil stands for readers of every row.
func (n *Node) whereRead(readers *Node) *Node {
	if readers == nil {
		return n
	}
	return Map(zeroIfUnread, readers, n)
}

// endsOfDifference returns the two gathers that a node subtracts, or nil. Narrow rows are not worth a product each.
func (n *Node) endsOfDifference() []*Node {
	const narrowest = 8
	if n.Op != OpMap || !n.Formula.Same(expr.Sub(Arg(0), Arg(1))) || n.Rank() < 2 || !Fixed(narrowest).AtMost(n.Dims[n.Rank()-1]) {
		return nil
	}
	ends := Each(n.Args, (*Node).exposed)
	if !ends[0].isGather() || !ends[1].isGather() {
		return nil
	}
	return ends
}

func (n *Node) summands(matrix *Node) (all []summand) {
	last := n.Rank() - 1
	switch n = n.exposed(); {
	case n.isGather():
		return []summand{{n.Args[0], matrix, n.Index()}}
	case n.Op == OpConcat && n.Axis == last:
		var start Size
		for _, part := range n.Args {
			all, start = append(all, part.summands(matrix.Slice(0, start, part.Dims[last]))...), start.Plus(part.Dims[last])
		}
		return all
	}
	return []summand{{rows: n, matrix: matrix}}
}

// exposed moves the views that change only the middle axes behind a take, or behind a concatenation of the last axis.
func (n *Node) exposed() *Node {
	if n.Op != OpReshape && (n.Op != OpSlice || n.Stride != 1) || n.Rank() < 2 || n.Args[0].Rank() < 2 {
		return n
	}
	of, last := n.Args[0].exposed(), n.Rank()-1
	view := func(part *Node) *Node {
		if n.Op == OpSlice {
			return part.Slice(n.Axis, n.Start, n.Dims[n.Axis])
		}
		return part.Reshape(slices.Concat(part.Dims[:1], n.Dims[1:last], part.Dims[part.Rank()-1:])...)
	}
	switch {
	case !of.Rows().Equal(n.Rows()) || !of.Dims[of.Rank()-1].Equal(n.Dims[last]) || n.Op == OpSlice && n.Axis%last == 0:
	case of.Op == OpTake:
		return view(of.Args[0]).Take(of.Index())
	case of.Op == OpConcat && of.Axis == of.Rank()-1:
		return Concat(last, Each(of.Args, view)...)
	}
	return n
}

// isGather reports whether the node has rows of nodes for each edge. It is false for an embedding, a mask or a permutation.
func (n *Node) isGather() bool {
	if n.Op != OpTake {
		return false
	}
	table, entries := n.Args[0], n.Args[1].View.Base
	return table.Rows().IsOpen() && !table.Rows().Equal(n.Rows()) && entries.Op != OpNonzero && entries.Op != OpSort
}

// accumulate is Plus for a sum that may be nil.
func accumulate(sum, part *Node) *Node {
	if sum == nil {
		return part
	}
	return sum.Plus(part)
}
