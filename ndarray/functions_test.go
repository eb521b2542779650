package ndarray

import (
	"math"
	"slices"
	"testing"

	"github.com/edgewise/edgewise/internal/core/abi"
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
	onEveryPath(t, func(t *testing.T) {
		for _, data := range []DType{F32, F64} {
			a := must(Concat(0, hardNumbers(data), must(random(data, 2, 20_000).Mul(Scalar(1e5)))))
			x, ulp := floats(a), map[DType]float64{F32: 0x1p-23, F64: 0x1p-52}[data]
			for i, exact := range []func(float64) float64{math.Sin, math.Cos} {
				for j, got := range floats(must([]func() (*Array, error){a.Sin, a.Cos}[i]())) {
					want := exact(x[j])
					// Package math's own results are only good to an ulp of 1, where a large number is near a root.
					bound := 4*ulp*math.Abs(want) + abi.Select(data == F64 && math.Abs(x[j]) > 1, ulp, 0)
					if math.Abs(x[j]) > 1e5 {
						bound = 4 * ulp * math.Abs(x[j])
					}
					if math.IsNaN(got) != math.IsNaN(want) || math.Abs(got-want) > bound || math.Abs(got) > 1 {
						t.Fatalf("function %d of %v in %v is %v, want %v", i, x[j], data, got, want)
					}
				}
			}
		}
	})
}

func TestPow(t *testing.T) {
	special := []float64{0, math.Copysign(0, -1), 1, -1, 0.5, -0.5, 2, -2, 3, -3, 1.5, math.Inf(1), math.Inf(-1), math.NaN()}
	var bases, exponents []float64
	for _, base := range special {
		bases, exponents = append(bases, slices.Repeat([]float64{base}, len(special))...), append(exponents, special...)
	}
	for i, u := range floats(random(F64, 3, 20_000)) {
		bases, exponents = append(bases, math.Exp(5*u)), append(exponents, float64(i%97-48)/10)
	}
	onEveryPath(t, func(t *testing.T) {
		for data, ulp := range map[DType]float64{F32: 0x1p-23, F64: 0x1p-52} {
			a, b := must(must(From(bases)).Convert(data)), must(must(From(exponents)).Convert(data))
			x, y, powers := floats(a), floats(b), must(a.Pow(b))
			expectSigns(t, "Pow", powers, func(i int) float64 { return math.Pow(x[i], y[i]) })
			for i, got := range floats(powers) {
				want := math.Pow(x[i], y[i])
				isNear := !math.IsInf(want, 0) && math.Abs(got-want) <= (4+2*math.Abs(math.Log(math.Abs(want))))*ulp*math.Abs(want)
				if got != want && !isNear && (!math.IsNaN(got) || !math.IsNaN(want)) {
					t.Fatalf("%v to the power %v in %v is %v, want %v", x[i], y[i], data, got, want)
				}
			}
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
