package conformance

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/tests/reference"
)

// SetValues fills an array in row-major order, and returns it.
func SetValues(a *ndarray.Array, values []float64) *ndarray.Array {
	for i, x := range values {
		strided.StoreFloat((*strided.Array)(a).Element(i), dtype.Type(a.DType()), x)
	}
	return a
}

// Values returns an array's elements in row-major order.
func Values(a *ndarray.Array) []float64 {
	all := make([]float64, a.Size())
	for i := range all {
		if a.DType() == ndarray.I64 {
			all[i] = float64(*(*int64)((*strided.Array)(a).Element(i)))
		} else {
			all[i] = strided.LoadFloat((*strided.Array)(a).Element(i), dtype.Type(a.DType()))
		}
	}
	return all
}

// ToArray returns the tensor in the given type.
func ToArray(t ndarray.DType, x reference.Tensor) *ndarray.Array {
	return SetValues(expect.Must(ndarray.Zeros(t, x.Shape...)), x.Data)
}

// Dirty returns an output full of NaN, which shows any element that is read or left unwritten.
func Dirty(t ndarray.DType, dims []int) *ndarray.Array {
	a := expect.Must(ndarray.Zeros(t, dims...))
	return SetValues(a, slices.Repeat([]float64{math.NaN()}, a.Size()))
}

// ToGraph returns a bipartite graph, with indices of 64 bits if it is wide.
func ToGraph(g reference.Graph, wide bool) *graph.Graph {
	var options []graph.Option
	if wide {
		options = append(options, graph.Int64Indices())
	}
	return expect.Must(graph.NewBipartite(g.NumSrc, g.NumDst, g.Src, g.Dst, options...))
}

// ShortSum is how many roundings a result of a few dozen terms may be off by.
const ShortSum = 32

// Mismatch describes the first element that is further from the reference than
// so many roundings of the largest value in the wide type, plus one in the array's own.
func Mismatch(got *ndarray.Array, want reference.Tensor, roundings float64) error {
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
	for i, x := range Values(got) {
		y := want.Data[i]
		near := !math.IsInf(y, 0) && math.Abs(x-y) <= roundings*computing*largest+storing*math.Abs(y)
		overflowed := got.DType() == ndarray.F16 && math.Abs(y) >= 65520 && x == math.Copysign(math.Inf(1), y)
		if !near && !overflowed && x != y && (!math.IsNaN(x) || !math.IsNaN(y)) {
			return fmt.Errorf("element %d of shape %v is %v, want %v", i, want.Shape, x, y)
		}
	}
	return nil
}
