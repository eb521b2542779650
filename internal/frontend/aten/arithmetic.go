package aten

import (
	"math"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/elementwise"
)

// A formula has these for its operands.
var (
	x, y, z   = tensor.Arg(0), tensor.Arg(1), tensor.Arg(2)
	zero, one = expr.Const(0), expr.Const(1)
	half, inf = expr.Const(0.5), expr.Const(math.Inf(1))
)

func times(a *expr.Expr, factor float64) *expr.Expr { return expr.Mul(a, expr.Const(factor)) }

func same(a *node) *node { return a }

func negate(a *node) *node { return a.Times(a.Integer(-1)) }

func arithmetic() family {
	scaled := func(c *call, position int) *node {
		return c.operand(position).Times(c.promoted(c.tensorOr("alpha", 1)))
	}
	// A product or a quotient of 16-bit floats does not round a scalar to their type first.
	scalar := func(c *call) *node {
		if other := c.tensor("other"); other.Rank() == 0 && c.resultType().IsFloat() {
			return c.widened(other)
		}
		return c.operand(1)
	}
	rounded := func(formula *expr.Expr) lowering {
		return func(c *call) *node {
			if c.self().IsInteger() {
				return c.self()
			}
			return tensor.Map(formula, c.self())
		}
	}
	return family{
		"add: self other alpha": func(c *call) *node {
			if c.resultType() == dtype.Bool {
				return c.operand(0).Apply(flow.Max, scaled(c, 1))
			}
			return c.operand(0).Plus(scaled(c, 1))
		},
		"sub subtract: self other alpha": func(c *call) *node { return c.operand(0).Minus(scaled(c, 1)) },
		"rsub: self other alpha":         func(c *call) *node { return c.operand(1).Minus(scaled(c, 0)) },
		"mul multiply: self other":       func(c *call) *node { return c.operand(0).Times(scalar(c)) },
		"div divide true_divide truediv: self other rounding_mode": func(c *call) *node {
			return c.divide(c.operand(0), scalar(c), c.choice("rounding_mode", "", "floor", "trunc"))
		},
		"floor_divide floordiv: self other": func(c *call) *node { return c.divide(c.operand(0), scalar(c), "floor") },
		"remainder mod: self other":         func(c *call) *node { return remainder(c.operand(0), c.operand(1)) },
		"fmod: self other": func(c *call) *node {
			a, b := c.operand(0), c.operand(1)
			if a.IsInteger() {
				return a.Minus(a.Compute(flow.Truncate, b).Times(b))
			}
			return tensor.Map(formulaOf("FMod"), a, b)
		},
		"pow float_power: self exponent": func(c *call) *node { return power(c.operand(0), c.operand(1)) },
		"square: self":                   func(c *call) *node { return c.operand(0).Times(c.operand(0)) },
		"neg negative: self":             floatsOrIntegers(expr.Neg(x), negate),
		"positive pos: self":             func(c *call) *node { return c.alias(reshaping(same)) },
		"abs absolute: self":             func(c *call) *node { return abs(c.self()) },
		"sign sgn: self":                 func(c *call) *node { return sign(c.self()) },
		"floor: self":                    rounded(expr.Floor(x)),
		"ceil: self":                     rounded(formulaOf("Ceil")),
		"trunc fix: self":                rounded(formulaOf("Trunc")),
		"round: self decimals": func(c *call) *node {
			toEven := elementwise.Named("RoundToEven").Unary
			decimals := c.intOr("decimals", 0)
			scale := expr.Const(math.Pow10(max(decimals, -decimals)))
			if decimals < 0 {
				return rounded(expr.Mul(toEven(expr.Div(x, scale)), scale))(c)
			}
			return rounded(expr.Div(toEven(expr.Mul(x, scale)), scale))(c)
		},
		"maximum sym_max: self other": func(c *call) *node { return extremeOf(flow.Max, c.operand(0), c.operand(1)) },
		"minimum sym_min: self other": func(c *call) *node { return extremeOf(flow.Min, c.operand(0), c.operand(1)) },
		"fmax: self other":            ignoringNaN(flow.Max, expr.Less(x, y)),
		"fmin: self other":            ignoringNaN(flow.Min, expr.Less(y, x)),
		"clamp clip: self min max":    clamp,
		"clamp_min: self min":         clamp,
		"clamp_max: self max":         clamp,
		"lerp: self end weight": func(c *call) *node {
			// Starting from the nearer end makes both ends exact.
			span := expr.Sub(y, x)
			fromStart := expr.Add(x, expr.Mul(z, span))
			fromEnd := expr.Sub(y, expr.Mul(span, expr.Sub(one, z)))
			formula := expr.Select(expr.Less(expr.Abs(z), half), fromStart, fromEnd)
			return tensor.Map(formula, c.operand(0), c.operand(1), c.tensor("weight"))
		},
		"addcmul: self tensor1 tensor2 value": func(c *call) *node {
			return c.operand(0).Plus(c.factor("value").Times(c.operand(1)).Times(c.operand(2)))
		},
		"addcdiv: self tensor1 tensor2 value": func(c *call) *node {
			return c.operand(0).Plus(c.factor("value").Times(c.operand(1)).Over(c.operand(2)))
		},
		"nan_to_num: self nan posinf neginf": func(c *call) *node {
			most, isFloat := greatest[c.resultType()]
			if !isFloat {
				return c.self()
			}
			finite := expr.Select(expr.Equal(x, inf), z, expr.Select(expr.Equal(x, expr.Neg(inf)), tensor.Arg(3), x))
			return tensor.Map(expr.Select(expr.Equal(x, x), finite, y),
				c.self(), c.numberOr("nan", 0), c.numberOr("posinf", most), c.numberOr("neginf", -most))
		},
	}
}

