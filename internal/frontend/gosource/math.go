package gosource

import (
	"go/ast"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/frontend/einsum"
)

var (
	mathUnary = map[string]unary{
		"Abs": expr.Abs, "Sqrt": root, "Exp": expr.Exp, "Expm1": expr.FullExpm1, "Log": logarithm, "Log1p": log1p, "Tanh": expr.Tanh,
		"Sin": expr.Sin, "Cos": expr.Cos, "Erf": expr.Erf, "Acosh": acosh, "Floor": expr.Floor, "Round": expr.Round,
		"Exp2": expr.Exp2, "Log2": expr.Log2, "Log10": expr.Log10, "Erfc": expr.Erfc,
	}
	mathBinary = map[string]binary{"Max": greatest, "Min": least, "Hypot": hypot, "Atan2": expr.Atan2, "Pow": power}
)

// math returns the results of a function of that package.
func (in *interpreter) math(name string, e *ast.CallExpr, st *state) ([]*expr.Expr, error) {
	args, err := in.numbers(e.Args, st)
	if err != nil {
		return nil, err
	}
	if f, known := mathUnary[name]; known {
		return []*expr.Expr{f.of(args[0])}, nil
	}
	if f, known := mathBinary[name]; known && len(args) == 2 {
		return []*expr.Expr{f.of(args[0], args[1])}, nil
	}
	switch {
	case name == "Sincos":
		return []*expr.Expr{mathUnary["Sin"].of(args[0]), mathUnary["Cos"].of(args[0])}, nil
	case name == "Inf" && isConst(args[0]):
		return []*expr.Expr{expr.Const(math.Inf(int(args[0].Value)))}, nil
	}
	names := slices.AppendSeq(slices.AppendSeq([]string{"Inf", "Sincos"}, maps.Keys(mathUnary)), maps.Keys(mathBinary))
	slices.Sort(names)
	return nil, in.fault(e.Pos(), "math."+name+" is not supported here", "use "+strings.Join(names, ", "))
}

// exponentBesideOne returns x if the sum is 1 + e^x, and otherwise nil.
func exponentBesideOne(sum *expr.Expr) *expr.Expr {
	sum = einsum.WithoutZeros(sum)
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
	if power := einsum.WithoutZeros(x); power.Op == expr.OpExp {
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
	return einsum.MultiplyOut(expr.Pow(x, exponent))
}
