// Package exact computes mathematical functions in package big, as a reference for the last bits of float64.
//
// It shares no constant and no polynomial with the kernels. Arguments must be finite, and in the function's domain.
package exact

import (
	"math"
	"math/big"
	"sync"
)

// bits is the usual precision. longBits can hold the sum of 1 and any float64, and reduce any float64 by π.
const bits, longBits = 192, 1400

// Number returns x as a big number.
func Number(x float64) *big.Float { return big.NewFloat(x).SetPrec(bits) }

func long(x float64) *big.Float { return big.NewFloat(x).SetPrec(longBits) }

func shorten(x *big.Float) *big.Float { return Number(0).Set(x) }

// These have the precision of their more precise argument.
func add(a, b *big.Float) *big.Float { return new(big.Float).Add(a, b) }
func sub(a, b *big.Float) *big.Float { return new(big.Float).Sub(a, b) }
func mul(a, b *big.Float) *big.Float { return new(big.Float).Mul(a, b) }
func quo(a, b *big.Float) *big.Float { return new(big.Float).Quo(a, b) }
func neg(a *big.Float) *big.Float    { return new(big.Float).Neg(a) }
func sqrt(a *big.Float) *big.Float   { return new(big.Float).Sqrt(a) }

// Float64 rounds x to the nearest float64.
func Float64(x *big.Float) float64 {
	nearest, _ := x.Float64()
	return nearest
}

// series adds up terms until they are negligible. Term n is the one before it times x times ratio(n), from n = 1 on.
func series(first, x *big.Float, ratio func(n float64) (above, below float64)) *big.Float {
	sum, term := new(big.Float).Set(first), new(big.Float).Set(first)
	for n := 1.0; term.Sign() != 0 && term.MantExp(nil) > sum.MantExp(nil)-int(sum.Prec()); n++ {
		above, below := ratio(n)
		term.Mul(term, x).Mul(term, big.NewFloat(above)).Quo(term, big.NewFloat(below))
		sum.Add(sum, term)
	}
	return sum
}

// oddReciprocals makes the series of the arc tangent, and of its hyperbolic twin.
func oddReciprocals(n float64) (above, below float64) { return 2*n - 1, 2*n + 1 }

func atanh(x *big.Float) *big.Float { return series(x, mul(x, x), oddReciprocals) }

var ln2 = sync.OnceValue(func() *big.Float { return mul(Number(2), atanh(quo(Number(1), Number(3)))) })

// halfPi comes from Machin's formula.
var halfPi = sync.OnceValue(func() *big.Float {
	arcCotangent := func(n float64) *big.Float {
		x := quo(long(1), long(n))
		return series(x, neg(mul(x, x)), oddReciprocals)
	}
	return sub(mul(long(8), arcCotangent(5)), mul(long(2), arcCotangent(239)))
})

func expm1NearZero(x *big.Float) *big.Float {
	return series(x, x, func(n float64) (above, below float64) { return 1, n + 1 })
}

// exp saturates far beyond the range of float64.
func exp(x *big.Float) *big.Float {
	const far = 2000
	if rough := Float64(x); math.Abs(rough) > far {
		x = Number(math.Copysign(far, rough))
	}
	n := math.Round(Float64(x) / math.Ln2)
	power := add(Number(1), expm1NearZero(sub(x, mul(Number(n), ln2()))))
	return power.SetMantExp(power, int(n))
}

func log(x *big.Float) *big.Float {
	m := new(big.Float)
	n := x.MantExp(m)
	if Float64(m) < 0.7 {
		m.SetMantExp(m, 1)
		n--
	}
	s := quo(shorten(sub(m, Number(1))), shorten(add(m, Number(1))))
	return add(mul(Number(float64(n)), ln2()), mul(Number(2), atanh(s)))
}

// Exp returns e^x.
func Exp(x float64) *big.Float { return exp(Number(x)) }

// Exp2 returns 2^x.
func Exp2(x float64) *big.Float { return Pow(2, x) }

// Expm1 returns e^x - 1.
func Expm1(x float64) *big.Float {
	if math.Abs(x) < 0.5 {
		return expm1NearZero(Number(x))
	}
	return sub(Exp(x), Number(1))
}

// Pow returns x^y. If x is negative, y must be an integer.
func Pow(x, y float64) *big.Float {
	size := exp(mul(Number(y), Log(math.Abs(x))))
	if x < 0 && math.Mod(y, 2) != 0 {
		return neg(size)
	}
	return size
}

// Log returns the natural logarithm.
func Log(x float64) *big.Float { return log(Number(x)) }

// Log2 returns the binary logarithm.
func Log2(x float64) *big.Float { return quo(Log(x), ln2()) }

// Log10 returns the decimal logarithm.
func Log10(x float64) *big.Float { return quo(Log(x), Log(10)) }

// Log1p returns the logarithm of 1 + x.
func Log1p(x float64) *big.Float { return log(add(long(1), long(x))) }

// Acosh returns the inverse hyperbolic cosine.
func Acosh(x float64) *big.Float {
	return log(add(Number(x), sqrt(sub(mul(Number(x), Number(x)), Number(1)))))
}

// Tanh returns the hyperbolic tangent.
func Tanh(x float64) *big.Float {
	const far = 100
	t := Expm1(2 * min(max(x, -far), far))
	return quo(t, add(t, Number(2)))
}

// Sigmoid returns 1 / (1 + e^-x).
func Sigmoid(x float64) *big.Float { return quo(Number(1), add(Number(1), Exp(-x))) }

// Softplus returns the logarithm of 1 + e^x.
func Softplus(x float64) *big.Float {
	return add(Number(max(x, 0)), log(add(long(1), Exp(-math.Abs(x)))))
}

// Hypot returns √(x² + y²).
func Hypot(x, y float64) *big.Float {
	return sqrt(add(mul(Number(x), Number(x)), mul(Number(y), Number(y))))
}

// Mod returns the remainder of x / y, with the sign of y. That of package math is exact.
func Mod(x, y float64) *big.Float {
	r := math.Mod(x, y)
	if r != 0 && (r < 0) != (y < 0) {
		return add(Number(r), Number(y))
	}
	return Number(math.Copysign(r, y))
}

// Erf returns the error function.
func Erf(x float64) *big.Float {
	const far = 9
	bounded := Number(min(max(x, -far), far))
	square := mul(bounded, bounded)
	sum := series(bounded, square, func(n float64) (above, below float64) { return 2, 2*n + 1 })
	return quo(mul(sum, exp(neg(square))), sqrt(quo(shorten(halfPi()), Number(2))))
}

// Erfc returns 1 - Erf(x).
func Erfc(x float64) *big.Float {
	// From here on, so many terms of the asymptotic series give over 70 bits.
	const far, terms = 7.5, 50
	if x < far {
		return sub(Number(1), Erf(x))
	}
	square := mul(Number(x), Number(x))
	sum := series(quo(Number(1), Number(x)), quo(Number(-1), square), func(n float64) (above, below float64) {
		if n > terms {
			return 0, 1
		}
		return 2*n - 1, 2
	})
	return quo(mul(sum, exp(neg(square))), sqrt(mul(shorten(halfPi()), Number(2))))
}
