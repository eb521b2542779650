package passes

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
)

// distributeProducts multiplies each node's row once, where a program multiplies it for each edge.
//
//	x[src] @ w                    becomes    (x @ w)[src]
//	concat(x[dst], x[src]) @ w    becomes    (x @ w[:d])[dst] + (x @ w[d:])[src]
//	(h[src] - h[dst]) @ w         becomes    (h @ w)[src] + (h @ -w)[dst]    if h comes from a product
//
// These moves need no guard and pay on any graph, so the pass comes first. Unlike the other passes it also rewrites
// what sizes and checks depend on, such as the layers before a pooling that keeps the best nodes.
func distributeProducts(p *program) {
	b := p.outputs[0].Builder
	defer b.In("")()
	r := &rewriter{program: p, nodes: p.outputs}
	// An input keeps its shape. That of a gradient's seed may be computed, and should be so only once.
	isKept := map[*node]bool{}
	for _, n := range tensor.Needed(b.Inputs, tensor.Dependencies) {
		isKept[n] = true
	}
	var s *tensor.Substitution
	s = b.Substitute(func(n *node) *node {
		switch {
		case n.Op == tensor.OpInput || isKept[n]:
			return n
		case n.Op == tensor.OpSurrogate && !p.keepsGradients():
			return s.Node(n.Args[0])
		case !hasOneMatrix(n):
			return nil
		}
		product := p.withOperands(n, tensor.Each(n.Args, s.Node), s.Size)
		b.Module = n.Where
		return r.distributed(product)
	})
	s.KeepsGradients = p.keepsGradients()

	// New nodes keep the order of the old, by which the scheduler goes.
	for _, n := range tensor.Needed(slices.Concat(p.outputs, b.Checks), p.operands) {
		if n.Op != tensor.OpCheck {
			s.Node(n)
		}
	}
	checks := b.Checks
	b.Checks = nil
	for _, check := range checks {
		s.Check(check)
	}
	p.outputs = tensor.Each(p.outputs, s.Node)
}

// distributed returns any node but such a product as it is.
func (r *rewriter) distributed(n *node) *node {
	if !hasOneMatrix(n) {
		return n
	}
	rows := n.Args[0]
	if rows.Op == tensor.OpReshape && rows.Args[0].Rank() > 1 && lastDim(rows.Args[0]).Equal(depthOf(n)) {
		rows = rows.Args[0]
	}
	matrices := n.Matrices()
	if sum := r.distribute(rows, matrices.Reshape(matrices.Dims[depthAxis:]...)); sum != nil {
		return sum.Reshape(n.Dims...)
	}
	return n
}

// linear is [tensor.Node.Linear], distributed if that pays.
func (r *rewriter) linear(rows, matrix *node) *node {
	if sum := r.distribute(rows, matrix); sum != nil {
		return sum
	}
	return rows.Linear(matrix)
}

// A summand is rows times a matrix. With an index, it takes the rows from that product.
type summand struct {
	rows, matrix *node
	index        tensor.Index
}

func (s summand) isGathered() bool { return s.index.Entries != nil }

// distribute returns nil unless the rows are made of gathered rows.
func (r *rewriter) distribute(rows, matrix *node) *node {
	parts := r.summands(rows, matrix)
	// Any other difference gets a product of its own, which splitDifference can split behind a guard.
	pays := func(s summand) bool {
		return s.isGathered() || r.endsOfDifference(s.rows) != nil && (len(parts) > 1 || r.splitsFreely(s.rows))
	}
	if !slices.ContainsFunc(parts, pays) {
		return nil
	}

	var summands, forRows []summand
	var forMatrix *node
	for _, s := range parts {
		if s.isGathered() || r.endsOfDifference(s.rows) == nil || !r.splitsFreely(s.rows) {
			summands = append(summands, s)
			forRows = append(forRows, s)
			continue
		}
		summands = append(summands, r.summandsOfEnds(s.rows, s.matrix)...)
		if r.keepsGradients() {
			// The matrix's gradient still comes from the difference, which is exactly 0 between equal rows.
			forRows = append(forRows, r.summandsOfEnds(s.rows, s.matrix.Detach())...)
			forMatrix = add(forMatrix, s.rows.Detach().Linear(s.matrix))
		}
	}
	if forMatrix == nil {
		return r.addUp(summands)
	}
	return r.addUp(summands).FirstOrderSurrogate(r.addUp(forRows).Plus(forMatrix))
}

// splitsFreely reports whether a difference can be split without a guard.
// That does not pay in training on a sample, where nearly every edge has a source of its own.
func (r *rewriter) splitsFreely(difference *node) bool { return r.isRounded(difference) && !r.Trim }

