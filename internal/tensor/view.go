package tensor

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/flow"
)

// View says where a node's elements lie in one that is no view, and that is contiguous.
type View struct {
	Base    *Node
	Offset  Size
	Strides []Size
	// KeepsRows is true if each row lies within the base's row of the same number.
	KeepsRows bool
}

func (n *Node) view(v Node, strides []Size, keepsRows bool) *Node {
	v.Types = n.Types
	v.isNatural = n.isNatural
	v.Args = append([]*Node{n}, v.Args...)
	v.View = View{n.View.Base, n.View.Offset.Plus(v.View.Offset), strides, keepsRows && n.View.KeepsRows}
	return n.add(v)
}

// IsContiguous reports whether the elements follow each other in the base.
func (n *Node) IsContiguous() bool {
	for axis, stride := range Contiguous(n.Dims) {
		if !n.Dims[axis].IsOne() && !stride.Equal(n.View.Strides[axis]) {
			return false
		}
	}
	return true
}

// Plain returns the base of a view that changes nothing, and otherwise n.
func (n *Node) Plain() *Node {
	if base := n.View.Base; n.View.Offset == nil && SameShape(n.Dims, base.Dims) && n.IsContiguous() {
		return base
	}
	return n
}

// Stored returns the same values in a node that is no view.
func (n *Node) Stored() *Node {
	if !n.Plain().Op.IsView() {
		return n.Plain()
	}
	return n.Copy()
}

// Packed returns the same values in a contiguous node.
func (n *Node) Packed() *Node {
	if n.IsContiguous() {
		return n
	}
	return n.Copy()
}

// Copy is contiguous.
func (n *Node) Copy() *Node {
	return n.add(Node{Op: OpCopy, Types: n.Types, Dims: n.Dims, Args: []*Node{n}, isNatural: n.isNatural})
}

// Output is a copy that each run writes, and that equals no other node. The position is its place among the outputs.
func (n *Node) Output(position int) *Node {
	output := Node{Op: OpCopy, Types: n.Types, Dims: n.Dims, Args: []*Node{n}}
	output.Result = position + 1
	output.DependsOn = flow.Always
	return n.add(output)
}

// Reshape keeps the elements in their order.
func (n *Node) Reshape(dims ...Size) *Node {
	switch {
	case SameShape(n.Dims, dims):
		return n
	case n.Op == OpReshape:
		return n.Args[0].Reshape(dims...)
	case n.Op == OpBroadcast && n.Args[0].Count().IsOne():
		n.Require(n.Count(), Count(dims))
		return n.Args[0].Reshape().Broadcast(dims...)
	case n.Op == OpBroadcast && SameShape(withoutOnes(n.Dims), withoutOnes(dims)):
		return n.Args[0].Reshape(n.compactAs(dims)...).Broadcast(dims...)
	}
	n.Require(n.Count(), Count(dims))
	if regrouped := n.regroup(dims); regrouped != nil {
		return regrouped.Reshape(dims...)
	}
	strides, fits := n.stridesFor(dims)
	if !fits {
		return n.Copy().Reshape(dims...)
	}
	// Without any rows, the two shapes need not have the same width.
	keepsRows := n.Rows() != nil && n.Rows().Equal(Count(dims[:min(len(dims), 1)]))
	return n.view(Node{Op: OpReshape, Dims: dims}, strides, keepsRows)
}

func withoutOnes(dims []Size) []Size { return slices.DeleteFunc(slices.Clone(dims), Size.IsOne) }

// compactAs returns the shape of a broadcast's operand, with the axes of length 1 that dims has.
func (n *Node) compactAs(dims []Size) []Size {
	compact, axis := slices.Clone(dims), 0
	for i := range dims {
		if dims[i].IsOne() {
			continue
		}
		for n.Dims[axis].IsOne() {
			axis++
		}
		compact[i] = n.Args[0].Dims[axis]
		axis++
	}
	return compact
}

