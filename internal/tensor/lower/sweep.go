package lower

import (
	"fmt"

	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/schedule"
)

// sweep builds a flow.Sweep. This file finds the rows of its values.
type sweep struct {
	*lowering
	flow.Sweep
	scheduled *schedule.Step
	// group is the index that the sweep sorts its rows by, if it folds.
	group tensor.Index
	// widths has the width of each value.
	widths []tensor.Size
	// values holds the number of each value that is no scratch, by its text.
	values map[string]int
	// rows holds the rows that the stages so far have computed.
	rows map[rowKey]place
	// staged holds the copies in scratch that a GPU's products read.
	staged map[rowKey]place
}

// rowKey is a node's rows, at the entries of an index or else in order.
type rowKey struct{ node, entries *tensor.Node }

// place is a flow.Use: where the elements of one row lie.
type place struct {
	value   int
	offset  tensor.Size
	strides []tensor.Size
}

// inOrder is the index of a sweep's own rows.
var inOrder tensor.Index

func (l *lowering) sweep(scheduled *schedule.Step) *flow.Sweep {
	s := &sweep{
		lowering:  l,
		scheduled: scheduled,
		values:    map[string]int{},
		rows:      map[rowKey]place{},
		staged:    map[rowKey]place{},
	}
	s.Rows = l.size(scheduled.Rows())
	if scheduled.Group != nil {
		s.group = l.Schedule.Canonical(scheduled.Group.Index())
	}
	for _, n := range scheduled.Stored {
		s.store(n)
	}
	shareScratch(&s.Sweep, s.widths)
	s.Lengths = l.current.lengths
	s.IsPlain = l.target.isPlainFold(s)
	for i := range s.Stages {
		if stage := &s.Stages[i]; stage.Op == program.Scatter && !s.IsPlain {
			stage.Op = program.Fold
		}
	}
	return &s.Sweep
}

// store adds the stages that write a node's array.
func (s *sweep) store(n *tensor.Node) {
	width := tensor.Count(n.Inner())
	v := flow.Value{Place: flow.Own, Array: s.array(n), Stride: s.size(width)}
	switch {
	case n.Op == tensor.OpFold && s.Schedule.Canonical(n.Index()) != s.group:
		s.addToAnyRows(n, v)
	case n.Op == tensor.OpFold:
		v.HoldsRanks = n.HoldsRanks()
		out := wholeRow(s.value(s.indexed(v, flow.Folded, s.group, n.Rows()), width), n.Inner())
		s.run(s.newTask(n.Args[0], inOrder).folding(n), out)
		s.rows[rowKey{n, s.group.Entries}] = out
	case n.Op == tensor.OpOuter:
		s.target.addOuter(s, n, v)
	case n.Op == tensor.OpReduce && n.Axis == 0:
		total := s.newTask(n.Args[0], inOrder).adding(program.Total, flow.Add)
		s.run(total, wholeRow(s.value(flow.Value{Place: flow.Shared, Array: v.Array}, width), n.Inner()))
	case !schedule.IsRowwise(n):
		s.transpose(n, v)
	default:
		s.target.storeRows(s, n, wholeRow(s.value(s.ownRows(v), width), n.Inner()))
	}
}

// addToAnyRows stores a sum by another index than the one that the sweep is sorted by.
// A table gets a copy for each group of tasks. The sources are too many for that, and are sent their terms.
func (s *sweep) addToAnyRows(fold *tensor.Node, v flow.Value) {
	v = s.indexed(v, flow.Picked, s.Schedule.Canonical(fold.Index()), fold.Rows())
	out := wholeRow(s.value(v, tensor.Count(fold.Inner())), fold.Inner())
	if s.target.costs().Kernel.IsFoldIntoTable(fold) {
		s.run(s.newTask(fold.Args[0], inOrder).adding(program.Total, flow.Add), out)
	} else {
		s.sendRows(fold, out)
	}
}

// transpose stores a copy whose sweep goes along another axis than its first.
func (s *sweep) transpose(n *tensor.Node, v flow.Value) {
	lead := n.LeadOfCopy()
	from := n.Args[0].Move(lead, 0)
	to := n.Move(lead, 0)
	v.Stride = s.size(to.View.Strides[0])
	s.run(s.newTask(from, inOrder), place{value: s.value(v, tensor.Count(to.Inner())), strides: to.View.Strides[1:]})
}

