package series

import (
	"math"
	"math/big"
	"sync"

	"github.com/edgewise/edgewise/internal/core/expr"
)

// Taylor's series serves below erfNear, and from erfFar on erf rounds to 1.
const erfNear, erfFar = 1, 6

// erf is 1 - e^(-x²) g between them. g is smooth in (x - 2.5) / (x + 2.5), which stays within ±3/7.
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
	false: sync.OnceValue(func() []float64 { return interpolate(7, 3.0/7, scaledTail) }),
	true:  sync.OnceValue(func() []float64 { return interpolate(16, 3.0/7, scaledTail) }),
}

// number has digits enough that the coefficients come out the same on every machine.
func number(x float64) *big.Float { return big.NewFloat(x).SetPrec(200) }

// scaledTail is g, which is e^(x²) erfc(x), by Laplace's continued fraction.
func scaledTail(t float64) *big.Float {
	const depth = 1000
	x := number(erfCentre * (1 + t))
	x.Quo(x, number(1-t))
	fraction := number(0).Set(x)
	for n := float64(depth); n > 0; n-- {
		fraction.Add(x, fraction.Quo(number(n/2), fraction))
	}
	return fraction.Quo(number(1/math.SqrtPi), fraction)
}

// interpolate returns the polynomial that meets f at so many of Chebyshev's points within ±reach.
func interpolate(count int, reach float64, f func(float64) *big.Float) (coefficients []float64) {
	const grid = 1024
	points, terms := make([]float64, count), make([]*big.Float, count)
	for i := range points {
		points[i] = math.Round(grid*reach*math.Cos(math.Pi*(float64(i)+0.5)/float64(count))) / grid
		terms[i] = f(points[i])
	}
	// Newton's divided differences, and then his form multiplied out.
	for order := 1; order < count; order++ {
		for i := count - 1; i >= order; i-- {
			terms[i].Quo(terms[i].Sub(terms[i], terms[i-1]), number(points[i]-points[i-order]))
		}
	}
	for first := count - 2; first >= 0; first-- {
		for i := first; i < count-1; i++ {
			terms[i].Sub(terms[i], number(0).Mul(number(points[first]), terms[i+1]))
		}
	}
	for _, term := range terms {
		c, _ := term.Float64() // The nearest is what is wanted.
		coefficients = append(coefficients, c)
	}
	return coefficients
}