// stridesFor shares out each contiguous stretch of axes among the new ones.
func (n *Node) stridesFor(dims []Size) (strides []Size, fits bool) {
	if n.IsContiguous() {
		return Contiguous(dims), true
	}
	strides, next := make([]Size, len(dims)), len(dims)-1
	for axis := n.Rank() - 1; axis >= 0; {
		length, stride := n.Dims[axis], n.View.Strides[axis]
		continues := func(outer int) bool {
			return n.Dims[outer].IsOne() || n.View.Strides[outer].Equal(stride.Times(length))
		}
		for axis--; !length.IsOne() && axis >= 0 && continues(axis); axis-- {
			length = length.Times(n.Dims[axis])
		}
		for covered := One; !covered.Equal(length); next-- {
			if next < 0 {
				return nil, false
			}
			strides[next] = stride.Times(covered)
			covered = covered.Times(dims[next])
		}
	}
	return strides, Count(dims[:next+1]).IsOne()
}

// Flat has one axis.
func (n *Node) Flat() *Node { return n.Reshape(n.Count()) }

// Unsqueeze inserts an axis of length 1.
func (n *Node) Unsqueeze(axis int) *Node {
	return n.Reshape(slices.Insert(slices.Clone(n.Dims), axis, One)...)
}

// Permute makes axis i what axis order[i] was.
func (n *Node) Permute(order ...int) *Node {
	if !slices.Equal(slices.Sorted(slices.Values(order)), Axes(n.Rank())) {
		Fail("%v is no order of %d axes", order, n.Rank())
	}
	dims := pick(n.Dims, order)
	moved := slices.DeleteFunc(slices.Clone(order), func(axis int) bool { return n.Dims[axis].IsOne() })
	switch {
	case slices.IsSorted(moved):
		return n.Reshape(dims...)
	case n.Op == OpPermute:
		return n.Args[0].Permute(pick(n.Order, order)...)
	case n.Op == OpBroadcast:
		return n.Args[0].Permute(order...).Broadcast(dims...)
	}
	return n.view(Node{Op: OpPermute, Dims: dims, Order: order}, pick(n.View.Strides, order), order[0] == 0)
}

func pick[T Size | int](from []T, order []int) []T {
	picked := make([]T, len(order))
	for i, axis := range order {
		picked[i] = from[axis]
	}
	return picked
}

// Axes returns 0, 1, ... for a rank.
func Axes(rank int) []int {
	axes := make([]int, rank)
	for i := range axes {
		axes[i] = i
	}
	return axes
}

// Inverse returns the order that undoes a permutation.
func Inverse(order []int) []int {
	back := make([]int, len(order))
	for i := range back {
		back[i] = slices.Index(order, i)
	}
	return back
}

// Move takes an axis to another place, and keeps the order of the rest.
func (n *Node) Move(from, to int) *Node {
	if from == to {
		return n
	}
	return n.Permute(slices.Insert(slices.Delete(Axes(n.Rank()), from, from+1), to, from)...)
}

// Broadcast repeats axes of length 1, and adds any in front.
func (n *Node) Broadcast(dims ...Size) *Node {
	if SameShape(n.Dims, dims) {
		return n
	}
	if n.Rank() > len(dims) {
		Fail("the shape %v does not broadcast to %v", n.Dims, dims)
	}
	if n.Op == OpBroadcast {
		n = n.Args[0]
	}
	compact := slices.Concat(slices.Repeat([]Size{One}, len(dims)-n.Rank()), n.Dims)
	for axis, length := range compact {
		if !length.IsOne() {
			n.Require(length, dims[axis])
			compact[axis] = dims[axis]
		}
	}
	n = n.Reshape(compact...)
	if SameShape(compact, dims) {
		return n
	}
	strides := slices.Clone(n.View.Strides)
	for axis := range dims {
		if !compact[axis].Equal(dims[axis]) {
			strides[axis] = nil
		}
	}
	return n.view(Node{Op: OpBroadcast, Dims: dims}, strides, compact[0].Equal(dims[0]))
}

// compact returns the operand of a broadcast, and any other node as it is.
func (n *Node) compact() *Node {
	if n.Op == OpBroadcast {
		return n.Args[0]
	}
	return n
}

// Repeats reports whether the axis is known to have the same elements throughout.
func (n *Node) Repeats(axis int) bool { return n.compact().Dims[axis].IsOne() }

// Slice takes a stretch of an axis, which must have it.
func (n *Node) Slice(axis int, start, length Size) *Node { return n.Step(axis, start, length, 1) }

