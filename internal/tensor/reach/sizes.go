package reach

import (
	"github.com/edgewise/edgewise/internal/tensor"
)

// Sizes says what the lengths of a program count. The passes and the scheduler ask it what lies on nodes or edges.
//
// Sizes goes by the program's indices alone, so it takes gradients, fixed sizes and open widths, and needs no edge
// list. A wrong answer can cost time or memory, but never changes what a program computes.
//
//	y[N, 8] = fold(take(x, src[E]), dst[E])    N counts nodes, and E edges
//	take(y, pairs[P])                          P counts pairs, since nothing is folded over P
//	take(w, nonzero(mask[E])[K])               K counts edges, as E does
//
// The members of a set that is only pooled count as edges, which lead to the set's one node.
type Sizes struct {
	// The maps have the text of a size for their keys.
	places map[string]Place
	// inputs counts the inputs that have a size for their rows.
	inputs map[string]int
	// isRows marks the atoms that occur in the rows of an input, or of an indexing.
	isRows map[*tensor.Node]bool
}

// An indexing is one use of an index.
type indexing struct {
	// length is the number of entries, and rows that of the rows which the entries name.
	length, rows tensor.Size
	isFold       bool
	// isWide is true if a row has several elements.
	isWide      bool
	isSelection bool
}

// SizesOf analyses all that the roots depend on, in time that is linear in the program. It never fails.
func SizesOf(roots []*tensor.Node) *Sizes {
	s := &Sizes{places: map[string]Place{}, inputs: map[string]int{}, isRows: map[*tensor.Node]bool{}}
	var indexings []indexing
	for _, n := range tensor.Needed(roots, Operands) {
		if n.Op == tensor.OpInput && n.Rank() > 0 {
			s.noteInput(n)
		}
		if use, isIndexed := indexingOf(n); isIndexed {
			indexings = append(indexings, use)
			s.noteRows(use.length)
			s.noteRows(use.rows)
		}
	}
	s.placeFolds(indexings)
	s.placeSelections(indexings)
	s.placeLookups(indexings)
	return s
}

func indexingOf(n *tensor.Node) (use indexing, isIndexed bool) {
	if n.Op != tensor.OpTake && n.Op != tensor.OpFold {
		return use, false
	}
	use = indexing{
		length:      n.Index().Length(),
		rows:        n.Args[0].Rows(),
		isFold:      n.Op == tensor.OpFold,
		isWide:      !tensor.Count(n.Inner()).IsOne(),
		isSelection: selects(n.Index()),
	}
	if use.isFold {
		use.rows = n.Rows()
	}
	return use, true
}

// selects reports whether an index is known to name no row twice, as a mask's or a permutation's.
func selects(index tensor.Index) bool {
	op := index.Entries.View.Base.Op
	return op == tensor.OpNonzero || op == tensor.OpSort
}

func (s *Sizes) noteInput(n *tensor.Node) {
	rows := n.Rows()
	if n.IsEdgeList() {
		rows = n.Dims[1]
	}
	s.inputs[rows.String()]++
	s.noteRows(rows)
}

func (s *Sizes) noteRows(rows tensor.Size) {
	for _, atom := range rows.Atoms() {
		s.isRows[atom] = true
	}
}

// place keeps the first answer for a size. The rules run in the order of their certainty.
func (s *Sizes) place(size tensor.Size, place Place) {
	if key := size.String(); s.places[key] == Shared {
		s.places[key] = place
	}
}

// placeFolds finds the nodes and the edges. Nodes that are pooled are folded too, so their rule comes first.
func (s *Sizes) placeFolds(indexings []indexing) {
	for _, use := range indexings {
		if use.isFold && use.isWide && !use.isSelection {
			s.place(use.rows, Nodes)
		}
	}
	for _, use := range indexings {
		if use.isFold && !use.isSelection {
			s.place(use.length, Edges)
		}
	}
	for _, use := range indexings {
		if !use.isSelection && s.Place(use.length) == Edges {
			s.place(use.rows, Nodes)
		}
	}
	// Edges that are joined with a self-loop for each node are edges by themselves too.
	for _, use := range indexings {
		if len(use.length) > 1 && s.Place(use.length) == Edges {
			s.placeTerms(use.length, Edges)
		}
	}
}

func (s *Sizes) placeTerms(sum tensor.Size, place Place) {
	for _, term := range sum {
		if atom := atomOf(tensor.Size{term}); atom != nil {
			s.place(sizeOf(atom), place)
		}
	}
}

// placeSelections gives a selection and the rows that it is taken from the same place.
func (s *Sizes) placeSelections(indexings []indexing) {
	for i := len(indexings) - 1; i >= 0; i-- {
		if use := indexings[i]; use.isSelection {
			s.place(use.rows, s.Place(use.length))
		}
	}
	for _, use := range indexings {
		if use.isSelection {
			s.place(use.length, s.Place(use.rows))
		}
	}
}

func (s *Sizes) placeLookups(indexings []indexing) {
	for _, use := range indexings {
		if !use.isSelection && s.Place(use.rows) == Nodes {
			s.place(use.length, Pairs)
		}
	}
}

// Place says what a size counts: Nodes, Edges, Pairs, or Shared if that is unknown.
func (s *Sizes) Place(size tensor.Size) Place { return s.places[size.String()] }

// CountsEdges reports whether a size's place is Edges.
func (s *Sizes) CountsEdges(size tensor.Size) bool { return s.Place(size) == Edges }

// IsGather reports whether a node is a take that repeats the rows of its table, as for the ends of edges. Work on the
// rows is then less before the take. A mask, a permutation, an embedding and a list of targets are no gathers.
func (s *Sizes) IsGather(n *tensor.Node) bool {
	if n.Op != tensor.OpTake || selects(n.Index()) {
		return false
	}
	table := n.Args[0].Rows()
	switch {
	case table.IsOpen() != n.Rows().IsOpen():
		return false
	case !table.IsOpen():
		return !n.Rows().AtMost(table)
	}
	return !table.Equal(n.Rows()) && !s.listsTargets(n.Index())
}

// listsTargets reports whether an index is an input whose rows nothing else has, so that it is no end of an edge.
func (s *Sizes) listsTargets(index tensor.Index) bool {
	length := index.Length()
	return index.Entries.Op == tensor.OpInput && s.inputs[length.String()] == 1 && s.Place(length) != Nodes
}

// A graph of usual proportions stands in for the sizes that only a run knows.
const (
	typicalNodes  = 100_000
	typicalDegree = 8
	typicalWidth  = 64
)

// Estimate returns the value of a size in a graph of usual proportions. That of a fixed size is exact.
func (s *Sizes) Estimate(size tensor.Size) (estimate float64) {
	for _, term := range size {
		product := float64(term.Factor)
		for _, atom := range term.Of {
			product *= s.estimateAtom(atom)
		}
		estimate += product
	}
	return estimate
}

func (s *Sizes) estimateAtom(atom *tensor.Node) float64 {
	switch place := s.Place(sizeOf(atom)); {
	case place == Edges || place == Pairs:
		return typicalNodes * typicalDegree
	case place == Nodes || s.isRows[atom] || !atom.IsSymbol():
		return typicalNodes
	}
	return typicalWidth
}
