package passes

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
)

// sinkProducts moves a product into its readers, if each of them can take it and all together then cost less.
// With p = x @ w, these readers can:
//
//	sum(p[src] * weights)    becomes    sum(x[src] * weights) @ w    with a sum and a part of w for each head
//	p @ v                    becomes    x @ (w @ v)
//	dot(p, a)                becomes    x @ dot(w, a)                with a dot product for each head
//	p[:n]                    becomes    x[:n] @ w
//
// It reports whether any product has moved.
func sinkProducts(p *program) bool {
	s := &sinker{rewriter: p.newRewriter(), chosen: map[*node]move{}}
	for _, n := range s.nodes {
		if _, isReplaced := s.chosen[n]; !isReplaced && !s.isPinned[n] && isLinearMap(n) {
			s.consider(n)
		}
	}
	if len(s.chosen) == 0 {
		return false
	}

	for _, m := range s.chosen {
		p.unguard(m.product)
		p.unguard(m.reader)
	}
	s.apply(func(r *rewriter, n *node) *node {
		m, isChosen := s.chosen[n]
		if !isChosen {
			return nil
		}
		product := m.build(r.linearMap(m.product))
		if m.needsGuard {
			p.guardLater(product)
		}
		return product.Reshape(n.Dims...)
	})
	return true
}

type sinker struct {
	*rewriter
	costs costs
	// chosen holds the moves by their readers.
	chosen map[*node]move
}

// A move computes one reader of a product from the product's operands.
type move struct {
	product, reader *node
	// extraCost is what the reader then costs more. It may be negative.
	extraCost float64
	// build returns the product that replaces the reader.
	build      func(linearMap) *node
	needsGuard bool
}

func extraCost(moves []move) (total float64) {
	for _, m := range moves {
		total += m.extraCost
	}
	return total
}

func (s *sinker) consider(product *node) {
	if s.costs.sizes == nil {
		s.costs = s.newCosts()
	}
	moves := s.movesOfReaders(product, product)
	saved := s.costs.product(product.Rows(), depthOf(product), width(product))
	if len(moves) > 1 {
		saved *= 1 - leastSharedGain
	}
	gain := saved - extraCost(moves)
	// On a tie a layer should end with its product, since the sums then stay in the cache. A gradient stores them.
	winsTie := !s.keepsGradients() && len(moves) == 1 && isSum(moves[0].reader)
	if moves == nil || gain < 0 || gain == 0 && !winsTie || !s.repaysGuard(moves) {
		return
	}
	for _, m := range moves {
		s.chosen[m.reader] = m
	}
}

// repaysGuard is false if merging one shallow product would add a guard to a sample. A guard is further steps,
// whose fixed cost outweighs so little arithmetic on so few rows.
func (s *sinker) repaysGuard(moves []move) bool {
	m := moves[0]
	isShallow := s.costs.sizes.Estimate(depthOf(m.product)) < shallowestGuarded
	return !s.isSample || len(moves) > 1 || !m.needsGuard || isSum(m.reader) || !isShallow
}

// movesOfReaders returns a move for each reader of a view of a product, or nil if any reader cannot take the product.
func (s *sinker) movesOfReaders(product, view *node) (all []move) {
	if s.uses[view] != len(s.readers[view]) {
		return nil
	}
	for _, reader := range s.readers[view] {
		moves := s.movesOf(product, view, reader)
		if moves == nil {
			return nil
		}
		all = append(all, moves...)
	}
	return all
}

func (s *sinker) movesOf(product, view, reader *node) []move {
	switch {
	case isRowView(reader):
		return s.movesOfReaders(product, reader)
	case isPrefix(reader):
		own := []move{s.intoPrefix(product, reader)}
		if further := s.movesOfReaders(product, reader); further != nil && extraCost(further) < extraCost(own) {
			return further
		}
		return own
	case !s.mayMove(product.Args[0]):
		return nil
	}

	var m move
	switch {
	case reader.Op == tensor.OpTake:
		m = s.intoSum(product, reader)
	case s.hasSparseRows(product):
		// The entries give all of the product sooner than the dense rows would give a narrower one.
	case isLinearMap(reader) && reader.Args[0] == view && depthOf(reader).Equal(width(product)):
		m = s.intoProduct(product, reader)
	case isMap(reader, multiplication):
		m = s.intoScores(product, view, reader)
	}
	if m.reader == nil {
		return nil
	}
	m.needsGuard = !s.isRounded(product.Args[0])
	return []move{m}
}

// isPrefix reports whether a node is the first rows of its operand.
func isPrefix(n *node) bool {
	return n.Op == tensor.OpSlice && n.Axis == 0 && n.Start == nil && n.Stride == 1
}

func (s *sinker) intoPrefix(product, prefix *node) move {
	return move{
		product:    product,
		reader:     prefix,
		extraCost:  s.costs.product(prefix.Rows(), depthOf(product), width(product)),
		build:      func(m linearMap) *node { return m.firstRows(prefix.Rows()).product() },
		needsGuard: slices.Contains(s.guards, product),
	}
}

