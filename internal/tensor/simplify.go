package tensor

import (
	"cmp"
	"slices"

	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
)

// A Pass returns other nodes for the same outputs. It rewrites the guards too, and may add to them.
type Pass func(outputs []*Node, guards *Guards) []*Node

// Simplify returns the same outputs for a run on a whole graph, with the linear maps where they cost least: on the
// side of a sum that gathers fewer columns, and multiplied with each other where that is less work.
// Other arithmetic moves from the edges to the nodes. Only rounding changes.
func Simplify(outputs []*Node, guards *Guards) []*Node {
	// Once products have moved, they may have other neighbours.
	for _, rule := range []func(*rewriter, *Node) *Node{
		(*rewriter).subtractedLast, (*rewriter).sumFirst, (*rewriter).combined, (*rewriter).narrowed,
		(*rewriter).mappedFirst, (*rewriter).normalisedLast,
	} {
		outputs = rewrite(outputs, guards, rule)
	}
	return outputs
}

// rewriter applies one rule, which returns nil for a node that it does not change.
type rewriter struct {
	uses   map[*Node]int
	made   map[*Node]*Node
	guards *Guards
}

func rewrite(outputs []*Node, guards *Guards, rule func(*rewriter, *Node) *Node) []*Node {
	r := &rewriter{uses: map[*Node]int{}, made: map[*Node]*Node{}, guards: guards}
	var earlier []*Node
	if guards != nil {
		earlier = guards.nodes
	}
	nodes := Needed(slices.Concat(outputs, earlier), valueArgs)
	for _, n := range nodes {
		for _, arg := range valueArgs(n) {
			r.uses[arg]++
		}
	}
	for _, n := range outputs {
		r.uses[n]++
	}

	for _, n := range nodes {
		if r.made[n] = n; n.IsInteger() {
			continue // Sizes may depend on it.
		}
		n.Module = n.Where
		if r.made[n] = rule(r, n); r.made[n] == nil {
			r.made[n] = n.remake(Each(valueArgs(n), r.of), n.Rows())
		}
	}
	if guards != nil {
		guards.nodes = Each(guards.nodes, func(n *Node) *Node { return cmp.Or(r.of(n), n) })
	}
	return Each(outputs, r.of)
}

// valueArgs leaves out a surrogate's proxy.
func valueArgs(n *Node) []*Node {
	if n.Op == OpSurrogate {
		return n.Args[:1]
	}
	return n.Args
}

func (r *rewriter) of(n *Node) *Node { return r.made[n] }

// private sees through the views that only cut a row into other axes. It returns nil if anything else reads the node.
func (r *rewriter) private(n *Node) *Node {
	for r.uses[n] == 1 {
		if n.Op != OpReshape && n.Op != OpSurrogate || !n.Args[0].Rows().Equal(n.Rows()) {
			return n
		}
		n = n.Args[0]
	}
	return nil
}

// linearMap is a product of whole rows with one matrix [depth, columns], in its rewritten operands.
type linearMap struct{ rows, matrix *Node }

func (m linearMap) depth() Size   { return m.matrix.Dims[0] }
func (m linearMap) columns() Size { return m.matrix.Dims[1] }

// asLinearMap also takes heads that all start from the same row.
func (r *rewriter) asLinearMap(n *Node) (m linearMap, is bool) {
	if n == nil || n.Op != OpProduct || len(n.Args) > 2 || !n.Rows().IsOpen() || n.Args[1].Count().IsOpen() ||
		!n.Args[0].Repeats(1) || !n.Dims[1].Equal(n.Args[1].Dims[1]) {
		return m, false
	}
	matrices, depth := r.matrices(n), n.Args[0].Dims[2]
	m.rows = r.of(n.Args[0]).Slice(1, nil, One).Reshape(n.Rows(), depth)
	m.matrix = matrices.Move(2, 1).Reshape(depth, Count(n.Inner()))
	return m, true
}

// matrices is [Node.Matrices] in the rewritten operands.
func (r *rewriter) matrices(product *Node) *Node {
	if product.Transposed {
		return r.of(product.Args[1]).Move(2, 3)
	}
	return r.of(product.Args[1])
}

// Factors returns those of an element-wise product in both orders, or none.
func (n *Node) Factors() [][2]*Node {
	if n == nil || n.Op != OpMap || !n.Formula.Same(expr.Mul(Arg(0), Arg(1))) {
		return nil
	}
	return [][2]*Node{{n.Args[0], n.Args[1]}, {n.Args[1], n.Args[0]}}
}

