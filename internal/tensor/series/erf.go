package series

import (
	"math"
	"math/big"
	"sync"

	"github.com/edgewise/edgewise/internal/core/expr"
)

// Taylor's series serves below erfNear, and from erfFar on erf rounds to 1.
const erfNear, erfFar = 1, 6

// erf is 1 - e^(-x²) g between those bounds. g is smooth in (x - 2.5) / (x + 2.5), which stays within ±3/7.
func (p precision) erf(x *expr.Expr) *expr.Expr {
	const scale = 2 / math.SqrtPi
	terms := alternating(p.terms(9, 17), func(n int) float64 { return scale / (factorial(n) * float64(2*n+1)) })
	size := expr.Min(expr.Abs(x), expr.Const(erfFar))
	square := expr.Mul(size, size)
	near := expr.AddProduct(size, size, expr.Polynomial(square, append([]float64{scale - 1}, terms...)))

	t := expr.Div(expr.Sub(size, expr.Const(erfCentre)), expr.Add(size, expr.Const(erfCentre)))
	far := expr.Sub(one, expr.Mul(expr.Exp(expr.Neg(square)), expr.Polynomial(t, erfTails[p]())))
	return expr.CopySign(expr.Select(expr.Less(size, expr.Const(erfNear)), near, far), x)
}

const erfCentre = 2.5

var erfTails = map[precision]func() []float64{
	false: sync.OnceValue(func() []float64 { return interpolate(7, -3.0/7, 3.0/7, erfTail) }),
	true:  sync.OnceValue(func() []float64 { return interpolate(16, -3.0/7, 3.0/7, erfTail) }),
}

// erfTail is erf's g.
func erfTail(t float64) *big.Float {
	x := number(erfCentre * (1 + t))
	return scaledErfc(x.Quo(x, number(1-t)))
}

// erfc is e^(-x²) (1 + t h) / (1 + 2x) for x >= 0. h is smooth in t = x / (x + erfcScale), and t h stays below 0.3.
func (p precision) erfc(x *expr.Expr) *expr.Expr {
	size := expr.Min(expr.Abs(x), expr.Const(p.erfcFar()))
	// The exponential would magnify the rounding of the square.
	bell := p.preciseExp(twoProduct(size, expr.Neg(size)))
	t := expr.Div(size, expr.Add(size, expr.Const(erfcScale)))
	excess := expr.Mul(t, expr.Polynomial(expr.Sub(t, half), erfcTails[p]()))
	tail := expr.Div(expr.AddProduct(bell, bell, excess), expr.AddProduct(one, size, two))
	return expr.Select(expr.Less(x, zero), expr.Sub(two, tail), tail)
}

const erfcScale = 3

// erfcFar is where erfc has come to round to 0.
func (p precision) erfcFar() float64 {
	if p {
		return 27.25
	}
	return 10.125
}

var erfcTails = map[precision]func() []float64{
	false: sync.OnceValue(precision(false).fitErfc),
	true:  sync.OnceValue(precision(true).fitErfc),
}

// fitErfc returns the coefficients of erfc's h, in powers of t - ½. Those in powers of t would cancel.
func (p precision) fitErfc() []float64 {
	farthest := p.erfcFar() / (p.erfcFar() + erfcScale)
	return interpolate(p.terms(10, 22), -0.5, farthest-0.5, func(offset float64) *big.Float {
		t := offset + 0.5
		x := number(erfcScale * t)
		x.Quo(x, number(1-t))
		h := number(1)
		h.Add(h, x).Add(h, x).Mul(h, scaledErfc(x))
		return h.Sub(h, number(1)).Quo(h, number(t))
	})
}

// scaledErfc is e^(x²) erfc(x). It uses Laplace's continued fraction, except for a small x, where that is slow.
func scaledErfc(x *big.Float) *big.Float {
	const depth = 1000
	if x.Cmp(number(1)) < 0 {
		return scaledErfcNearZero(x)
	}
	fraction := number(0).Set(x)
	for n := float64(depth); n > 0; n-- {
		fraction.Add(x, fraction.Quo(number(n/2), fraction))
	}
	return fraction.Quo(inverseSqrtPi(), fraction)
}

// scaledErfcNearZero is the sum of (-x)^n / Γ(n/2 + 1).
func scaledErfcNearZero(x *big.Float) *big.Float {
	const count = 100
	sum := number(0)
	square := number(0).Mul(x, x)
	terms := [2]*big.Float{number(1), number(-2)}
	terms[1].Mul(terms[1], x).Mul(terms[1], inverseSqrtPi())
	for n := range count {
		term := terms[n%2]
		sum.Add(sum, term)
		term.Mul(term, square).Quo(term, number(float64(n)/2+1))
	}
	return sum
}

func inverseSqrtPi() *big.Float {
	const high = 0x1.20dd750429b6dp-1
	return number(0).Add(number(high), number(1/math.SqrtPi-high))
}
