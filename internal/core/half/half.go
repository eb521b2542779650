// Package half converts the two 16-bit float formats to and from float32 and
// float64. Narrowing rounds to nearest even, as the vector instructions do.
package half

import "math"

// F16 is an IEEE 754 binary16 number.
type F16 uint16

// BF16 is a bfloat16 number: the upper half of a float32.
type BF16 uint16

const (
	signBit  = 1 << 31
	infinity = 0xff << 23

	// Float32 bit patterns of the limits of binary16.
	smallestNormal = (127 - 14) << 23
	overflow       = (127 + 16) << 23

	rebias = (127 - 15) << 23
)

// Float32 returns h exactly.
func (h F16) Float32() float32 {
	sign, magnitude := uint32(h&0x8000)<<16, uint32(h&0x7fff)<<13
	if h&0x7c00 == 0x7c00 {
		return math.Float32frombits(sign | infinity | magnitude)
	}
	// The product moves the exponent's bias, and normalises subnormals.
	return math.Float32frombits(sign|magnitude) * 0x1p112
}

// ToF16 rounds x to the nearest binary16.
func ToF16(x float32) F16 {
	bits := math.Float32bits(x)
	sign, magnitude := F16(bits>>16)&0x8000, bits&^signBit
	switch {
	case magnitude > infinity:
		return sign | 0x7e00 | F16(magnitude>>13)&0x3ff
	case magnitude >= overflow:
		return sign | 0x7c00
	case magnitude < smallestNormal:
		// One unit in the last place of 0.5 is the smallest subnormal, so
		// the addition does the rounding.
		return sign | F16(math.Float32bits(math.Float32frombits(magnitude)+0.5))
	}
	return sign | F16(shiftToEven(magnitude-rebias, 13))
}

// Float32 returns h exactly.
func (h BF16) Float32() float32 { return math.Float32frombits(uint32(h) << 16) }

// ToBF16 rounds x to the nearest bfloat16.
func ToBF16(x float32) BF16 {
	bits := math.Float32bits(x)
	if bits&^signBit > infinity {
		return BF16(bits>>16) | 0x40 // Rounding could carry a NaN into infinity.
	}
	return BF16(shiftToEven(bits, 16))
}

// shiftToEven returns bits / 2^n, rounded to nearest even.
func shiftToEven(bits uint32, n uint) uint32 {
	return (bits + 1<<(n-1) - 1 + bits>>n&1) >> n
}

// RoundToOdd narrows x so that rounding the result to 16 bits equals rounding
// x itself. A plain conversion would round twice.
func RoundToOdd(x float64) float32 {
	nearest := float32(x)
	if float64(nearest) == x || math.IsNaN(x) {
		return nearest
	}
	bits := math.Float32bits(nearest)
	if math.Abs(float64(nearest)) > math.Abs(x) {
		bits--
	}
	return math.Float32frombits(bits | 1)
}
