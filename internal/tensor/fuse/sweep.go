package fuse

import (
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/tensor"
)

// sweep builds a flow.Sweep. This file finds the rows of its values.
type sweep struct {
	*assembler
	flow.Sweep
	// group is the index that it sorts its rows by, if it folds.
	group tensor.Index
	// widths has one for each value.
	widths []tensor.Size
	values map[string]int
	rows   map[rowKey]place
	// staged has the copies in scratch that a GPU's products read.
	staged map[rowKey]place
}

type rowKey struct {
	node    *tensor.Node
	entries *tensor.Node
}

// place is a flow.Use: where the elements of one row lie.
type place struct {
	value   int
	offset  tensor.Size
	strides []tensor.Size
}

// inOrder is the index of a sweep's own rows.
var inOrder tensor.Index

func (a *assembler) sweep(from *step) *flow.Sweep {
	s := &sweep{assembler: a, values: map[string]int{}, rows: map[rowKey]place{}, staged: map[rowKey]place{}}
	if s.Rows = a.size(sweptRows(from.nodes[0])); from.group != nil {
		s.group = a.canonical(from.group.Index())
	}
	for _, n := range from.nodes {
		s.store(n)
	}
	s.shareScratch()
	s.Lengths, s.IsPlain = a.lengths, a.target != GPU && s.isOneFold()
	return &s.Sweep
}

func (s *sweep) store(n *tensor.Node) {
	width := tensor.Count(n.Inner())
	v := flow.Value{Place: flow.Own, Array: s.array(n), Stride: s.size(width)}
	switch {
	case n.Op == tensor.OpFold:
		out := s.whole(s.value(s.indexed(v, flow.Folded, s.group, n.Rows()), width), n.Inner())
		s.run(s.newTask(n.Args[0], inOrder).folding(n), out)
		s.rows[rowKey{n, s.group.Entries}] = out
	case n.Op == tensor.OpOuter:
		s.outer(n, v)
	case n.Op == tensor.OpReduce && n.Axis == 0:
		v.Place, v.Stride = flow.Shared, nil
		s.run(s.newTask(n.Args[0], inOrder).adding(program.Total, flow.Add), s.whole(s.value(v, width), n.Inner()))
	case !isRowwise(n):
		lead := tensor.Lead(n.Dims, n.Args...)
		from, to := n.Args[0].Move(lead, 0), n.Move(lead, 0)
		v.Stride = s.size(to.View.Strides[0])
		s.run(s.newTask(from, inOrder), place{s.value(v, tensor.Count(to.Inner())), nil, to.View.Strides[1:]})
	case n.IsHalf() && s.target == GPU:
		s.put(n.Args[0], inOrder, s.whole(s.value(v, width), n.Inner()))
	case n.IsHalf():
		s.copy(s.operand(n.Args[0], inOrder), n.Inner(), s.whole(s.value(v, width), n.Inner()))
	case s.group != inOrder && s.target != GPU:
		// The rows are out of order, so only a stage that has all of one can put it in its place.
		s.rows[rowKey{node: n}] = s.compute(n, inOrder, nil)
		s.copy(s.rows[rowKey{node: n}], n.Inner(), s.whole(s.value(v, width), n.Inner()))
	default:
		out := s.whole(s.value(v, width), n.Inner())
		s.rows[rowKey{node: n}] = s.compute(n, inOrder, &out)
	}
}

func (s *sweep) indexed(v flow.Value, how flow.Place, index tensor.Index, height tensor.Size) flow.Value {
	v.Place, v.Index, v.Wraps, v.Height = how, s.index(index.Entries), index.Wraps, s.size(height)
	return v
}

// value returns the number of one that is no scratch.
func (s *sweep) value(v flow.Value, width tensor.Size) int {
	v.Width = s.size(width)
	key := fmt.Sprint(v)
	if _, isKnown := s.values[key]; !isKnown {
		s.values[key], s.Values, s.widths = len(s.Values), append(s.Values, v), append(s.widths, width)
	}
	return s.values[key]
}

func (s *sweep) scratch(dims []tensor.Size) place {
	width := tensor.Count(dims)
	s.Values, s.widths = append(s.Values, flow.Value{Width: s.size(width), Home: len(s.Values)}), append(s.widths, width)
	return s.whole(len(s.Values)-1, dims)
}

