package aten

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
)

func indexOf(entries *node) tensor.Index { return tensor.Index{Entries: entries.ToInteger().Flat()} }

// take puts the axes of the entries in the place of one axis.
func take(a *node, axis int, entries *node) *node {
	return a.TakeAlong(axis, indexOf(entries)).Reshape(a.With(axis, entries.Dims...)...)
}

// sharedIndex takes an index with an entry for each element. If that only repeats one list for whole slices
// of the tensor, sharedIndex returns the list.
func sharedIndex(a *node, axis int, entries *node) (index tensor.Index, isShared bool) {
	requireRank(entries, a.Rank(), a.Rank())
	for other, length := range entries.Dims {
		if other == axis {
			continue
		}
		if !entries.Repeats(other) || !length.Equal(a.Dims[other]) {
			atMost(a.Length(length), a.Length(a.Dims[other])).Check("an index is larger than its tensor")
			return index, false
		}
		entries = entries.Slice(other, nil, tensor.One)
	}
	return indexOf(entries), true
}

func gather(a *node, axis int, entries *node) *node {
	if index, isShared := sharedIndex(a, axis, entries); isShared {
		return a.TakeAlong(axis, index)
	}
	return a.Flat().Take(a.Locate(axis, tensor.Index{Entries: entries.ToInteger()})).Reshape(entries.Dims...)
}

// coordinates returns, for each axis, the places at which a mask holds.
func coordinates(mask *node) (all []*node) {
	flat := mask.Nonzero()
	for axis, stride := range tensor.Contiguous(mask.Dims) {
		places := flat.Compute(flow.Quotient, mask.Length(mask.Combine(flow.Max, stride, tensor.One)))
		if axis > 0 {
			places = places.Compute(flow.Remainder, mask.Length(mask.Combine(flow.Max, mask.Dims[axis], tensor.One)))
		}
		all = append(all, places)
	}
	return all
}

// subscript is NumPy's advanced indexing as one index along one axis.
type subscript struct {
	// table is the tensor with its axes in the given order, and with the indexed axes merged.
	table *node
	order []int
	axis  int
	index tensor.Index
	// dims is the shape of the selected elements.
	dims []tensor.Size
}

func (c *call) subscript() (s subscript) {
	a := c.self()
	var axes []int
	var lists []*node
	next := 0
	for _, element := range c.argument("indices").elements() {
		if element.inner().None {
			next++
			continue
		}
		v := c.lookUp(element)
		own := []*node{v.read().ToInteger()}
		isMask := v.dtype == dtype.Bool || v.dtype == dtype.U8
		if isMask {
			own = coordinates(v.read().Convert(dtype.Bool))
		}
		for i, list := range own {
			axes = append(axes, wrap(next, a.Rank()))
			lists = append(lists, list)
			if isMask {
				c.Require(v.node.Dims[i], a.Dims[next])
			}
			next++
		}
	}
	if lists == nil {
		tensor.Fail("it has no index")
	}
	// Axes that are not neighbours go to the front.
	s.order = tensor.Axes(a.Rank())
	s.axis = axes[0]
	if axes[len(axes)-1]-axes[0] >= len(axes) {
		others := slices.DeleteFunc(s.order, func(axis int) bool { return slices.Contains(axes, axis) })
		s.order = slices.Concat(axes, others)
		s.axis = 0
	}
	entries := lists[0]
	if len(lists) > 1 {
		entries = c.Integer(0)
		for i, list := range lists {
			length := a.Dims[axes[i]]
			entries = entries.Times(c.Length(length)).Plus(tensor.Index{Entries: list, Wraps: true}.Within(length))
		}
	}
	a = a.Permute(s.order...)
	end := s.axis + len(axes)
	s.table = mergeAxes(a, s.axis, end)
	s.index = tensor.Index{Entries: entries.Flat(), Wraps: !entries.IsNatural()}
	s.dims = s.table.With(s.axis, entries.Dims...)
	return s
}

func indexPut(c *call) *node {
	a := c.self()
	values := c.promoted(c.tensor("values"))
	first := c.argument("indices").elements()
	if len(first) == 1 && !first[0].inner().None && !c.flag("accumulate") && values.Count().IsOne() {
		if mask := c.lookUp(first[0]); mask.dtype == dtype.Bool {
			truth := requireRank(mask.read(), 0, a.Rank())
			for truth.Rank() < a.Rank() {
				truth = truth.Unsqueeze(truth.Rank())
			}
			return where(truth, values.Reshape(), a)
		}
	}
	s := c.subscript()
	for values.Rank() > len(s.dims) {
		values = values.Reshape(values.Inner()...)
	}
	values = values.Broadcast(s.dims...).Reshape(s.table.With(s.axis, s.index.Length())...)
	var table *node
	if c.flag("accumulate") {
		table = scatter(s.table, s.axis, s.index, values, "sum", true)
	} else {
		table = put(s.table, s.axis, s.index, values)
	}
	return table.Reshape(a.Permute(s.order...).Dims...).Permute(tensor.Inverse(s.order)...)
}

