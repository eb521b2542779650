package tensor

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/flow"
)

// Index is a list of row numbers, each of which a run checks.
type Index struct {
	Entries *Node
	// Wraps lets a negative entry count from the end.
	Wraps bool
}

// Index returns that of a take or a fold, or the keys of a product, which may have none.
func (n *Node) Index() Index {
	if last := n.Args[len(n.Args)-1]; last.IsInteger() {
		return Index{last, n.Wraps}
	}
	return Index{}
}

// Length returns the number of entries.
func (i Index) Length() Size { return i.Entries.Dims[0] }

func (i Index) check() {
	if !i.Entries.IsInteger() {
		Fail("an index has the type %v, want integers", i.Entries.Type)
	}
}

// Within returns the entries checked, and counted from the start. They may have any shape.
func (i Index) Within(rows Size) *Node {
	return i.Entries.Iota(rows).Take(Index{i.Entries.Flat(), i.Wraps}).Reshape(i.Entries.Dims...)
}

// Take has the rows that the index lists.
func (n *Node) Take(index Index) *Node {
	index.check()
	dims := n.With(0, index.Length())
	switch {
	case index.Entries.Op == OpIota && index.Length().Equal(n.Rows()):
		return n
	case n.Op == OpBroadcast && !n.Repeats(0):
		return n.Args[0].Take(index).Broadcast(dims...)
	case n.isWidening():
		return n.Args[0].Take(index)
	case n.Op == OpMap && n.finishesFold(index):
		return Map(n.Formula, Each(n.Args, func(arg *Node) *Node { return arg.Take(index) })...)
	}
	// A sweep widens the rows that it takes.
	types := Types{n.Type, n.wide().Storage}
	return n.add(Node{Op: OpTake, Types: types, Wraps: index.Wraps, Dims: dims, Args: []*Node{n, index.Entries}})
}

// Fold combines each row into the one that its entry names. A row of floats that none names has the fill.
// Only a sum has a gradient.
func (n *Node) Fold(f flow.Function, index Index, rows Size, fill float64) *Node {
	index.check()
	n.Require(n.Rows(), index.Length())
	n = n.Reshape(n.With(0, index.Length())...)
	if compact := n.compact(); !SameShape(compact.Inner(), n.Inner()) {
		return compact.Broadcast(compact.With(0, n.Rows())...).Fold(f, index, rows, fill).Broadcast(n.With(0, rows)...)
	}
	fold := Node{Op: OpFold, Types: n.wide(), Function: f, Wraps: index.Wraps, Fill: fill}
	fold.Dims = n.With(0, rows)
	fold.Args = []*Node{n, index.Entries}
	return n.add(fold)
}

// crosses reports whether a fixed axis is indexed, across the open one that should stay the rows.
func (n *Node) crosses(axis int, length Size) bool {
	isFixed := !length.IsOpen() && !n.Dims[axis].IsOpen()
	return !n.IsInteger() && isFixed && slices.ContainsFunc(n.Dims[:axis], Size.IsOpen)
}

// spread turns an index into one for each element of the given shape.
func (i Index) spread(axis int, dims []Size) Index {
	along := slices.Repeat([]Size{One}, len(dims))
	along[axis] = i.Length()
	return Index{i.Entries.Reshape(along...).Broadcast(dims...), i.Wraps}
}

// TakeAlong is Take for any axis.
func (n *Node) TakeAlong(axis int, index Index) *Node {
	switch {
	case axis == 1 && n.IsEdgeList():
		return n.byRow(func(row Size) *Node { return n.Select(0, row).Take(index) })
	case n.crosses(axis, index.Length()):
		dims := n.With(axis, index.Length())
		return n.Flat().Take(n.Locate(axis, index.spread(axis, dims))).Reshape(dims...)
	}
	return n.Move(axis, 0).Take(index).Move(0, axis)
}

// FoldAlong is Fold for any axis.
func (n *Node) FoldAlong(axis int, f flow.Function, index Index, length Size, fill float64) *Node {
	if result := n.Filled(0, n.With(axis, length)...); n.crosses(axis, length) {
		places := result.Locate(axis, index.spread(axis, n.Dims))
		return n.Flat().Fold(f, places, result.Count(), fill).Reshape(result.Dims...)
	}
	return n.Move(axis, 0).Fold(f, index, length, fill).Move(0, axis)
}

// Locate takes an index with an entry for each of some elements of n, which replaces their places on one axis.
// It returns the index into n as a flat array.
func (n *Node) Locate(axis int, index Index) Index {
	strides := Contiguous(n.Dims)
	compact := Index{index.Entries.compact(), index.Wraps}
	places := compact.Within(n.Dims[axis]).Times(n.Length(strides[axis]))
	for other := range n.Dims {
		if other != axis {
			places = places.Plus(index.Entries.Places(other).Times(n.Length(strides[other])))
		}
	}
	return Index{Entries: places.Broadcast(index.Entries.Dims...).Flat()}
}
