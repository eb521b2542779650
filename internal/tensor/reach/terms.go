package reach

import (
	"slices"

	"github.com/edgewise/edgewise/internal/tensor"
)

// This file infers which axes of a program run along the same rows. It goes by the data flow, and never by lengths.

// A term is a node with a variable for each axis.
type term struct {
	*tensor.Node
	operands []*term
	axes     []*axis
	indices
	reads reads
	// only is the argument that the elements depend on, if there is just one.
	only *tensor.Node
}

// reads is the set of the sorts of inputs that a term depends on.
type reads uint8

const (
	readsArguments reads = 1 << iota
	readsWeights
	readsSizes
)

// rowAxis returns the axis that an argument or a result has its rows along, or nil for a scalar.
func (t *term) rowAxis(isList bool) *axis {
	switch {
	case isList:
		return t.axes[1]
	case t.Rank() == 0:
		return nil
	}
	return t.axes[0]
}

// inference holds the terms of a program.
type inference struct {
	unifier
	arguments map[*tensor.Node]*Argument
	terms     map[*tensor.Node]*term
	// treeSizes caches the results of treeSize.
	treeSizes map[*tensor.Node]int
	// counted has the axes whose length is an integer argument.
	counted map[*tensor.Node][]*axis
	// lookups has each take and fold, and stretches each slice of an argument.
	lookups   []lookup
	stretches []*term
}

// A lookup is a use of an index.
type lookup struct {
	index, data *term
	// rows is the axis that the index names.
	rows *axis
}

func newInference(arguments []Argument) *inference {
	f := &inference{
		arguments: map[*tensor.Node]*Argument{},
		terms:     map[*tensor.Node]*term{},
		treeSizes: map[*tensor.Node]int{},
		counted:   map[*tensor.Node][]*axis{},
	}
	for i := range arguments {
		f.arguments[arguments[i].Node] = &arguments[i]
	}
	return f
}

// term returns the term of a node. A node that is only made to a size, such as an iota or a broadcast, is polymorphic:
// nodes and edges share it if their numbers are equal, so each use gets a term of its own.
func (f *inference) term(n *tensor.Node) *term {
	if known := f.terms[n]; known != nil {
		return known
	}
	t := &term{Node: n}
	for _, operand := range Operands(n) {
		t.operands = append(t.operands, f.term(operand))
	}
	f.findReads(t)
	f.findAxes(t)
	f.findIndices(t)

	for _, a := range t.axes {
		if atom := atomOf(a.length); f.arguments[atom] != nil {
			f.counted[atom] = append(f.counted[atom], a)
		}
	}
	if f.treeSize(n) > largestPolymorphic {
		f.terms[n] = t
	}
	return t
}

// largestPolymorphic keeps the number of terms linear in that of nodes.
const largestPolymorphic = 32

// treeSize returns how many terms each use of a polymorphic node makes. It is too large for any other node.
func (f *inference) treeSize(n *tensor.Node) int {
	const tooLarge = largestPolymorphic + 1
	if n.Rank() == 0 || n.Op == tensor.OpInput || n.Op == tensor.OpNonzero {
		return tooLarge
	}
	if size, isKnown := f.treeSizes[n]; isKnown {
		return size
	}
	size := 1
	for _, operand := range Operands(n) {
		own := f.treeSize(operand)
		isShared := own == tooLarge && (operand.Rank() == 0 || n.Op == tensor.OpBroadcast)
		if !isShared {
			size = min(size+own, tooLarge)
		}
	}
	f.treeSizes[n] = size
	return size
}

func (f *inference) findReads(t *term) {
	switch {
	case f.arguments[t.Node] != nil:
		t.reads = readsArguments
		t.only = t.Node
	case t.IsSymbol():
		t.reads = readsSizes
	case t.Op == tensor.OpInput:
		t.reads = readsWeights
	}
	for _, operand := range t.operands {
		switch {
		case operand.reads&readsArguments == 0:
		case t.reads&readsArguments == 0:
			t.only = operand.only
		case t.only != operand.only:
			t.only = nil
		}
		t.reads |= operand.reads
	}
	for size := range t.Sizes() {
		for _, atom := range size.Atoms() {
			f.term(atom)
			t.reads |= readsSizes
		}
	}
}

func (f *inference) findAxes(t *term) {
	t.axes = make([]*axis, t.Rank())
	for i, length := range t.Dims {
		t.axes[i] = &axis{length: length}
	}

	switch t.Op {
	case tensor.OpInput:
		f.markInput(t)
	case tensor.OpNonzero, tensor.OpMask:
	case tensor.OpReshape:
		f.reshape(t.operands[0].axes, t.axes)
	case tensor.OpPermute:
		for i, from := range t.Order {
			t.axes[i] = t.operands[0].axes[from]
		}
	case tensor.OpTake:
		table, index := t.operands[0], t.operands[1]
		copy(t.axes, table.axes)
		t.axes[0] = index.axes[0]
	case tensor.OpFold:
		values, index := t.operands[0], t.operands[1]
		f.unify(values.axes[0], index.axes[0])
		copy(t.axes[1:], values.axes[1:])
	case tensor.OpProduct:
		f.multiply(t)
	case tensor.OpOuter:
		for _, operand := range t.operands {
			f.unify(t.operands[0].axes[0], operand.axes[0])
		}
	case tensor.OpConcat:
		f.alignExcept(t, t.Axis)
		for _, part := range t.operands {
			t.axes[t.Axis].parts = append(t.axes[t.Axis].parts, part.axes[t.Axis])
		}
	case tensor.OpSlice:
		f.slice(t)
	case tensor.OpReduce:
		f.alignExcept(t, t.Axis)
	default:
		f.alignExcept(t, -1)
	}
}

func (f *inference) markInput(t *term) {
	argument := f.arguments[t.Node]
	for _, a := range t.axes {
		switch {
		case argument == nil:
			a.mark(ofWeight)
		case a == t.rowAxis(argument.IsList):
			a.mark(ofArgument)
		default:
			a.mark(inner)
		}
	}
}

// alignExcept unifies the axes of a term with those of its operands, except for an axis that a broadcast repeats.
func (f *inference) alignExcept(t *term, other int) {
	for i := range t.axes {
		isFirst := true
		for _, operand := range t.operands {
			if i == other || operand.Rank() != t.Rank() || !operand.Dims[i].Equal(t.Dims[i]) {
				continue
			}
			a := operand.axes[i]
			if !isFirst {
				f.unify(t.axes[i], a)
			}
			if isFirst || a.factors != nil {
				t.axes[i] = a
			}
			isFirst = false
		}
	}
}

func (f *inference) multiply(t *term) {
	vectors, matrices := t.operands[0], t.operands[1]
	depth, columns := matrices.axes[2], matrices.axes[3]
	if t.Transposed {
		depth, columns = columns, depth
	}
	f.unify(vectors.axes[2], depth)
	if !matrices.Dims[1].IsOne() {
		f.unify(vectors.axes[1], matrices.axes[1])
	}
	if len(t.operands) == 3 {
		f.unify(vectors.axes[0], t.operands[2].axes[0])
	}
	t.axes = append(slices.Clone(vectors.axes[:2]), columns)
}

func (f *inference) slice(t *term) {
	whole := t.operands[0]
	f.alignExcept(t, t.Axis)
	if part := whole.axes[t.Axis].partAt(t.Start, t.Dims[t.Axis]); part != nil && t.Stride == 1 {
		t.axes[t.Axis] = part
	}
	if f.arguments[whole.Node] != nil {
		f.stretches = append(f.stretches, t)
	}
}
