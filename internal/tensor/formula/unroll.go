package formula

import (
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
)

// LongestUnrolled is the most terms that a sum is written out for. It covers a point in space.
const LongestUnrolled = 4

// UnrollSums writes out the sums over a few columns, which then join the formulas of scalars around them.
//
//	sum(x * y)    becomes    x[0]*y[0] + x[1]*y[1] + x[2]*y[2]
func UnrollSums(outputs []*tensor.Node) []*tensor.Node {
	return rewrite(outputs, func(n *tensor.Node) *tensor.Node {
		if n.Op != tensor.OpReduce || n.Function != flow.Add || n.Axis == 0 {
			return n
		}
		length, isFixed := n.Args[0].Dims[n.Axis].Constant()
		if !isFixed || length == 0 || length > LongestUnrolled {
			return n
		}
		sum := column(n.Args[0], n.Axis, 0, map[*tensor.Node]*tensor.Node{})
		for at := 1; at < length; at++ {
			sum = sum.Plus(column(n.Args[0], n.Axis, at, map[*tensor.Node]*tensor.Node{}))
		}
		return sum.Reshape(n.Dims...)
	})
}

// column drops an axis at one place. It does so in the operands of a map, so that no other column is computed.
func column(n *tensor.Node, axis, at int, known map[*tensor.Node]*tensor.Node) *tensor.Node {
	if n.Op != tensor.OpMap {
		return n.Slice(axis, tensor.Fixed(at), tensor.One).Reshape(n.With(axis)...)
	}
	if known[n] == nil {
		args := tensor.Each(n.Args, func(arg *tensor.Node) *tensor.Node { return column(arg, axis, at, known) })
		known[n] = tensor.Map(n.Formula, args...)
	}
	return known[n]
}
