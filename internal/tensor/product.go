package tensor

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/core/matmul"
)

// mostHeads bounds the small matrices that one row goes through.
var mostHeads = Fixed(32)

// Product multiplies vectors [rows, heads, depth] by matrices [keys, heads or 1, depth, columns].
// Each row takes the matrices that its key names. Without keys, all rows share them.
func (n *Node) Product(matrices, keys *Node) *Node {
	n, matrices = floatPair(n, matrices)
	n.Require(n.Dims[2], matrices.Dims[2])
	n = n.Reshape(n.With(2, matrices.Dims[2])...)
	product := Node{Op: OpProduct, Types: n.wide(), Dims: n.With(2, matrices.Dims[3])}
	product.Args = []*Node{n, matrices.Packed()}
	if matrices.IsTransposed() {
		product.Args[1] = matrices.Move(2, 3)
		product.Transposed = true
	}
	if keys != nil {
		product.Args = append(product.Args, keys)
	}
	return n.add(product)
}

// IsTransposed reports whether matrices lie in memory with their last two axes exchanged.
func (n *Node) IsTransposed() bool {
	return !n.IsContiguous() && n.Move(n.Rank()-2, n.Rank()-1).IsContiguous()
}

func floatPair(a, b *Node) (_, _ *Node) {
	both := alike(a, b)
	return both[0].ToFloat(), both[1].ToFloat()
}

// Matrices returns those of a product as its constructor takes them.
func (n *Node) Matrices() *Node {
	if n.Transposed {
		return n.Args[1].Move(2, 3)
	}
	return n.Args[1]
}

// InBF16 returns the same product, for which a target may round both factors to bfloat16.
func (n *Node) InBF16() *Node {
	product := Node{Op: OpProduct, Types: n.Types, Dims: n.Dims, Args: n.Args, Transposed: n.Transposed}
	product.IsBF16 = true
	return n.add(product)
}

// PackedMatrices returns a product's matrices as package matmul lays them out. Only lowering makes such a node.
func (n *Node) PackedMatrices() *Node {
	defer n.In(n.Where)()
	matrices := n.Matrices()
	panel := Fixed(matmul.PanelColumns(n.Storage))
	columns := n.Combine(flow.Quotient, matrices.Dims[3].Plus(panel).Minus(One), panel).Times(panel)
	packed := Node{Op: OpPack, Types: n.Types, Dims: matrices.With(3, columns), Args: n.Args[1:2:2]}
	packed.Transposed = n.Transposed
	packed.IsBF16 = n.IsBF16
	return n.add(packed)
}

// Outer adds up the outer products of two nodes' vectors, into matrices like those of a product with the same keys.
func (n *Node) Outer(other, keys *Node, count, heads Size) *Node {
	n, other = floatPair(n, other)
	outer := Node{Op: OpOuter, Types: n.wide(), Args: []*Node{n, other}}
	outer.Dims = []Size{count, heads, n.Dims[2], other.Dims[2]}
	if keys != nil {
		outer.Args = append(outer.Args, keys)
	}
	return n.add(outer)
}

// MatMul multiplies the last two axes of two nodes, and broadcasts the others.
func (n *Node) MatMul(other *Node) *Node {
	a, b := floatPair(n, other)
	rows, depth, columns := a.Dims[a.Rank()-2], a.Dims[a.Rank()-1], b.Dims[b.Rank()-1]
	a.Require(depth, b.Dims[b.Rank()-2])
	batch := CommonShape(a.Filled(0, a.Dims[:a.Rank()-2]...), b.Filled(0, b.Dims[:b.Rank()-2]...))
	dims := append(slices.Clip(batch), rows, columns)
	a = a.Broadcast(append(slices.Clip(batch), rows, depth)...)
	b = b.Broadcast(append(slices.Clip(batch), depth, columns)...)
	count := Count(batch)
	switch isShared := Count(b.compact().Dims[:len(batch)]).IsOne(); {
	case depth.IsOpen() && !rows.IsOpen() && !columns.IsOpen() && count.AtMost(mostHeads):
		byDepth := func(n *Node, axis int, width Size) *Node { return n.Move(axis, 0).Reshape(depth, count, width) }
		outer := byDepth(a, len(batch)+1, rows).Outer(byDepth(b, len(batch), columns), nil, One, count)
		return outer.Reshape(dims...)
	case isShared:
		return a.Linear(b.compact().Reshape(b.compact().Dims[len(batch):]...).Broadcast(depth, columns))
	case count.AtMost(mostHeads) && b.compact().View.Base.Op != OpTake:
		vectors := a.Move(len(batch), 0).Reshape(rows, count, depth)
		product := vectors.Product(b.Reshape(One, count, depth, columns), nil)
		return product.Reshape(slices.Concat([]Size{rows}, batch, []Size{columns})...).Move(0, len(batch))
	}
	return a.pairwise(b, count).Reshape(dims...)
}

// Linear multiplies the last axis by one matrix.
func (n *Node) Linear(matrix *Node) *Node {
	last := n.Rank() - 1
	lead := Lead(n.Dims[:last])
	x := n.Move(lead, 0)
	rows := x.Rows()
	heads := Count(x.Dims[1:last])
	if !heads.AtMost(mostHeads) || heads == nil {
		rows = rows.Times(heads)
		heads = One
	}
	matrices := matrix.Reshape(One, One, matrix.Dims[0], matrix.Dims[1])
	product := x.Reshape(rows, heads, x.Dims[last]).Product(matrices, nil)
	return product.Reshape(x.With(last, matrix.Dims[1])...).Move(0, lead)
}

// pairwise is MatMul for so many matrices on either side.
func (n *Node) pairwise(matrices *Node, count Size) *Node {
	const fewRows = 4
	last := n.Rank() - 1
	rows, depth, columns := n.Dims[last-1], n.Dims[last], matrices.Dims[last]
	taken := matrices
	for taken.Op == OpReshape {
		taken = taken.Args[0]
	}
	if taken.Op == OpTake && rows.IsOne() {
		table := taken.Args[0]
		if heads, isExact := count.Over(taken.Rows()); isExact && heads != nil && heads.AtMost(mostHeads) {
			keys := taken.Index().Within(table.Rows())
			vectors := n.Reshape(taken.Rows(), heads, depth)
			return vectors.Product(table.Reshape(table.Rows(), heads, depth, columns), keys)
		}
	}
	// Packing a matrix for a few vectors takes longer than multiplying it where it lies.
	if rows.AtMost(Fixed(fewRows)) {
		return n.Unsqueeze(last + 1).Times(matrices.Unsqueeze(last - 1)).Sum(last)
	}
	keys := n.Iota(count).Reshape(count, One).Broadcast(count, rows).Flat()
	return n.Reshape(count.Times(rows), One, depth).Product(matrices.Reshape(count, One, depth, columns), keys)
}
