package aten

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
)

// This file has the ops that slide a window along one axis.

// window says which places of an axis each step of it takes.
type window struct{ taps, stride, dilation int }

// nth returns a list's number for one of a window's axes. The last number stands for all further axes.
func (c *call) nth(name string, axis, otherwise int) int {
	if !c.has(name) || len(c.sizes(name)) == 0 {
		return otherwise
	}
	numbers := c.sizes(name)
	return unrolledLength(numbers[min(axis, len(numbers)-1)])
}

func (w window) span() int { return w.dilation*(w.taps-1) + 1 }

// slide puts the taps on a new last axis.
func (w window) slide(a *node, axis int) *node {
	if min(w.taps, w.stride, w.dilation) < 1 {
		tensor.Fail("its window has %d taps, the stride %d and the dilation %d", w.taps, w.stride, w.dilation)
	}
	atMost(a.Integer(w.span()), a.Length(a.Dims[axis])).Check("a window is longer than its tensor")
	steps := a.Combine(flow.Quotient, a.Dims[axis].Plus(tensor.Fixed(w.stride-w.span())), tensor.Fixed(w.stride))
	taps := make([]*node, w.taps)
	for i := range taps {
		taps[i] = a.Step(axis, tensor.Fixed(i*w.dilation), steps, w.stride).Unsqueeze(a.Rank())
	}
	return tensor.Concat(a.Rank(), taps...)
}

func padded(a *node, axis, before, after int, value *node) *node {
	filler := func(length int) *node { return value.Broadcast(a.With(axis, tensor.Fixed(length))...) }
	return tensor.Concat(axis, filler(before), a, filler(after))
}

func convolve(c *call) *node {
	a := requireRank(c.self(), 2, 3)
	weight := c.tensor("weight")
	if c.flag("transposed") || weight.Rank() != 3 {
		tensor.Fail("only a plain convolution along one axis is known")
	}
	w := window{unrolledLength(weight.Dims[2]), c.nth("stride", 0, 1), c.nth("dilation", 0, 1)}
	var before, after int
	if c.arguments["padding"].String == nil {
		before = c.nth("padding", 0, 0)
		after = before
	} else if c.choice("padding", "valid", "same") == "same" {
		before = (w.span() - 1) / 2
		after = w.span() / 2
	}
	batch := tensor.Count(a.Dims[:a.Rank()-2])
	groups := c.sizeOr("groups", 1)
	windows := w.slide(padded(a, a.Rank()-1, before, after, a.Filled(0)), a.Rank()-1)
	steps := windows.Dims[a.Rank()-1]
	kernels := weight.Reshape(groups, c.Combine(flow.Quotient, weight.Rows(), groups), weight.Dims[1], weight.Dims[2])
	windows = windows.Reshape(batch, groups, weight.Dims[1], steps, weight.Dims[2])
	sums := einsum("bgist,goit->bgos", []*node{windows, kernels})
	sums = sums.Reshape(append(slices.Clip(a.Dims[:a.Rank()-2]), weight.Rows(), steps)...)
	return sums.Plus(c.tensorOr("bias", 0).Flat().Unsqueeze(1))
}

// withoutLast drops a last axis of length 1.
func withoutLast(a *node) *node { return a.Reshape(a.Dims[:a.Rank()-1]...) }

func windows() family {
	return family{
		"conv1d convolution: input weight bias stride padding dilation transposed output_padding groups": convolve,
		"unfold: self dimension size step": func(c *call) *node {
			axis := wrap(c.intOr("dimension", 0), c.selfWithAxis().Rank())
			w := window{unrolledLength(c.size("size")), unrolledLength(c.size("step")), 1}
			if c.self().Rank() == 0 {
				length := tensor.Fixed(min(w.taps, 1))
				return c.alias(alias{view: func(n *node) *node { return n.Flat().Slice(0, nil, length) }})
			}
			return c.alias(alias{view: func(n *node) *node { return w.slide(n, axis) }})
		},
		"diff: self n dim": func(c *call) *node {
			a := c.self()
			axis := c.dim(c.self(), -1)
			for range unrolledLength(c.sizeOr("n", 1)) {
				length := c.Combine(flow.Max, a.Dims[axis].Minus(tensor.One), nil)
				a = a.Slice(axis, a.Dims[axis].Minus(length), length).Minus(a.Slice(axis, nil, length))
			}
			return a
		},
		"cumprod: self dim": func(c *call) *node {
			a := c.widened(c.selfWithAxis())
			axis := c.dim(a, 0)
			const longestInF32 = 32 // PyTorch multiplies in f64, which shows in a longer product.
			if !a.IsInteger() && unrolledLength(a.Dims[axis]) > longestInF32 {
				a = a.Convert(dtype.F64)
			}
			products := []*node{a.Slice(axis, nil, tensor.Fixed(min(unrolledLength(a.Dims[axis]), 1)))}
			for i := 1; i < unrolledLength(a.Dims[axis]); i++ {
				products = append(products, products[i-1].Times(a.Slice(axis, tensor.Fixed(i), tensor.One)))
			}
			return tensor.Concat(axis, products...)
		},
	}
}
