package dense

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/edgewise/edgewise/generated"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
)

func newRun(t *testing.T, threads int) *Run {
	r := new(Run)
	noError(t, r.Begin(t.Context(), threads))
	return r
}

// random returns an array of small whole numbers, whose sums and products are exact.
// Its axes lie in memory in a random order, with gaps if a draw says so.
func random(rng *rand.Rand, t dtype.Type, dims ...int) *strided.Array {
	strides := make([]int, len(dims))
	size := 1 + rng.IntN(4)/3
	order := rng.Perm(len(dims))
	if rng.IntN(2) == 0 {
		slices.Sort(order)
	}
	for _, axis := range slices.Backward(order) {
		strides[axis] = size
		size *= max(dims[axis], 1)
	}
	memory := zeros(t, size)
	for i := range size {
		StoreNumber(memory.Element(i), t, float64(rng.IntN(9)-4))
	}
	return memory.View(0, dims, strides)
}

// at returns an element of an array of floats, which broadcasts to the place.
func at(a *strided.Array, place ...int) float64 {
	offset := 0
	for axis, i := range place {
		offset += i * a.BroadcastStride(axis, len(place))
	}
	return strided.LoadFloat(unsafe.Add(a.Base(), offset*a.Type().Size()), a.Type())
}

// check compares each element of an array of three axes.
func check(t *testing.T, name string, got *strided.Array, tolerance float64, want func(i, j, k int) float64) {
	t.Helper()
	dims := got.Dims()
	for n := range got.Size() {
		i, j, k := n/dims[2]/dims[1], n/dims[2]%dims[1], n%dims[2]
		if x, y := at(got, i, j, k), want(i, j, k); !(math.Abs(x-y) <= tolerance) {
			t.Fatalf("%s of %v%v, strides %v: element (%d, %d, %d) is %v, want %v",
				name, got.Type(), dims, got.Strides(), i, j, k, x, y)
		}
	}
}

func TestMapsBroadcastInAnyLayout(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	r := newRun(t, 2)
	for n := range 120 {
		data := dtype.Floats[n%len(dtype.Floats)]
		dims := []int{1 + rng.IntN(3), rng.IntN(9), 1 + rng.IntN(300)}
		operand := func() *strided.Array {
			own := slices.Clone(dims[rng.IntN(3):])
			if rng.IntN(2) == 0 {
				own[rng.IntN(len(own))] = 1
			}
			return random(rng, data, own...)
		}
		x, y, dst := operand(), operand(), random(rng, data, dims...)
		noError(t, r.Map(&generated.ArraySub, dst, [2]float64{}, Input{Array: x}, Input{Array: y}))
		check(t, "x - y", dst, 0, func(i, j, k int) float64 { return at(x, i, j, k) - at(y, i, j, k) })

		noError(t, r.Where(dst, x, Input{Array: y}, Input{Number: 9}))
		check(t, "where", dst, 0, func(i, j, k int) float64 {
			return abi.Select(at(x, i, j, k) != 0, at(y, i, j, k), 9)
		})
	}
}

func TestCopiesConvertThroughEveryType(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	r := newRun(t, 2)
	for _, middle := range []dtype.Type{dtype.F16, dtype.BF16, dtype.F64, dtype.I8, dtype.I64, dtype.U16, dtype.Bool} {
		x, dst := random(rng, dtype.F32, 2, 3, 700), random(rng, dtype.F32, 2, 3, 700)
		between := random(rng, middle, 2, 3, 700)
		noError(t, r.Copy(between, Input{Array: x}))
		noError(t, r.Copy(dst, Input{Array: between}))
		check(t, "a copy through "+middle.String(), dst, 0, func(i, j, k int) float64 {
			switch value := at(x, i, j, k); middle {
			case dtype.U16:
				return max(value, 0)
			case dtype.Bool:
				return min(math.Abs(value), 1)
			default:
				return value
			}
		})
	}
}

func TestIntegersSaturateAndDivideDownwards(t *testing.T) {
	for x, want := range map[float64]int8{300: 127, -300: -128, -2.9: -2, math.Inf(1): 127, math.NaN(): 0} {
		if got := saturate[int8](x); got != want {
			t.Errorf("%v becomes %d, want %d", x, got, want)
		}
	}
	for _, c := range [][4]int32{{7, 2, 3, 1}, {-7, 2, -4, 1}, {7, -2, -4, -1}, {-6, 2, -3, 0}} {
		if quotient, remainder := floorDivide(c[0], c[1]); quotient != c[2] || remainder != c[3] {
			t.Errorf("%d / %d is %d, and leaves %d", c[0], c[1], quotient, remainder)
		}
	}
	if !Holds(dtype.U8, 255) || Holds(dtype.U8, 256) || Holds(dtype.I32, 0.5) || Holds(dtype.I64, 1<<63) {
		t.Error("Holds is wrong at the edge of a type")
	}
}

