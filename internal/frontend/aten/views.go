package aten

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
)

// alias adds a result that shares the memory of the first operand.
func (c *call) alias(a alias) *node { return c.aliasOf(c.variable(c.rule.parameters[0]), a) }

func (c *call) aliasOf(base *variable, a alias) *node {
	switch {
	case c.rule.copies:
		return c.addResults(a.view(base.read()))
	case c.isInPlace:
		// The tensor itself becomes the view.
		before := *base
		*base = *before.viewed(a)
		c.isInPlace = false
		c.results = append(c.results, base)
	default:
		c.results = append(c.results, base.viewed(a))
	}
	return nil
}

// mergedDims returns a shape with the axes from first up to end as one axis.
func mergedDims(dims []tensor.Size, first, end int) []tensor.Size {
	return slices.Concat(dims[:first], []tensor.Size{tensor.Count(dims[first:end])}, dims[end:])
}

func mergeAxes(a *node, first, end int) *node { return a.Reshape(mergedDims(a.Dims, first, end)...) }

func reshaping(view func(*node) *node) alias {
	return alias{view, func(whole, part *node) *node { return part.Reshape(whole.Dims...) }}
}

func reshapedTo(dims []tensor.Size) alias {
	return reshaping(func(n *node) *node { return n.Reshape(dims...) })
}

// reshape is a view, unless PyTorch has to copy.
func (c *call) reshape(dims []tensor.Size) *node {
	if c.reshapeCopies() {
		return c.self().Reshape(dims...)
	}
	return c.alias(reshapedTo(dims))
}

func contiguous(c *call) *node {
	if c.changesLayout() {
		return c.self()
	}
	return c.alias(reshaping(same))
}

func (c *call) permute(order []int) *node {
	return c.alias(alias{
		view:    func(n *node) *node { return n.Permute(order...) },
		replace: func(_, part *node) *node { return part.Permute(tensor.Inverse(order)...) },
	})
}

func (c *call) transpose(first, second int) *node {
	order := tensor.Axes(c.self().Rank())
	if len(order) > 1 {
		first = wrap(first, len(order))
		second = wrap(second, len(order))
		order[first], order[second] = second, first
	}
	return c.permute(order)
}

// infer replaces a length of -1 with the length that gives so many elements.
func (c *call) infer(dims []tensor.Size, count tensor.Size) []tensor.Size {
	if open := slices.IndexFunc(dims, tensor.Fixed(-1).Equal); open >= 0 {
		dims[open] = tensor.One
		dims[open] = c.Combine(flow.Quotient, count, tensor.Count(dims))
	}
	return dims
}

