package aten

import (
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/elementwise"
)

func not(truth *node) *node { return truth.Filled(1).Minus(truth) }

func equal(a, b *node) *node {
	if a.IsInteger() && b.IsInteger() {
		return a.Compute(flow.Equal, b)
	}
	return tensor.Map(elementwise.Indicator(expr.Equal(x, y)), a, b)
}

func less(a, b *node) *node {
	if a.IsInteger() && b.IsInteger() {
		return a.Compute(flow.Less, b)
	}
	return tensor.Map(elementwise.Indicator(expr.Less(x, y)), a, b)
}

func atMost(a, b *node) *node {
	if a.IsInteger() && b.IsInteger() {
		return not(less(b, a))
	}
	return tensor.Map(expr.Select(expr.Exceeds(x, y), zero, one), a, b)
}

func where(truth, yes, no *node) *node {
	if yes.IsInteger() && no.IsInteger() {
		return no.Plus(truth.ToInteger().Times(yes.Minus(no)))
	}
	floats := tensor.Promote(yes.Storage, no.Storage)
	return tensor.Map(expr.Select(expr.Equal(x, zero), z, y), truth.Convert(floats), yes, no)
}

func logic() family {
	compare := func(f func(a, b *node) *node) lowering {
		return func(c *call) *node { return f(c.compared("self", "other")) }
	}
	differ := func(a, b *node) *node { return not(equal(a, b)) }
	both := (*node).Times
	oneOf := func(a, b *node) *node { return a.Apply(flow.Max, b) }
	logical := func(f func(a, b *node) *node) lowering {
		return func(c *call) *node { return f(c.truth("self"), c.truth("other")) }
	}
	bitwise := func(bits flow.Function, f func(a, b *node) *node) lowering {
		return func(c *call) *node {
			if c.resultType() == dtype.Bool {
				return logical(f)(c)
			}
			return c.operand(0).Compute(bits, c.operand(1))
		}
	}
	return family{
		"eq: self other":               compare(equal),
		"ne not_equal: self other":     compare(differ),
		"lt less: self other":          compare(less),
		"le less_equal: self other":    compare(atMost),
		"gt greater: self other":       compare(func(a, b *node) *node { return less(b, a) }),
		"ge greater_equal: self other": compare(func(a, b *node) *node { return atMost(b, a) }),
		"isnan: self":                  unary(expr.Select(expr.Equal(x, x), zero, one)),
		"isinf: self":                  unary(elementwise.Indicator(expr.Equal(expr.Abs(x), inf))),
		"isposinf: self":               unary(elementwise.Indicator(expr.Equal(x, inf))),
		"isneginf: self":               unary(elementwise.Indicator(expr.Equal(x, expr.Neg(inf)))),
		"signbit: self":                unary(elementwise.Indicator(elementwise.HasSignBit(x))),
		"heaviside: self values": func(c *call) *node {
			a := c.operand(0)
			return where(equal(a, a.Filled(0)), c.operand(1), less(a.Filled(0), a))
		},
		"isfinite: self": unary(elementwise.Indicator(expr.Less(expr.Abs(x), inf))),

		"logical_and: self other":              logical(both),
		"logical_or: self other":               logical(oneOf),
		"logical_xor: self other":              logical(differ),
		"logical_not sym_not not_: self":       func(c *call) *node { return not(c.truth("self")) },
		"bitwise_and __and__ and_: self other": bitwise(flow.And, both),
		"bitwise_or __or__ or_: self other":    bitwise(flow.Or, oneOf),
		"bitwise_xor __xor__ xor: self other":  bitwise(flow.Xor, differ),
		"bitwise_left_shift __lshift__ lshift: self other": func(c *call) *node {
			return c.operand(0).Compute(flow.ShiftLeft, c.operand(1))
		},
		"bitwise_right_shift __rshift__ rshift: self other": func(c *call) *node {
			return c.operand(0).Compute(flow.ShiftRight, c.operand(1))
		},
		"isclose: self other rtol atol equal_nan": func(c *call) *node {
			a, b := c.compared("self", "other")
			distance := abs(a.ToFloat().Minus(b))
			allowed := abs(b.ToFloat()).Times(b.Number(c.floatOr("rtol", 1e-5))).Plus(b.Number(c.floatOr("atol", 1e-8)))
			isNear := atMost(distance, allowed)
			isFinite := tensor.Map(elementwise.Indicator(expr.Less(x, inf)), distance)
			isClose := oneOf(equal(a, b), both(isNear, isFinite))
			if c.flag("equal_nan") {
				return oneOf(isClose, both(differ(a, a), differ(b, b)))
			}
			return isClose
		},
		"isin: elements element test_elements test_element assume_unique invert": func(c *call) *node {
			a, b := c.compared(c.given("elements", "element"), c.given("test_elements", "test_element"))
			matches := equal(a.Unsqueeze(a.Rank()), b.Flat()).Sum(a.Rank())
			return differ(less(c.Integer(0), withoutLast(matches)), c.tensorOr("invert", 0))
		},
		"bitwise_not: self": func(c *call) *node {
			if c.resultType() == dtype.Bool {
				return not(c.self())
			}
			return c.Integer(-1).Minus(c.self())
		},
		"where sym_ite: condition self other": func(c *call) *node {
			if !c.has("self") {
				return c.addResults(coordinates(c.truth("condition"))...)
			}
			return where(c.truth("condition"), c.operand(1), c.operand(2))
		},
		"masked_fill: self mask value": func(c *call) *node {
			return where(c.truth("mask"), c.operand(2), c.operand(0))
		},
		"tril: self diagonal": triangle(atMost),
		"triu: self diagonal": triangle(func(offset, diagonal *node) *node { return atMost(diagonal, offset) }),

		"_assert_scalar _assert_async: self assert_msg": func(c *call) *node {
			complaint := "an assertion of the model fails"
			if c.has("assert_msg") {
				complaint += ": " + Printable(c.text("assert_msg"))
			}
			c.truth("self").Check(complaint)
			return nil
		},
		"sym_constrain_range sym_constrain_range_for_size: size min max": func(c *call) *node {
			if c.has("min") {
				atMost(c.tensor("min"), c.tensor("size")).Check("a length is less than the model allows")
			}
			if c.has("max") {
				atMost(c.tensor("size"), c.tensor("max")).Check("a length is more than the model allows")
			}
			return nil
		},
		// The types and the shapes are checked for each op anyway.
		"_assert_tensor_metadata: a size stride": func(*call) *node { return nil },
	}
}

func triangle(keeps func(offset, diagonal *node) *node) lowering {
	return func(c *call) *node {
		a := requireRank(c.self(), 2, anyRank)
		return where(keeps(a.Places(a.Rank()-1).Minus(a.Places(a.Rank()-2)), c.tensorOr("diagonal", 0)), a, a.Filled(0))
	}
}