// isScale reports whether a node has the same number throughout each row.
func isScale(n *Node) bool { return Count(n.compact().Inner()).IsOne() }

// scale returns such a node as a column.
func (r *rewriter) scale(n *Node) *Node {
	column := r.of(n.compact())
	return column.Reshape(column.Rows(), One)
}

func isSum(n *Node) bool { return n.Op == OpFold && n.Function == flow.Add && n.Fill == 0 }

// subtractedLast multiplies the rows of the nodes in place of their difference on each edge.
// [Node.linear] has done so already where that needs no guard.
func (r *rewriter) subtractedLast(n *Node) *Node {
	if r.guards == nil || n.Op != OpProduct || len(n.Args) > 2 || !Count(n.Args[1].Dims[:2]).IsOne() {
		return nil
	}
	difference := r.of(n.Args[0])
	for difference.Op == OpReshape && difference.Args[0].Rows().Equal(n.Rows()) {
		difference = difference.Args[0]
	}
	ends := difference.endsOfDifference()
	if ends == nil || !difference.Dims[difference.Rank()-1].Equal(n.Args[0].Dims[2]) {
		return nil
	}

	matrix := r.matrices(n)
	matrix = matrix.Reshape(matrix.Dims[2:]...)
	var terms *Node
	for _, end := range ends {
		terms = accumulate(terms, termsOfProduct(end.Args[0], matrix).Take(end.Index()))
	}
	// Equal rows have equal products, whose difference is exact.
	written, zero := termsOfProduct(difference, matrix), expr.Const(0)
	terms = Map(expr.Select(expr.Equal(Arg(0), zero), zero, Arg(1)), written, terms)
	r.guards.add(boundTerms(terms, written, Count(difference.Inner())))
	return ends[0].linear(matrix).Minus(ends[1].linear(matrix)).Reshape(n.Dims...)
}

// sumFirst adds up the sources' rows before a linear map that does not narrow them. A layer then ends with its product.
func (r *rewriter) sumFirst(n *Node) *Node {
	if !isSum(n) {
		return nil
	}
	taken, weights := r.private(n.Args[0]), (*Node)(nil)
	for _, pair := range taken.Factors() {
		if isScale(pair[1]) {
			taken, weights = r.private(pair[0]), pair[1]
		}
	}
	if taken == nil || !taken.isGather() || !taken.Args[0].Rows().Equal(n.Rows()) {
		return nil
	}
	m, isLinear := r.asLinearMap(r.private(taken.Args[0]))
	if !isLinear || !m.depth().AtMost(m.columns()) || !r.guards.Allow(m.rows) {
		return nil
	}

	messages := m.rows.Take(taken.Index())
	if weights != nil {
		messages = messages.Times(r.scale(weights))
	}
	sums := messages.Fold(flow.Add, n.Index(), n.Rows(), 0)
	return r.guards.For(m.rows).linear(sums, m.matrix).Reshape(n.Dims...)
}

// combined multiplies a linear map's matrix with what comes after it: a second matrix, or the vector that scores each head.
func (r *rewriter) combined(n *Node) *Node {
	if second, is := r.asLinearMap(n); is {
		first, is := r.asLinearMap(r.private(n.Args[0]))
		if !is || !r.guards.Allow(first.rows) {
			return nil
		}
		if !first.depth().Times(second.columns()).AtMost(first.matrix.Count().Plus(second.matrix.Count())) {
			return nil
		}
		r.guards.drop(r.private(n.Args[0]))
		return r.guards.For(first.rows).linear(first.rows, first.matrix.linear(second.matrix)).Reshape(n.Dims...)
	}

	if n.Op != OpReduce || n.Function != flow.Add || n.Axis == 0 || n.Axis != n.Rank()-1 {
		return nil
	}
	for _, pair := range r.private(n.Args[0]).Factors() {
		if m, is := r.asLinearMap(r.private(pair[0])); is && pair[1].Repeats(0) && r.guards.Allow(m.rows) {
			matrix := m.matrix.Reshape(pair[0].With(0, m.depth())...).Times(r.of(pair[1]).Slice(0, nil, One)).Sum(n.Axis)
			matrix = matrix.Reshape(m.depth(), Count(n.Inner()))
			r.guards.drop(r.private(pair[0]))
			return r.guards.For(m.rows).linear(m.rows, matrix).Reshape(n.Dims...)
		}
	}
	return nil
}
