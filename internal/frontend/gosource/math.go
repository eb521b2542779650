package gosource

import (
	"go/ast"
	"math"
	"slices"
	"strings"

	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/tensor/elementwise"
	"github.com/edgewise/edgewise/internal/tensor/formula"
)

// refinements replace some rows of the table of element-wise functions, by their names in package math.
// Go has no sigmoid, softplus or norm, so a marked function spells those out, and these formulas recognise them.
var refinements = map[string]*elementwise.Function{
	"Sqrt":  {Unary: root},
	"Log":   {Unary: logarithm},
	"Log1p": {Unary: log1p},
	"Acosh": {Unary: acosh},
	"Hypot": {Binary: hypot},
	"Pow":   {Binary: power},
}

// math returns the results of a call to a function of package math.
func (in *interpreter) math(name string, e *ast.CallExpr, st *state) ([]*expr.Expr, error) {
	args, err := in.numbers(e.Args, st)
	if err != nil {
		return nil, err
	}
	switch f := elementwise.InMath(name); {
	case f != nil && len(args) == f.Arity():
		return []*expr.Expr{applyMath(name, args)}, nil
	case name == "Sincos":
		return []*expr.Expr{applyMath("Sin", args), applyMath("Cos", args)}, nil
	case name == "Inf" && isConst(args[0]):
		return []*expr.Expr{expr.Const(math.Inf(int(args[0].Value)))}, nil
	}
	return nil, in.fault(e.Pos(), "math."+name+" is not supported here", "use "+strings.Join(mathNames(), ", "))
}

// applyMath builds a function's formula, and simplifies the nodes above the arguments.
func applyMath(name string, args []*expr.Expr) *expr.Expr {
	if f := refinements[name]; f != nil {
		return formula.Simplify(f.Of(args...))
	}
	var simplify func(*expr.Expr) *expr.Expr
	simplify = func(e *expr.Expr) *expr.Expr {
		if len(e.Args) == 0 || slices.ContainsFunc(args, e.Same) {
			return e
		}
		return formula.Simplify(e.Map(simplify))
	}
	return simplify(elementwise.InMath(name).Of(args...))
}

// mathNames lists the functions of package math that a marked function may call.
func mathNames() []string {
	names := []string{"Inf", "Sincos"}
	for _, f := range elementwise.Functions {
		if f.Math != "" {
			names = append(names, f.Math)
		}
	}
	slices.Sort(names)
	return names
}

// exponentBesideOne returns x if the sum is 1 + e^x, and otherwise nil.
func exponentBesideOne(sum *expr.Expr) *expr.Expr {
	sum = formula.WithoutZeros(sum)
	for i := 0; sum.Op == expr.OpAdd && i < 2; i++ {
		if power := sum.Args[i]; power.Op == expr.OpExp && sum.Args[1-i].Same(one) {
			return power.Args[0]
		}
	}
	return nil
}

// logarithm and log1p recognise a softplus, whose power could overflow.
func logarithm(x *expr.Expr) *expr.Expr {
	if exponent := exponentBesideOne(x); exponent != nil {
		return expr.Softplus(exponent)
	}
	return expr.Log(x)
}

func log1p(x *expr.Expr) *expr.Expr {
	if power := formula.WithoutZeros(x); power.Op == expr.OpExp {
		return expr.Softplus(power.Args[0])
	}
	return expr.Log1p(x)
}

// hypot and acosh are distances, and like Sqrt have the slope 0 where they are 0.
func hypot(a, b *expr.Expr) *expr.Expr {
	length := binary(expr.Hypot).of(a, b)
	return expr.Select(expr.Equal(length, zero), zero, length)
}

func acosh(x *expr.Expr) *expr.Expr {
	return expr.Select(expr.Equal(x, one), zero, unary(expr.Acosh).of(x))
}

// power leaves a negative exponent until the derivatives are taken. The derivative of
// 1/xⁿ as a quotient goes by x⁻²ⁿ, which overflows or vanishes long before the power does.
func power(x, exponent *expr.Expr) *expr.Expr {
	switch {
	case exponent.Same(expr.Const(-1)):
		return divide(one, x)
	case exponent.Value < 0:
		return expr.Pow(x, exponent)
	}
	return formula.MultiplyOut(expr.Pow(x, exponent))
}
