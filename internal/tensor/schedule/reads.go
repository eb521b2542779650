package schedule

import (
	"slices"

	"github.com/edgewise/edgewise/internal/tensor"
)

// walker follows a step's nodes back to those that are stored, and notes what it meets as the step's Reads.
type walker struct {
	*storage
	step *Step
	// hasRows marks the rows that the sweep has already.
	hasRows map[rows]bool
}

// rows is a node's rows, at the entries of an index or else in order.
type rows struct{ node, entries *tensor.Node }

var inOrder tensor.Index

func (s *storage) newStep(n *tensor.Node) *Step {
	step := &Step{Stored: []*tensor.Node{n}}
	isTotal := s.costs.Kernel != nil && s.costs.Kernel.IsFoldIntoTable(n)
	if n.Op == tensor.OpFold && !n.IsInteger() && !isTotal {
		step.Group = n
	}
	s.findReads(step)
	return step
}

func (s *storage) findReads(step *Step) {
	step.Reads = nil
	w := walker{storage: s, step: step, hasRows: map[rows]bool{}}
	for _, n := range step.Stored {
		w.sizes(n)
		if IsPlain(n) {
			w.plain(n)
		} else {
			w.store(n)
		}
	}
}

func (w walker) note(r Read) {
	if !slices.Contains(w.step.Reads, r) {
		w.step.Reads = append(w.step.Reads, r)
	}
}

// sizes notes the integers that a node's sizes are made of.
func (w walker) sizes(n *tensor.Node) {
	noteAtoms := func(size tensor.Size) {
		for _, term := range size {
			for _, atom := range term.Of {
				w.note(Read{Node: atom})
			}
		}
	}
	for size := range n.Sizes() {
		noteAtoms(size)
	}
	for _, stride := range n.View.Strides {
		noteAtoms(stride)
	}
	noteAtoms(n.View.Offset)
}

// whole notes a read of any part of a node, from memory.
func (w walker) whole(n *tensor.Node) {
	w.sizes(n)
	w.sizes(n.View.Base)
	w.note(Read{Node: n.View.Base})
}

// PlainOperands returns the operands of a node that [IsPlain], in the form in which its step reads them.
func PlainOperands(n *tensor.Node) []*tensor.Node {
	return tensor.Each(n.Args, func(arg *tensor.Node) *tensor.Node {
		switch {
		case n.Op == tensor.OpCopy:
			return arg
		case n.Op == tensor.OpCompute && arg.Op == tensor.OpBroadcast && arg.Args[0].Count().IsOne():
			return arg.Args[0].Reshape()
		}
		return arg.Packed()
	})
}

func (w walker) plain(n *tensor.Node) {
	for _, operand := range PlainOperands(n) {
		w.whole(operand)
	}
}

func (w walker) store(n *tensor.Node) {
	switch {
	case n.Op == tensor.OpFold:
		group := w.Canonical(n.Index())
		w.whole(group.Entries)
		w.operand(n.Args[0], inOrder)
		w.hasRows[rows{n, group.Entries}] = true
	case n.Op == tensor.OpOuter:
		w.operand(n.Args[0], inOrder)
		w.operand(n.Args[1], inOrder)
		w.keys(n, inOrder)
	case n.Op == tensor.OpCopy && !IsRowwise(n):
		w.operand(n.Args[0].Move(n.LeadOfCopy(), 0), inOrder)
	case !IsRowwise(n) || n.IsHalf():
		w.operand(n.Args[0], inOrder)
	default:
		w.compute(n, inOrder)
		w.hasRows[rows{node: n}] = true
	}
}

// operand notes what it takes to have a row of any node for each row of the sweep.
func (w walker) operand(n *tensor.Node, at tensor.Index) {
	w.sizes(n)
	view := n.Plain().View
	switch {
	case !view.KeepsRows:
		w.whole(n)
	case w.hasRows[rows{view.Base, at.Entries}]:
	default:
		w.sizes(view.Base)
		isComputed := !w.isStored(view.Base, at)
		if isComputed {
			w.compute(view.Base, at)
			w.hasRows[rows{view.Base, at.Entries}] = true
		}
		w.note(Read{Node: view.Base, IsComputed: isComputed, ByRow: true, Entries: at.Entries})
	}
}

func (w walker) compute(n *tensor.Node, at tensor.Index) {
	switch n.Op {
	case tensor.OpTake:
		index := w.Through(n.Index(), at)
		w.whole(index.Entries)
		w.operand(n.Args[0], index)
	case tensor.OpRank:
		w.keys(n, at)
	case tensor.OpProduct:
		w.operand(n.Args[0], at)
		w.whole(n.Args[1])
		w.keys(n, at)
	default:
		for _, arg := range n.Args {
			w.operand(arg, at)
		}
	}
}

// keys notes the index by which a product's rows pick their matrices, if it has one.
func (w walker) keys(product *tensor.Node, at tensor.Index) {
	if keys := product.Index(); keys.Entries != nil {
		w.whole(w.Through(keys, at).Entries)
	}
}
