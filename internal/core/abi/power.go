package abi

import (
	"math"
	"unsafe"
)

// Pow returns x to the power y. The error of math.Pow grows with y.
func Pow[T Wide](x, y T) T {
	base, exponent := float64(x), float64(y)
	size := math.Abs(base)
	isFinite := size <= math.MaxFloat64 && math.Abs(exponent) <= math.MaxFloat64
	isReal := base > 0 || exponent == math.Floor(exponent)
	switch {
	case exponent == 2:
		return T(base * base)
	case !isFinite || !isReal || base == 0 || math.Abs(exponent) == 0.5:
		// Package math has the special cases, and takes a square root for ±½.
		return T(math.Pow(base, exponent))
	}
	sign := 1.0
	if base < 0 && exponent/2 != math.Floor(exponent/2) {
		sign = -1
	}
	if unsafe.Sizeof(x) == 4 {
		return T(sign * math.Exp(exponent*math.Log(size)))
	}
	return T(sign * preciseExp(preciseLog(size).times(doubleFloat{high: exponent})))
}

// doubleFloat is the unevaluated sum of two numbers, which has up to twice the digits of one.
type doubleFloat struct{ high, low float64 }

// fastTwoSum is the exact sum of a and b, if a is zero or the larger in magnitude.
func fastTwoSum(a, b float64) doubleFloat {
	sum := a + b
	return doubleFloat{sum, a - sum + b}
}

// plus requires that a is zero or the larger in magnitude.
func (a doubleFloat) plus(b doubleFloat) doubleFloat {
	sum := fastTwoSum(a.high, b.high)
	return fastTwoSum(sum.high, sum.low+a.low+b.low)
}

func (a doubleFloat) times(b doubleFloat) doubleFloat {
	// The conversion keeps Go from fusing the product into a later sum.
	product := float64(a.high * b.high)
	return doubleFloat{product, math.FMA(a.high, b.high, -product) + a.high*b.low + a.low*b.high}
}

// ln2High is so short that its product with any exponent is exact.
const ln2High, ln2Low = 0x1.62e42feep-1, math.Ln2 - 0x1.62e42feep-1

// preciseLog is the logarithm of a positive, finite x, to about 64 bits:
//
//	n*ln2 + 2s + 2s³/3 + 2s⁵/5 + ..., where x = m * 2^n and s = (m - 1) / (m + 1)
func preciseLog(x float64) doubleFloat {
	const twoThirds = 0x1.5555555555555p-1
	m, n := splitNearOne(x)
	f := m - 1
	s := doubleFloat{high: f / (m + 1)}
	s.low = math.FMA(-s.high, f, f-2*s.high) / (m + 1)

	square := s.times(s)
	tail := 0.0
	for _, c := range [...]float64{
		2.0 / 23, 2.0 / 21, 2.0 / 19, 2.0 / 17, 2.0 / 15, 2.0 / 13, 2.0 / 11, 2.0 / 9, 2.0 / 7,
	} {
		tail = (tail + c) * square.high
	}
	factor := doubleFloat{twoThirds, 2.0/3 - twoThirds}.plus(square.times(fastTwoSum(2.0/5, tail)))
	logarithm := doubleFloat{2 * s.high, 2 * s.low}.plus(s.times(square).times(factor))
	return fastTwoSum(n*ln2High, float64(n*ln2Low)).plus(logarithm)
}

// preciseExp is e^x. Its error before the last rounding is well under half an ulp, so a result that float64
// holds comes out exact.
func preciseExp(x doubleFloat) float64 {
	const outOfRange = 746
	if math.Abs(x.high) > outOfRange {
		return math.Exp(x.high)
	}
	n := math.Floor(x.high*math.Log2E + 0.5)
	r := fastTwoSum(x.high-n*ln2High, x.low-n*ln2Low)

	series := 0.0
	for _, c := range [...]float64{
		1.0 / 6227020800, 1.0 / 479001600, 1.0 / 39916800, 1.0 / 3628800, 1.0 / 362880, 1.0 / 40320,
		1.0 / 5040, 1.0 / 720, 1.0 / 120, 1.0 / 24, 1.0 / 6, 1.0 / 2,
	} {
		series = (series + c) * r.high
	}
	linear := fastTwoSum(1, r.high)
	return math.Ldexp(linear.high+(linear.low+r.low*linear.high+series*r.high), int(n))
}