// The longest axis takes a tree of passes.
func TestReductionsMatchPlainLoops(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 3))
	r := newRun(t, 2)
	for n, dims := range [][]int{{3, 5, 1}, {2, 2500, 1}, {1, 1100, 19}, {4, 7, 300}, {5, 1, 3}} {
		x := random(rng, []dtype.Type{dtype.F32, dtype.F64}[n%2], dims...)
		lane := func(i, k int) (values []float64, sum float64) {
			for j := range dims[1] {
				values = append(values, at(x, i, j, k))
				sum += at(x, i, j, k)
			}
			return values, sum
		}
		for reducer, want := range map[Reducer]func(values []float64, sum float64) float64{
			Sum:  func(_ []float64, sum float64) float64 { return sum },
			Mean: func(values []float64, sum float64) float64 { return sum / float64(len(values)) },
			Max:  func(values []float64, _ float64) float64 { return slices.Max(values) },
			ArgMax: func(values []float64, _ float64) float64 {
				return float64(slices.Index(values, slices.Max(values)))
			},
		} {
			dst := random(rng, dtype.F64, dims[0], 1, dims[2])
			noError(t, r.Reduce(reducer, dst, x, 1))
			check(t, fmt.Sprint("reducer ", reducer), dst, 1e-6, func(i, _, k int) float64 { return want(lane(i, k)) })
		}
	}
}

func TestSoftmaxMatchesPlainLoops(t *testing.T) {
	const length = 13
	rng := rand.New(rand.NewPCG(4, 4))
	x, dst := random(rng, dtype.F32, 3, length, 5), random(rng, dtype.F32, 3, length, 5)
	weight := func(i, j, k int) float64 {
		total := 0.0
		for other := range length {
			total += math.Exp(at(x, i, other, k))
		}
		return math.Exp(at(x, i, j, k)) / total
	}
	r := newRun(t, 1)
	noError(t, r.Softmax(dst, x, 1, false))
	check(t, "softmax", dst, 1e-6, weight)
	noError(t, r.Softmax(dst, x, 1, true))
	check(t, "its logarithm", dst, 2e-6, func(i, j, k int) float64 { return math.Log(weight(i, j, k)) })
}

// The sizes reach the edges of tiles and of blocks, batches, a depth in parts, and no depth.
func TestMatMulMatchesPlainLoopsInAnyLayout(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 5))
	r := newRun(t, 2)
	sizes := [][4]int{{1, 1, 1, 1}, {3, 7, 5, 17}, {1, 49, 260, 9}, {1, 13, 6, 270}, {1, 5, 2100, 3}, {2, 4, 0, 4}}
	for n := range 6 * len(sizes) {
		size := sizes[n%len(sizes)]
		batches, rows, depth, columns := size[0], size[1], size[2], size[3]
		data := []dtype.Type{dtype.F32, dtype.F64}[rng.IntN(2)]
		a, b := random(rng, data, batches, rows, depth), random(rng, data, depth, columns)
		dst := random(rng, data, batches, rows, columns)
		noError(t, r.MatMul(dst, a, b))
		check(t, "a·b", dst, 0, func(batch, i, j int) (sum float64) {
			for k := range depth {
				sum += at(a, batch, i, k) * at(b, k, j)
			}
			return sum
		})
	}
}

func TestMatMulHasTheSameBitsOnAnyThreadsAndAllocatesNothing(t *testing.T) {
	rng := rand.New(rand.NewPCG(6, 6))
	a, b := random(rng, dtype.F32, 60, 3000), random(rng, dtype.F32, 3000, 40)
	noError(t, newRun(t, 1).Map(&generated.ArrayExp, a, [2]float64{}, Input{Array: a}))
	var first []byte
	for _, threads := range []int{1, 2, 5} {
		r := newRun(t, threads)
		dst := zeros(dtype.F32, 60, 40)
		multiply := func() { noError(t, r.MatMul(dst, a, b)) }
		multiply()
		if threads == 1 {
			first = dst.Bytes()
			if allocations := testing.AllocsPerRun(1, multiply); allocations > 0 {
				t.Errorf("a second call allocates %v times", allocations)
			}
		}
		if !bytes.Equal(dst.Bytes(), first) || len(r.workers) != threads {
			t.Errorf("%d threads have %d workers, or change the bits", threads, len(r.workers))
		}
	}
}

func TestBadSettingsAndEndedContextsAreErrors(t *testing.T) {
	var r Run
	wantError(t, r.Begin(t.Context(), -1), "threads is -1")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	noError(t, r.Begin(ctx, 1))
	rng := rand.New(rand.NewPCG(7, 7))
	x, dst := random(rng, dtype.F32, 4, 4), random(rng, dtype.F32, 4, 4)
	wantError(t, r.MatMul(dst, x, x), "canceled")
	wantError(t, r.Copy(dst, Input{Array: x}), "canceled")
}

// Package expect cannot serve here, since it imports this package through ndarray.

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want %q", err, text)
	}
}

func zeros(t dtype.Type, dims ...int) *strided.Array {
	a, err := strided.New(t, dims)
	if err != nil {
		panic(err)
	}
	return a
}