// firstRows looks up only those rows, if the rows come from a table.
func (m linearMap) firstRows(count tensor.Size) linearMap {
	take := peeled(m.rows)
	if take.Op != tensor.OpTake {
		return linearMap{m.rows.Slice(0, nil, count), m.matrix}
	}
	index := take.Index()
	index.Entries = index.Entries.Slice(0, nil, count)
	return linearMap{take.Args[0].Take(index).Reshape(count, m.depth()), m.matrix}
}

func (s *sinker) intoProduct(product, second *node) move {
	rows := second.Rows()
	depth := depthOf(product)
	columns := width(second)
	before := s.costs.product(rows, width(product), columns)
	after := s.costs.product(rows, depth, columns) + s.costs.product(depth, width(product), columns)
	build := func(m linearMap) *node {
		return linearMap{m.firstRows(rows).rows, m.matrix.Linear(s.linearMap(second).matrix)}.product()
	}
	return move{product: product, reader: second, extraCost: after - before, build: build}
}

// intoScores returns no move unless the terms are the view times a shared vector, and are only added up in each head.
func (s *sinker) intoScores(product, view, terms *node) move {
	vector := otherFactor(terms, view)
	scores := s.onlyReader(terms)
	if !vector.Repeats(0) || scores == nil || scores.Op != tensor.OpReduce || scores.Function != flow.Add ||
		scores.Axis == 0 || scores.Axis != scores.Rank()-1 {
		return move{}
	}

	rows := scores.Rows()
	extra := s.costs.product(rows, depthOf(product), width(scores)) - s.costs.sweep(rows, width(product))
	build := func(m linearMap) *node {
		weighted := m.matrix.Reshape(view.With(0, m.depth())...).Times(s.of(vector).Slice(0, nil, tensor.One))
		matrix := weighted.Reshape(scores.Args[0].With(0, m.depth())...).Sum(scores.Axis)
		return linearMap{m.firstRows(rows).rows, matrix.Reshape(m.depth(), width(scores))}.product()
	}
	return move{product: product, reader: scores, extraCost: extra, build: build}
}

// intoSum returns no move unless the taken rows are only added up, perhaps with a weight for each edge and head.
func (s *sinker) intoSum(product, take *node) move {
	sum := s.onlyReader(take)
	heads := tensor.One
	var weights *node
	if isMap(sum, multiplication) {
		weights = sum.Args[0]
		if peeled(weights) == take {
			weights = sum.Args[1]
		}
		last := weights.Rank() - 1
		if last == 0 || !weights.Repeats(last) {
			return move{}
		}
		if !isScale(weights) {
			heads = tensor.Count(weights.Dims[1:last])
		}
		sum = s.onlyReader(sum)
	}
	if sum == nil || !isSum(sum) || !s.costs.canCompare(take.Args[0].Rows(), sum.Rows()) {
		return move{}
	}
	// The model counts elements, and so overrates short rows for each head. Only a sample's gain outweighs that.
	if !heads.IsOne() && !s.isSample {
		return move{}
	}

	depth := depthOf(product)
	columns, _ := width(product).Over(heads)
	before := s.costs.sweep(take.Rows(), width(product))
	after := s.costs.sweep(take.Rows(), depth.Times(heads)) + s.costs.product(sum.Rows(), depth.Times(heads), columns)
	build := func(m linearMap) *node {
		messages := gather(m.firstRows(take.Args[0].Rows()).rows, s.indexOf(take))
		if !heads.IsOne() {
			column := s.of(weights).Slice(weights.Rank()-1, nil, tensor.One).Reshape(take.Rows(), heads, tensor.One)
			messages = messages.Unsqueeze(headAxis).Times(column)
		} else if weights != nil {
			messages = messages.Times(s.scale(weights))
		}
		sums := messages.Fold(flow.Add, s.indexOf(sum), sum.Rows(), 0).Reshape(sum.Rows(), heads, depth)
		return sums.Product(m.matrix.Reshape(depth, heads, columns).Move(1, 0).Unsqueeze(0), nil)
	}
	return move{product: product, reader: sum, extraCost: after - before, build: build}
}

// gather is Take. If the rows come from an input, as a neighbourhood's features do, it reads them where they lie.
func gather(rows *node, index tensor.Index) *node {
	lookup := peeled(rows)
	if lookup.Op != tensor.OpTake || lookup.Args[0].Op != tensor.OpInput {
		return rows.Take(index)
	}
	composed := lookup.Index()
	composed.Entries = composed.Entries.Take(index)
	return lookup.Args[0].Take(composed).Reshape(rows.With(0, index.Length())...)
}

func otherFactor(terms, factor *node) *node {
	if terms.Args[0] == factor {
		return terms.Args[1]
	}
	return terms.Args[0]
}

// onlyReader sees through the views that only cut a row into other axes. It returns nil if there are several readers.
func (r *rewriter) onlyReader(n *node) *node {
	for r.uses[n] == 1 && len(r.readers[n]) == 1 {
		n = r.readers[n][0]
		if !isRowView(n) {
			return n
		}
	}
	return nil
}
