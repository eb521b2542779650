package aten

import (
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
)

// degrees counts the entries for each place of an axis, and has the length 1 on the others.
func degrees(a *node, axis int, index tensor.Index) *node {
	return a.Integer(1).Broadcast(index.Length()).Fold(flow.Add, index, a.Dims[axis], 0).Reshape(a.Places(axis).Dims...)
}

// put replaces the slices that an index names. The last of equal entries wins, and each gets the gradient.
func put(a *node, axis int, index tensor.Index, values *node) *node {
	isNamed := less(a.Integer(0), degrees(a, axis, index))
	if _, isConstant := values.Constant(); isConstant {
		return where(isNamed, values.Flat().Slice(0, nil, tensor.One).Reshape(), a)
	}
	sum := func(n *node) *node { return n.FoldAlong(axis, flow.Add, index, a.Dims[axis], 0) }
	order := a.Iota(index.Length())
	last := order.Fold(flow.Max, index, a.Dims[axis], 0)
	isLast := equal(order, last.Take(index)).Reshape(values.Places(axis).Dims...)
	return where(isNamed, sum(where(isLast, values, values.Filled(0))).Surrogate(sum(values)), a)
}

var reducers = map[string]flow.Function{
	"sum": flow.Add, "add": flow.Add, "mean": flow.Add, "prod": flow.Mul, "multiply": flow.Mul,
	"amax": flow.Max, "max": flow.Max, "amin": flow.Min, "min": flow.Min,
}

// scatter combines each slice of the values into the slice of a that its entry names.
func scatter(a *node, axis int, index tensor.Index, values *node, reducer string, includesSelf bool) *node {
	f, isKnown := reducers[reducer]
	if !isKnown {
		tensor.Fail("its reducer is %q", Printable(reducer))
	}
	values = values.Broadcast(a.With(axis, index.Length())...)
	fold := func(n *node, f flow.Function, fill float64) *node {
		return n.FoldAlong(axis, f, index, a.Dims[axis], fill)
	}
	groups := grouping{
		combine: func(n *node, f flow.Function) *node { return fold(n, f, tensor.Identity(f)) },
		spread:  func(n *node) *node { return n.TakeAlong(axis, index) },
	}
	entries := degrees(a, axis, index)
	isNamed := less(a.Integer(0), entries)
	result := groups.reduce(values, f)
	switch fill, isConstant := a.Constant(); {
	case includesSelf:
		result = a.Apply(f, result)
		entries = entries.Plus(a.Integer(1))
	case isConstant && !a.IsInteger() && f != flow.Mul:
		result = fold(values, f, fill)
	default:
		result = where(isNamed, result, a)
	}
	switch {
	case reducer == "mean" && a.IsInteger():
		return result.Compute(flow.Quotient, entries.Compute(flow.Max, a.Integer(1)))
	case reducer == "mean":
		return result.Over(entries.Compute(flow.Max, a.Integer(1)))
	case f == flow.Add || f == flow.Mul || a.IsInteger():
		return result
	}
	// PyTorch counts the old value among the ties even if it took no part.
	isOld := equal(a, result)
	proxy, ties := groups.share(values, result, isOld)
	if !includesSelf {
		isOld = not(isNamed)
	}
	return result.Surrogate(proxy.Plus(a.Times(isOld).Over(ties)))
}

// write is put or scatter, as the call's reducer says.
func (c *call) write(a *node, axis int, index tensor.Index, values *node, reducer string) *node {
	values = c.promoted(values)
	if c.resultType() == dtype.Bool {
		a = a.ToInteger()
		values = values.ToInteger()
	}
	if c.has("reduce") {
		reducer = c.text("reduce")
	}
	if reducer == "" {
		return put(a, axis, index, values.Broadcast(a.With(axis, index.Length())...))
	}
	return scatter(a, axis, index, values, reducer, c.intOr("include_self", 1) != 0)
}

