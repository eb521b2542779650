package tests

import (
	"flag"
	"math"
	"testing"
	"unsafe"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/runtime"
	"github.com/edgewise/edgewise/tests/conformance"
	"github.com/edgewise/edgewise/tests/reference"
)

var (
	binaryOps = map[string]func(lhs, rhs edgewise.Operand) edgewise.Message{
		"add": edgewise.Add, "sub": edgewise.Sub, "mul": edgewise.Mul, "div": edgewise.Div, "dot": edgewise.Dot,
	}
)

// fataler is what testing.T and rapid.T have in common.
type fataler interface {
	Helper()
	Fatalf(format string, args ...any)
}

// must is for set-up that cannot fail unless the test is wrong.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t fataler, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// onBothPaths runs the test on the portable kernels and on the vector ones, in each set that the CPU has.
func onBothPaths(t *testing.T, test func(t *testing.T)) {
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

func raw(a *ndarray.Array) *strided.Array { return (*strided.Array)(a) }

func expect(t fataler, name string, got *ndarray.Array, want reference.Tensor) {
	t.Helper()
	if err := conformance.Mismatch(got, want, conformance.ShortSum); err != nil {
		t.Fatalf("%s in %v: %v", name, got.DType(), err)
	}
}

func expectSameBits(t fataler, name string, got, want []float64) {
	t.Helper()
	for i := range want {
		if math.Float64bits(got[i]) != math.Float64bits(want[i]) {
			t.Fatalf("%s: element %d is %v, want exactly %v", name, i, got[i], want[i])
		}
	}
}

// setFlag changes a flag's default, leaving a value from the command line as it is.
func setFlag(t *testing.T, name, value string) {
	given := false
	flag.Visit(func(f *flag.Flag) { given = given || f.Name == name })
	if !given {
		check(t, flag.Set(name, value))
	}
}

// bitsOf returns the memory of a contiguous array.
func bitsOf(a *ndarray.Array) []byte {
	return unsafe.Slice((*byte)(raw(a).Base()), a.Size()*a.DType().Size())
}
