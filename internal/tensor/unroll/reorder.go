package unroll

import (
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/reach"
)

// On a whole graph, a layer multiplies each node once and sends the result along its edges. In a neighbourhood nearly
// every edge has a source of its own, and the destinations are few. This file has the rewrites that suit that.

// peeled sees through the views that only cut a row into other axes.
func peeled(n *tensor.Node) *tensor.Node {
	for (n.Op == tensor.OpReshape || n.Op == tensor.OpSurrogate) && n.Args[0].Rows().Equal(n.Rows()) {
		n = n.Args[0]
	}
	return n
}

// projection returns the product of each node's row with one matrix that n is, or nil.
func (u *unroller) projection(n *tensor.Node) *tensor.Node {
	p := peeled(n)
	if p.Op != tensor.OpProduct || len(p.Args) > 2 || !p.Dims[1].IsOne() || !p.Rows().IsOpen() ||
		u.analysis.Of(p).Place() != reach.Nodes || reach.OpenAxis(p.Args[1]) >= 0 {
		return nil
	}
	return p
}

// canSkip reports whether a projection may move, and nothing else needs it at a level.
func (u *unroller) canSkip(p *tensor.Node, level int) bool {
	deepest, isNeeded := u.deepest[p]
	return p != nil && u.guards.Allow(p.Args[0]) && (u.isTrial || !isNeeded || deepest < level)
}

// matrix returns that of a projection as [depth, heads, columns].
func (u *unroller) matrix(p *tensor.Node, heads tensor.Size) *tensor.Node {
	m := u.at(p.Args[1], scope{})
	if p.Transposed {
		m = m.Move(2, 3)
	}
	columns, _ := m.Dims[3].Over(heads)
	return m.Reshape(m.Dims[2], heads, columns)
}

// sumFirst adds up the sources' rows before a projection, with the weights of each head. It may return nil.
func (u *unroller) sumFirst(n *tensor.Node, s scope) *tensor.Node {
	messages := peeled(n.Args[0])
	taken, heads, weights := messages, tensor.One, (*tensor.Node)(nil)
	for _, pair := range messages.Factors() {
		if last := messages.Rank() - 1; last > 0 && pair[1].Repeats(last) {
			taken, heads, weights = peeled(pair[0]), tensor.Count(messages.Dims[1:last]), pair[1]
		}
	}
	if n.Function != flow.Add || n.Fill != 0 || taken.Op != tensor.OpTake || s.goesBothWays() {
		return nil
	}
	p := u.projection(taken.Args[0])
	if !u.canSkip(p, s.level+1) || u.lookedUp(taken, p, s).level == s.level || !paysToSumFirst(heads, p.Dims[2]) {
		return nil
	}

	rows := u.take(taken, peeled(p.Args[0]), s)
	rows = rows.Reshape(rows.Rows(), tensor.One, p.Args[0].Dims[2])
	if weights != nil {
		rows = rows.Times(u.at(weights, s).Slice(weights.Rank()-1, nil, tensor.One).Reshape(rows.Rows(), heads, tensor.One))
	}
	sums := rows.Fold(flow.Add, tensor.Index{Entries: u.at(n.Args[1], s), Wraps: n.Wraps}, u.size(n.Rows(), s), 0)
	matrices := u.matrix(p, heads).Move(1, 0).Unsqueeze(0)
	return u.guards.For(p.Args[0]).Product(sums, matrices).Reshape(n.With(0, sums.Rows())...)
}

// paysToSumFirst compares the work for each element of a source's row. It wants to halve that, since the destinations
// get more. A weighted sum runs at a third of a product's speed, and a product has a panel of columns or more,
// as the scores of several heads do.
func paysToSumFirst(heads, columns tensor.Size) bool {
	const perHead, panel = 3, 16
	work := heads.Times(tensor.Fixed(perHead))
	if !heads.IsOne() {
		work = work.Plus(tensor.Fixed(panel))
	}
	twice := work.Times(tensor.Fixed(2))
	return twice.AtMost(columns) || twice.AtMost(tensor.Fixed(panel))
}

// scoreFirst multiplies the matrices of a projection and of what narrows it, such as scores. It may return nil.
func (u *unroller) scoreFirst(n *tensor.Node, s scope) *tensor.Node {
	var p, combined *tensor.Node
	switch {
	case u.projection(n) == n:
		if p = u.projection(n.Args[0]); !u.canSkip(p, s.level) || !n.Dims[2].AtMost(p.Dims[2]) {
			return nil
		}
		combined = u.matrix(p, tensor.One).Product(u.matrix(n, tensor.One).Move(1, 0).Unsqueeze(0), nil)
	case n.Op == tensor.OpReduce && n.Function == flow.Add && n.Rank() == 3 && n.Axis == 2:
		for _, pair := range n.Args[0].Factors() {
			if p = u.projection(pair[0]); u.canSkip(p, s.level) && pair[1].Repeats(0) {
				combined = u.matrix(p, n.Dims[1]).Times(u.at(pair[1], s).Slice(0, nil, tensor.One)).Sum(2)
				break
			}
		}
	}
	// The entries of a sparse table give all of the projection sooner than its rows would give the scores.
	if combined == nil || u.isSparse(p) {
		return nil
	}
	matrix := combined.Reshape(tensor.One, tensor.One, combined.Rows(), tensor.Count(n.Inner()))
	product := u.guards.For(p.Args[0]).Product(u.at(p.Args[0], s), matrix)
	return product.Reshape(n.With(0, u.size(n.Rows(), s))...)
}

// isSparse reports whether a projection is that of a table with few entries.
func (u *unroller) isSparse(p *tensor.Node) bool {
	table := u.tableOf(peeled(p.Args[0]))
	return table >= 0 && u.Tables[table].IsSparse
}

// byEntries is a projection of such a table: a sum of the matrix's rows for its nonzero entries. It may return nil.
func (u *unroller) byEntries(n *tensor.Node, s scope) *tensor.Node {
	// A fallback does without, since each request would have to find the entries for it.
	if u.guards == nil || u.projection(n) != n || !u.isSparse(n) {
		return nil
	}
	table := peeled(n.Args[0])
	nodes := Set{Kind: u.Tables[u.tableOf(table)].Of, Level: s.level}
	entries := func(what What) *tensor.Node { return u.feed(Feed{What: what, Of: table, Set: nodes}) }

	u.input(table, s) // The entries are found in its data, at its rows.
	rows := u.matrix(n, tensor.One).Packed().Take(tensor.Index{Entries: entries(EntryColumns)})
	terms := rows.Times(entries(EntryValues).Unsqueeze(1).Unsqueeze(2))
	return terms.Fold(flow.Add, tensor.Index{Entries: entries(EntryRows)}, u.count(nodes), 0)
}