func scatters() family {
	// byElement has an entry for each element of the values.
	byElement := func(reducer string) lowering {
		return func(c *call) *node {
			a := c.selfWithAxis()
			entries := atLeast1D(c.tensor("index"))
			values := c.tensor(c.given("src", "value"))
			axis := c.dim(a, 0)
			if entries.Count() == nil {
				return a
			}
			for other := range min(values.Rank(), entries.Rank()) {
				fits := atMost(c.Length(entries.Dims[other]), c.Length(values.Dims[other]))
				fits.Check("an index is larger than its values")
				values = values.Slice(other, nil, entries.Dims[other])
			}
			values = values.Broadcast(entries.Dims...)
			if index, isShared := sharedIndex(a, axis, entries); isShared {
				return c.write(a, axis, index, values, reducer)
			}
			places := a.Locate(axis, tensor.Index{Entries: entries})
			return c.write(a.Flat(), 0, places, values.Flat(), reducer).Reshape(a.Dims...)
		}
	}
	bySlice := func(reducer string) lowering {
		return func(c *call) *node {
			values := c.tensor("source").Times(c.factor("alpha"))
			return c.write(c.selfWithAxis(), c.dim(c.selfWithAxis(), 0), indexOf(c.tensor("index")), values, reducer)
		}
	}
	return family{
		"scatter: self dim index src value reduce":               byElement(""),
		"scatter_add: self dim index src":                        byElement("sum"),
		"scatter_reduce: self dim index src reduce include_self": byElement(""),
		"index_copy: self dim index source":                      bySlice(""),
		"index_fill: self dim index value": func(c *call) *node {
			a := c.selfWithAxis()
			index := tensor.Index{Entries: c.tensor("index").Flat(), Wraps: true}
			return where(less(c.Integer(0), degrees(a, c.dim(a, 0), index)), c.operand(3), a)
		},
		"index_add: self dim index source alpha":                  bySlice("sum"),
		"index_reduce: self dim index source reduce include_self": bySlice(""),
		"bincount: self weights minlength": func(c *call) *node {
			if c.has("weights") && !c.resultType().IsFloat() {
				tensor.Fail("PyTorch has recorded its sums of weights as integers; use index_add")
			}
			index := indexOf(c.self())
			numBins := bins(index.Entries, c.sizeOr("minlength", 0))
			return c.factor("weights").Broadcast(index.Length()).Fold(flow.Add, index, numBins, 0)
		},
		"embedding_bag: " + bagParameters: func(c *call) *node {
			padding := -1
			if c.has("padding_idx") {
				padding = wrap(c.intOr("padding_idx", 0), constant(c.self().Rows()))
			}
			return embeddingBag(c, padding)
		},
		"_embedding_bag _embedding_bag_forward_only: " + bagParameters: func(c *call) *node {
			return embeddingBag(c, c.intOr("padding_idx", -1))
		},

		"segment_reduce: data reduce lengths offsets axis unsafe initial": segmentReduce,
	}
}

const bagParameters = "weight indices offsets scale_grad_by_freq mode sparse " +
	"per_sample_weights include_last_offset padding_idx"

// embeddingBag leaves out the entries that name the padding, which is -1 if there is none.
func embeddingBag(c *call, padding int) *node {
	if c.flag("scale_grad_by_freq") {
		tensor.Fail("its scale_grad_by_freq is not known")
	}
	table := requireRank(c.self(), 2, 2)
	entries := c.tensor("indices").Flat()
	starts := indexOf(c.tensor("offsets"))
	bags := starts.Length().Minus(tensor.Fixed(c.intOr("include_last_offset", 0)))
	begun := c.Integer(1).Broadcast(starts.Length()).Fold(flow.Add, starts, entries.Rows().Plus(tensor.One), 0).Scan(0)
	owners := begun.Slice(0, nil, entries.Rows()).Minus(c.Integer(1))
	weights := c.factor("per_sample_weights").Flat().Broadcast(entries.Rows())
	if padding >= 0 {
		kept := indexOf(not(equal(entries, c.Integer(padding))).Nonzero())
		entries = entries.Take(kept)
		owners = owners.Take(kept)
		if c.has("per_sample_weights") {
			weights = weights.Take(kept)
		}
	}

	rows := table.Take(indexOf(entries))
	if c.has("per_sample_weights") {
		rows = rows.Times(weights.Unsqueeze(1))
	}
	reducer := [...]string{"sum", "mean", "max"}[wrap(c.intOr("mode", 0), 3)]
	result := scatter(table.Filled(0, table.With(0, bags)...), 0, indexOf(owners), rows, reducer, false)
	if reducer == "max" {
		result = result.Surrogate(firstOf(result, rows, indexOf(owners)))
	}

	// Its further results are only for PyTorch's own gradient.
	c.skipsShapeChecks = true
	unused := c.Integer(0).Broadcast(nil)
	return c.addResults(result, unused, unused, unused)
}

// firstOf returns a proxy for the extremes of some rows, which gives the gradient to the first row that ties.
func firstOf(extremes, rows *node, index tensor.Index) *node {
	places := rows.Places(0)
	beyond := rows.Length(rows.Rows())
	first := where(equal(rows, extremes.Take(index)), places, beyond).Fold(flow.Min, index, extremes.Rows(), 0)
	return where(equal(places, first.Take(index)), rows, rows.Filled(0)).Fold(flow.Add, index, extremes.Rows(), 0)
}

func segmentReduce(c *call) *node {
	data := c.self()
	lengths := requireRank(c.tensor(c.given("lengths", "offsets")), 1, 1)
	axis := wrap(c.intOr("axis", 0), data.Rank())
	reducer := c.choice("reduce", "sum", "mean", "max", "min", "amax", "amin", "prod")
	if !c.has("lengths") {
		segments := lengths.Rows().Minus(tensor.One)
		equal(lengths.Select(0, nil), c.Integer(0)).Check("the offsets of segments must start at 0")
		lengths = lengths.Slice(0, tensor.One, segments).Minus(lengths.Slice(0, nil, segments))
	}
	index := indexOf(repetitions(lengths))
	start := c.numberOr("initial", tensor.Identity(reducers[reducer]))
	start = start.Broadcast(data.With(axis, lengths.Rows())...)
	if reducer != "mean" {
		return scatter(start, axis, index, data, reducer, true)
	}
	sizes := degrees(start, axis, index)
	if c.has("initial") {
		sizes = sizes.Compute(flow.Max, c.Integer(1))
	}
	return scatter(start, axis, index, data, "sum", true).Over(sizes)
}
