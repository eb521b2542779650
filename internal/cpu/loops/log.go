package loops

import (
	"math"
)

// log emits the natural logarithm:
//
//	m, n := x / 2^n, with m between √½ and √2
//	f := m - 1
//	s := f / (2 + f)
//	return n*ln2 + f - s*(f - 2s²/3 - 2s⁴/5 - ...)
func (k *kernel) log(x Vector, destination func() Vector) Vector {
	format := expFormats[k.body.Wide()]
	bits := int(format.mantissaBits)
	f := k.Take()
	n := k.Take()
	s := k.Take()
	t := k.Take()

	// Subnormal numbers are scaled up first, and s holds the exponent to take off again.
	k.Apply(s, IsLess, x, k.number(math.Ldexp(1, 1-int(format.exponentBias))))
	k.Apply(f, Mul, x, k.number(math.Ldexp(1, bits)))
	k.Select(f, s, f, x)
	k.Apply(s, And, s, k.number(float64(bits)))

	k.carryFromSqrt2(f, f)
	k.exponent(n, f)
	k.Apply(n, Sub, n, s)
	k.mantissa(f, f)
	k.Apply(f, Sub, f, k.number(1))

	square := k.Take()
	k.Apply(s, Add, f, k.number(2))
	k.Apply(s, Div, f, s)
	k.Apply(square, Mul, s, s)
	// Each term is at least 34 times smaller than the one before.
	k.polynomial(square, t, 1, bits/5+1, func(i int) float64 { return -2 / float64(2*i+1) })
	k.Apply(t, Horner, square, f)
	k.Apply(f, SubProduct, s, t)
	k.Apply(f, AddProduct, n, k.number(format.ln2Low))
	k.Apply(f, AddProduct, n, k.number(format.ln2High))

	// +Inf and NaN stay, zero gives -Inf, and a negative number gives all ones, a NaN.
	k.Apply(t, IsLess, x, k.number(math.Inf(1)))
	k.Select(f, t, f, x)
	k.Apply(t, IsEqual, x, k.number(0))
	k.Select(f, t, k.number(math.Inf(-1)), f)
	k.Apply(t, IsLess, x, k.number(0))
	d := destination()
	k.Apply(d, Or, f, t)
	k.Give(f, n, s, t, square)
	return d
}

// carryFromSqrt2 adds the bits of 1 less those of √½, which raises the exponent if the mantissa is √2 or more.
func (k *kernel) carryFromSqrt2(to, x Vector) {
	k.Apply(to, AddBits, x, k.integer(k.bitsOf(1)-k.bitsOf(math.Sqrt2/2)))
}

// exponent takes the result of carryFromSqrt2, and gives its exponent as a float.
func (k *kernel) exponent(to, carried Vector) {
	f := expFormats[k.body.Wide()]
	unit := math.Ldexp(1, int(f.mantissaBits))
	k.Apply(to, ShiftRight, carried, Immediate(f.mantissaBits))
	k.Apply(to, Or, to, k.number(unit))
	k.Apply(to, Sub, to, k.number(unit+f.exponentBias))
}

// mantissa takes the result of carryFromSqrt2, and gives the mantissa between √½ and √2.
func (k *kernel) mantissa(to, carried Vector) {
	k.Apply(to, And, carried, k.integer(1<<expFormats[k.body.Wide()].mantissaBits-1))
	k.Apply(to, AddBits, to, k.number(math.Sqrt2/2))
}