func (s *sweep) whole(value int, dims []tensor.Size) place {
	return place{value, nil, tensor.Contiguous(dims)}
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
	how := s.Values[p.value].Place
	return how == flow.Scratch || how == flow.Shared || how == flow.Own && s.group == inOrder
}

// operand returns where the rows of any node are, which may take stages.
func (s *sweep) operand(n *tensor.Node, at tensor.Index) place {
	view, strides := n.View, n.View.Strides[min(n.Rank(), 1):]
	if view.KeepsRows {
		row := s.row(view.Base, at)
		return place{row.value, row.offset.Plus(view.Offset), strides}
	}
	v := flow.Value{Place: flow.Shared, Array: s.note(read{node: view.Base}), Offset: s.size(view.Offset)}
	if n.Rank() > 0 && view.Strides[0] != nil {
		v = s.locate(v, at, view.Strides[0], n.Rows())
	}
	return place{s.value(v, tensor.Count(n.Inner())), nil, strides}
}

func (s *sweep) locate(v flow.Value, at tensor.Index, stride, height tensor.Size) flow.Value {
	if v.Place, v.Stride = flow.Own, s.size(stride); at != inOrder {
		return s.indexed(v, flow.Picked, at, height)
	}
	return v
}

// row is operand for a node that is no view. Its place is contiguous.
func (s *sweep) row(n *tensor.Node, at tensor.Index) place {
	key, isStored := rowKey{n, at.Entries}, s.isStored(n, at)
	if known, isKnown := s.rows[key]; isKnown {
		return known
	}
	use, width := read{node: n, computed: !isStored, byRow: true, entries: at.Entries}, tensor.Count(n.Inner())
	if isStored {
		return s.whole(s.value(s.locate(flow.Value{Array: s.note(use)}, at, width, n.Rows()), width), n.Inner())
	}
	s.rows[key] = s.compute(n, at, nil)
	s.note(use)
	return s.rows[key]
}

// through returns the index that looks up another's entries.
func (s *sweep) through(index, at tensor.Index) tensor.Index {
	if at != inOrder {
		index.Entries = index.Entries.Take(at)
	}
	return s.canonical(index)
}

// shareScratch lets a value take the memory of one that has been read for the last time.
func (s *sweep) shareScratch() {
	last, isWritten := make([]int, len(s.Values)), make([]bool, len(s.Values))
	for i, stage := range s.Stages {
		for _, use := range append(slices.Clip(stage.In), stage.Out) {
			last[use.Value] = i
		}
	}
	var free []int
	for i, stage := range s.Stages {
		out := stage.Out.Value
		fits := func(v int) bool { return v < out && s.widths[v].Equal(s.widths[out]) }
		if k := slices.IndexFunc(free, fits); k >= 0 && !isWritten[out] && s.Values[out].Place == flow.Scratch {
			s.Values[out].Home = free[k]
			free = slices.Delete(free, k, k+1)
		}
		isWritten[out] = true
		for _, use := range stage.In {
			if v := s.Values[use.Value]; last[use.Value] == i && v.Place == flow.Scratch && !slices.Contains(free, v.Home) {
				free = append(free, v.Home)
			}
		}
	}
}

// isOneFold reports whether the sweep is what the executor knows as a plain one, and can fit to the caches.
func (s *sweep) isOneFold() bool {
	stage := s.Stages[0]
	if len(s.Stages) > 1 || stage.Op != program.Fold || len(stage.Dims) > 1 {
		return false
	}
	sources := map[string]bool{}
	for _, use := range stage.In {
		v, width := s.Values[use.Value], s.widths[use.Value]
		if v.Place == flow.Picked {
			sources[fmt.Sprint(v.Index, v.Height)] = true
		}
		isAll := use.Strides[0] != nil && width.Equal(s.widths[stage.Out.Value]) || width.IsOne()
		if v.Place == flow.Shared || use.Offset != nil || !isAll || v.Place == flow.Picked && v.Index == s.indices[s.group.Entries] {
			return false
		}
	}
	return len(sources) <= 1
}
