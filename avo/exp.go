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

// exp emits e^x, within 1.5 units in the last place:
//
//	n := round(x / ln2)
//	r := x - n*ln2
//	return taylor(r) * 2^(n/2) * 2^(n - n/2)
//
// Scaling in two steps makes subnormal results and overflow come out right.
func (k *kernel) exp(x reg.VecPhysical, destination func() reg.VecPhysical) reg.VecPhysical {
	f, ops := expFormats[k.body.Wide()], k.float
	r, shifted, n := k.vectors.take(), k.vectors.take(), k.vectors.take()

	// With x as the second source, a NaN survives the clamp.
	k.VMOVUPS(k.number(f.lowest), r)
	ops.max(x, r, r)
	k.VMOVUPS(k.number(f.highest), n)
	ops.min(r, n, r)

	// The sum has no fraction bits, and its low bits hold n plus twice the bias.
	rounder := math.Ldexp(1.5, int(f.mantissaBits)) + 2*f.exponentBias
	k.VMOVUPS(k.number(rounder), shifted)
	ops.addProduct(k.number(math.Log2E), r, shifted)
	ops.sub(k.number(rounder), shifted, n)
	ops.subProduct(k.number(f.ln2High), n, r)
	ops.subProduct(k.number(f.ln2Low), n, r)

	series := destination()
	k.VMOVUPS(k.number(inverseFactorial(f.degree)), series)
	for term := f.degree - 1; term >= 0; term-- {
		ops.horner(k.number(inverseFactorial(term)), r, series)
	}

	ops.shiftRight(operand.U8(1), shifted, n)
	ops.subInt(n, shifted, shifted)
	for _, exponent := range []reg.VecPhysical{n, shifted} {
		ops.shiftLeft(operand.U8(f.mantissaBits), exponent, exponent)
		ops.mul(exponent, series, series)
	}
	k.vectors.give(r, shifted, n)
	return series
}

func inverseFactorial(n int) float64 {
	factorial := 1.0
	for i := 2; i <= n; i++ {
		factorial *= float64(i)
	}
	return 1 / factorial
}
