package reach

import (
	"slices"

	"github.com/edgewise/edgewise/internal/tensor"
)

// copier gives a program the form that the rules need: each kind and each list has one symbol, and each list is one
// input. The copies are only for an [Analysis]. They belong to no builder, and cannot be compiled.
type copier struct {
	*placer
	analysis *Analysis
	copies   map[*term]*tensor.Node
	sizes    map[*Domain]tensor.Size
	// atoms has the size of each atom that counts the rows of a domain.
	atoms map[*tensor.Node]tensor.Size
	// joined has the size of each concatenation by its root, and nil while that is being found.
	joined map[*axis]tensor.Size
	nextID int
}

func newCopier(p *placer) *copier {
	c := &copier{
		placer:   p,
		analysis: newAnalysis(),
		copies:   map[*term]*tensor.Node{},
		sizes:    map[*Domain]tensor.Size{},
		atoms:    map[*tensor.Node]tensor.Size{},
		joined:   map[*axis]tensor.Size{},
	}
	for _, d := range slices.Concat(p.Kinds, p.Relations, p.Pairs) {
		c.sizes[d] = c.newSymbol()
		for _, length := range d.lengths {
			if atom := atomOf(length); atom != nil && atom.Op == tensor.OpInput && c.atoms[atom] == nil {
				c.atoms[atom] = c.sizes[d]
			}
		}
	}

	// The relations come first, so that their places are those in the layout.
	lists := map[*Domain]*tensor.Node{}
	for _, d := range slices.Concat(p.Relations, p.Pairs) {
		first := p.inputs[d.Argument]
		dims := []tensor.Size{tensor.Fixed(2), c.length(first.rows, first.rows.length)}
		lists[d] = c.add(tensor.Node{Op: tensor.OpInput, Types: first.Node.Types, Dims: dims})
		c.analysis.Lists = append(c.analysis.Lists, List{Input: lists[d]})
	}
	for _, in := range p.inputs {
		switch in.Role {
		case Linked:
			c.copies[in.term] = lists[in.Rows]
		case Sources:
			c.copies[in.term] = c.row(lists[in.Rows], Source)
		case Destinations:
			c.copies[in.term] = c.row(lists[in.Rows], Destination)
		case Count:
			c.copies[in.term] = c.add(tensor.Node{Op: tensor.OpLength, Types: in.Node.Types, Size: c.newSymbol()})
		default:
		}
	}
	return c
}

func (c *copier) add(n tensor.Node) *tensor.Node {
	n.ID = c.nextID
	n.Builder = nil
	c.nextID++
	return &n
}

func sizeOf(atom *tensor.Node) tensor.Size { return tensor.Size{{Factor: 1, Of: []*tensor.Node{atom}}} }

func (c *copier) newSymbol() tensor.Size {
	return sizeOf(c.add(*atomOf(tensor.NewBuilder().Symbol(""))))
}

// row returns one side of a list, as a vector.
func (c *copier) row(list *tensor.Node, side Side) *tensor.Node {
	slice := tensor.Node{Op: tensor.OpSlice, Types: list.Types, Start: tensor.Fixed(int(side)), Stride: 1}
	slice.Dims = list.With(0, tensor.One)
	slice.Args = []*tensor.Node{list}
	return c.reshaped(c.add(slice), list.Inner())
}

func (c *copier) reshaped(n *tensor.Node, dims []tensor.Size) *tensor.Node {
	return c.add(tensor.Node{Op: tensor.OpReshape, Types: n.Types, Dims: dims, Args: []*tensor.Node{n}, Where: n.Where})
}

func (c *copier) copy(t *term) *tensor.Node {
	if known := c.copies[t]; known != nil {
		return known
	}
	if both := c.takeBothEnds(t); both != nil {
		c.copies[t] = both
		return both
	}
	n := *t.Node
	n.Args = nil
	n.Dims = nil
	// What is computed from the weights alone is as good as an input, however it mixes their rows.
	if t.reads == readsWeights && t.Op != tensor.OpBroadcast {
		n.Op = tensor.OpInput
	} else {
		for _, operand := range t.operands {
			n.Args = append(n.Args, c.copy(operand))
		}
	}
	for i, a := range t.axes {
		n.Dims = append(n.Dims, c.length(a, t.Dims[i]))
	}
	n.Size = c.substitute(t.Size)
	n.Start = c.substitute(t.Start)
	c.copies[t] = c.add(n)
	return c.copies[t]
}

// takeBothEnds copies x[list] as the stack of x[list[0]] and x[list[1]], whose rows the rules can follow.
// It returns nil for any other term.
func (c *copier) takeBothEnds(t *term) *tensor.Node {
	if t.Op != tensor.OpReshape || t.operands[0].Op != tensor.OpTake {
		return nil
	}
	take := t.operands[0]
	table, entries := take.operands[0], take.operands[1]
	if entries.Op != tensor.OpReshape || !entries.operands[0].IsEdgeList() {
		return nil
	}
	list := entries.operands[0]
	if !tensor.SameShape(t.Dims, take.With(0, list.Dims...)) {
		return nil
	}

	stack := tensor.Node{Op: tensor.OpConcat, Types: t.Types, Where: t.Where}
	stack.Dims = c.copy(table).With(0, c.copy(list).Dims...)
	for _, side := range []Side{Source, Destination} {
		one := tensor.Node{Op: tensor.OpTake, Types: t.Types, Where: t.Where, Dims: stack.Inner()}
		one.Args = []*tensor.Node{c.copy(table), c.row(c.copy(list), side)}
		stack.Args = append(stack.Args, c.reshaped(c.add(one), stack.With(0, tensor.One)))
	}
	return c.add(stack)
}

// length returns the copy's length for an axis.
func (c *copier) length(a *axis, length tensor.Size) tensor.Size {
	root := a.root()
	if c.domains[root] == c.Graphs && length.IsOpen() {
		// The rules would take an open length for that of nodes. Any fixed number of graphs makes pooling a reduction.
		return tensor.Fixed(2)
	}
	if d := c.domains[root]; c.sizes[d] != nil {
		for _, own := range d.lengths {
			if places := multiple(length, own); places > 0 && !isComputed(own) {
				return c.sizes[d].Times(tensor.Fixed(places))
			}
		}
	}

	var whole tensor.Size
	for _, part := range root.parts {
		if slices.ContainsFunc(part.length, func(t tensor.Term) bool { return t.Factor < 0 }) {
			return c.substitute(length)
		}
		whole = whole.Plus(part.length)
	}
	if places := multiple(length, whole); places > 0 && c.join(root) != nil {
		return c.join(root).Times(tensor.Fixed(places))
	}
	return c.substitute(length)
}

func (c *copier) join(root *axis) tensor.Size {
	sum, isKnown := c.joined[root]
	if isKnown {
		return sum
	}
	c.joined[root] = nil
	for _, part := range root.parts {
		sum = sum.Plus(c.length(part, part.length))
	}
	c.joined[root] = sum
	return sum
}

func (c *copier) substitute(size tensor.Size) tensor.Size {
	return size.Substitute(func(atom *tensor.Node) tensor.Size {
		if counted := c.atoms[atom]; counted != nil {
			return counted
		}
		return sizeOf(c.copy(c.terms[atom]))
	})
}

func (c *copier) extent(result *term) Extent {
	output := c.copy(result)
	extent := c.analysis.extent(output)
	if extent.Cause == nil && c.analysis.Of(output).Numbers != nil {
		extent.Cause = Refusal(output, "returns the numbers of nodes or edges, which differ in a part of the graph")
	}
	return extent
}