func (r *rewriter) summandsOfEnds(difference, matrix *node) []summand {
	ends := r.endsOfDifference(difference)
	negated := tensor.Map(expr.Neg(tensor.Arg(0)), matrix)
	return slices.Concat(r.summands(ends[0], matrix), r.summands(ends[1], negated))
}

func (r *rewriter) summands(rows, matrix *node) (all []summand) {
	rows = exposed(rows)
	last := rows.Rank() - 1
	switch {
	case r.isGather(rows):
		return []summand{{rows.Args[0], matrix, rows.Index()}}
	case rows.Op == tensor.OpConcat && rows.Axis == last:
		var start tensor.Size
		for _, part := range rows.Args {
			all = append(all, r.summands(part, matrix.Slice(0, start, part.Dims[last]))...)
			start = start.Plus(part.Dims[last])
		}
		return all
	}
	return []summand{{rows: rows, matrix: matrix}}
}

// addUp gathers once for each index and kind of node, and multiplies equal rows only once.
func (r *rewriter) addUp(summands []summand) (sum *node) {
	sameGather := func(a, b summand) bool { return a.index == b.index && a.rows.Rows().Equal(b.rows.Rows()) }
	sameRows := func(a, b summand) bool { return a.rows == b.rows }
	for _, gathered := range groups(summands, sameGather) {
		var part *node
		for _, equal := range groups(gathered, sameRows) {
			var matrix *node
			for _, s := range equal {
				matrix = add(matrix, s.matrix)
			}
			part = add(part, r.linearFor(equal[0].index, equal[0].rows, matrix))
		}
		if gathered[0].isGathered() {
			part = part.Take(gathered[0].index)
		}
		sum = add(sum, part)
	}
	return sum
}

// groups sorts summands into classes, in the order of their first members.
func groups(summands []summand, same func(a, b summand) bool) (classes [][]summand) {
	for _, s := range summands {
		class := slices.IndexFunc(classes, func(members []summand) bool { return same(members[0], s) })
		if class < 0 {
			classes = append(classes, []summand{s})
		} else {
			classes[class] = append(classes[class], s)
		}
	}
	return classes
}

// linearFor is linear for rows that an index will take. A row that the index does not name adds nothing to the matrix's
// gradient, where the row's gradient of 0 times a NaN would.
func (r *rewriter) linearFor(index tensor.Index, rows, matrix *node) *node {
	product := r.linear(rows, matrix)
	if index.Entries == nil || !r.keepsGradients() {
		return product
	}
	readers := countReaders(rows, index).Reshape(rows.Places(0).Dims...)
	return product.Surrogate(whereRead(rows, readers).Linear(matrix))
}

// countReaders returns a column that says how often an index names each row of a table.
func countReaders(table *node, index tensor.Index) *node {
	counts := table.Number(1).Broadcast(index.Length()).Fold(flow.Add, index, table.Rows(), 0)
	return counts.Reshape(table.Rows(), tensor.One)
}

var zeroIfUnread = expr.Select(expr.Equal(tensor.Arg(0), expr.Const(0)), expr.Const(0), tensor.Arg(1))

// whereRead makes the rows without readers 0, and their gradients too. Nil stands for readers of every row.
func whereRead(rows, readers *node) *node {
	if readers == nil {
		return rows
	}
	return tensor.Map(zeroIfUnread, readers, rows)
}

// exposed moves the views that change only the middle axes behind a take, or behind a concatenation of the last axis.
func exposed(n *node) *node {
	isView := n.Op == tensor.OpReshape || n.Op == tensor.OpSlice && n.Stride == 1
	if !isView || n.Rank() < 2 || n.Args[0].Rank() < 2 {
		return n
	}
	operand := exposed(n.Args[0])
	last := n.Rank() - 1
	cutsOuterAxis := n.Op == tensor.OpSlice && (n.Axis == 0 || n.Axis == last)
	if !operand.Rows().Equal(n.Rows()) || !lastDim(operand).Equal(lastDim(n)) || cutsOuterAxis {
		return n
	}

	view := func(part *node) *node {
		if n.Op == tensor.OpSlice {
			return part.Slice(n.Axis, n.Start, n.Dims[n.Axis])
		}
		return part.Reshape(slices.Concat(part.Dims[:1], n.Dims[1:last], part.Dims[part.Rank()-1:])...)
	}
	switch {
	case operand.Op == tensor.OpTake:
		return view(operand.Args[0]).Take(operand.Index())
	case operand.Op == tensor.OpConcat && operand.Axis == operand.Rank()-1:
		return tensor.Concat(last, tensor.Each(operand.Args, view)...)
	}
	return n
}
