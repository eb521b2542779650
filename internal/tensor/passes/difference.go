package passes

import (
	"github.com/edgewise/edgewise/internal/tensor"
)

// splitDifference multiplies the rows of the nodes in place of their difference on each edge, behind a guard.
// [distributeProducts] has done so already where that needs no guard.
//
//	(x[src] - x[dst]) @ w    becomes    (x @ w)[src] - (x @ w)[dst]
func splitDifference(r *rewriter, n *node) *node {
	if !hasOneMatrix(n) {
		return nil
	}
	difference := peeled(r.of(n.Args[0]))
	ends := r.endsOfDifference(difference)
	if ends == nil || !lastDim(difference).Equal(depthOf(n)) {
		return nil
	}

	matrix := r.matrices(n)
	matrix = matrix.Reshape(matrix.Dims[depthAxis:]...)
	var terms *node
	for _, end := range ends {
		terms = add(terms, termsOfProduct(end.Args[0], matrix).Take(end.Index()))
	}
	// Equal rows have equal products, whose difference is exact.
	written := termsOfDifference(ends[0], ends[1], matrix)
	terms = tensor.Map(zeroIfUnread, written, terms)
	r.guards = append(r.guards, boundTerms(terms, written, width(difference)))
	return r.linear(ends[0], matrix).Minus(r.linear(ends[1], matrix)).Reshape(n.Dims...)
}

// endsOfDifference returns the two gathers that a node subtracts, or nil.
func (r *rewriter) endsOfDifference(n *node) []*node {
	if !isMap(n, subtraction) || n.Rank() < 2 || r.analysis().Estimate(lastDim(n)) < narrowestDifference {
		return nil
	}
	ends := tensor.Each(n.Args, exposed)
	if !r.isGather(ends[0]) || !r.isGather(ends[1]) {
		return nil
	}
	return ends
}
