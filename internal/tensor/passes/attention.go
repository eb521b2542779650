package passes

import (
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/operation"
)

// shortenAttention gives the parts of attention proxies, whose gradients take less work on the edges.
// The values stay as they are written.
func shortenAttention(p *program) {
	p.rewrite(func(r *rewriter, n *node) *node {
		if n.Op == tensor.OpReduce {
			return r.leakyScore(n)
		}
		return r.softmax(n)
	})
}

// softmax gives exp(s) / (sum(exp(s))[dst] + tiny) the gradient that reads only the quotient, or returns nil.
func (r *rewriter) softmax(n *node) *node {
	if !isMap(n, division) || !isMap(n.Args[0], expr.Exp(tensor.Arg(0))) {
		return nil
	}
	powers, totals := n.Args[0], n.Args[1]
	if totals.AddsConstant() {
		totals = totals.Args[0]
	}
	if totals.Op != tensor.OpTake {
		return nil
	}
	sums := totals.Args[0]
	if !isSum(sums) || sums.Args[0] != powers || sums.Index() != totals.Index() {
		return nil
	}
	weights := r.of(powers).Over(r.of(n.Args[1]))
	groups := operation.Groups{Index: r.indexOf(sums), Rows: sums.Rows()}
	return operation.WithSoftmaxGradient(weights, r.of(powers.Args[0]), groups)
}

// leakyScore gives GATv2's score a proxy in which the shared vector multiplies the nodes' rows, or returns nil.
// A leaky ReLU is its operand times a slope that has no derivative, so with z = a[src] + b[dst],
//
//	dot(leaky(z), v)    has the proxy    sum(slope(z) * (a * v)[src]) + sum(slope(z) * (b * v)[dst])
//
// Each end's gradient is then one sum of slopes, and that of v needs no work on the edges.
func (r *rewriter) leakyScore(n *node) *node {
	if n.Function != flow.Add || n.Axis == 0 {
		return nil
	}
	for _, pair := range operandPairs(n.Args[0], multiplication) {
		leaky, vector := pair[0], pair[1]
		if !vector.Repeats(0) || !isLeakyReLU(leaky) || !r.addsRoundedEnds(leaky.Args[0]) {
			continue
		}
		sloped := expr.Leaky(addition, tensor.Arg(2), leaky.Formula.Args[2])
		var proxy *node
		for _, ends := range operandPairs(leaky.Args[0], addition) {
			own, other := r.of(ends[0]), r.of(ends[1])
			scaled := scaleBeforeTake(own, r.of(vector).Slice(0, nil, tensor.One))
			// With the other end first, the two gradients share no node, and each takes a single loop.
			proxy = add(proxy, tensor.Map(sloped, other.Detach(), own.Detach(), scaled).Sum(n.Axis))
		}
		return r.of(n.Args[0]).Sum(n.Axis).FirstOrderSurrogate(proxy)
	}
	return nil
}

// scaleBeforeTake returns a proxy for a take times a vector. A row that no edge takes
// stays out of the vector's gradient.
func scaleBeforeTake(take, vector *node) *node {
	rows := take.Args[0]
	readers := operation.WithRank(countReaders(rows, take.Index()), rows.Rank())
	return rows.Times(vector.Detach()).Plus(whereRead(rows.Detach(), readers).Times(vector)).Take(take.Index())
}

// isLeakyReLU reports whether a node is one, with a constant slope.
func isLeakyReLU(n *node) bool {
	if n.Op != tensor.OpMap || n.Formula.Op != expr.OpLeaky {
		return false
	}
	slope := n.Formula.Args[2]
	return slope.Op == expr.OpConst && isMap(n, expr.Leaky(tensor.Arg(0), tensor.Arg(0), slope))
}

// addsRoundedEnds reports whether a node is the sum of two gathers from products. Such rows have errors of their own
// size, so it costs no accuracy to add up each end apart.
func (r *rewriter) addsRoundedEnds(n *node) bool {
	isEnd := func(end *node) bool { return r.isGather(end) && r.of(end).Op == tensor.OpTake && r.isRounded(end) }
	return isMap(n, addition) && isEnd(n.Args[0]) && isEnd(n.Args[1])
}
