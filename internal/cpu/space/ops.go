// Package space holds the generator's tables, and expands them into the list
// of kernel bodies and the look-up table that leads to them.
package space

import (
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/expr"
)

// op is a message function.
type op struct {
	name    string
	message func(lhs, rhs *expr.Expr) *expr.Expr
}

// ops is the only place that knows the message functions. Kernels, gradients
// and table entries all follow from a row.
var ops = []op{
	{"copy_lhs", func(lhs, _ *expr.Expr) *expr.Expr { return lhs }},
	{"copy_rhs", func(_, rhs *expr.Expr) *expr.Expr { return rhs }},
	{"add", expr.Add},
	{"sub", expr.Sub},
	{"mul", expr.Mul},
	{"div", expr.Div},
	{"dot", dot},
}

func dot(lhs, rhs *expr.Expr) *expr.Expr { return expr.Sum(expr.Mul(lhs, rhs)) }

// operands returns the two variables of a message in the given form.
func operands(form abi.Form) (lhs, rhs *expr.Expr) {
	return input(abi.LHS, form == abi.ScalarVector), input(abi.RHS, form == abi.VectorScalar)
}

func input(role abi.Role, uniform bool) *expr.Expr { return expr.Var(string(role), uniform) }
func vector(role abi.Role) *expr.Expr              { return input(role, false) }
func scalar(role abi.Role) *expr.Expr              { return input(role, true) }

// describe reads the op's properties off its expression.
func (o op) describe() abi.Op {
	lhs, rhs := operands(abi.VectorVector)
	m := o.message(lhs, rhs)
	return abi.Op{Name: o.name, UsesLHS: m.Reads(lhs.Name), UsesRHS: m.Reads(rhs.Name), Contracts: m.Uniform}
}

// forms lists the forms that the op's runs can take in a broadcast class.
func (o op) forms(ndim abi.NDim) []abi.Form {
	if d := o.describe(); ndim == abi.NoBroadcast || !d.UsesLHS || !d.UsesRHS {
		return []abi.Form{abi.VectorVector}
	}
	return []abi.Form{abi.VectorVector, abi.VectorScalar, abi.ScalarVector}
}
