package aten

import (
	"math"

	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/elementwise"
)

// argExtreme returns the extreme along an axis, and the first place that has it, which alone gets the gradient.
func argExtreme(a *node, f flow.Function, axis int) (value, place *node) {
	const mostExact = 1 << 24
	less(a.Integer(0), a.Length(a.Dims[axis])).Check("an empty axis has no extreme")
	value = a.Reduce(f, axis)
	places := a.Places(axis)
	beyond := a.Length(a.Dims[axis])
	if a.IsInteger() {
		return value, where(equal(a, value), places, beyond).Reduce(flow.Min, axis)
	}
	atMost(beyond, a.Integer(mostExact)).Check("the place of an extreme is found among up to 2^24 elements")
	won := tensor.Map(expr.Select(expr.Equal(x, x), elementwise.Indicator(expr.Equal(x, y)), one), a, value)
	place = where(won, places.Convert(a.Storage), beyond).Reduce(flow.Min, axis)
	return value.Surrogate(a.Times(equal(places, place)).Sum(axis)), place
}

// sorted gives the call a stretch of an axis in sorted order, and the places that it comes from.
func (c *call) sorted(a *node, axis int, descends bool, start, length tensor.Size) (values, places *node) {
	atMost(c.Length(start.Plus(length)), c.Length(a.Dims[axis])).Check("an axis has too few elements to choose from")
	places = a.Sort(axis, descends).Slice(axis, start, length)
	return gather(a, axis, places), places
}

func ordering() family {
	extreme := func(f flow.Function) lowering {
		return func(c *call) *node {
			a := c.selfWithAxis()
			switch {
			case c.has("other"):
				return extremeOf(f, c.operand(0), c.operand(1))
			case !c.has("dim"):
				less(c.Integer(0), c.Length(a.Count())).Check("an empty tensor has no extreme")
				return along(tensor.Axes(a.Rank())).reduce(a, f).Reshape()
			}
			value, place := argExtreme(a, f, c.dim(a, 0))
			return c.addResults(c.drop(value, c.reduced(a)), c.drop(place, c.reduced(a)))
		}
	}
	placeOf := func(f flow.Function) lowering {
		return reduction(func(_ *call, a *node, axes []int) *node {
			if len(axes) == 1 {
				_, place := argExtreme(a, f, axes[0])
				return place
			}
			_, place := argExtreme(a.Flat(), f, 0)
			return place.Reshape(a.Sum(axes...).Dims...)
		})
	}
	return family{
		"max: self other dim keepdim": extreme(flow.Max),
		"min: self other dim keepdim": extreme(flow.Min),
		"argmax: self dim keepdim":    placeOf(flow.Max),
		"argmin: self dim keepdim":    placeOf(flow.Min),
		"argsort: self dim descending stable": func(c *call) *node {
			a := c.selfWithAxis()
			return a.Sort(c.dim(a, -1), c.flag("descending"))
		},
		"sort: self dim descending stable": func(c *call) *node {
			a := c.selfWithAxis()
			return c.addResults(c.sorted(a, c.dim(a, -1), c.flag("descending"), nil, a.Dims[c.dim(a, -1)]))
		},
		"topk: self k dim largest sorted": func(c *call) *node {
			a := c.selfWithAxis()
			return c.addResults(c.sorted(a, c.dim(a, -1), c.intOr("largest", 1) != 0, nil, c.size("k")))
		},
		"kthvalue: self k dim keepdim": func(c *call) *node {
			a := c.selfWithAxis()
			axes := []int{c.dim(a, -1)}
			values, places := c.sorted(a, axes[0], false, c.size("k").Minus(tensor.One), tensor.One)
			return c.addResults(c.drop(values, axes), c.drop(places, axes))
		},
		"median: self dim keepdim":                                median(false),
		"nanmedian: self dim keepdim":                             median(true),
		"bucketize: self boundaries out_int32 right":              search("boundaries"),
		"searchsorted: sorted_sequence self out_int32 right side": search("sorted_sequence"),
		"_unique2: self sorted return_inverse return_counts":      unique,
	}
}

// median takes the lower of two middle elements. Unless it ignores NaN, it takes the first NaN, which sorts last.
func median(ignoresNaN bool) lowering {
	return func(c *call) *node {
		a := c.selfWithAxis()
		if !c.has("dim") {
			a = a.Flat()
		}
		axis := c.dim(a, 0)
		if a.Count() == nil && !c.has("dim") {
			return c.number(math.NaN())
		}

		numbers := equal(a, a).ToInteger().Sum(axis)
		rank := numbers.Minus(c.Integer(1)).Compute(flow.Max, c.Integer(0)).Compute(flow.Quotient, c.Integer(2))
		if !ignoresNaN {
			rank = where(less(numbers, c.Length(a.Dims[axis])), numbers, rank)
		}
		places := gather(a.Sort(axis, false), axis, rank)
		values := gather(a, axis, places)
		if !c.has("dim") {
			proxy, _ := along([]int{axis}).share(a, values, c.Integer(0))
			values = values.Surrogate(proxy)
		}
		return c.addResults(c.drop(values, []int{axis}), c.drop(places, []int{axis}))
	}
}

// search counts the elements of a sorted vector that lie below each of self's.
func search(vector string) lowering {
	return func(c *call) *node {
		a, bounds := c.compared("self", vector)
		// NaN lies below nothing, and so goes last.
		liesBelow := atMost
		if c.flag("right") || c.choice("side", "left", "right") == "right" {
			liesBelow = less
		}
		return withoutLast(not(liesBelow(a.Unsqueeze(a.Rank()), requireRank(bounds, 1, 1))).Sum(a.Rank()))
	}
}

func unique(c *call) *node {
	a := c.self().Flat()
	values, order := c.sorted(a, 0, false, nil, a.Rows())
	places := c.Iota(a.Rows())
	before := take(values, 0, places.Minus(c.Integer(1)).Compute(flow.Max, c.Integer(0)))
	isFirst := not(equal(values, before)).ToInteger().Compute(flow.Max, equal(places, c.Integer(0)))
	distinct := take(values, 0, isFirst.Nonzero())
	numbers := isFirst.Scan(0).Minus(c.Integer(1))
	inverse, counts := c.Integer(0).Broadcast(nil), c.Integer(0).Broadcast(nil)
	if c.flag("return_inverse") {
		inverse = numbers.Fold(flow.Add, indexOf(order), a.Rows(), 0).Reshape(c.self().Dims...)
	}
	if c.flag("return_counts") {
		counts = degrees(distinct, 0, indexOf(numbers))
	}
	return c.addResults(distinct, inverse, counts)
}
