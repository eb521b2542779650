package aten

import (
	"math"

	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
)

func creation() family {
	// filled takes its shape from the argument size, or else from self.
	filled := func(otherwise int) lowering {
		return func(c *call) *node {
			value := c.Integer(otherwise)
			if name := c.given("fill_value", "value"); c.has(name) {
				value = cast(c.variable(name), c.resultType())
			}
			if c.has("size") {
				return value.Broadcast(c.sizes("size")...)
			}
			return value.Broadcast(c.tensor("self").Dims...)
		}
	}
	converted := func(c *call) *node {
		self := c.variable(c.rule.parameters[0])
		if self.dtype == c.resultType() && !c.flag("copy") {
			return c.alias(reshaping(same))
		}
		return cast(self, c.resultType())
	}
	copied := func(c *call) *node { return cast(c.variable(c.rule.parameters[0]), c.resultType()) }
	return family{
		"zeros empty: size":                         filled(0),
		"empty_strided: size stride":                filled(0),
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
		"sym_size: self dim":                        func(c *call) *node { return c.Length(c.self().Dims[c.dim(c.self(), 0)]) },
		"sym_numel: self":                           func(c *call) *node { return c.Length(c.self().Count()) },
		"arange: start end step":                    arange,
		"copy: self src": func(c *call) *node {
			return cast(c.variable("src"), c.resultType()).Broadcast(c.tensor("self").Dims...)
		},
		"linspace: start end steps": func(c *call) *node {
			steps := c.size("steps")
			gaps := c.Length(c.Combine(flow.Max, steps.Minus(tensor.One), tensor.One))
			return c.Iota(steps).Times(c.tensor("end").Minus(c.tensor("start")).Over(gaps)).Plus(c.tensor("start"))
		},
		"eye: n m": func(c *call) *node {
			return equal(c.Iota(c.size("n")).Unsqueeze(1), c.Iota(c.size(c.given("m", "n"))))
		},
		"one_hot: self num_classes": func(c *call) *node {
			a, classes := c.self().ToInteger(), c.sizeOr("num_classes", -1)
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

func arange(c *call) *node {
	start, end, step := c.tensorOr("start", 0), c.tensor("end"), c.tensorOr("step", 1)
	var length tensor.Size
	if start.IsInteger && end.IsInteger && step.IsInteger {
		length = negate(start.Minus(end).Compute(flow.Quotient, step)).AsSize()
		if value, isKnown := step.Constant(); isKnown && value == 1 {
			length = end.Minus(start).AsSize()
		}
	} else {
		length = tensor.Fixed(int(math.Ceil((c.floatOr("end", 0) - c.floatOr("start", 0)) / c.floatOr("step", 1))))
	}
	return c.Iota(c.Combine(flow.Max, length, nil)).Times(step).Plus(start)
}
