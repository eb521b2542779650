package avo

import (
	"math"

	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// log emits the natural logarithm:
//
//	m, n := x / 2^n, with m between √½ and √2
//	f := m - 1
//	s := f / (2 + f)
//	return n*ln2 + f - s*(f - 2s²/3 - 2s⁴/5 - ...)
func (k *kernel) log(x reg.VecPhysical, destination func() reg.VecPhysical) reg.VecPhysical {
	format, ops := expFormats[k.body.Wide()], k.float
	bits := int(format.mantissaBits)
	f, n, s, t := k.vectors.take(), k.vectors.take(), k.vectors.take(), k.vectors.take()

	// Subnormal numbers are scaled up first, and s holds the exponent to take off again.
	ops.compare(ifLess, k.number(math.Ldexp(1, 1-int(format.exponentBias))), x, s)
	ops.mul(k.number(math.Ldexp(1, bits)), x, f)
	ops.blend(s, f, x, f)
	k.VANDPS(k.number(float64(bits)), s, s)

	// Adding the bits of 1 - √½ carries into the exponent from √2 on.
	ops.subInt(k.number(math.Sqrt2/2), f, f)
	ops.addInt(k.number(1), f, f)
	ops.shiftRight(operand.U8(bits), f, n)
	k.VORPS(k.number(math.Ldexp(1, bits)), n, n)
	ops.sub(k.number(math.Ldexp(1, bits)+format.exponentBias), n, n)
	ops.sub(s, n, n)
	k.VANDPS(k.integer(1<<bits-1), f, f)
	ops.addInt(k.number(math.Sqrt2/2), f, f)
	ops.sub(k.number(1), f, f)

	square := k.vectors.take()
	ops.add(k.number(2), f, s)
	ops.div(s, f, s)
	ops.mul(s, s, square)
	// Each term is at least 34 times smaller than the one before.
	k.polynomial(square, t, 1, bits/5+1, func(i int) float64 { return -2 / float64(2*i+1) })
	ops.horner(f, square, t)
	ops.subProduct(t, s, f)
	ops.addProduct(k.number(format.ln2Low), n, f)
	ops.addProduct(k.number(format.ln2High), n, f)

	// +Inf and NaN stay, zero gives -Inf, and a negative number gives all ones, a NaN.
	ops.compare(ifLess, k.number(math.Inf(1)), x, t)
	ops.blend(t, f, x, f)
	ops.compare(ifEqual, k.number(0), x, t)
	ops.blend(t, k.number(math.Inf(-1)), f, f)
	ops.compare(ifLess, k.number(0), x, t)
	d := destination()
	k.VORPS(t, f, d)
	k.vectors.give(f, n, s, t, square)
	return d
}
