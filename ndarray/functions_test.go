package ndarray

import (
	"math"
	"slices"
	"testing"

	"github.com/edgewise/edgewise/internal/testutil/exact"
)

// expectSigns compares those of zeros too.
func expectSigns(t *testing.T, name string, got *Array, exact func(i int) float64) {
	t.Helper()
	for i, x := range floats(got) {
		if want := exact(i); !math.IsNaN(want) && math.Signbit(x) != math.Signbit(want) {
			t.Fatalf("%s in %v: element %d is %v, want %v", name, got.DType(), i, x, want)
		}
	}
}

func TestFunctionsOfPackageMath(t *testing.T) {
	onEveryPath(t, func(t *testing.T) {
		for _, data := range []DType{F32, F64} {
			a := hardNumbers(data)
			x := floats(a)
			for _, c := range []struct {
				name  string
				f     func(*Array) (*Array, error)
				exact func(float64) float64
				ulps  float64
			}{
				{"Abs", (*Array).Abs, math.Abs, 0}, {"Floor", (*Array).Floor, math.Floor, 0}, {"Round", (*Array).Round, math.Round, 0},
				{"Log1p", (*Array).Log1p, math.Log1p, 4}, {"Expm1", (*Array).Expm1, math.Expm1, 4},
				{"Erf", (*Array).Erf, math.Erf, 4}, {"Acosh", (*Array).Acosh, math.Acosh, 4},
				{"Softplus", (*Array).Softplus, func(x float64) float64 { return max(x, 0) + math.Log1p(math.Exp(-math.Abs(x))) }, 4},
			} {
				exact := func(i int) float64 { return c.exact(x[i]) }
				expectWithin(t, c.name, must(c.f(a)), c.ulps, exact)
				expectSigns(t, c.name, must(c.f(a)), exact)
			}
			halves := must(must(From([]float64{-2.5, -0.5, 0.5, 1.5, 0.49999997, 8388607.5})).Convert(data))
			if got := floats(must(halves.Round())); !slices.Equal(got, []float64{-3, -1, 1, 2, 0, 8388608}) {
				t.Errorf("halves round to %v", got)
			}
			for shift := range 7 {
				y := slices.Concat(x[shift:7], x[:shift], x[8+shift:], x[7:8+shift])
				exact := func(i int) float64 { return math.Copysign(math.Atan2(x[i], y[i]), x[i]) }
				angles := must(a.Atan2(must(must(From(y)).Convert(data))))
				expectWithin(t, "Atan2", angles, 4, exact)
				expectSigns(t, "Atan2", angles, exact)
			}
		}
	})
}

func TestSineAndCosine(t *testing.T) {
	for _, data := range []DType{F32, F64} {
		// The scales are those of ordinary angles, of Unix times in seconds and in nanoseconds, and of far more.
		scales := must(must(From([]float64{10, 1e5, 1.7e9, 1.7e18, 1e38})).Convert(data))
		a := must(random(data, 2, 101, 5).Mul(scales))
		x := floats(a)
		onEveryPath(t, func(t *testing.T) {
			expectWithin(t, "Sin", must(a.Sin()), 4, func(i int) float64 { return exact.Float64(exact.Sin(x[i])) })
			expectWithin(t, "Cos", must(a.Cos()), 4, func(i int) float64 { return exact.Float64(exact.Cos(x[i])) })
		})
	}
}

func TestPow(t *testing.T) {
	special := []float64{0, math.Copysign(0, -1), 1, -1, 0.5, -0.5, 2, -2, 3, -3, 1.5, math.Inf(1), math.Inf(-1), math.NaN()}
	var bases, exponents []float64
	for _, base := range special {
		bases, exponents = append(bases, slices.Repeat([]float64{base}, len(special))...), append(exponents, special...)
	}
	specials := len(bases)
	for i, u := range floats(random(F64, 3, 500)) {
		bases = append(bases, math.Exp(5*u))
		exponents = append(exponents, float64(i%97-48)/3)
	}
	onEveryPath(t, func(t *testing.T) {
		for _, data := range []DType{F32, F64} {
			a, b := must(must(From(bases)).Convert(data)), must(must(From(exponents)).Convert(data))
			x, y, powers := floats(a), floats(b), must(a.Pow(b))
			want := func(i int) float64 {
				if i < specials {
					return math.Pow(x[i], y[i])
				}
				return exact.Float64(exact.Pow(x[i], y[i]))
			}
			expectSigns(t, "Pow", powers, want)
			expectWithin(t, "Pow", powers, 4, want)
		}
	})
}

// A scalar base or exponent has loops of its own.
func TestPowOfAScalarIsExact(t *testing.T) {
	onEveryPath(t, func(t *testing.T) {
		for _, data := range []DType{F32, F64} {
			a := must(must(From([]float64{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10})).Convert(data))
			cubes, tens := must(a.Pow(Scalar(3))), must(a.Clone())
			check(t, Pow(tens, Scalar(10), a))
			expectWithin(t, "a cube", cubes, 0, func(i int) float64 { return float64(i * i * i) })
			expectWithin(t, "a power of ten", tens, 0, math.Pow10)
		}
	})
}

func TestGELU(t *testing.T) {
	onEveryPath(t, func(t *testing.T) {
		a := must(random(F32, 4, 5000).Mul(Scalar(8)))
		x := floats(a)
		for i, got := range floats(must(a.GELU())) {
			if want := x[i] * math.Erfc(-x[i]/math.Sqrt2) / 2; !(math.Abs(got-want) <= 4*0x1p-24*math.Abs(x[i])) {
				t.Fatalf("GELU(%v) is %v, want %v", x[i], got, want)
			}
		}
	})
}
