package abi

import (
	"math"
	"unsafe"
)

// These are the portable forms of the expression nodes that Go has no operator for.

// Select returns yes if the condition holds, and otherwise no. It picks
// between their bits, as Go compiles that without a branch to mispredict.
func Select[T Index | Wide](condition bool, yes, no T) T {
	if unsafe.Sizeof(no) == 4 {
		bits := choose(condition, *(*uint32)(unsafe.Pointer(&yes)), *(*uint32)(unsafe.Pointer(&no)))
		return *(*T)(unsafe.Pointer(&bits))
	}
	bits := choose(condition, *(*uint64)(unsafe.Pointer(&yes)), *(*uint64)(unsafe.Pointer(&no)))
	return *(*T)(unsafe.Pointer(&bits))
}

func choose[T uint32 | uint64](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}

// Greatest is max, except that a wins a tie between zeros, as in the vector code.
func Greatest[T Wide](a, b T) T { return -Least(-a, -b) }

// Least is min likewise.
func Least[T Wide](a, b T) T {
	if least := min(a, b); least != 0 || a != 0 {
		return least
	}
	return a
}

// Abs returns |x|.
func Abs[T Wide](x T) T { return T(math.Abs(float64(x))) }

// Sqrt returns the square root of x.
func Sqrt[T Wide](x T) T { return T(math.Sqrt(float64(x))) }

// Exp returns e^x.
func Exp[T Wide](x T) T {
	if unsafe.Sizeof(x) == 4 && x > -110 && x < 90 {
		return T(shortExp(float64(x)))
	}
	// On amd64, math.Exp overflows too early.
	if x > 709 {
		return T(math.Exp(float64(x)-1) * math.E)
	}
	return T(math.Exp(float64(x)))
}

// shifter has no fraction bits. Adding it to a number leaves the nearest integer in the low bits of the sum.
const shifter = 0x1.8p52

// shortExp is good to 12 digits, which rounds to the nearest float32 all but very rarely.
func shortExp(x float64) float64 {
	shifted := x*math.Log2E + shifter
	r := x - (shifted-shifter)*math.Ln2
	r2 := r * r
	low := 1 + r + r2*(1.0/2+r*(1.0/6))
	middle := 1.0/24 + r*(1.0/120) + r2*(1.0/720+r*(1.0/5040))
	high := 1.0/40320 + r*(1.0/362880) + r2*(1.0/3628800)
	return (low + r2*r2*(middle+r2*r2*high)) * math.Float64frombits((math.Float64bits(shifted)+1023)<<52)
}

// Exp2 returns 2^x.
func Exp2[T Wide](x T) T { return T(math.Exp2(float64(x))) }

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

// Log2 returns the binary logarithm of x. That of package math cancels just above 1.
func Log2[T Wide](x T) T {
	m, n := splitNearOne(float64(x))
	return T(n + math.Log(m)*math.Log2E)
}

// Log10 returns the decimal logarithm of x. That of package math is inexact at some powers of ten.
func Log10[T Wide](x T) T {
	// The high part is so short that its product with n is exact.
	const high = 0x1.34413508p-2
	const low = math.Ln2/math.Ln10 - high
	m, n := splitNearOne(float64(x))
	return T(n*high + (n*low + math.Log(m)*math.Log10E))
}

// splitNearOne returns x as m * 2^n, with m between √½ and √2 if x is positive and finite.
func splitNearOne(x float64) (m, n float64) {
	m, exponent := math.Frexp(x)
	if m < math.Sqrt2/2 {
		return 2 * m, float64(exponent - 1)
	}
	return m, float64(exponent)
}

// Log1p returns the logarithm of 1 + x.
func Log1p[T Wide](x T) T { return T(math.Log1p(float64(x))) }

// Erf returns the error function of x.
func Erf[T Wide](x T) T { return T(math.Erf(float64(x))) }

// Erfc returns 1 - Erf(x).
func Erfc[T Wide](x T) T { return T(math.Erfc(float64(x))) }

// Acosh returns the inverse hyperbolic cosine of x.
func Acosh[T Wide](x T) T { return T(math.Acosh(float64(x))) }

// Floor returns the greatest integer up to x.
func Floor[T Wide](x T) T { return T(math.Floor(float64(x))) }

// Round returns the integer nearest to x, away from zero on a tie.
func Round[T Wide](x T) T { return T(math.Round(float64(x))) }

// Atan2 returns the angle of the point (x, y). Where y/x underflows, package math loses its sign.
func Atan2[T Wide](y, x T) T { return T(math.Copysign(math.Atan2(float64(y), float64(x)), float64(y))) }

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
