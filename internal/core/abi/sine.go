package abi

import (
	"math"
	"math/bits"
)

// TurnsPerRadian holds the binary digits of 1/(2π). The point lies after the first word.
var TurnsPerRadian = [...]uint64{
	0x0000000000000000, 0x28be60db9391054a, 0x7f09d5f47d4d3770, 0x36d8a5664f10e410, 0x7f9458eaf7aef158,
	0x6dc91b8e909374b8, 0x01924bba82746487, 0x3f877ac72c4a69cf, 0xba208d7d4baed121, 0x3a671c09ad17df90,
	0x4e64758e60d4ce7d, 0x272117e2ef7e4a0e, 0xc7fe25fff7816603, 0xfbcbc462d6829b47, 0xdb4d9fb3c9f2c26d,
	0xd3d18fd9a797fa8b, 0x5d49eeb1faf97c5e, 0xcf41ce7de294a4ba, 0x9afed7ec47e35742, 0x1580cc11bf1edaea,
}

// Sin returns the sine of x. That of package math loses its digits near the roots.
func Sin[T Wide](x T) T {
	if x == 0 {
		return x
	}
	return T(sine(float64(x), 0))
}

// Cos returns the cosine of x.
func Cos[T Wide](x T) T { return T(sine(float64(x), 1)) }

// sine returns that of x plus so many quarter turns. It sums both of Taylor's series, to have no branch to mispredict.
func sine(x float64, quarters uint64) float64 {
	quadrant, r := reduceAngle(x)
	quadrant += quarters

	r2 := r * r
	r4 := r2 * r2
	sin := 1.0/6227020800 - r2*(1.0/1307674368000) + r4*(1.0/355687428096000)
	sin = 1.0/362880 - r2*(1.0/39916800) + r4*sin
	sin = 1.0/120 - r2*(1.0/5040) + r4*sin
	sin = r + r*r2*(r2*sin-1.0/6)
	cos := 1.0/479001600 - r2*(1.0/87178291200) + r4*(1.0/20922789888000)
	cos = 1.0/40320 - r2*(1.0/3628800) + r4*cos
	cos = 1.0/24 - r2*(1.0/720) + r4*cos
	cos = 1 + (r4*cos - r2/2)
	return [4]float64{sin, cos, -sin, -cos}[quadrant&3]
}

// reduceAngle writes x as quadrant * π/2 + rest, but for whole turns. It uses Cody and Waite's method where it can.
func reduceAngle(x float64) (quadrant uint64, rest float64) {
	// These add up to π/2. The first two are so short that their products with n are exact.
	const high, middle, low = 0x1.921fb544p0, 0x1.0b4611a6p-34, math.Pi/2 - 0x1.921fb544p0 - 0x1.0b4611a6p-34
	shifted := x*(2/math.Pi) + shifter
	n := shifted - shifter
	rest = x - n*high - n*middle - n*low
	switch {
	case n*n < 0x1p40 && (rest*rest > 0x1p-60 || n == 0):
		return math.Float64bits(shifted), rest
	case math.IsNaN(x) || math.IsInf(x, 0):
		return 0, math.NaN()
	case x < 0:
		quadrant, rest = payneHanek(-x)
		return -quadrant, -rest
	default:
		return payneHanek(x)
	}
}

// payneHanek is reduceAngle for any finite x >= 1, in integer arithmetic.
func payneHanek(x float64) (quadrant uint64, rest float64) {
	const mantissaBits, bias = 52, 1023
	mantissa := math.Float64bits(x)&(1<<mantissaBits-1) | 1<<mantissaBits
	exponent := int(math.Float64bits(x)>>mantissaBits) - bias - mantissaBits

	// The digits before these three words give whole turns, and those after them are negligible.
	var digits [3]uint64
	first, shift := (exponent+64)/64, uint(exponent+64)%64
	for i := range digits {
		digits[i] = TurnsPerRadian[first+i]<<shift | TurnsPerRadian[first+i+1]>>(64-shift)
	}
	high, low := bits.Mul64(mantissa, digits[1])
	least, _ := bits.Mul64(mantissa, digits[2])
	low, carry := bits.Add64(low, least, 0)
	high += mantissa*digits[0] + carry

	// The top two bits count quarter turns. The others are a fraction of one, in two's complement.
	quadrant = (high + 1<<61) >> 62
	high, low = high<<2|low>>62, low<<2
	if int64(high) < 0 {
		return quadrant, -quartersToRadians(^high, ^low)
	}
	return quadrant, quartersToRadians(high, low)
}

// quartersToRadians multiplies a fraction of 128 bits by π/2.
func quartersToRadians(high, low uint64) float64 {
	const halfPi = 0xc90fdaa22168c235 // The point lies after the first bit.
	zeros := bits.LeadingZeros64(high)
	product, _ := bits.Mul64(high<<zeros|low>>(64-zeros), halfPi)
	return float64(product) * 0x1p-126 * float64(uint64(1)<<(63-zeros))
}
