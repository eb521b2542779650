package loops

import (
	"math"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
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

// rounder has no fraction bits. Adding it to a number leaves the nearest integer in the low bits of the sum.
func (f expFormat) rounder() float64 { return math.Ldexp(1.5, int(f.mantissaBits)) }

// reduceExponent splits x into n*ln2 + r. It returns r, and a number whose low
// bits hold n plus the given offset. It clamps x first, where a limit is finite.
func (k *kernel) reduceExponent(x Vector, lowest, highest, offset float64) (r, shifted Vector) {
	r, shifted, n := k.splitExponent(x, lowest, highest, offset)
	k.Give(n)
	return r, shifted
}

// splitExponent is reduceExponent for a caller that also needs n itself.
func (k *kernel) splitExponent(x Vector, lowest, highest, offset float64) (r, shifted, n Vector) {
	f := expFormats[k.body.Wide()]
	r = k.Take()
	shifted = k.Take()
	n = k.Take()

	// With x as the second source, a NaN survives the clamp.
	k.MoveVector(r, k.number(lowest))
	k.Apply(r, Max, r, x)
	if !math.IsInf(highest, 1) {
		k.MoveVector(n, k.number(highest))
		k.Apply(r, Min, n, r)
	}

	rounder := f.rounder() + offset
	k.MoveVector(shifted, k.number(rounder))
	k.Apply(shifted, AddProduct, r, k.number(math.Log2E))
	k.Apply(n, Sub, shifted, k.number(rounder))
	k.Apply(r, SubProduct, n, k.number(f.ln2High))
	k.Apply(r, SubProduct, n, k.number(f.ln2Low))
	return r, shifted, n
}

// polynomial emits the sum of coefficient(i) * x^(i-first), for i from first to last.
func (k *kernel) polynomial(x, sum Vector, first, last int, coefficient func(int) float64) {
	k.MoveVector(sum, k.number(coefficient(last)))
	for i := last - 1; i >= first; i-- {
		k.Apply(sum, Horner, x, k.number(coefficient(i)))
	}
}

// exp emits e^x, within 1.5 units in the last place:
//
//	n := round(x / ln2)
//	r := x - n*ln2
//	return taylor(r) * 2^n
func (k *kernel) exp(x Vector, destination func() Vector) Vector {
	f := expFormats[k.body.Wide()]
	if k.body.ISA == abi.AVX512 {
		return k.expByLdexp(x, f.highest, 2*f.exponentBias, destination)
	}
	r, shifted := k.reduceExponent(x, f.lowest, f.highest, 2*f.exponentBias)
	series := destination()
	k.polynomial(r, series, 0, f.degree, inverseFactorial)
	k.scaleInHalves(series, series, shifted, r)
	k.Give(r, shifted)
	return series
}

// expByLdexp scales with one instruction, which unlike a product takes no longer if the result underflows.
// With the offset of the other machines' code, it rounds n as they do, and so gives the same bits.
func (k *kernel) expByLdexp(x Vector, highest, offset float64, destination func() Vector) Vector {
	f := expFormats[k.body.Wide()]
	r, shifted, n := k.splitExponent(x, f.lowest, highest, offset)
	k.Give(shifted)
	series := destination()
	k.polynomial(r, series, 0, f.degree, inverseFactorial)
	k.Apply(series, Ldexp, series, n)
	k.Give(r, n)
	return series
}

// ldexp emits x * 2^n.
func (k *kernel) ldexp(x, n Vector, destination func() Vector) Vector {
	f := expFormats[k.body.Wide()]
	shifted, spare := k.Take(), k.Take()
	k.Apply(shifted, Add, n, k.number(f.rounder()+2*f.exponentBias))
	scaled := destination()
	k.scaleInHalves(scaled, x, shifted, spare)
	k.Give(shifted, spare)
	return scaled
}

// scaleInHalves emits to = x * 2^(n/2) * 2^(n - n/2). Two steps make subnormal results and overflow come out right.
// The low bits of shifted hold n plus twice the bias. It overwrites shifted and half.
func (k *kernel) scaleInHalves(to, x, shifted, half Vector) {
	k.Apply(half, ShiftRight, shifted, Immediate(1))
	k.Apply(shifted, SubBits, shifted, half)
	for _, exponent := range []Vector{half, shifted} {
		k.Apply(exponent, ShiftLeft, exponent, Immediate(expFormats[k.body.Wide()].mantissaBits))
		k.Apply(to, Mul, x, exponent)
		x = to
	}
}

// expOfNegative is exp for x <= 0, with the same bits.
// Nothing overflows, so the first step of the scaling can be in the coefficients.
func (k *kernel) expOfNegative(x Vector, destination func() Vector) Vector {
	const firstStep = 64
	f := expFormats[k.body.Wide()]
	if k.body.ISA == abi.AVX512 {
		return k.expByLdexp(x, math.Inf(1), f.exponentBias+firstStep, destination)
	}
	r, power := k.reduceExponent(x, f.lowest, math.Inf(1), f.exponentBias+firstStep)
	series := destination()
	k.polynomial(r, series, 0, f.degree, func(i int) float64 { return math.Ldexp(inverseFactorial(i), -firstStep) })
	k.Apply(power, ShiftLeft, power, Immediate(f.mantissaBits))
	k.Apply(series, Mul, series, power)
	k.Give(r, power)
	return series
}

// expm1 emits e^x - 1 for x <= 0, as 2^n * (taylor(r) - 1) + (2^n - 1).
func (k *kernel) expm1(x Vector, destination func() Vector) Vector {
	const roundsToMinusOne = -40
	f := expFormats[k.body.Wide()]
	r, power := k.reduceExponent(x, roundsToMinusOne, f.highest, f.exponentBias)
	series := destination()
	k.polynomial(r, series, 1, f.degree+1, inverseFactorial)
	k.Apply(series, Mul, series, r)
	k.Apply(power, ShiftLeft, power, Immediate(f.mantissaBits))
	k.Apply(r, Sub, power, k.number(1))
	k.Apply(series, Horner, power, r)
	k.Give(r, power)
	return series
}

func inverseFactorial(n int) float64 {
	factorial := 1.0
	for i := 2; i <= n; i++ {
		factorial *= float64(i)
	}
	return 1 / factorial
}
