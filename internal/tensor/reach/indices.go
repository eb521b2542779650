package reach

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
)

// This file infers which axis the integers of a term name, and which arguments they come from.

// indices describes the integers of a term.
type indices struct {
	// sides has an entry for each row of an edge list, one for other integers that may be an index, or none.
	sides []index
	// sideAxis is the axis that two sides lie along.
	sideAxis *axis
}

type index struct {
	// target is the axis that the integers name. It is nil if that is not known.
	target *axis
	// scale multiplies them. It is nil once they are changed in another way.
	scale   tensor.Size
	origins []*origin
}

// An origin is an argument of integers, or one row of an edge list. It records how the program uses them.
type origin struct {
	target *axis
	// length is that of the first axis that the integers name as they are, if isIndex is set.
	length  tensor.Size
	isIndex bool
	// isFoldedBy is also set if the index of the fold was computed from the integers.
	isFoldedBy bool
	// tableRows has the number of rows of each weight that the integers look up.
	tableRows []int
}

func (x indices) side(i int) index {
	if len(x.sides) == 0 {
		return index{}
	}
	return x.sides[i%len(x.sides)]
}

func naming(target *axis) indices {
	return indices{sides: []index{{target: target, scale: tensor.One}}}
}

func (f *inference) findIndices(t *term) {
	switch {
	case t.Op == tensor.OpTake:
		f.lookUp(t.operands[1], t.operands[0], t.operands[0].axes[0], false)
	case t.Op == tensor.OpFold:
		f.lookUp(t.operands[1], t.operands[0], t.axes[0], true)
	case t.Op == tensor.OpProduct && len(t.operands) == 3:
		f.lookUp(t.operands[2], t.operands[1], t.operands[1].axes[0], false)
	}
	if !t.IsInteger() {
		return
	}

	switch t.Op {
	case tensor.OpInput:
		if argument := f.arguments[t.Node]; argument != nil {
			t.indices = argumentIndices(t, argument.IsList)
		}
	case tensor.OpIota:
		t.indices = naming(t.axes[0])
	case tensor.OpNonzero:
		t.indices = naming(t.operands[0].axes[0])
	case tensor.OpSort:
		t.indices = naming(t.axes[t.Axis])
	case tensor.OpTake:
		t.indices = taken(t.operands[0].indices, t.operands[1].indices)
	case tensor.OpCompute:
		t.indices = computed(t)
	case tensor.OpConcat:
		t.indices = f.concatenated(t)
	case tensor.OpSlice:
		t.indices = sliced(t)
	case tensor.OpConvert, tensor.OpCopy, tensor.OpReshape, tensor.OpPermute, tensor.OpBroadcast:
		t.indices = t.operands[0].indices
	default:
	}
}

func argumentIndices(t *term, isList bool) indices {
	newSide := func() index {
		o := &origin{target: new(axis)}
		return index{target: o.target, scale: tensor.One, origins: []*origin{o}}
	}
	if isList {
		return indices{sides: []index{newSide(), newSide()}, sideAxis: t.axes[0]}
	}
	side := newSide()
	if !tensor.Count(t.Inner()).IsOne() {
		side.target = nil // Each column may name other rows.
	}
	return indices{sides: []index{side}}
}

// lookUp records that an index names the given rows, which data is taken from or folded into.
func (f *inference) lookUp(entries, data *term, rows *axis, isFold bool) {
	f.lookups = append(f.lookups, lookup{entries, data, rows})
	rows.mark(indexed)
	if isFold {
		rows.mark(foldedInto)
	}
	tableRows, isFixed := rows.length.Constant()
	isTable := !isFold && isFixed && data.reads == readsWeights

	for _, side := range entries.sides {
		if side.target != nil {
			f.unify(rows, side.target)
		}
		for _, o := range side.origins {
			o.isFoldedBy = o.isFoldedBy || isFold
			if isTable && side.scale.IsOne() {
				o.tableRows = append(o.tableRows, tableRows)
			}
			if side.target != nil && !o.isIndex && o.target.root() == rows.root() {
				o.length, o.isIndex = rows.length.Over(side.scale)
			}
		}
	}
}

