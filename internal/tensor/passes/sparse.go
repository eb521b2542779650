package passes

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
)

// readSparse makes the products with a sparse input read only its nonzero entries. A product first moves before all
// that is linear: dropout, scaling, and sums over neighbours.
//
//	sum(dropout(x)[src]) @ w    becomes    sum(fold(w[columns] * dropout(values), rows)[src])
//
// The pass fails if anything else reads the input. The input then has no columns, and only gives its number of rows.
func readSparse(p *program) {
	s := newSparseProducts(p.Sparse)
	p.rewrite(s.rewrite)

	dense := s.Dense
	if slices.Contains(tensor.Needed(slices.Concat(p.outputs, dense.Checks), tensor.Dependencies), dense) {
		tensor.Fail("the model reads %s outside linear layers, so it cannot be sparse", dense.Name)
	}
	dense.ReplaceInput(dense, dense.Name, dense.Types, dense.With(1, nil)...)
}

// readSparseRows is readSparse for the features of a neighbourhood, which other nodes may still read.
func readSparseRows(p *program) {
	p.rewrite(func(r *rewriter, n *node) *node {
		if !r.hasSparseRows(n) {
			return nil
		}
		return newSparseProducts(p.Neighbourhood.Entries(peeled(r.of(n.Args[0])))).rewrite(r, n)
	})
}

func (r *rewriter) hasSparseRows(n *node) bool {
	return r.Neighbourhood != nil && hasOneMatrix(n) && n.Dims[headAxis].IsOne() &&
		r.Neighbourhood.IsSparse(peeled(r.of(n.Args[0])))
}

// Sparse is an input's matrix as the list of its nonzero entries.
type Sparse struct {
	Dense *tensor.Node
	// Rows, Columns and Values have an element for each entry.
	Rows, Columns, Values *tensor.Node
}

type sparseProducts struct {
	*Sparse
	// made holds the results of times, by its arguments.
	made map[[3]*node]*node
}

func newSparseProducts(s *Sparse) *sparseProducts {
	return &sparseProducts{Sparse: s, made: map[[3]*node]*node{}}
}

// rewrite is the rule for a product whose rows are linear in the sparse matrix.
func (s *sparseProducts) rewrite(r *rewriter, n *node) *node {
	if !hasOneMatrix(n) || !n.Dims[headAxis].IsOne() {
		return nil
	}
	matrices := r.matrices(n)
	product := s.times(r.of(n.Args[0]), matrices.Reshape(matrices.Dims[depthAxis:]...), nil)
	if product == nil {
		return nil
	}
	return product.Reshape(n.Dims...)
}

// times returns n · matrix, or nil unless n is linear in the sparse matrix, with each column apart from the others.
// With a column of readers, each step is masked by [whereRead], since any of them may make an unread row NaN.
func (s *sparseProducts) times(n, matrix, readers *node) *node {
	key := [3]*node{n, matrix, readers}
	if _, isKnown := s.made[key]; !isKnown {
		s.made[key] = nil
		if product := s.multiply(n, matrix, readers); product != nil {
			s.made[key] = whereRead(product, readers)
		}
	}
	return s.made[key]
}

func (s *sparseProducts) multiply(n, matrix, readers *node) *node {
	depth := width(s.Dense)
	if n.Rank() < 2 || !width(n).Equal(depth) || !matrix.Rows().Equal(depth) {
		return nil
	}
	if values := s.valuesOf(n); values != nil {
		values = values.Unsqueeze(1)
		if readers != nil {
			values = whereRead(values, readers.Take(tensor.Index{Entries: s.Rows}))
		}
		terms := matrix.Packed().Take(tensor.Index{Entries: s.Columns}).Times(values)
		return terms.Fold(flow.Add, tensor.Index{Entries: s.Rows}, n.Rows(), 0)
	}
	switch {
	case n.Op == tensor.OpMap && n.Rank() == 2:
		return s.multiplyMap(n, matrix, readers)
	case n.Op == tensor.OpReshape:
		return s.times(n.Args[0], matrix, readers)
	case n.Op == tensor.OpTake:
		if inner := s.times(n.Args[0], matrix, countReaders(n.Args[0], n.Index())); inner != nil {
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
func (s *sparseProducts) valuesOf(n *node) *node {
	if n == s.Dense {
		return s.Values
	}
	if !isMap(n, multiplication) || n.Args[0] != s.Dense || n.Args[1].Op != tensor.OpMask {
		return nil
	}
	return s.Values.Times(tensor.Mask(n.Args[1].Args[0], n.Storage, n.Args[1].Rate, s.Values.Dims...))
}

func (s *sparseProducts) multiplyMap(n, matrix, readers *node) *node {
	if n.Formula.Same(zeroIfUnread) && n.Args[0].Repeats(1) {
		return s.times(n.Args[1], matrix, n.Args[0].Slice(1, nil, tensor.One))
	}
	args := make([]*node, len(n.Args))
	varies := map[string]bool{}
	for i, arg := range n.Args {
		if arg.Repeats(1) {
			args[i] = arg.Slice(1, nil, tensor.One)
			continue
		}
		varies[tensor.Arg(i).Name] = true
		args[i] = s.times(arg, matrix, readers)
		if args[i] == nil {
			return nil
		}
	}
	// A difference of the features may be exact, where that of their products is not.
	if !isLinear(n.Formula, varies) || subtracts(n.Formula) {
		return nil
	}
	return tensor.Map(n.Formula, args...)
}