// repetitions lists each place of a vector as often as its element says.
func repetitions(times *node) *node {
	times = times.ToInteger().Flat()
	atMost(times.Integer(0), times).Check("a number of repeats is negative")
	total := times.Combine(flow.Max, times.Sum(0).AsSize(), nil)
	ends := times.Filled(1, times.Dims...).Fold(flow.Add, indexOf(times.Scan(0)), total.Plus(tensor.One), 0)
	return ends.Scan(0).Slice(0, nil, total)
}

func repeatInterleave(c *call) *node {
	times := c.tensor("repeats")
	if !c.has("self") {
		return repetitions(times)
	}
	a := c.self()
	if !c.has("dim") {
		a = a.Flat()
	}
	if times.Count().IsOne() {
		return repeatAxis(a, c.dim(a, 0), times.AsSize(), 1)
	}
	c.Require(times.Count(), a.Dims[c.dim(a, 0)])
	return take(a, c.dim(a, 0), repetitions(times))
}

// withoutPadding gives the rows of an embedding no gradient where the entry is the call's padding_idx.
func (c *call) withoutPadding(rows, entries *node) *node {
	if c.intOr("padding_idx", -1) < 0 {
		return rows
	}
	isPadding := equal(entries, c.tensor("padding_idx")).Unsqueeze(entries.Rank())
	return rows.Surrogate(where(isPadding, rows.Filled(0), rows))
}

func indexing() family {
	return family{
		"index_select: self dim index": func(c *call) *node {
			a := c.selfWithAxis()
			return a.TakeAlong(c.dim(a, 0), indexOf(c.tensor("index")))
		},
		"gather: self dim index sparse_grad": func(c *call) *node {
			a := c.selfWithAxis()
			entries := atLeast1D(c.tensor("index"))
			if entries.Count() == nil {
				return a.Filled(0, entries.Dims...)
			}
			return gather(a, c.dim(a, 0), entries)
		},
		"take_along_dim: self indices dim": func(c *call) *node {
			if !c.has("dim") {
				return c.self().Flat().Take(indexOf(c.tensor("indices")))
			}
			a := c.self()
			axis := c.dim(c.self(), 0)
			entries := requireRank(c.tensor("indices"), a.Rank(), a.Rank())
			common := a.Filled(0, tensor.CommonShape(a.Sum(axis), entries)...)
			return gather(a.Broadcast(common.With(axis, a.Dims[axis])...), axis, entries.Broadcast(common.Dims...))
		},
		"take: self index": func(c *call) *node {
			entries := c.tensor("index").ToInteger()
			return c.self().Flat().Take(tensor.Index{Entries: entries.Flat(), Wraps: true}).Reshape(entries.Dims...)
		},
		"embedding: weight indices padding_idx sparse": func(c *call) *node {
			entries := c.tensor("indices")
			rows := take(requireRank(c.self(), 2, 2), 0, entries)
			return c.withoutPadding(rows, entries)
		},
		"index _unsafe_index: self indices": func(c *call) *node {
			s := c.subscript()
			return s.table.TakeAlong(s.axis, s.index).Reshape(s.dims...)
		},
		"index_put _unsafe_index_put: self indices values accumulate": indexPut,
		"masked_select: self mask": func(c *call) *node {
			dims := tensor.CommonShape(c.self(), c.tensor("mask"))
			return take(c.self().Broadcast(dims...).Flat(), 0, c.truth("mask").Broadcast(dims...).Nonzero())
		},
		"masked_scatter: self mask source": func(c *call) *node {
			dims := tensor.CommonShape(c.self(), c.tensor("mask"))
			index := indexOf(c.truth("mask").Broadcast(dims...).Nonzero())
			source := c.operand(2).Flat()
			flat := c.self().Broadcast(dims...).Flat()
			return put(flat, 0, index, take(source, 0, c.Iota(index.Length()))).Reshape(dims...)
		},
		"nonzero argwhere: self": func(c *call) *node {
			mask := c.truth("self")
			if mask.Rank() == 0 {
				return c.Integer(0).Broadcast(mask.Nonzero().Rows(), nil)
			}
			rows := tensor.Each(coordinates(mask), func(n *node) *node { return n.Unsqueeze(0) })
			return tensor.Concat(0, rows...).Move(0, 1)
		},
		"nonzero_numpy: self": func(c *call) *node {
			return c.addResults(coordinates(atLeast1D(c.truth("self")))...)
		},
		"repeat_interleave: self repeats dim output_size": repeatInterleave,
	}
}
