package abi

import "math"

// These are the portable forms of the expression nodes that Go has no operator for.

// Select returns yes if the condition holds, and otherwise no.
func Select[T Lane](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}

// Greatest is max, except that a wins a tie between zeros, as in the vector code.
func Greatest[T Wide](a, b T) T { return Select(b > a || math.IsNaN(float64(b)), b, a) }

// Least is min, except that a wins a tie between zeros, as in the vector code.
func Least[T Wide](a, b T) T { return Select(b < a || math.IsNaN(float64(b)), b, a) }

// Abs returns |x|.
func Abs[T Wide](x T) T { return T(math.Abs(float64(x))) }

// Sqrt returns the square root of x.
func Sqrt[T Wide](x T) T { return T(math.Sqrt(float64(x))) }

// Exp returns e^x.
func Exp[T Wide](x T) T { return T(math.Exp(float64(x))) }

// Expm1 returns e^x - 1.
func Expm1[T Wide](x T) T { return T(math.Expm1(float64(x))) }

// Log returns the natural logarithm of x.
func Log[T Wide](x T) T {
	// On amd64, math.Log is wrong for subnormal numbers.
	if wide := float64(x); wide > 0 && wide < 0x1p-1022 {
		return T(math.Log(wide*0x1p64) - 64*math.Ln2)
	}
	return T(math.Log(float64(x)))
}

// Mod returns the remainder of a / b, with the sign of b.
func Mod[T Wide](a, b T) T {
	switch r := T(math.Mod(float64(a), float64(b))); {
	case r == 0:
		return T(math.Copysign(0, float64(b)))
	case r < 0 != (b < 0):
		return r + b
	default:
		return r
	}
}
