package symbolic

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/shape"
)

// Each axis that is not fixed has a symbol. So do the counts of a graph, and the rows that match one, even if they are
// fixed: the compiler keeps an open first axis as the rows that its sweeps go over. Where two symbols meet, they are
// known to be equal, and the finished program has only one of them.

// sizes is what a scope knows of the atoms of its sizes.
type sizes struct {
	// atomBounds has the bounds of each symbol, and of the results' lengths that an opaque op works out.
	atomBounds map[*tensor.Node]shape.Dim
	// equalTo leads from a symbol to another that it has met.
	equalTo map[*tensor.Node]*tensor.Node
	// pinned has a symbol for each fixed length that is to be open.
	pinned map[int]tensor.Size
	// isCount marks the symbols that count a graph's nodes or edges.
	isCount map[*tensor.Node]bool
	// graphCounts lists the bounds of the counts of all graphs among the arguments.
	graphCounts []shape.Dim
}

func newSizes() sizes {
	return sizes{
		atomBounds: map[*tensor.Node]shape.Dim{},
		equalTo:    map[*tensor.Node]*tensor.Node{},
		isCount:    map[*tensor.Node]bool{},
		pinned:     map[int]tensor.Size{},
	}
}

// symbol adds a length that each binding measures.
func (s *Scope) symbol(name string, bounds shape.Dim, measure func(Arguments) int) tensor.Size {
	size := s.builder.Symbol(name)
	n := size.Atoms()[0]
	s.atomBounds[n] = bounds
	s.sources[n] = Source{Role: Integers, compute: func(a Arguments) ([]int64, error) {
		return []int64{int64(measure(a))}, nil
	}}
	return size
}

// length returns the size of a fixed axis. A very long axis is open, so that sweeps go along it and not across it.
func (s *Scope) length(n int) tensor.Size {
	const longestFixed = 1 << 20
	if n <= longestFixed {
		return tensor.Fixed(n)
	}
	return s.open(tensor.Fixed(n))
}

// open returns a size that is equal in each run, and that the compiler takes to vary.
func (s *Scope) open(size tensor.Size) tensor.Size {
	n, isFixed := size.Constant()
	if !isFixed || s.whole != nil {
		return size
	}
	if s.pinned[n] == nil {
		s.pinned[n] = s.symbol(strconv.Itoa(n), shape.Fixed(n), func(Arguments) int { return n })
	}
	return s.pinned[n]
}

// dimsOf returns the shape of a leaf's input.
func (s *Scope) dimsOf(l *Leaf) []tensor.Size {
	dims := make([]tensor.Size, l.rank())
	for axis, d := range l.Bounds {
		switch {
		case !isFixed(d) || axis == 0 && l.Array == nil && s.isCountOfGraph(d):
			name := fmt.Sprintf("A%d_%d", l.number, axis)
			dims[axis] = s.symbol(name, d, func(a Arguments) int { return a.Dims(l.number)[axis] })
		case axis == 0:
			dims[axis] = tensor.Fixed(d.Max)
		default:
			dims[axis] = s.length(d.Max)
		}
	}
	return dims
}

func (s *Scope) isCountOfGraph(d shape.Dim) bool { return slices.Contains(s.graphCounts, d) }

// representative returns the symbol that stands for all which are known to equal the given one.
func (s *sizes) representative(symbol *tensor.Node) *tensor.Node {
	for s.equalTo[symbol] != nil {
		symbol = s.equalTo[symbol]
	}
	return symbol
}

// symbolOf returns nil unless the size is just one symbol.
func symbolOf(size tensor.Size) *tensor.Node {
	if atoms := size.Atoms(); len(atoms) == 1 && atoms[0].IsSymbol() && size.Equal(atoms[0].AsSize()) {
		return atoms[0]
	}
	return nil
}

// Equate notes that two sizes must be equal in each run.
func (c *Context) Equate(a, b tensor.Size) {
	if a.Equal(b) {
		return
	}
	c.equalities = append(c.equalities, [2]tensor.Size{a, b})
	x, y := symbolOf(a), symbolOf(b)
	if x == nil || y == nil || c.IsWhole() {
		c.Builder.Require(a, b)
		return
	}

	s := c.scope
	x, y = s.representative(x), s.representative(y)
	// A graph's count has the name that says most.
	if s.isCount[x] == s.isCount[y] && x.ID > y.ID || !s.isCount[x] && s.isCount[y] {
		x, y = y, x
	}
	if x != y {
		s.equalTo[y] = x
	}
}

