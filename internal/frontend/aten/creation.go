package aten

import (
	"math"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
)

func creation() family {
	// filled takes its shape from the argument size, or else from self.
	filled := func(otherwise int) lowering {
		return func(c *call) *node {
			value := c.Integer(otherwise)
			if name := c.given("fill_value", "value"); c.has(name) {
				value = c.cast(name, c.resultType())
			}
			if c.has("size") {
				return value.Broadcast(c.sizes("size")...)
			}
			return value.Broadcast(c.tensor("self").Dims...)
		}
	}
	converted := func(c *call) *node {
		self := c.variable(c.rule.parameters[0])
		if self.dtype == c.resultType() && !c.flag("copy") && !c.changesLayout() {
			return c.alias(reshaping(same))
		}
		return c.operand(0)
	}
	copied := func(c *call) *node { return c.operand(0) }
	return family{
		"zeros empty: size":                         filled(0),
		"empty_strided: size stride":                filled(0),
		"empty_permuted: size physical_layout":      filled(0),
		"new_empty_strided: self size stride":       filled(0),
		"ones: size":                                filled(1),
		"full: size fill_value":                     filled(0),
		"new_zeros new_empty: self size":            filled(0),
		"new_ones: self size":                       filled(1),
		"new_full: self size fill_value":            filled(0),
		"zeros_like empty_like zero: self":          filled(0),
		"ones_like: self":                           filled(1),
		"full_like: self fill_value":                filled(0),
		"fill: self value":                          filled(0),
		"scalar_tensor: s":                          copied,
		"clone _to_copy lift_fresh_copy: self":      copied,
		"sym_float sym_int convert_element_type: a": copied,
		"to: self other copy":                       converted,
		"type_as: self other":                       converted,
		"item _local_scalar_dense: self":            func(c *call) *node { return c.self().Reshape() },
		"sym_size: self dim": func(c *call) *node {
			return c.Length(c.self().Dims[c.dim(c.self(), 0)])
		},
		"sym_numel: self":        func(c *call) *node { return c.Length(c.self().Count()) },
		"arange: start end step": arange,
		"copy: self src": func(c *call) *node {
			return c.cast("src", c.resultType()).Broadcast(c.tensor("self").Dims...)
		},
		"linspace: start end steps": linspace,
		"eye: n m": func(c *call) *node {
			return equal(c.Iota(c.size("n")).Unsqueeze(1), c.Iota(c.size(c.given("m", "n"))))
		},
		"one_hot: self num_classes": func(c *call) *node {
			a := c.self().ToInteger()
			classes := c.sizeOr("num_classes", -1)
			if classes.Equal(tensor.Fixed(-1)) {
				classes = bins(a, nil)
			}
			return equal(tensor.Index{Entries: a}.Within(classes).Unsqueeze(a.Rank()), c.Iota(classes))
		},
	}
}

// bins returns one more than the greatest entry, or else the least.
func bins(entries *node, least tensor.Size) tensor.Size {
	return entries.Combine(flow.Max, entries.Flat().Reduce(flow.Max, 0).AsSize().Plus(tensor.One), least)
}

// setting returns a bound or the step of a range, in f64 if it is a float.
func (c *call) setting(name string, otherwise int) *node {
	if !c.has(name) {
		return c.Integer(otherwise)
	}
	return c.variable(name).read().Reshape()
}

// arange counts in int64 or in f64, as PyTorch does.
func arange(c *call) *node {
	start := c.setting("start", 0)
	end := c.setting("end", 0)
	step := c.setting("step", 1)
	var length tensor.Size
	switch value, _ := step.Constant(); {
	case !start.IsInteger() || !end.IsInteger() || !step.IsInteger():
		length = c.lengthOfRange(start, end, step)
	case value == 1:
		length = end.Minus(start).AsSize()
	default:
		length = negate(start.Minus(end).Compute(flow.Quotient, step)).AsSize()
	}
	if !c.resultType().IsFloat() {
		start = start.ToInteger()
		step = step.ToInteger()
	}
	return c.Iota(c.Combine(flow.Max, length, nil)).Times(step).Plus(start)
}

func (c *call) lengthOfRange(start, end, step *node) tensor.Size {
	if c.resultType() == dtype.I64 {
		start = start.ToInteger()
		end = end.ToInteger()
		step = step.ToInteger()
	}
	steps := end.Convert(dtype.F64).Minus(start).Over(step)
	if value, isKnown := steps.Constant(); isKnown {
		return tensor.Fixed(int(math.Ceil(value)))
	}
	return tensor.Map(formulaOf("Ceil"), steps).AsSize()
}

// linspace counts from the nearer end, which makes both ends exact.
func linspace(c *call) *node {
	floats := dtype.F64
	if c.resultType().IsFloat() {
		floats = c.resultType().Wide()
	}
	start := c.cast("start", c.resultType()).Convert(floats)
	end := c.cast("end", c.resultType()).Convert(floats)
	steps := c.size("steps")
	last := c.Length(c.Combine(flow.Max, steps.Minus(tensor.One), tensor.One))
	step := end.Minus(start).Over(last)
	places := c.Iota(steps)

	middle := c.Combine(flow.Max, c.Combine(flow.Quotient, steps, tensor.Fixed(2)), tensor.One)
	fromStart := start.Plus(step.Times(places))
	fromEnd := end.Minus(step.Times(last.Minus(places)))
	return where(less(places, c.Length(middle)), fromStart, fromEnd)
}
