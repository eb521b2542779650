package tensor

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
)

// floatArgs leaves out indices and sizes, which the rewrites of a whole program keep as they are.
func floatArgs(n *Node) []*Node {
	if n.IsInteger() {
		return nil
	}
	return n.Args
}

// remake is [Builder.Rebuild] within one builder, for so many rows. It keeps gradients and masks.
func (n *Node) remake(args []*Node, rows Size) *Node {
	switch {
	case slices.Equal(args, n.Args) && rows.Equal(n.Rows()):
		return n
	case n.Op == OpMask:
		return Mask(args[0], n.Storage, n.Rate, n.With(0, rows)...)
	case n.Op == OpSurrogate:
		return n.WithSurrogateArgs(args)
	}
	return n.Rebuild(n, args, func(size Size) Size {
		if size.Equal(n.Rows()) {
			return rows
		}
		return size
	})
}

// Sparse is an input's matrix as the list of its nonzero entries.
type Sparse struct {
	Dense *Node
	// Rows, Columns and Values have an element for each entry.
	Rows, Columns, Values *Node

	products map[[3]*Node]*Node
}

// Rewrite returns outputs whose products with the matrix read only those entries. A product is first moved before all
// that is linear: dropout, scaling, and sums over neighbours. It reports whether that leaves the dense input unread.
func (s *Sparse) Rewrite(outputs []*Node) (rewritten []*Node, isComplete bool) {
	s.products = map[[3]*Node]*Node{}
	made := map[*Node]*Node{}
	for _, n := range Needed(outputs, floatArgs) {
		made[n] = n
		if n.IsInteger() {
			continue
		}
		made[n] = n.remake(Each(n.Args, func(arg *Node) *Node { return made[arg] }), n.Rows())
		if p := made[n]; p.Op == OpProduct && len(p.Args) == 2 && p.Dims[1].IsOne() {
			matrix := p.Matrices()
			if product := s.times(p.Args[0], matrix.Reshape(matrix.Dims[2:]...), nil); product != nil {
				made[n] = product.Reshape(n.Dims...)
			}
		}
	}
	rewritten = Each(outputs, func(n *Node) *Node { return made[n] })
	return rewritten, !slices.Contains(Needed(slices.Concat(rewritten, s.Dense.Checks), Dependencies), s.Dense)
}

// Dependencies returns a node's operands, and the atoms of its sizes.
func Dependencies(n *Node) []*Node {
	all := slices.Clone(n.Args)
	for _, size := range n.Sizes() {
		all = append(all, size.Atoms()...)
	}
	return all
}

// times returns n · matrix, or nil unless n is linear in the sparse matrix, with each column apart from the others.
// With a column of readers, each step is masked by [Node.whereRead], since any of them may make an unread row NaN.
func (s *Sparse) times(n, matrix, readers *Node) *Node {
	key := [3]*Node{n, matrix, readers}
	if _, isKnown := s.products[key]; !isKnown {
		s.products[key] = nil
		if product := s.multiply(n, matrix, readers); product != nil {
			s.products[key] = product.whereRead(readers)
		}
	}
	return s.products[key]
}

func (s *Sparse) multiply(n, matrix, readers *Node) *Node {
	width := s.Dense.Dims[1]
	if n.Rank() < 2 || !Count(n.Inner()).Equal(width) || !matrix.Rows().Equal(width) {
		return nil
	}
	if values := s.valuesOf(n); values != nil {
		values = values.Unsqueeze(1)
		if readers != nil {
			values = values.whereRead(readers.Take(Index{Entries: s.Rows}))
		}
		terms := matrix.Packed().Take(Index{Entries: s.Columns}).Times(values)
		return terms.Fold(flow.Add, Index{Entries: s.Rows}, n.Rows(), 0)
	}
	switch {
	case n.Op == OpMap && n.Rank() == 2:
		return s.multiplyMap(n, matrix, readers)
	case n.Op == OpReshape:
		return s.times(n.Args[0], matrix, readers)
	case n.Op == OpTake:
		if inner := s.times(n.Args[0], matrix, n.Args[0].readers(n.Index())); inner != nil {
			return inner.Take(n.Index())
		}
	case isSum(n):
		if inner := s.times(n.Args[0], matrix, nil); inner != nil {
			return inner.Fold(flow.Add, n.Index(), n.Rows(), 0)
		}
	}
	return nil
}

// valuesOf returns the entries of the matrix itself, or of its dropout, and otherwise nil.
func (s *Sparse) valuesOf(n *Node) *Node {
	if n == s.Dense {
		return s.Values
	}
	if n.Op != OpMap || !n.Formula.Same(expr.Mul(Arg(0), Arg(1))) || n.Args[0] != s.Dense || n.Args[1].Op != OpMask {
		return nil
	}
	return s.Values.Times(Mask(n.Args[1].Args[0], n.Storage, n.Args[1].Rate, s.Values.Dims...))
}

func (s *Sparse) multiplyMap(n, matrix, readers *Node) *Node {
	if n.Formula.Same(zeroIfUnread) && n.Args[0].Repeats(1) {
		return s.times(n.Args[1], matrix, n.Args[0].Slice(1, nil, One))
	}
	args, varies := make([]*Node, len(n.Args)), map[string]bool{}
	for i, arg := range n.Args {
		if arg.Repeats(1) {
			args[i] = arg.Slice(1, nil, One)
			continue
		}
		varies[Arg(i).Name] = true
		if args[i] = s.times(arg, matrix, readers); args[i] == nil {
			return nil
		}
	}
	// A difference of the features may be exact, where that of their products is not.
	if !isLinear(n.Formula, varies) || subtracts(n.Formula) {
		return nil
	}
	return Map(n.Formula, args...)
}

// isLinear reports whether a formula is a sum of the variables that vary, times factors that do not.
func isLinear(e *expr.Expr, varies map[string]bool) bool {
	isFactor := func(e *expr.Expr) bool { return !readsAny(e, varies) }
	switch e.Op {
	case expr.OpVar:
		return varies[e.Name]
	case expr.OpNeg:
		return isLinear(e.Args[0], varies)
	case expr.OpAdd, expr.OpSub:
		return isLinear(e.Args[0], varies) && isLinear(e.Args[1], varies)
	case expr.OpMul, expr.OpDiv:
		return isLinear(e.Args[0], varies) && isFactor(e.Args[1]) ||
			e.Op == expr.OpMul && isFactor(e.Args[0]) && isLinear(e.Args[1], varies)
	default:
		return false
	}
}

func readsAny(e *expr.Expr, names map[string]bool) bool {
	return slices.ContainsFunc(expr.Nodes(e), func(part *expr.Expr) bool { return names[part.Name] })
}

// Hollow makes a matrix that nothing reads an input without columns, which still gives its number of rows.
func (b *Builder) Hollow(input *Node) {
	hollow := Node{Op: OpInput, Types: input.Types, Name: input.Name, Position: input.Position, DependsOn: flow.Always}
	hollow.Dims = input.With(1, nil)
	b.Inputs[input.Position] = b.add(hollow)
}