// taken keeps the origins of the index if the table has none, as when the table checks or renumbers the entries.
func taken(table, entries indices) indices {
	if table.side(0).origins != nil || entries.side(0).origins == nil {
		return table
	}
	own := table.side(0)
	result := indices{sideAxis: entries.sideAxis}
	for _, side := range entries.sides {
		renumbered := index{target: own.target, origins: side.origins}
		if own.target != nil && side.scale.IsOne() {
			renumbered.scale = own.scale
		}
		if renumbered.scale == nil {
			renumbered.target = nil
		}
		result.sides = append(result.sides, renumbered)
	}
	return result
}

func computed(t *term) (result indices) {
	if !keepsNumbers(t.Node) {
		return result
	}
	x, y := t.operands[0], t.operands[1]
	if len(y.sides) > len(x.sides) {
		x, y = y, x
	}
	result.sideAxis = x.sideAxis
	for i, own := range x.sides {
		other := y.side(i)
		side := index{origins: allOrigins(own, other)}
		switch factor := repeatedLength(y.Node); {
		case t.Function == flow.Mul && factor != nil && own.scale != nil && isSmall(own.scale):
			side.target = own.target
			side.scale = own.scale.Times(factor)
		case t.Function == flow.Add && isMajor(own, other):
			side = own
		case t.Function == flow.Add && isMajor(other, own):
			side = other
		}
		result.sides = append(result.sides, side)
	}
	return result
}

// repeatedLength returns the size that all elements of a node are equal to, or nil if it is none that scales an index.
func repeatedLength(n *tensor.Node) tensor.Size {
	for n.Op == tensor.OpBroadcast || n.Op == tensor.OpReshape {
		n = n.Args[0]
	}
	if n.Op != tensor.OpLength || !isSmall(n.Size) {
		return nil
	}
	return n.Size
}

// isSmall reports whether a size is positive, and can be multiplied by another such size.
func isSmall(size tensor.Size) bool {
	const mostFactor, mostAtoms = 1 << 30, 2
	return len(size) == 1 && size[0].Factor > 0 && size[0].Factor < mostFactor && len(size[0].Of) <= mostAtoms
}

// isMajor reports whether an index names a row, and leaves room for another to name a place within the row.
func isMajor(own, other index) bool {
	if own.scale == nil || own.scale.IsOne() {
		return false
	}
	_, divides := own.scale.Over(other.scale)
	return other.scale == nil || divides && !own.scale.Equal(other.scale)
}

func allOrigins(sides ...index) (all []*origin) {
	isListed := map[*origin]bool{}
	for _, side := range sides {
		for _, o := range side.origins {
			if !isListed[o] {
				isListed[o] = true
				all = append(all, o)
			}
		}
	}
	return all
}

func (f *inference) concatenated(t *term) indices {
	if len(t.operands) == 2 && t.Dims[t.Axis].Equal(tensor.Fixed(2)) {
		sides := []index{f.merged(t.operands[0].sides), f.merged(t.operands[1].sides)}
		return indices{sides: sides, sideAxis: t.axes[t.Axis]}
	}
	var sides []index
	for _, part := range t.operands {
		sides = append(sides, part.side(0), part.side(1))
	}
	return indices{sides: []index{f.merged(sides)}}
}

// merged describes a mixture of indices, which must all name the same rows unless some were changed.
func (f *inference) merged(sides []index) index {
	all := index{origins: allOrigins(sides...)}
	differs := func(side index) bool { return side.target == nil || !side.scale.Equal(sides[0].scale) }
	if len(sides) == 0 || slices.ContainsFunc(sides, differs) {
		return all
	}
	for _, side := range sides {
		f.unify(sides[0].target, side.target)
	}
	all.target = sides[0].target
	all.scale = sides[0].scale
	return all
}

func sliced(t *term) indices {
	whole := t.operands[0]
	along := whole.axes[t.Axis]
	start, isFixed := t.Start.Constant()
	picksSide := len(whole.sides) == 2 && along.root() == whole.sideAxis.root() && along.length.Equal(tensor.Fixed(2))
	if picksSide && isFixed {
		return indices{sides: []index{whole.sides[start&1]}}
	}
	return whole.indices
}