// greatest holds the largest finite number of each float type.
var greatest = map[dtype.Type]float64{
	dtype.F16: 65504, dtype.BF16: 0x1.fep127, dtype.F32: math.MaxFloat32, dtype.F64: math.MaxFloat64,
}

// ignoringNaN takes the condition under which the second operand wins.
func ignoringNaN(f flow.Function, loses *expr.Expr) lowering {
	return func(c *call) *node {
		a, b := c.operand(0), c.operand(1)
		if a.IsInteger() && b.IsInteger() {
			return a.Compute(f, b)
		}
		return tensor.Map(expr.Select(expr.Equal(x, x), expr.Select(loses, y, x), y), a, b)
	}
}

func abs(a *node) *node {
	if a.IsInteger() {
		return a.Compute(flow.Max, negate(a))
	}
	return tensor.Map(expr.Abs(x), a)
}

func sign(a *node) *node { return less(a.Filled(0), a).Minus(less(a, a.Filled(0))) }

func (c *call) divide(a, b *node, rounding string) *node {
	switch {
	case rounding == "":
		return a.Over(b)
	case a.IsInteger() && rounding == "floor":
		return a.Compute(flow.Quotient, b)
	case a.IsInteger():
		return a.Compute(flow.Truncate, b)
	case rounding == "floor":
		return tensor.Map(formulaOf("FloorDiv"), a, b)
	}
	return tensor.Map(formulaOf("Trunc"), c.promoted(a.Over(b)))
}

func remainder(a, b *node) *node {
	if a.IsInteger() {
		return a.Compute(flow.Remainder, b)
	}
	return tensor.Map(expr.Mod(x, y), a, b)
}

func power(a, exponent *node) *node {
	if a.IsInteger() && exponent.IsInteger() {
		return a.Compute(flow.Power, exponent)
	}
	square := expr.Mul(x, x)
	simpler := map[float64]*expr.Expr{
		-2: expr.Div(one, square), -1: expr.Div(one, x), -0.5: expr.Div(one, expr.Sqrt(x)),
		0: one, 0.5: expr.Sqrt(x), 1: x, 2: square, 3: expr.Mul(square, x),
	}
	if value, isKnown := exponent.Constant(); isKnown && simpler[value] != nil {
		return tensor.Map(simpler[value], a, exponent)
	}
	return tensor.Map(expr.Pow(x, y), a, exponent)
}

// extremeOf gives each operand half of the gradient on a tie.
func extremeOf(f flow.Function, a, b *node) *node {
	if a.IsInteger() && b.IsInteger() {
		return a.Compute(f, b)
	}
	wins := map[flow.Function]*expr.Expr{flow.Max: expr.Less(y, x), flow.Min: expr.Less(x, y)}[f]
	proxy := expr.Select(expr.Equal(x, y), expr.Mul(expr.Add(x, y), half), expr.Select(wins, x, y))
	return a.Apply(f, b).Surrogate(tensor.Map(proxy, a, b))
}

// clamp gives the gradient to a bound only beyond it. Where the bounds cross, the upper bound wins.
func clamp(c *call) *node {
	a := c.operand(0)
	bound := func(name string, f flow.Function) *node {
		if !c.has(name) {
			return c.number(tensor.Identity(f))
		}
		bound := c.cast(name, c.resultType())
		a = a.Apply(f, bound)
		return bound
	}
	least := bound("min", flow.Max)
	most := bound("max", flow.Min)
	if !c.resultType().IsFloat() {
		return a
	}

	var proxy *expr.Expr
	switch {
	case !c.has("max"):
		proxy = expr.Select(expr.Less(x, y), y, x)
	case !c.has("min"):
		proxy = expr.Select(expr.Less(z, x), z, x)
	default:
		proxy = expr.Select(expr.Less(x, y), expr.Select(expr.Less(y, z), y, zero), x)
		proxy = expr.Select(expr.Less(z, expr.Max(x, y)), z, proxy)
	}
	return a.Surrogate(tensor.Map(proxy, c.operand(0), least, most))
}
