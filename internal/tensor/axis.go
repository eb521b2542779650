package tensor

import (
	"math"
	"slices"

	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
)

// This file has the operations along one axis.

// Concat joins parts along an axis.
func Concat(axis int, parts ...*Node) *Node {
	parts = alike(parts...)
	first, length := parts[0], Size(nil)
	var joined []*Node
	for _, part := range parts {
		if part.Rank() != first.Rank() {
			Fail("tensors of the shapes %v and %v cannot be joined", first.Dims, part.Dims)
		}
		dims := first.With(axis, part.Dims[axis])
		for i := range dims {
			part.Require(part.Dims[i], dims[i])
		}
		length = length.Plus(dims[axis])
		if dims[axis] != nil {
			joined = append(joined, part.Reshape(dims...))
		}
	}
	dims := first.With(axis, length)
	switch lead := Lead(dims, joined...); {
	case len(joined) == 0:
		return first
	case len(joined) == 1:
		return joined[0]
	case first.IsInteger() && axis > 0 && first.IsEdgeList():
		return first.byRow(func(row Size) *Node {
			return Concat(0, Each(joined, func(n *Node) *Node { return n.Select(0, row) })...)
		})
	case first.IsInteger() && axis > 0:
		return Concat(0, moveAll(joined, axis, 0)...).Move(0, axis)
	case !first.IsInteger() && lead > 0:
		return concat(moved(axis, lead), length, moveAll(joined, lead, 0)).Move(0, lead)
	}
	return concat(axis, length, joined)
}

func concat(axis int, length Size, parts []*Node) *Node {
	first, types := parts[0], parts[0].Types
	if slices.ContainsFunc(parts, func(part *Node) bool { return part.Types != types }) {
		types = types.wide()
	}
	return first.add(Node{Op: OpConcat, Types: types, Axis: axis, Dims: first.With(axis, length), Args: parts})
}

// IsEdgeList reports whether the node is two rows of integers, which are best kept apart.
func (n *Node) IsEdgeList() bool { return n.IsInteger() && n.Rank() == 2 && n.Dims[0].Equal(Fixed(2)) }

func (n *Node) byRow(row func(Size) *Node) *Node {
	return Concat(0, row(nil).Unsqueeze(0), row(One).Unsqueeze(0))
}

// Pad puts zeros around an axis, which then starts at the given place.
func (n *Node) Pad(axis int, start, length Size) *Node {
	rest := length.Minus(start).Minus(n.Dims[axis])
	return Concat(axis, n.Filled(0, n.With(axis, start)...), n, n.Filled(0, n.With(axis, rest)...))
}

// Identity returns what a reduction of floats starts from.
func Identity(f flow.Function) float64 {
	return [...]float64{flow.Add: 0, flow.Mul: 1, flow.Min: math.Inf(1), flow.Max: math.Inf(-1)}[f]
}

// Sum is Reduce with flow.Add.
func (n *Node) Sum(axes ...int) *Node { return n.Reduce(flow.Add, axes...) }

// Reduce leaves the axes with the length 1. Only a sum has a gradient.
func (n *Node) Reduce(f flow.Function, axes ...int) *Node {
	lead := Lead(n.Dims, n)
	for _, axis := range slices.Backward(slices.Sorted(slices.Values(axes))) {
		if axis != lead {
			n = n.reduce(f, axis)
		}
	}
	if slices.Contains(axes, lead) {
		n = n.reduce(f, lead)
	}
	return n
}

// timesCount is the sum of so many copies. That of none is 0, even of NaN or infinity.
func (n *Node) timesCount(count Size) *Node {
	if n.IsInteger() || One.AtMost(count) {
		return n.Times(n.Length(count))
	}
	zero := expr.Const(0)
	return Map(expr.Select(expr.Equal(Arg(1), zero), zero, expr.Mul(Arg(0), Arg(1))), n, n.Length(count))
}

func (n *Node) reduce(f flow.Function, axis int) *Node {
	length, dims := n.Dims[axis], n.With(axis, One)
	switch {
	case length.IsOne():
		return n
	case length == nil && f == flow.Add:
		return n.Filled(0, dims...)
	case n.Repeats(axis) && f == flow.Add:
		return n.Slice(axis, nil, One).timesCount(length)
	case n.Op == OpBroadcast && !n.Repeats(axis):
		return n.Args[0].reduce(f, axis).Broadcast(dims...)
	case n.IsInteger():
		return n.reduced(f, axis)
	case f == flow.Min:
		return Map(expr.Neg(Arg(0)), Map(expr.Neg(Arg(0)), n).reduce(flow.Max, axis))
	}
	lead := Lead(n.Dims, n)
	n = n.Move(lead, 0)
	axis = moved(axis, lead)
	if axis == 0 && f != flow.Add {
		return n.Fold(f, Index{Entries: n.Integer(0).Broadcast(length)}, One, Identity(f)).Move(0, lead)
	}
	if axis > 0 && f == flow.Add && n.blockOfSum(axis) > 0 {
		return n.sumInBlocks(axis).Move(0, lead)
	}
	return n.reduced(f, axis).Move(0, lead)
}

