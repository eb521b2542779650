package loops

import (
	"math"

	"github.com/edgewise/edgewise/internal/core/dtype"
)

// sineFormat holds what sine needs to know about a float type.
type sineFormat struct {
	// quarterTurn adds up to π/2, closely enough for any angle up to largeAngle.
	quarterTurn [3]float64
	largeAngle  float64
	// No number of the type is closer than 2^-closestBits turns to a multiple of π/2, other than 0.
	closestBits int
	// The degrees end Taylor's series.
	sineDegree, cosineDegree int
}

const halfPiHigh32, halfPiMiddle32 = 0x1.921fb6p0, -0x1.777a5cp-25

var sineFormats = map[dtype.Type]sineFormat{
	dtype.F32: {[3]float64{halfPiHigh32, halfPiMiddle32, math.Pi/2 - halfPiHigh32 - halfPiMiddle32}, 0x1p20, 32, 9, 10},
	dtype.F64: {[3]float64{0x1.921fb54442d18p0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110}, 0x1p45, 64, 17, 16},
}

// sine emits the sine of x plus so many quarter turns. It may lose the sign of -0.
//
//	n := round(x / (π/2))
//	r := x - n*π/2
//	return [4]float{sin(r), cos(r), -sin(r), -cos(r)}[(n+quarters)&3]
func (k *kernel) sine(x Vector, quarters uint64, destination func() Vector) Vector {
	f := sineFormats[k.body.Wide()]
	r, quadrant := k.reduceAngle(x)
	if quarters != 0 {
		k.Apply(quadrant, AddBits, quadrant, k.integer(quarters))
	}

	square, series := k.Take(), k.Take()
	result := destination()
	k.Apply(square, Mul, r, r)
	k.polynomial(square, series, 1, f.sineDegree/2, sineCoefficient)
	k.Apply(result, Mul, r, square)
	k.Apply(r, AddProduct, result, series)
	k.polynomial(square, series, 0, f.cosineDegree/2, cosineCoefficient)

	isOdd := square
	k.Apply(isOdd, And, quadrant, k.integer(1))
	k.Apply(isOdd, SameBits, isOdd, k.integer(1))
	k.Select(r, isOdd, series, r)
	k.Apply(quadrant, ShiftRight, quadrant, Immediate(1))
	k.Apply(quadrant, ShiftLeft, quadrant, Immediate(8*k.body.Wide().Size()-1))
	k.Apply(result, Xor, r, quadrant)
	k.Give(r, quadrant, square, series)
	return result
}

// sineCoefficient is the coefficient of x^(2i+1) in Taylor's series.
func sineCoefficient(i int) float64 { return float64(1-i%2*2) * inverseFactorial(2*i+1) }

// cosineCoefficient is the coefficient of x^(2i).
func cosineCoefficient(i int) float64 { return float64(1-i%2*2) * inverseFactorial(2*i) }

// reduceAngle splits x into n*π/2 + r, by Cody and Waite's method unless x is large.
// It returns r, and a number whose low two bits are those of n.
func (k *kernel) reduceAngle(x Vector) (r, quadrant Vector) {
	f := sineFormats[k.body.Wide()]
	rounder := k.number(expFormats[k.body.Wide()].rounder())
	r = k.Take()
	quadrant = k.Take()
	n := k.Take()
	k.MoveVector(quadrant, rounder)
	k.Apply(quadrant, AddProduct, x, k.number(2/math.Pi))
	k.Apply(n, Sub, quadrant, rounder)
	k.Copy(r, x)
	for _, part := range f.quarterTurn {
		k.Apply(r, SubProduct, n, k.number(part))
	}

	isLarge := n
	k.Apply(isLarge, And, x, k.magnitudeBits())
	k.Apply(isLarge, Exceeds, isLarge, k.number(f.largeAngle))
	k.reduceLargeAngles(x, r, quadrant, isLarge)
	k.Give(n)
	return r, quadrant
}