// Conform returns a node with a shape that each run must find equal to its own.
func (c *Context) Conform(n *tensor.Node, dims []tensor.Size) *tensor.Node {
	for axis, size := range dims {
		c.Equate(n.Dims[axis], size)
	}
	return n.Reshape(dims...)
}

// WithRows is [Context.Conform] for the first axis alone.
func (c *Context) WithRows(n *tensor.Node, rows tensor.Size) *tensor.Node {
	return c.Conform(n, n.With(0, rows))
}

// prefer picks one of two equal sizes for an axis. Rows are best open, and the other axes fixed.
func prefer(axis int, a, b tensor.Size) tensor.Size {
	if wantsOpen := axis == 0; a.IsOpen() != wantsOpen && b.IsOpen() == wantsOpen {
		return b
	}
	return a
}

// alignment says how an operand's axes pair up with those of a result, from the last on.
type alignment struct {
	node   *tensor.Node
	bounds shape.Bounds
}

// stretches reports whether the operand is repeated along an axis of the result, which it has.
// Only a length that is fixed at 1 stretches.
func (a alignment) stretches(own int, to shape.Dim) bool {
	return a.node.Dims[own].IsOne() || a.bounds[own] == shape.Fixed(1) && to != shape.Fixed(1)
}

// broadcast gives the operands the same size on each of the result's first axes, or else the size 1.
// Each operand has so many trailing axes beyond those, which stay as they are.
func (c *Context) broadcast(to shape.Bounds, trailing int, operands ...alignment) []*tensor.Node {
	dims := make([][]tensor.Size, len(operands))
	for i, o := range operands {
		dims[i] = slices.Clone(o.node.Dims)
	}
	for axis, d := range to {
		var equal []*tensor.Size
		for i, o := range operands {
			switch own := axis - len(to) + len(o.bounds) - trailing; {
			case own < 0:
			case o.stretches(own, d):
				dims[i][own] = tensor.One
			default:
				equal = append(equal, &dims[i][own])
			}
		}
		for _, size := range equal {
			*equal[0] = prefer(axis, *equal[0], *size)
		}
		for _, size := range equal {
			*size = *equal[0]
		}
	}

	nodes := make([]*tensor.Node, len(operands))
	for i, o := range operands {
		nodes[i] = c.Conform(o.node, dims[i])
	}
	return nodes
}

// aligned returns some of the operands, for [Context.broadcast].
func (c *Context) aligned(first, end int) (operands []alignment) {
	for i := first; i < end; i++ {
		operands = append(operands, alignment{c.In[i], c.Types[i].Bounds})
	}
	return operands
}

// boundsOf returns the bounds of a size, given those of some atoms.
func boundsOf(size tensor.Size, known map[*tensor.Node]shape.Dim) shape.Dim {
	var least, most float64
	for _, t := range size {
		low, high := float64(t.Factor), float64(t.Factor)
		for _, atom := range t.Of {
			d := boundsOfAtom(atom, known)
			low *= float64(d.Min)
			high *= float64(d.Max)
		}
		least += min(low, high)
		most += max(low, high)
	}
	return shape.Dim{Min: saturate(least), Max: saturate(most)}
}

func boundsOfAtom(atom *tensor.Node, known map[*tensor.Node]shape.Dim) shape.Dim {
	if d, isKnown := known[atom]; isKnown {
		return d
	}
	operand := func(i int) shape.Dim { return boundsOf(atom.Args[i].AsSize(), known) }
	switch {
	case atom.Op == tensor.OpCompute && (atom.Function == flow.Max || atom.Function == flow.Min):
		a, b := operand(0), operand(1)
		apply := func(x, y int) int { return int(atom.Function.Apply(int64(x), int64(y))) }
		return shape.Dim{Min: apply(a.Min, b.Min), Max: apply(a.Max, b.Max)}
	case atom.Op == tensor.OpCompute && atom.Function == flow.Quotient:
		a, b := operand(0), operand(1)
		return shape.Dim{Min: a.Min / max(b.Max, 1), Max: a.Max / max(b.Min, 1)}
	case atom.Op == tensor.OpCopy:
		return boundsOfElements(atom.Args[0].View.Base, known)
	}
	return boundsOfElements(atom, known)
}

// boundsOfElements knows that a count of truths is at most their number.
func boundsOfElements(n *tensor.Node, known map[*tensor.Node]shape.Dim) shape.Dim {
	if n.Op == tensor.OpReduce && n.Function == flow.Add && n.Args[0].Type == dtype.Bool {
		return shape.UpTo(boundsOf(n.Args[0].Dims[n.Axis], known).Max)
	}
	return shape.UpTo(math.MaxInt32)
}
