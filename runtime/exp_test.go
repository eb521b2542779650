package runtime

import (
	"math"
	"math/big"
	"testing"
	"unsafe"

	"github.com/edgewise/edgewise/generated"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
)

// expBound is the documented error of the vector exp, in units in the last place.
const expBound = 1.5

func vectorExp[T abi.Wide](isa abi.ISA, data dtype.Type, x []T) []T {
	y, shift := make([]T, len(x)), make([]T, 128)
	runMap(generated.AllHelpers[abi.ExpShifted][0].Code(data, dtype.I32, isa), unsafe.Pointer(&y[0]), len(x),
		map[abi.Role]unsafe.Pointer{abi.Value: unsafe.Pointer(&x[0]), abi.PerRow: unsafe.Pointer(&shift[0])})
	return y
}

func TestExpFloat32(t *testing.T) { inEachSet(t, checkExpFloat32) }

func checkExpFloat32(t *testing.T, isa abi.ISA) {
	// The odd step visits every exponent, both signs and NaNs.
	x := make([]float32, 1<<22)
	for i := range x {
		x[i] = math.Float32frombits(uint32(i) * 1023)
	}
	x[1], x[2] = float32(math.Inf(1)), float32(math.Inf(-1))
	worst := 0.0
	for i, got := range vectorExp(isa, dtype.F32, x) {
		want := math.Exp(float64(x[i]))
		if rounded := float32(want); math.IsNaN(want) || math.IsInf(float64(rounded), 0) {
			if bothNaN := math.IsNaN(want) && math.IsNaN(float64(got)); got != rounded && !bothNaN {
				t.Fatalf("exp(%v) is %v, want %v", x[i], got, rounded)
			}
			continue
		}
		worst = max(worst, math.Abs(float64(got)-want)/math.Ldexp(1, max(math.Ilogb(want), -126)-23))
	}
	if t.Logf("worst error: %.2f ulp", worst); worst > expBound || math.IsNaN(worst) {
		t.Errorf("the error exceeds %v ulp", expBound)
	}
}

// exactExp squares the series of x/2^16 sixteen times, with 200 bits.
func exactExp(x float64) *big.Float {
	number := func(v float64) *big.Float { return big.NewFloat(v).SetPrec(200) }
	sum, term := number(1), number(1)
	for n := 1.0; n < 16; n++ {
		sum.Add(sum, term.Quo(term.Mul(term, number(x/(1<<16))), number(n)))
	}
	for range 16 {
		sum.Mul(sum, sum)
	}
	return sum
}

func TestExpFloat64(t *testing.T) { inEachSet(t, checkExpFloat64) }

func checkExpFloat64(t *testing.T, isa abi.ISA) {
	x := make([]float64, 1<<14)
	for i := range x {
		x[i] = -750 + 1459.7*float64(i)/float64(len(x))
	}
	worst := 0.0
	for i, got := range vectorExp(isa, dtype.F64, x) {
		want := exactExp(x[i])
		scale := max(want.MantExp(nil)-1, -1022) - 52
		off, _ := want.SetMantExp(want.Sub(want, big.NewFloat(got)), -scale).Float64()
		worst = max(worst, math.Abs(off))
	}
	if t.Logf("worst error: %.2f ulp", worst); worst > expBound {
		t.Errorf("the error exceeds %v ulp", expBound)
	}

	special := make([]float64, 128)
	copy(special, []float64{math.Inf(-1), -1e300, 0, 710, math.Inf(1), math.NaN()})
	got := vectorExp(isa, dtype.F64, special)
	if got[0] != 0 || got[1] != 0 || got[2] != 1 || !math.IsInf(got[3], 1) || !math.IsInf(got[4], 1) || !math.IsNaN(got[5]) {
		t.Errorf("exp%v is %v", special[:6], got[:6])
	}
}
