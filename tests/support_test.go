package tests

import (
	"cmp"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/runtime"
	"github.com/edgewise/edgewise/tests/reference"
)

var (
	floatTypes   = []ndarray.DType{ndarray.F32, ndarray.F64, ndarray.F16, ndarray.BF16}
	reducerNames = []string{"sum", "mean", "max", "min", "prod", "none"}
	targetNames  = []string{"u", "v", "e"}
	binaryOps    = map[string]func(lhs, rhs edgewise.Operand) edgewise.Message{
		"add": edgewise.Add, "sub": edgewise.Sub, "mul": edgewise.Mul, "div": edgewise.Div, "dot": edgewise.Dot,
	}
	opNames = []string{"copy_lhs", "add", "sub", "mul", "div", "dot"}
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

func setValues(a *ndarray.Array, values []float64) *ndarray.Array {
	for i, x := range values {
		strided.StoreFloat(raw(a).Element(i), dtype.Type(a.DType()), x)
	}
	return a
}

func values(a *ndarray.Array) []float64 {
	all := make([]float64, a.Size())
	for i := range all {
		if a.DType() == ndarray.I64 {
			all[i] = float64(*(*int64)(raw(a).Element(i)))
		} else {
			all[i] = strided.LoadFloat(raw(a).Element(i), dtype.Type(a.DType()))
		}
	}
	return all
}

func toArray(t ndarray.DType, x reference.Tensor) *ndarray.Array {
	return setValues(must(ndarray.Zeros(t, x.Shape...)), x.Data)
}

// dirty returns an output full of NaN, which shows any element that is read or left unwritten.
func dirty(t ndarray.DType, dims []int) *ndarray.Array {
	a := must(ndarray.Zeros(t, dims...))
	return setValues(a, slices.Repeat([]float64{math.NaN()}, a.Size()))
}

// eighths draws multiples of 1/8 with magnitudes from 0.5 to 1.5. Every dtype
// holds them exactly, and they often tie or cancel to zero.
func eighths(rng *rand.Rand, dims ...int) reference.Tensor {
	x := reference.Zeros(dims...)
	for i := range x.Data {
		x.Data[i] = float64((4+rng.IntN(9))*(1-2*rng.IntN(2))) / 8
	}
	return x
}

func seeded(seed int) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), 0)) }

// randomGraph leaves the last source and the first and last destinations without edges.
func randomGraph(rng *rand.Rand, numSrc, numDst, edges int) reference.Graph {
	g := reference.Graph{NumSrc: numSrc, NumDst: numDst}
	for range edges {
		g.Src, g.Dst = append(g.Src, rng.IntN(numSrc-1)), append(g.Dst, 1+rng.IntN(numDst-2))
	}
	return g
}

func sortedByDst(g reference.Graph) reference.Graph {
	g.Dst = slices.Sorted(slices.Values(g.Dst))
	return g
}

func toGraph(g reference.Graph, wide bool) *graph.Graph {
	var options []graph.Option
	if wide {
		options = append(options, graph.Int64Indices())
	}
	return must(graph.NewBipartite(g.NumSrc, g.NumDst, g.Src, g.Dst, options...))
}

// shortSum is how many roundings a result of a few dozen terms may be off by.
const shortSum = 32

// mismatch describes the first element that is further from the reference than
// so many roundings of the largest value in the wide type, plus one in the array's own.
func mismatch(got *ndarray.Array, want reference.Tensor, roundings float64) error {
	if !slices.Equal(got.Shape(), want.Shape) {
		return fmt.Errorf("shape is %v, want %v", got.Shape(), want.Shape)
	}
	largest := 1.0
	for _, x := range want.Data {
		if !math.IsInf(x, 0) && !math.IsNaN(x) {
			largest = max(largest, math.Abs(x))
		}
	}
	computing := cmp.Or(map[ndarray.DType]float64{ndarray.F64: 0x1p-53}[got.DType()], 0x1p-24)
	storing := map[ndarray.DType]float64{ndarray.F16: 0x1p-11, ndarray.BF16: 0x1p-8}[got.DType()]
	for i, x := range values(got) {
		y := want.Data[i]
		near := !math.IsInf(y, 0) && math.Abs(x-y) <= roundings*computing*largest+storing*math.Abs(y)
		overflowed := got.DType() == ndarray.F16 && math.Abs(y) >= 65520 && x == math.Copysign(math.Inf(1), y)
		if !near && !overflowed && x != y && (!math.IsNaN(x) || !math.IsNaN(y)) {
			return fmt.Errorf("element %d of shape %v is %v, want %v", i, want.Shape, x, y)
		}
	}
	return nil
}

func expect(t fataler, name string, got *ndarray.Array, want reference.Tensor) {
	t.Helper()
	if err := mismatch(got, want, shortSum); err != nil {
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