// Step is Slice for every so many places.
func (n *Node) Step(axis int, start, length Size, step int) *Node {
	dims := n.With(axis, length)
	switch {
	case start == nil && length.Equal(n.Dims[axis]):
		return n
	case n.Op == OpBroadcast && n.Repeats(axis):
		return n.Args[0].Broadcast(dims...)
	case n.Op == OpBroadcast:
		return n.Args[0].Step(axis, start, length, step).Broadcast(dims...)
	case n.Op == OpConcat && n.Axis == axis && step == 1:
		rest := start
		for _, part := range n.Args {
			if Size(nil).AtMost(rest) && rest.Plus(length).AtMost(part.Dims[axis]) {
				return part.Slice(axis, rest, length)
			}
			rest = rest.Minus(part.Dims[axis])
		}
	}
	strides := slices.Clone(n.View.Strides)
	slice := Node{Op: OpSlice, Dims: dims, Axis: axis, Start: start, Stride: step}
	slice.View.Offset = start.Times(strides[axis])
	strides[axis] = strides[axis].Times(Fixed(step))
	return n.view(slice, strides, axis > 0)
}

// Select takes one place of an axis, and drops the axis.
func (n *Node) Select(axis int, place Size) *Node {
	inside := n.Length(place).Compute(flow.Less, n.Length(n.Dims[axis]))
	inside.Compute(flow.Min, n.Integer(-1).Compute(flow.Less, n.Length(place))).Check("an index is out of range")
	return n.Slice(axis, place, One).Reshape(n.With(axis)...)
}

// Surrogate has the values of n, and the gradient of the proxy, whose own values are never computed.
// Without a proxy it has no gradient.
func (n *Node) Surrogate(proxy *Node) *Node {
	switch {
	case n.IsInteger() || proxy == nil && !n.DependsOn.IsEachRun():
		return n
	case proxy != nil:
		proxy = proxy.Convert(n.Storage).Broadcast(n.Dims...)
		return n.view(Node{Op: OpSurrogate, Dims: n.Dims, Args: []*Node{proxy}}, n.View.Strides, true)
	case n.Op == OpBroadcast:
		return n.Args[0].Detach().Broadcast(n.Dims...)
	case n.Op == OpPermute:
		return n.Args[0].Detach().Permute(n.Order...)
	}
	return n.view(Node{Op: OpSurrogate, Dims: n.Dims}, n.View.Strides, true)
}

// FirstOrderSurrogate is [Node.Surrogate] for a proxy that holds something constant which varies.
// The first derivative comes from the proxy, and higher derivatives come from n itself. See [ForHigherOrder].
func (n *Node) FirstOrderSurrogate(proxy *Node) *Node {
	exact := n.Surrogate(proxy)
	if exact == n {
		return n
	}
	return n.view(Node{Op: OpSurrogate, Dims: n.Dims, Args: exact.Args[1:], IsFirstOrder: true}, n.View.Strides, true)
}

// Detach has no gradient.
func (n *Node) Detach() *Node { return n.Surrogate(nil) }

// Lead returns the axis that should be the rows: the first open one, or else the one that was so before a transpose.
func Lead(dims []Size, operands ...*Node) int {
	if axis := slices.IndexFunc(dims, Size.IsOpen); axis >= 0 {
		return axis
	}
	for _, n := range operands {
		if n.Op == OpPermute {
			return slices.Index(n.Order, 0)
		}
	}
	return 0
}

// LeadOfCopy returns the axis whose rows a copy goes along. A transposing loop takes one call for each element of a
// row, so a fixed shape goes along the longer axis.
func (n *Node) LeadOfCopy() int {
	lead := Lead(n.Dims, n.Args...)
	if lead > 0 && !n.Count().IsOpen() && n.Dims[lead].Plus(One).AtMost(n.Rows()) {
		return 0
	}
	return lead
}

func moveAll(nodes []*Node, from, to int) []*Node {
	return Each(nodes, func(n *Node) *Node { return n.Move(from, to) })
}

// Each passes nodes through a function.
func Each(nodes []*Node, change func(*Node) *Node) []*Node {
	changed := make([]*Node, len(nodes))
	for i, n := range nodes {
		changed[i] = change(n)
	}
	return changed
}

// moved returns an axis's place once another has gone to the front.
func moved(axis, lead int) int {
	switch {
	case axis == lead:
		return 0
	case axis < lead:
		return axis + 1
	}
	return axis
}
