package avo

import (
	"math"

	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/edgewise/edgewise/internal/dtype"
)

// expFormat holds what exp needs to know about a float type.
type expFormat struct {
	mantissaBits uint8
	exponentBias float64
	// Outside these limits the result is 0 or +Inf.
	lowest, highest float64
	// ln2 is split in two, so that n*ln2High is exact.
	ln2High, ln2Low float64
	// degree makes the first term left out of the series under a tenth of a unit in the last place.
	degree int
}

const (
	ln2High32 = 0x1.62ep-1
	ln2High64 = 0x1.62e42feep-1
)

var expFormats = map[dtype.Type]expFormat{
	dtype.F32: {23, 127, -105, 89, ln2High32, math.Ln2 - ln2High32, 7},
	dtype.F64: {52, 1023, -746, 710, ln2High64, math.Ln2 - ln2High64, 13},
}

// reduceExponent splits x into n*ln2 + r. It returns r, and a number whose low
// bits hold n plus the given offset.
func (k *kernel) reduceExponent(x reg.VecPhysical, lowest, offset float64) (r, shifted reg.VecPhysical) {
	f, ops := expFormats[k.body.Wide()], k.float
	r, shifted, n := k.vectors.take(), k.vectors.take(), k.vectors.take()

	// With x as the second source, a NaN survives the clamp.
	k.VMOVUPS(k.number(lowest), r)
	ops.max(x, r, r)
	k.VMOVUPS(k.number(f.highest), n)
	ops.min(r, n, r)

	// A sum this large has no fraction bits, so adding rounds.
	rounder := math.Ldexp(1.5, int(f.mantissaBits)) + offset
	k.VMOVUPS(k.number(rounder), shifted)
	ops.addProduct(k.number(math.Log2E), r, shifted)
	ops.sub(k.number(rounder), shifted, n)
	ops.subProduct(k.number(f.ln2High), n, r)
	ops.subProduct(k.number(f.ln2Low), n, r)
	k.vectors.give(n)
	return r, shifted
}

// polynomial emits the sum of coefficient(i) * x^(i-first), for i from first to last.
func (k *kernel) polynomial(x, sum reg.VecPhysical, first, last int, coefficient func(int) float64) {
	k.VMOVUPS(k.number(coefficient(last)), sum)
	for i := last - 1; i >= first; i-- {
		k.float.horner(k.number(coefficient(i)), x, sum)
	}
}

// exp emits e^x, within 1.5 units in the last place:
//
//	n := round(x / ln2)
//	r := x - n*ln2
//	return taylor(r) * 2^(n/2) * 2^(n - n/2)
//
// Scaling in two steps makes subnormal results and overflow come out right.
func (k *kernel) exp(x reg.VecPhysical, destination func() reg.VecPhysical) reg.VecPhysical {
	f, ops := expFormats[k.body.Wide()], k.float
	r, shifted := k.reduceExponent(x, f.lowest, 2*f.exponentBias)
	series := destination()
	k.polynomial(r, series, 0, f.degree, inverseFactorial)

	half := r
	ops.shiftRight(operand.U8(1), shifted, half)
	ops.subInt(half, shifted, shifted)
	for _, exponent := range []reg.VecPhysical{half, shifted} {
		ops.shiftLeft(operand.U8(f.mantissaBits), exponent, exponent)
		ops.mul(exponent, series, series)
	}
	k.vectors.give(r, shifted)
	return series
}

// expm1 emits e^x - 1 for x <= 0, as 2^n * (taylor(r) - 1) + (2^n - 1).
func (k *kernel) expm1(x reg.VecPhysical, destination func() reg.VecPhysical) reg.VecPhysical {
	const roundsToMinusOne = -40
	f, ops := expFormats[k.body.Wide()], k.float
	r, power := k.reduceExponent(x, roundsToMinusOne, f.exponentBias)
	series := destination()
	k.polynomial(r, series, 1, f.degree+1, inverseFactorial)
	ops.mul(r, series, series)
	ops.shiftLeft(operand.U8(f.mantissaBits), power, power)
	ops.sub(k.number(1), power, r)
	ops.horner(r, power, series)
	k.vectors.give(r, power)
	return series
}

func inverseFactorial(n int) float64 {
	factorial := 1.0
	for i := 2; i <= n; i++ {
		factorial *= float64(i)
	}
	return 1 / factorial
}
