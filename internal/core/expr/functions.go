package expr

import "math"

// This file has the functions of package math. Portable code calls them, and package series expands them for vectors.

// Sin is the sine.
func Sin(a *Expr) *Expr { return node(OpSin, a) }

// Cos is the cosine.
func Cos(a *Expr) *Expr { return node(OpCos, a) }

// Log1p is the logarithm of 1 + a, accurate near zero.
func Log1p(a *Expr) *Expr { return node(OpLog1p, a) }

// FullExpm1 is Expm1 for any a.
func FullExpm1(a *Expr) *Expr { return node(OpFullExpm1, a) }

// Log2 is the binary logarithm. It is exact at powers of two.
func Log2(a *Expr) *Expr { return node(OpLog2, a) }

// Log10 is the decimal logarithm. It is exact at the powers of ten that the type holds.
func Log10(a *Expr) *Expr { return node(OpLog10, a) }

// Exp2 is 2 to the power a. It is exact at integers.
func Exp2(a *Expr) *Expr { return node(OpExp2, a) }

// Erf is the error function.
func Erf(a *Expr) *Expr { return node(OpErf, a) }

// Erfc is 1 - Erf(a), accurate for a large a.
func Erfc(a *Expr) *Expr { return node(OpErfc, a) }

// Atan2 is the angle of the point (x, y).
func Atan2(y, x *Expr) *Expr { return node(OpAtan2, y, x) }

// Acosh is the inverse of the hyperbolic cosine.
func Acosh(a *Expr) *Expr { return node(OpAcosh, a) }

// Round is the nearest integer, away from zero on a tie.
func Round(a *Expr) *Expr { return node(OpRound, a) }

// Pow is a to the power b.
func Pow(a, b *Expr) *Expr { return node(OpPow, a, b) }

// Floor is the greatest integer up to a. Machines have an instruction for it.
func Floor(a *Expr) *Expr { return node(OpFloor, a) }

// Softplus is the logarithm of 1 + e^a. Emitters need it lowered.
func Softplus(a *Expr) *Expr { return node(OpSoftplus, a) }

// GELU is a times the chance that a standard normal number lies below it.
func GELU(a *Expr) *Expr {
	return Mul(Mul(a, Const(0.5)), Add(Erf(Mul(a, Const(math.Sqrt2/2))), Const(1)))
}

// Only the expansions of series have the following nodes, which have no derivatives.

// CopySign is the magnitude of a with the sign of b.
func CopySign(a, b *Expr) *Expr { return node(OpCopySign, a, b) }

// AddProduct is sum + a*b, rounded once.
func AddProduct(sum, a, b *Expr) *Expr { return node(OpAddProduct, sum, a, b) }

// Mantissa is the m between √½ and √2 for which a = m * 2^n, if a is positive and normal. It is finite for any a.
func Mantissa(a *Expr) *Expr { return node(OpMantissa, a) }

// Exponent is the n of [Mantissa]. It is finite for any a too.
func Exponent(a *Expr) *Expr { return node(OpExponent, a) }

// Ldexp is a * 2^n, for an integer n of less than twice the type's range of exponents.
func Ldexp(a, n *Expr) *Expr { return node(OpLdexp, a, n) }

// Polynomial has the given coefficients, from the constant term on.
func Polynomial(x *Expr, coefficients []float64) *Expr {
	args := []*Expr{x}
	for _, c := range coefficients {
		args = append(args, Const(c))
	}
	return node(OpPolynomial, args...)
}

// functionSeeds is argumentSeeds for the nodes of this file.
func functionSeeds(e *Expr, s seed) []seed {
	one := Const(1)
	x := e.Args[0]
	switch e.Op {
	case OpSin:
		return []seed{s.by(Mul, Cos(x))}
	case OpCos:
		return []seed{s.by(Mul, Sin(x)).negated()}
	case OpLog1p:
		return []seed{s.by(Div, Add(x, one))}
	case OpFullExpm1:
		return []seed{s.by(Mul, Exp(x))}
	case OpLog2:
		return []seed{s.by(Div, Mul(x, Const(math.Ln2)))}
	case OpLog10:
		// The product of x and ln 10 could overflow.
		return []seed{s.by(Mul, Div(Const(math.Log10E), x))}
	case OpExp2:
		return []seed{s.by(Mul, Mul(e, Const(math.Ln2)))}
	case OpErf:
		return []seed{s.by(Mul, erfSlope(x))}
	case OpErfc:
		return []seed{s.by(Mul, erfSlope(x)).negated()}
	case OpAtan2:
		radius := Hypot(x, e.Args[1])
		scaled := s.by(Div, radius)
		return []seed{scaled.by(Mul, Div(e.Args[1], radius)), scaled.by(Mul, Div(x, radius)).negated()}
	case OpAcosh:
		return []seed{s.by(Div, Mul(Sqrt(Sub(x, one)), Sqrt(Add(x, one))))}
	case OpFloor, OpRound:
		return []seed{{}}
	case OpPow:
		return powerSeeds(e, s)
	case OpSoftplus:
		return []seed{s.by(Mul, Sigmoid(x))}
	default:
		return nil
	}
}

func erfSlope(x *Expr) *Expr { return Mul(Exp(Neg(Mul(x, x))), Const(2/math.SqrtPi)) }

// powerSeeds gives the base no slope where the exponent is 0, and leaves that of the exponent to exponentSeed.
func powerSeeds(e *Expr, s seed) []seed {
	zero := Const(0)
	one := Const(1)
	base := e.Args[0]
	exponent := e.Args[1]
	seeds := make([]seed, 2)
	if exponent.Op == OpConst {
		seeds[0] = s.by(Mul, Mul(Pow(base, Const(exponent.Value-1)), exponent))
	} else {
		seeds[0] = s.where(Equal(exponent, zero), false).by(Mul, Mul(Pow(base, Sub(exponent, one)), exponent))
	}
	seeds[1] = exponentSeed(e, s)
	return seeds
}

// exponentSeed follows PyTorch: the slope is 0 where the base is 0 and the exponent is not negative.
func exponentSeed(e *Expr, s seed) seed {
	zero := Const(0)
	base := e.Args[0]
	exponent := e.Args[1]
	if base.Op != OpConst {
		// The sum is 0 only if both the base and the negative part of the exponent are.
		isFlat := Equal(Sub(Abs(base), Min(exponent, zero)), zero)
		return s.where(isFlat, false).by(Mul, Mul(e, Log(base)))
	}
	if base.Value == 0 {
		s = s.where(Equal(Min(exponent, zero), zero), false)
	}
	return s.by(Mul, Mul(e, Const(math.Log(base.Value))))
}
