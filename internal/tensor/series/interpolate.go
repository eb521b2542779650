package series

import (
	"math"
	"math/big"
)

// number has digits enough that the coefficients come out the same on every machine.
func number(x float64) *big.Float { return big.NewFloat(x).SetPrec(200) }

// interpolate returns the polynomial that meets f at so many of Chebyshev's points between low and high.
func interpolate(count int, low, high float64, f func(float64) *big.Float) (coefficients []float64) {
	// The grid hides the last bits of math.Cos, which depend on the machine.
	const grid = 4096
	points := make([]float64, count)
	terms := make([]*big.Float, count)
	for i := range points {
		fraction := (1 + math.Cos(math.Pi*(float64(i)+0.5)/float64(count))) / 2
		points[i] = math.Round(grid*(low+(high-low)*fraction)) / grid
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
