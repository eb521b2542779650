package aten

import (
	"math"
	"slices"

	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
)

// This file has the views of a part of an axis, and the ops that join tensors.

func sliceAlias(axis int, start, length tensor.Size) alias {
	end := start.Plus(length)
	return alias{
		view: func(n *node) *node { return n.Slice(axis, start, length) },
		replace: func(whole, part *node) *node {
			before := whole.Slice(axis, nil, start)
			after := whole.Slice(axis, end, whole.Dims[axis].Minus(end))
			return tensor.Concat(axis, before, part, after)
		},
	}
}

func selectAlias(axis int, place tensor.Size) alias {
	return alias{
		view: func(n *node) *node { return n.Select(axis, place) },
		replace: func(whole, part *node) *node {
			return sliceAlias(axis, place, tensor.One).replace(whole, part.Unsqueeze(axis))
		},
	}
}

// fromEnd counts a negative place from the end.
func (c *call) fromEnd(place, length tensor.Size) tensor.Size {
	return place.Plus(c.Combine(flow.Less, place, nil).Times(length))
}

func (c *call) selection() alias {
	axis := c.dim(c.self(), 0)
	return selectAlias(axis, c.fromEnd(c.size("index"), c.self().Dims[axis]))
}

func (c *call) slice() alias {
	const open = math.MaxInt / 4
	axis := c.dim(c.self(), 0)
	step := c.intOr("step", 1)
	if step < 1 || step > open {
		tensor.Fail("its step is %d", step)
	}
	whole := c.self().Dims[axis]
	bound := func(name string, otherwise int) tensor.Size {
		place := c.sizeOr(name, otherwise)
		switch n, _ := place.Constant(); {
		case n >= open:
			return whole
		case n <= -open:
			return nil
		}
		return c.Combine(flow.Min, c.Combine(flow.Max, c.fromEnd(place, whole), nil), whole)
	}
	start := bound("start", 0)
	length := c.Combine(flow.Max, bound("end", open).Minus(start), nil)
	if step == 1 {
		return sliceAlias(axis, start, length)
	}
	length = c.Combine(flow.Quotient, length.Plus(tensor.Fixed(step-1)), tensor.Fixed(step))
	return alias{view: func(n *node) *node { return n.Step(axis, start, length, step) }}
}

// overwrite returns self with src in a view of it.
func (c *call) overwrite(a alias) *node {
	whole := &variable{node: c.self()}
	part := &variable{base: whole, alias: a}
	part.write(c.promoted(c.tensor("src")).Broadcast(part.read().Dims...))
	return whole.node
}

// split takes the number of parts from the graph.
func split(c *call) *node {
	axis := c.dim(c.self(), 0)
	whole := c.self().Dims[axis]
	var lengths []tensor.Size
	if c.has("chunks") {
		chunks := c.size("chunks")
		lengths = []tensor.Size{c.Combine(flow.Quotient, whole.Plus(chunks).Minus(tensor.One), chunks)}
	} else {
		lengths = c.sizes(c.given("split_size", "split_sizes"))
	}
	var start tensor.Size
	for i := 0; i < len(c.outputs) && len(lengths) > 0; i++ {
		length := lengths[min(i, len(lengths)-1)]
		if i == len(c.outputs)-1 {
			restFits := atMost(c.Length(whole.Minus(start)), c.Length(length))
			restFits.Check("a tensor splits into more parts than it was exported with")
			length = whole.Minus(start)
		}
		c.alias(sliceAlias(axis, start, length))
		start = start.Plus(length)
	}
	return nil
}

// splitAt takes the places to cut at, or a number of parts of nearly equal length.
func splitAt(c *call) *node {
	axis := c.dim(c.self(), 0)
	whole := c.self().Dims[axis]
	parts := tensor.Fixed(len(c.outputs))
	var start tensor.Size
	for i := range c.outputs {
		end := whole
		if c.has("sections") {
			end = start.Plus(c.Combine(flow.Quotient, whole.Plus(parts).Minus(tensor.Fixed(i+1)), parts))
		} else if places := c.sizes("indices"); i < len(places) {
			end = c.Combine(flow.Min, c.fromEnd(places[i], whole), whole)
		}
		c.alias(sliceAlias(axis, start, c.Combine(flow.Max, end.Minus(start), nil)))
		start = end
	}
	return nil
}

