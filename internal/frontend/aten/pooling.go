package aten

import (
	"math"

	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
)

// This file has pooling along the last one or two axes. Decompositions turn the first kind into the second.

// pooled puts the window of each place on a new last axis, with the given value in the padding.
func (c *call) pooled(a, padding *node, axes int) *node {
	if c.flag("ceil_mode") {
		tensor.Fail("its ceil_mode is not known")
	}
	rank := requireRank(a, axes+1, axes+2).Rank()
	for i := range axes {
		axis := rank - axes + i
		taps := c.nth("kernel_size", i, 0)
		margin := c.nth("padding", i, 0)
		w := window{taps, c.nth("stride", i, taps), c.nth("dilation", i, 1)}
		a = w.slide(padded(a, axis, margin, margin, padding), axis)
	}
	return mergeAxes(a, rank, a.Rank())
}

// maxPool also gives the place of each winner among the pooled axes.
func maxPool(axes int) lowering {
	return func(c *call) *node {
		a := c.self()
		lowest := c.number(math.Inf(-1))
		if a.IsInteger() {
			lowest = c.Integer(math.MinInt)
		}
		windows := c.pooled(a, lowest, axes)
		value, tap := argExtreme(windows, flow.Max, a.Rank())

		plane := a.Dims[a.Rank()-axes:]
		places := c.pooled(c.Iota(tensor.Count(plane)).Reshape(plane...).Broadcast(a.Dims...), c.Integer(-1), axes)
		// If the padding wins, then all are as low, and PyTorch names the first that is no padding.
		first := where(less(places, c.Integer(0)), c.Length(tensor.Count(plane)), places).Reduce(flow.Min, a.Rank())
		return c.addResults(withoutLast(value), withoutLast(gather(places, a.Rank(), tap).Compute(flow.Max, first)))
	}
}

func averagePool(axes int) lowering {
	return func(c *call) *node {
		a := c.self()
		sums := c.pooled(a, a.Filled(0), axes).Sum(a.Rank())
		counts := c.pooled(a.Filled(1, a.Dims...), c.tensorOr("count_include_pad", 1), axes).Sum(a.Rank())
		if a.IsInteger() {
			return withoutLast(sums.Compute(flow.Truncate, counts))
		}
		return withoutLast(sums.Over(counts))
	}
}

func adaptivePool(axes int) lowering {
	return func(c *call) *node {
		a := requireRank(c.self(), axes+1, axes+2)
		for i := range axes {
			axis := a.Rank() - axes + i
			parts := tensor.Fixed(c.nth("output_size", i, 1))
			each := c.Combine(flow.Quotient, a.Dims[axis], parts)
			isEven := equal(c.Length(each.Times(parts)), c.Length(a.Dims[axis]))
			isEven.Check("adaptive pooling is known only for parts of equal length")
			a = mean(a.Reshape(a.With(axis, parts, each)...), []int{axis + 1}).Reshape(a.With(axis, parts)...)
		}
		return a
	}
}

func poolings() family {
	const window = ": self kernel_size stride padding ceil_mode "
	return family{
		"max_pool1d max_pool1d_with_indices" + window + "dilation":   maxPool(1),
		"max_pool2d max_pool2d_with_indices" + window + "dilation":   maxPool(2),
		"avg_pool1d" + window + "count_include_pad":                  averagePool(1),
		"avg_pool2d" + window + "count_include_pad":                  averagePool(2),
		"adaptive_avg_pool1d: self output_size":                      adaptivePool(1),
		"adaptive_avg_pool2d _adaptive_avg_pool2d: self output_size": adaptivePool(2),
	}
}
