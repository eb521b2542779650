package exact

import (
	"math"
	"math/big"
)

// Sin returns the sine.
func Sin(x float64) *big.Float { return sine(x, 0) }

// Cos returns the cosine.
func Cos(x float64) *big.Float { return sine(x, 1) }

// sine returns that of x plus so many quarter turns.
func sine(x float64, quarters int64) *big.Float {
	n, _ := add(quo(long(x), halfPi()), long(math.Copysign(0.5, x))).Int(nil)
	r := shorten(sub(long(x), mul(long(0).SetInt(n), halfPi())))
	n.Add(n, big.NewInt(quarters))

	first, power := r, 1.0
	if n.Bit(0) == 1 {
		first, power = Number(1), 0
	}
	if n.Bit(1) == 1 {
		first = neg(first)
	}
	return series(first, mul(r, r), func(n float64) (above, below float64) {
		return -1, (2*n + power) * (2*n + power - 1)
	})
}

// Atan2 returns the angle of the point (x, y). It corrects that of package math by a step of Newton's method.
func Atan2(y, x float64) *big.Float {
	angle := math.Copysign(math.Atan2(y, x), y)
	sin, cos := Sin(angle), Cos(angle)
	across := sub(mul(Number(y), cos), mul(Number(x), sin))
	along := add(mul(Number(x), cos), mul(Number(y), sin))
	return add(Number(angle), quo(across, along))
}

// NearQuarterTurns returns numbers m * 2^exponent that lie very close to multiples of π/2, with m below 2^digits.
// These are the hardest to reduce. Each m is the denominator of a convergent of 2^exponent / (π/2).
func NearQuarterTurns(exponent, digits int) (numbers []float64) {
	rest := quo(long(math.Ldexp(1, exponent)), halfPi())
	previous, m := 0.0, 1.0
	for m < math.Ldexp(1, digits) {
		numbers = append(numbers, math.Ldexp(m, exponent))
		whole, _ := rest.Int(nil)
		rest = quo(long(1), sub(rest, long(0).SetInt(whole)))
		previous, m = m, math.Floor(Float64(rest))*m+previous
	}
	return numbers
}
