package passes

import (
	"github.com/edgewise/edgewise/internal/tensor"
)

// moveProducts puts each matrix product where the model in cost.go says that it costs least.
//
//	(x[src] - x[dst]) @ w    becomes    (x @ w)[src] - (x @ w)[dst]    difference.go
//	sum((x @ w)[src])        becomes    sum(x[src]) @ w                sink.go
//	(x @ v) @ w              becomes    x @ (v @ w)                    sink.go
//	sum(x[src]) @ w          becomes    sum((x @ w)[src])              narrow.go
//
// On a whole graph, a product goes to the side of a sum that gathers fewer columns. In a sample it nearly always goes
// after the sum, since the destinations are far fewer than the sources.
func moveProducts(p *program) {
	if p.mayGuard && p.hasWholeGraph() {
		p.rewrite(splitDifference)
	}
	// A product that has moved has new neighbours, so it gets a second round.
	if !p.IsForPartitions && sinkProducts(p) {
		sinkProducts(p)
	}
	if p.hasWholeGraph() {
		narrowProducts(p)
	}
	guardProducts(p)
}

// A linearMap is a product of whole rows [rows, depth] with one matrix [depth, columns].
type linearMap struct{ rows, matrix *node }

func (m linearMap) depth() tensor.Size   { return m.matrix.Dims[0] }
func (m linearMap) columns() tensor.Size { return m.matrix.Dims[1] }

// product has the shape [rows, 1, columns].
func (m linearMap) product() *node {
	return m.rows.Unsqueeze(headAxis).Product(m.matrix.Reshape(tensor.One, tensor.One, m.depth(), m.columns()), nil)
}

// isLinearMap reports whether a node multiplies each row by one matrix of a fixed shape.
// Heads that all start from the same row count as the matrix's columns.
func isLinearMap(n *node) bool {
	if n.Op != tensor.OpProduct || n.Index().Entries != nil {
		return false
	}
	vectors, matrices := n.Args[0], n.Args[1]
	elements, _ := matrices.Count().Constant()
	return elements > 0 && vectors.Repeats(headAxis) && n.Dims[headAxis].Equal(matrices.Dims[headAxis])
}

// hasOneMatrix reports whether a node is a product whose rows and heads all share one matrix.
func hasOneMatrix(n *node) bool {
	return n.Op == tensor.OpProduct && n.Index().Entries == nil && tensor.Count(n.Args[1].Dims[:depthAxis]).IsOne()
}

func depthOf(product *node) tensor.Size { return product.Args[0].Dims[depthAxis] }

// linearMap returns the replacements of the operands of such a node.
func (r *rewriter) linearMap(n *node) linearMap {
	return linearMap{
		rows:   r.of(n.Args[0]).Slice(headAxis, nil, tensor.One).Reshape(n.Rows(), depthOf(n)),
		matrix: r.matrices(n).Move(depthAxis, headAxis).Reshape(depthOf(n), width(n)),
	}
}

// matrices is [tensor.Node.Matrices] of the product's replacement.
func (r *rewriter) matrices(product *node) *node {
	if product.Transposed {
		return r.of(product.Args[1]).Move(depthAxis, columnAxis)
	}
	return r.of(product.Args[1])
}
