package abi

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestASumStartsAndEndsAsItsModeSays(t *testing.T) {
	const fill, old = 7, 6
	for _, c := range []struct {
		mode  Mode
		terms []float32
		want  float32
	}{
		{0, []float32{1, 2}, 3}, {Average, []float32{1, 2}, 1.5}, {Resume, []float32{1, 2}, old + 3},
		{0, nil, fill}, {Average, nil, fill}, {Resume, nil, old},
	} {
		args := &Args{Mode: c.mode, Fill64: fill}
		sum := []float32{old}
		StartSum(args, sum, len(c.terms))
		for _, term := range c.terms {
			sum[0] += term
		}
		FinishSum(args, sum, len(c.terms))
		if sum[0] != c.want {
			t.Errorf("mode %b sums %v to %v, want %v", c.mode, c.terms, sum[0], c.want)
		}
	}
}

func TestFunctionsRoundLikeThoseOfPackageMath(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	for name, c := range map[string]struct {
		got         func(float32) float32
		want        func(float64) float64
		least, most float64
	}{
		"Exp":   {Exp[float32], math.Exp, -80, 80},
		"Log":   {Log[float32], math.Log, 0, 1e6},
		"Log2":  {Log2[float32], math.Log2, 0, 1e6},
		"Log10": {Log10[float32], math.Log10, 0, 1e6},
		"Sin":   {Sin[float32], math.Sin, -1e4, 1e4},
		"Cos":   {Cos[float32], math.Cos, -1e4, 1e4},
		"Pow": {
			func(x float32) float32 { return Pow(x, -2.5) },
			func(x float64) float64 { return math.Pow(x, -2.5) }, 0, 1e3,
		},
	} {
		for range 2000 {
			x := float32(c.least + (c.most-c.least)*rng.Float64())
			if got, want := float64(c.got(x)), c.want(float64(x)); !(math.Abs(got-want) <= 0x1p-23*math.Abs(want)) {
				t.Fatalf("%s(%v) is %v, want %v", name, x, got, want)
			}
		}
	}
}

func TestSpecialValuesAreThoseOfTheVectorCode(t *testing.T) {
	negativeZero, nan, inf := math.Copysign(0, -1), math.NaN(), math.Inf(1)
	for name, c := range map[string][2]float64{
		"Greatest(-0, 0)":  {Greatest(negativeZero, 0), negativeZero},
		"Least(0, -0)":     {Least(0, negativeZero), 0},
		"Greatest(1, NaN)": {Greatest(1, nan), nan},
		"Least(NaN, 1)":    {Least(nan, 1), nan},
		"Select(NaN)":      {Select(false, nan, negativeZero), negativeZero},
		"Exp(-Inf)":        {Exp(-inf), 0},
		"Log(0)":           {Log(0.0), -inf},
		"Log10(1e15)":      {Log10(1e15), 15},
		"Mod(-7, 2)":       {Mod(-7.0, 2), 1},
		"Mod(7, -2)":       {Mod(7.0, -2), -1},
		"Pow(-2, 3)":       {Pow(-2.0, 3), -8},
		"Pow(-2, 0.5)":     {Pow(-2.0, 0.5), nan},
		"Sin(-0)":          {Sin(negativeZero), negativeZero},
		"Sin(π)":           {Sin(math.Pi), 1.2246467991473532e-16},
		"Cos(Inf)":         {Cos(inf), nan},
	} {
		got, want := c[0], c[1]
		if math.Float64bits(got) != math.Float64bits(want) && (!math.IsNaN(got) || !math.IsNaN(want)) {
			t.Errorf("%s is %v, want %v", name, got, want)
		}
	}
}
