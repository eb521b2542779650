package ndarray

import (
	"testing"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/runtime"
)

var floatTypes = []DType{F32, F64, F16, BF16}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func onEveryPath(t *testing.T, test func(t *testing.T)) {
	for isa := range abi.NumISAs {
		t.Run(isa.String(), func(t *testing.T) {
			t.Setenv("EDGEWISE_ISA", isa.String())
			if _, err := runtime.Catalog(); err != nil {
				t.Skip(err)
			}
			test(t)
		})
	}
}

func floats(a *Array) []float64 { return must(Data[float64](must(a.Convert(F64)))) }

func random(t DType, seed uint64, dims ...int) *Array {
	a := must(Zeros(t, dims...))
	return must(a, a.FillUniform(seed, -1, 1))
}

// smallIntegers have sums and products that are exact in any order.
func smallIntegers(t DType, seed uint64, dims ...int) *Array {
	return must(must(must(random(F64, seed, dims...).Mul(Scalar(4))).Convert(I8)).Convert(t))
}