func joins() family {
	// joined reshapes each part, and joins them along the axis that the first one leads to.
	joined := func(shape func(*call, *node) (part *node, axis int)) lowering {
		return func(c *call) *node {
			parts := c.tensors("tensors")
			axis := 0
			if len(parts) == 0 {
				tensor.Fail("it joins nothing")
			}
			// An empty vector goes with any shape.
			isEmptyVector := func(n *node) bool { return n.Rank() == 1 && n.Rows() == nil }
			if rest := slices.DeleteFunc(slices.Clone(parts), isEmptyVector); len(rest) > 0 {
				parts = rest
			}
			for i, part := range slices.Backward(parts) {
				parts[i], axis = shape(c, c.promoted(part))
			}
			return tensor.Concat(axis, parts...)
		}
	}
	return family{
		"cat concat concatenate: tensors dim": joined(func(c *call, n *node) (*node, int) { return n, c.dim(n, 0) }),
		"stack: tensors dim": joined(func(c *call, n *node) (*node, int) {
			axis := wrap(c.intOr("dim", 0), n.Rank()+1)
			return n.Unsqueeze(axis), axis
		}),
		"hstack: tensors": joined(func(_ *call, n *node) (*node, int) {
			n = atLeast1D(n)
			return n, min(n.Rank()-1, 1)
		}),
		"vstack row_stack: tensors": joined(func(_ *call, n *node) (*node, int) {
			return n.Broadcast(tensor.CommonShape(n, n.Filled(0, tensor.One, tensor.One))...), 0
		}),
		"column_stack: tensors": joined(func(_ *call, n *node) (*node, int) {
			if n.Rank() < 2 {
				n = n.Flat().Unsqueeze(1)
			}
			return n, 1
		}),
		"repeat: self repeats":                     repeat,
		"tile: self dims":                          repeat,
		"pad constant_pad_nd: self pad mode value": pad,
		"flip: self dims": func(c *call) *node {
			a := c.selfWithAxis()
			for _, axis := range c.axes("dims", a.Rank()) {
				a = a.Flip(axis)
			}
			return a
		},
		"roll: self shifts dims": roll,
	}
}

func repeat(c *call) *node {
	a := c.self()
	times := c.sizes(c.given("repeats", "dims"))
	for a.Rank() < len(times) {
		a = a.Unsqueeze(0)
	}
	for i, n := range times {
		a = repeatAxis(a, a.Rank()-len(times)+i, n, 0)
	}
	return a
}

// repeatAxis repeats a whole axis if inner is 0, and each of its elements if it is 1.
func repeatAxis(a *node, axis int, times tensor.Size, inner int) *node {
	if a.Dims[axis].IsOne() {
		return a.Broadcast(a.With(axis, times)...)
	}
	repeated := a.Unsqueeze(axis + inner)
	return repeated.Broadcast(repeated.With(axis+inner, times)...).Reshape(a.With(axis, a.Dims[axis].Times(times))...)
}

func pad(c *call) *node {
	c.choice("mode", "constant")
	a := c.self()
	widths := c.sizes("pad")
	value := c.promoted(c.tensorOr("value", 0))
	for i := range len(widths) / 2 {
		axis := wrap(-1-i, a.Rank())
		before, after := c.Combine(flow.Max, widths[2*i], nil), c.Combine(flow.Max, widths[2*i+1], nil)
		// A negative width cuts places off.
		length := a.Dims[axis].Plus(widths[2*i]).Plus(widths[2*i+1]).Minus(before).Minus(after)
		kept := a.Slice(axis, before.Minus(widths[2*i]), length)
		a = tensor.Concat(axis, value.Broadcast(a.With(axis, before)...), kept, value.Broadcast(a.With(axis, after)...))
	}
	return a
}

func roll(c *call) *node {
	a := c.self().Flat()
	shifts := c.sizes("shifts")
	axes := []tensor.Size{nil}
	if c.has("dims") && len(c.sizes("dims")) > 0 {
		a = c.self()
		axes = c.sizes("dims")
	}
	for i, size := range axes[:min(len(axes), len(shifts))] {
		axis := wrap(constant(size), a.Rank())
		length := a.Dims[axis]
		shift := c.Combine(flow.Remainder, shifts[i], c.Combine(flow.Max, length, tensor.One))
		a = tensor.Concat(axis, a.Slice(axis, length.Minus(shift), shift), a.Slice(axis, nil, length.Minus(shift)))
	}
	return a.Reshape(c.self().Dims...)
}