// indexed returns a value whose rows an index leads to. The height counts the rows that there are.
func (s *sweep) indexed(v flow.Value, how flow.Place, index tensor.Index, height tensor.Size) flow.Value {
	v.Place = how
	v.Index = s.index(index.Entries)
	v.Wraps = index.Wraps
	v.Height = s.size(height)
	return v
}

// value returns the number of a value that is no scratch.
func (s *sweep) value(v flow.Value, width tensor.Size) int {
	v.Width = s.size(width)
	key := fmt.Sprint(v)
	if _, isKnown := s.values[key]; !isKnown {
		s.values[key] = s.addValue(v, width)
	}
	return s.values[key]
}

func (s *sweep) addValue(v flow.Value, width tensor.Size) int {
	s.Values = append(s.Values, v)
	s.widths = append(s.widths, width)
	return len(s.Values) - 1
}

func (s *sweep) scratch(dims []tensor.Size) place {
	width := tensor.Count(dims)
	return wholeRow(s.addValue(flow.Value{Width: s.size(width), Home: len(s.Values)}, width), dims)
}

func wholeRow(value int, dims []tensor.Size) place {
	return place{value: value, strides: tensor.Contiguous(dims)}
}

func (p place) isContiguous(dims []tensor.Size) bool {
	for axis, stride := range tensor.Contiguous(dims) {
		if !dims[axis].IsOne() && !stride.Equal(p.strides[axis]) {
			return false
		}
	}
	return true
}

// isWhole reports whether a place is all of its value's row.
func (s *sweep) isWhole(p place, dims []tensor.Size) bool {
	return p.offset == nil && p.isContiguous(dims) && s.widths[p.value].Equal(tensor.Count(dims))
}

// isInOrder reports whether a loop finds a value's rows without a list of them.
func (s *sweep) isInOrder(p place) bool {
	switch v := s.Values[p.value]; v.Place {
	case flow.Scratch, flow.Shared:
		return true
	case flow.Own:
		return s.group == inOrder
	case flow.Ranked: // The executor gives a kernel its ranks in the order of the sweep.
		return s.isKernel() || s.group == inOrder
	case flow.Sorted:
		return s.group != inOrder && v.Index == s.index(s.group.Entries)
	default:
		return false
	}
}

func (s *sweep) isHalf(p place) bool {
	v := s.Values[p.value]
	return v.Place != flow.Scratch && s.Nodes[v.Array].IsHalf()
}

// operand returns where the rows of any node are, which may take stages.
func (s *sweep) operand(n *tensor.Node, at tensor.Index) place {
	view := n.Plain().View
	strides := view.Strides[min(n.Rank(), 1):]
	if view.KeepsRows {
		row := s.row(view.Base, at)
		return place{row.value, row.offset.Plus(view.Offset), strides}
	}
	v := s.shared(n)
	if n.Rank() > 0 && view.Strides[0] != nil {
		v = s.byRow(v, at, view.Strides[0], n.Rows())
	}
	return place{value: s.value(v, tensor.Count(n.Inner())), strides: strides}
}

// shared returns the value of a stored node, or a view of one, that all rows of the sweep see alike.
func (s *sweep) shared(n *tensor.Node) flow.Value {
	v := flow.Value{Place: flow.Shared, Array: s.load(n.View.Base), Offset: s.size(n.View.Offset)}
	v.HoldsRanks = n.HoldsRanks()
	return v
}

// byRow returns a value with a row for each row of the sweep, in order or at an index.
func (s *sweep) byRow(v flow.Value, at tensor.Index, stride, height tensor.Size) flow.Value {
	v.Stride = s.size(stride)
	if at == inOrder {
		return s.ownRows(v)
	}
	if s.isKernel() && at == s.group {
		return s.indexed(v, flow.Folded, at, height) // A loop need not prefetch rows that it knows to come in order.
	}
	return s.indexed(v, flow.Picked, at, height)
}

// row is operand for a node that is no view. Its place is contiguous.
func (s *sweep) row(n *tensor.Node, at tensor.Index) place {
	key := rowKey{n, at.Entries}
	if known, isKnown := s.rows[key]; isKnown {
		return known
	}
	if !s.scheduled.Computes(n, at) {
		width := tensor.Count(n.Inner())
		return wholeRow(s.value(s.byRow(s.shared(n), at, width, n.Rows()), width), n.Inner())
	}
	s.rows[key] = s.compute(n, at, nil)
	return s.rows[key]
}