func views() family {
	shape := func(c *call) []tensor.Size {
		if c.has("other") {
			return c.tensor("other").Dims
		}
		return c.infer(c.sizes(c.given("size", "shape")), c.self().Count())
	}
	return family{
		"view _unsafe_view: self size": func(c *call) *node { return c.alias(reshapedTo(shape(c))) },
		"view_as: self other":          func(c *call) *node { return c.alias(reshapedTo(shape(c))) },
		"reshape: self shape":          func(c *call) *node { return c.reshape(shape(c)) },
		"reshape_as: self other":       func(c *call) *node { return c.reshape(shape(c)) },
		"contiguous: self":             contiguous,
		"ravel: self": func(c *call) *node {
			return c.reshape([]tensor.Size{c.self().Count()})
		},
		"alias lift_fresh resolve_neg resolve_conj: self": func(c *call) *node { return c.alias(reshaping(same)) },
		"detach: self": func(c *call) *node { return c.alias(detached) },
		"flatten: self start_dim end_dim": func(c *call) *node {
			dims := atLeast1D(c.self()).Dims
			first := wrap(c.intOr("start_dim", 0), len(dims))
			last := wrap(c.intOr("end_dim", -1), len(dims))
			last = max(last, first)
			return c.reshape(mergedDims(dims, first, last+1))
		},
		"unflatten: self dim sizes": func(c *call) *node {
			a := c.self()
			return c.alias(reshapedTo(a.With(c.dim(a, 0), c.infer(c.sizes("sizes"), a.Dims[c.dim(a, 0)])...)))
		},
		"unsqueeze: self dim": func(c *call) *node {
			return c.alias(reshapedTo(c.self().Unsqueeze(wrap(c.intOr("dim", 0), c.self().Rank()+1)).Dims))
		},
		"squeeze: self dim":  squeeze,
		"permute: self dims": func(c *call) *node { return c.permute(c.axes("dims", c.self().Rank())) },
		"transpose swapdims: self dim0 dim1": func(c *call) *node {
			return c.transpose(c.intOr("dim0", 0), c.intOr("dim1", 0))
		},
		"swapaxes: self axis0 axis1": func(c *call) *node {
			return c.transpose(c.intOr("axis0", 0), c.intOr("axis1", 0))
		},
		"t mT: self": func(c *call) *node { return c.transpose(-1, -2) },
		"numpy_T: self": func(c *call) *node {
			order := tensor.Axes(c.self().Rank())
			slices.Reverse(order)
			return c.permute(order)
		},
		"movedim moveaxis: self source destination":   moveAxes,
		"expand broadcast_to: self size implicit":     expand,
		"expand_as: self other":                       expand,
		"broadcast_tensors: tensors":                  broadcastTensors,
		"as_strided: self size stride storage_offset": func(c *call) *node { return c.alias(c.strided()) },
		"as_strided_scatter: self src size stride storage_offset": func(c *call) *node {
			return c.overwrite(c.strided())
		},
		"select: self dim index":         func(c *call) *node { return c.alias(c.selection()) },
		"slice: self dim start end step": func(c *call) *node { return c.alias(c.slice()) },
		"narrow: self dim start length": func(c *call) *node {
			axis := c.dim(c.self(), 0)
			start := c.fromEnd(c.size("start"), c.self().Dims[axis])
			length := c.size("length")
			atMost(c.Length(start.Plus(length)), c.Length(c.self().Dims[axis])).Check("a slice ends beyond its tensor")
			return c.alias(sliceAlias(axis, start, length))
		},
		"select_scatter: self src dim index":         func(c *call) *node { return c.overwrite(c.selection()) },
		"slice_scatter: self src dim start end step": func(c *call) *node { return c.overwrite(c.slice()) },
		"split unsafe_split: self split_size dim":    split,
		"split_with_sizes: self split_sizes dim":     split,
		"chunk unsafe_chunk: self chunks dim":        split,
		"tensor_split: self sections indices dim":    splitAt,
		"unbind: self dim": func(c *call) *node {
			for place := range len(c.outputs) {
				c.alias(selectAlias(c.dim(c.self(), 0), tensor.Fixed(place)))
			}
			return nil
		},
	}
}

func broadcastTensors(c *call) *node {
	return c.broadcastEach(func(_ int, n *node) *node { return n })
}

// broadcastEach lays out each of the call's tensors, and gives views of them in their common shape.
func (c *call) broadcastEach(layOut func(position int, n *node) *node) *node {
	var laidOut []*node
	for position, n := range c.tensors("tensors") {
		laidOut = append(laidOut, layOut(position, n))
	}
	dims := tensor.CommonShape(laidOut...)
	for position, element := range c.argument("tensors").elements() {
		c.aliasOf(c.lookUp(element), alias{view: func(n *node) *node { return layOut(position, n).Broadcast(dims...) }})
	}
	return nil
}

func squeeze(c *call) *node {
	a := c.self()
	axes := tensor.Axes(a.Rank())
	if c.has("dim") && a.Rank() > 0 {
		axes = c.axes("dim", a.Rank())
	}
	var dims []tensor.Size
	for axis, length := range a.Dims {
		if !length.IsOne() || !slices.Contains(axes, axis) {
			dims = append(dims, length)
		}
	}
	return c.alias(reshapedTo(dims))
}

func moveAxes(c *call) *node {
	rank := c.self().Rank()
	from, to := c.axes("source", rank), c.axes("destination", rank)
	if len(from) != len(to) {
		tensor.Fail("it moves %d axes to %d places", len(from), len(to))
	}
	order := slices.DeleteFunc(tensor.Axes(rank), func(axis int) bool { return slices.Contains(from, axis) })
	for _, place := range slices.Sorted(slices.Values(to)) {
		order = slices.Insert(order, place, from[slices.Index(to, place)])
	}
	return c.permute(order)
}

func expand(c *call) *node {
	a := c.self()
	var dims []tensor.Size
	if c.has("other") {
		dims = slices.Clone(c.tensor("other").Dims)
	} else {
		dims = c.sizes("size")
	}
	for axis, length := range a.Dims {
		if place := len(dims) - a.Rank() + axis; place >= 0 && dims[place].Equal(tensor.Fixed(-1)) {
			dims[place] = length
		}
	}
	return c.alias(alias{view: func(n *node) *node { return n.Broadcast(dims...) }})
}
