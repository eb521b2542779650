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
	f, n, s, t := k.Take(), k.Take(), k.Take(), k.Take()
	k.findExponent(x, n, f, s)
	k.Apply(f, And, f, k.integer(1<<bits-1))
	k.Apply(f, AddBits, f, k.number(math.Sqrt2/2))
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

// exponent emits expr.Exponent.
func (k *kernel) exponent(x Vector, destination func() Vector) Vector {
	f, s := k.Take(), k.Take()
	n := destination()
	k.findExponent(x, n, f, s)
	k.Give(f, s)
	return n
}

// findExponent emits the n for which m = x / 2^n lies between √½ and √2. Only n may be x.
// The mantissa field of f then holds the bits of m less those of √½. It overwrites s.
func (k *kernel) findExponent(x, n, f, s Vector) {
	format := expFormats[k.body.Wide()]
	bits := int(format.mantissaBits)

	// Subnormal numbers are scaled up first, and s holds the exponent to take off again.
	k.Apply(s, IsLess, x, k.number(math.Ldexp(1, 1-int(format.exponentBias))))
	k.Apply(f, Mul, x, k.number(math.Ldexp(1, bits)))
	k.Select(f, s, f, x)
	k.Apply(s, And, s, k.number(float64(bits)))

	// Adding the bits of 1 - √½ carries into the exponent from √2 on.
	k.Apply(f, SubBits, f, k.number(math.Sqrt2/2))
	k.Apply(f, AddBits, f, k.number(1))
	k.Apply(n, ShiftRight, f, Immediate(bits))
	k.Apply(n, Or, n, k.number(math.Ldexp(1, bits)))
	k.Apply(n, Sub, n, k.number(math.Ldexp(1, bits)+format.exponentBias))
	k.Apply(n, Sub, n, s)
}