func (n *Node) reduced(f flow.Function, axis int) *Node {
	reduction := Node{Op: OpReduce, Types: n.wide(), Function: f, Axis: axis, Dims: n.With(axis, One), Args: []*Node{n}}
	reduction.isNatural = n.isNatural
	return n.add(reduction)
}

// blockOfSum returns the length of the blocks in which an axis within a row is added up, or 0 if it needs none.
// A long sum would drift. Only that of the last axis is spread over a vector's lanes.
func (n *Node) blockOfSum(axis int) int {
	block, longest := 32, 128
	if Count(n.Dims[axis+1:]).IsOne() {
		block, longest = 128, 512
	}
	if length, _ := n.Dims[axis].Constant(); length <= longest {
		return 0
	}
	return block
}

// sumInBlocks adds up blocks of an axis, and then their sums.
func (n *Node) sumInBlocks(axis int) *Node {
	length, _ := n.Dims[axis].Constant()
	block := n.blockOfSum(axis)
	blocks, whole := length/block, length-length%block
	split := n.Slice(axis, nil, Fixed(whole)).Reshape(n.With(axis, Fixed(blocks), Fixed(block))...)
	sum := split.reduced(flow.Add, axis+1).Reshape(n.With(axis, Fixed(blocks))...).Sum(axis)
	if whole == length {
		return sum
	}
	return sum.Plus(n.Slice(axis, Fixed(whole), Fixed(length-whole)).Sum(axis))
}

// SumTo undoes a broadcast from a shape of the same rank.
func (n *Node) SumTo(dims []Size) *Node {
	return n.Sum(slices.DeleteFunc(Axes(n.Rank()), func(axis int) bool { return !dims[axis].IsOne() })...)
}

// Scan has the running sums along an axis.
func (n *Node) Scan(axis int) *Node {
	return n.add(Node{Op: OpScan, Types: n.wide(), Axis: axis, Dims: n.Dims, Args: []*Node{n}})
}

// Sort has the places of an axis in the order of their elements. It is stable.
func (n *Node) Sort(axis int, descends bool) *Node {
	last := n.Rank() - 1
	n = n.Move(axis, last)
	order := n.add(Node{Op: OpSort, Types: integers, Axis: last, Descending: descends, Dims: n.Dims, Args: []*Node{n}})
	return order.Move(last, axis)
}

// Flip reverses an axis.
func (n *Node) Flip(axis int) *Node {
	const mostParts = 32
	length, isFixed := n.Dims[axis].Constant()
	if !isFixed || length > mostParts || length == 0 {
		return n.TakeAlong(axis, Index{Entries: n.Length(n.Dims[axis].Minus(One)).Minus(n.Iota(n.Dims[axis]))})
	}
	parts := make([]*Node, length)
	for i := range parts {
		parts[i] = n.Slice(axis, Fixed(length-1-i), One)
	}
	return Concat(axis, parts...)
}

// Iota counts from 0.
func (b *Builder) Iota(length Size) *Node {
	return b.add(Node{Op: OpIota, Types: integers, Dims: []Size{length}, isNatural: true})
}

// Places has each element's place on an axis, and the length 1 on the others.
func (n *Node) Places(axis int) *Node {
	dims := slices.Repeat([]Size{One}, n.Rank())
	dims[axis] = n.Dims[axis]
	return n.Iota(dims[axis]).Reshape(dims...)
}

// Nonzero lists the places at which a mask of zeros and ones, taken as flat, has a one.
func (n *Node) Nonzero() *Node {
	mask := n.ToInteger().Flat()
	count := n.Combine(flow.Max, mask.Sum(0).AsSize(), nil)
	return n.add(Node{Op: OpNonzero, Types: integers, Dims: []Size{count}, Args: []*Node{mask}, isNatural: true})
}

// Softmax normalises the exponentials along an axis.
func (n *Node) Softmax(axis int) *Node {
	powers := Map(expr.Exp(Arg(0)), n.belowPeak(axis))
	return powers.Over(powers.Sum(axis))
}

// LogSoftmax is the logarithm of [Node.Softmax].
func (n *Node) LogSoftmax(axis int) *Node {
	shifted := n.belowPeak(axis)
	return shifted.Minus(Map(expr.Log(Arg(0)), Map(expr.Exp(Arg(0)), shifted).Sum(axis)))
}

// belowPeak subtracts the maximum along an axis, which changes no softmax and keeps its exponentials finite.
func (n *Node) belowPeak(axis int) *Node { return n.Minus(n.Reduce(flow.Max, axis).Detach()) }
