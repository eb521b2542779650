package aten

import (
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/elementwise"
)

// tabulated has a rule for each op that the table of element-wise functions lists.
func tabulated() family {
	rules := family{}
	for _, f := range elementwise.Functions {
		switch {
		case f.ATen == "":
		case f.Arity() == 1:
			rules[f.ATen+": self"] = unary(f.Of(x))
		case f.Parameter.Name == "":
			rules[f.ATen+": self other"] = binary(f.Of(x, y))
		default:
			rules[f.ATen+": self "+f.Parameter.Name] = func(c *call) *node {
				return tensor.Map(f.Of(x, y), c.self(), c.numberOr(f.Parameter.Name, f.Parameter.Default))
			}
		}
	}
	return rules
}

// formulaOf returns the formula of a row of the table, in the operands x and y.
func formulaOf(name string) *expr.Expr { return elementwise.Named(name).Of(x, y) }

func unary(formula *expr.Expr) lowering {
	return func(c *call) *node { return tensor.Map(formula, c.floating(c.self())) }
}

func binary(formula *expr.Expr) lowering {
	return func(c *call) *node { return tensor.Map(formula, c.operand(0), c.operand(1)) }
}

// floatsOrIntegers applies a formula to floats, and a function to integers.
func floatsOrIntegers(formula *expr.Expr, integers func(a *node) *node) lowering {
	return func(c *call) *node {
		if a := c.operand(0); a.IsInteger() {
			return integers(a)
		}
		return tensor.Map(formula, c.operand(0))
	}
}
