package ndarray

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	goruntime "runtime"
	"slices"
	"testing"

	"github.com/edgewise/edgewise/internal/core/abi"
)

// hardNumbers has the special values, and a spread over every exponent of the dtype.
func hardNumbers(t DType) *Array {
	x := []float64{0, math.Copysign(0, -1), math.Inf(1), math.Inf(-1), math.NaN(), 1, -1}
	lowest := map[DType]float64{F32: -149, F64: -1074}[t]
	for _, u := range floats(random(F64, 1, 20_000)) {
		x = append(x, math.Copysign(math.Exp2(lowest*(1-1.85*math.Abs(u))), u), 20*u, 1+u/4)
	}
	return must(must(From(x)).Convert(t))
}

func expectWithin(t *testing.T, name string, got *Array, ulps float64, exact func(i int) float64) {
	t.Helper()
	bits, lowest := 23, -126
	if got.DType() == F64 {
		bits, lowest = 52, -1022
	}
	for i, x := range floats(got) {
		want := exact(i)
		rounded := want
		if got.DType() == F32 {
			rounded = float64(float32(want))
		}
		near := !math.IsInf(rounded, 0) && math.Abs(x-want) <= ulps*math.Ldexp(1, max(math.Ilogb(want), lowest)-bits)
		if !near && x != rounded && (!math.IsNaN(x) || !math.IsNaN(want)) {
			t.Fatalf("%s in %v: element %d is %v, want %v", name, got.DType(), i, x, want)
		}
	}
}

func TestFunctionsOnHardNumbers(t *testing.T) {
	leaky := func(x, below float64) float64 { return abi.Select(x > 0, x, below/4) }
	onEveryPath(t, func(t *testing.T) {
		for _, data := range []DType{F32, F64} {
			a := hardNumbers(data)
			x := floats(a)
			for name, f := range map[string]func(float64) float64{
				"Exp": math.Exp, "Log": abi.Log[float64], "Sqrt": math.Sqrt, "Tanh": math.Tanh,
				"Sigmoid":   func(x float64) float64 { return math.Exp(min(x, 0)) / (1 + math.Exp(-math.Abs(x))) },
				"ReLU":      func(x float64) float64 { return max(x, 0) },
				"LeakyReLU": func(x float64) float64 { return leaky(x, x) },
				"ELU":       func(x float64) float64 { return leaky(x, math.Expm1(x)) },
			} {
				expectWithin(t, name, must(unaryMethods[name](a)), 4, func(i int) float64 { return f(x[i]) })
			}
			// The shifts pair each special value with each other.
			for shift := range 7 {
				y := slices.Concat(x[shift:7], x[:shift], x[8:], x[7:8])
				b := must(must(From(y)).Convert(data))
				expectWithin(t, "Hypot", must(a.Hypot(b)), 4, func(i int) float64 { return math.Hypot(x[i], y[i]) })
				expectWithin(t, "Maximum", must(a.Maximum(b)), 0, func(i int) float64 { return max(x[i], y[i]) })
				expectWithin(t, "Minimum", must(a.Minimum(b)), 0, func(i int) float64 { return min(x[i], y[i]) })
			}
		}
	})
}

func TestEveryHalfConvertsExactly(t *testing.T) {
	onEveryPath(t, func(t *testing.T) {
		for data, widen := range map[DType]func(int) float32{
			F16:  func(bits int) float32 { return Float16(bits).Float32() },
			BF16: func(bits int) float32 { return BFloat16(bits).Float32() },
		} {
			all := must(Zeros(data, 1<<16))
			for i := range 1 << 16 {
				*(*uint16)(all.raw().Element(i)) = uint16(i)
			}
			for _, via := range []DType{F32, F64} {
				wide := must(all.Convert(via))
				there, back := floats(wide), floats(must(wide.Convert(data)))
				for i := range there {
					want := float64(widen(i))
					for _, got := range []float64{there[i], back[i]} {
						if math.Float64bits(got) != math.Float64bits(want) && (!math.IsNaN(got) || !math.IsNaN(want)) {
							t.Fatalf("%v %#04x by way of %v is %v, want %v", data, i, via, got, want)
						}
					}
				}
			}
		}
	})
}

func TestConversionAtTheLimits(t *testing.T) {
	x := must(From([]float64{math.NaN(), -1e30, -1.9, 0, 300.7, math.Inf(1)}))
	for want, got := range map[string]*Array{
		"int8(6) [0 -128 -1 0 127 127]":                must(x.Convert(I8)),
		"uint64(6) [0 0 0 0 300 18446744073709551615]": must(x.Convert(U64)),
		"bool(6) [true true true false true true]":     must(x.Convert(Bool)),
		"uint8(2) [255 44]":                            must(must(From([]int16{-1, 300})).Convert(U8)),
		"int64(1) [9007199254740993]":                  must(must(From([]uint64{1<<53 + 1})).Convert(I64)),
		"f32(1) [1.1529216e+18]":                       must(must(From([]int64{1<<60 + 1<<36 + 1})).Convert(F32)),
		"complex64(2) [(2+0i) (2+0i)]":                 must(must(Full(C64, 2, 2)).Clone()),
		"int8(3) [-128 -4 -4]":                         must(must(From([]int8{-128, 7, -7})).Div(must(From([]int8{-1, -2, 2})))),
		"f32(3) [1 -1 1]":                              must(must(From([]float32{-7, 7, 1e30})).Mod(must(From([]float32{2, -2, 7})))),
	} {
		if got.String() != want {
			t.Errorf("got %v, want %s", got, want)
		}
	}
}

// These sizes reach long rows, several tasks and threads, and outputs that go past the cache.
func TestLargeBroadcasts(t *testing.T) {
	onEveryPath(t, func(t *testing.T) {
		for i, c := range [][2][]int{
			{{4_500_003}, {1}}, {{700, 300}, {300}}, {{700, 300}, {700, 1}}, {{9000, 1}, {7}}, {{3, 50_001}, {3, 1}}, {{40, 1, 130}, {50, 1}},
		} {
			data := floatTypes[i%len(floatTypes)]
			a, b := smallIntegers(data, 1, c[0]...), smallIntegers(data, 2, c[1]...)
			got := must(a.Sub(b))
			x, y := floats(must(a.BroadcastTo(got.Shape()...))), floats(must(b.BroadcastTo(got.Shape()...)))
			for j, difference := range floats(got) {
				if difference != x[j]-y[j] {
					t.Fatalf("%v - %v in %v: element %d is %v, want %v", c[0], c[1], data, j, difference, x[j]-y[j])
				}
			}
		}
	})
}

func TestLongReductions(t *testing.T) {
	onEveryPath(t, func(t *testing.T) {
		for _, dims := range [][]int{{1, 1_100_000, 1}, {3, 2500, 5}, {2, 30, 700}, {5000, 9, 1}, {2, 0, 3}} {
			for _, data := range append(floatTypes, I32) {
				a := smallIntegers(data, 3, dims...)
				x, sums := floats(a), make([]float64, dims[0]*dims[2])
				peaks := slices.Repeat([]float64{math.Inf(-1)}, len(sums))
				for i, value := range x {
					at := i/dims[1]/dims[2]*dims[2] + i%dims[2]
					sums[at], peaks[at] = sums[at]+value, max(peaks[at], value)
				}
				if want := floats(must(must(From(sums)).Convert(data))); !slices.Equal(floats(must(a.Sum(1))), want) {
					t.Errorf("the sum over %v in %v is wrong", dims, data)
				}
				if kept := must(Zeros(data, dims[0], 1, dims[2])); dims[1] > 0 && (Max(kept, a, -2) != nil || !slices.Equal(floats(kept), peaks)) {
					t.Errorf("the maximum over %v in %v is wrong", dims, data)
				}
			}
		}
		if got := floats(must(must(Ones(F16, 70_001)).Mean(0))); got[0] != 1 {
			t.Errorf("the mean of many ones in f16 is %v", got)
		}
	})
}

func TestScaledAdd(t *testing.T) {
	onEveryPath(t, func(t *testing.T) {
		for _, data := range floatTypes {
			for n := range 150 {
				x, y, factor := smallIntegers(data, 1, n), smallIntegers(data, 2, n), must(From([]float64{0}))
				atRunTime := TimesArray(factor)
				check(t, factor.Fill(-3))
				want := floats(must(must(x.Mul(Scalar(0.5))).Add(must(y.Mul(Scalar(-3))))))
				z, onX, onY := must(OnesLike(x)), must(x.Clone()), must(y.Clone())
				check(t, errors.Join(ScaledAdd(z, Times(0.5), x, atRunTime, y),
					ScaledAdd(onX, Times(0.5), onX, atRunTime, y), ScaledAdd(onY, Times(0.5), x, atRunTime, onY)))
				for i, got := range []*Array{z, onX, onY} {
					if !slices.Equal(floats(got), want) {
						t.Fatalf("%v, variant %d: got %v, want %v", data, i, got, want)
					}
				}
				if check(t, ScaledAdd(z, Scale{}, x, Scale{}, y)); !slices.Equal(floats(z), floats(must(x.Add(y)))) {
					t.Fatalf("%v: the default scales give %v", data, z)
				}
			}
		}
	})
}

func TestAddN(t *testing.T) {
	for _, data := range []DType{F64, BF16, I32} {
		// In bfloat16, 256 + 1 rounds back to 256.
		big, one, dst := must(Full(data, 256, 3)), must(Ones(data, 1)), must(Ones(data, 3))
		for _, c := range []struct {
			terms []*Array
			want  float64
		}{{[]*Array{big, one, one}, 258}, {[]*Array{one, one, dst, dst}, 518}, {[]*Array{one}, 1}, {nil, 0}} {
			want := floats(must(Full(data, c.want, 3)))
			if check(t, AddN(dst, c.terms)); !slices.Equal(floats(dst), want) {
				t.Errorf("%v: got %v, want %v", data, dst, want)
			}
			check(t, dst.Fill(c.want))
		}
	}
}

func busyCalls(options ...Option) (calls map[string]func() error, outputs []*Array) {
	x, y, z := random(F32, 1, 3000, 100), random(F32, 2, 3000, 100), must(Zeros(F32, 3000, 100))
	product, sums, transposed := must(Zeros(F32, 100, 100)), must(Zeros(F32, 100)), must(x.Permute())
	return map[string]func() error{
		"ScaledAdd": func() error { return ScaledAdd(y, Times(0.25), x, Scale{}, y, options...) },
		"Tanh":      func() error { return Tanh(z, x, options...) },
		"Sum":       func() error { return Sum(sums, x, 0, options...) },
		"MatMul":    func() error { return MatMul(product, transposed, x, options...) },
	}, []*Array{y, z, product, sums}
}

func TestSameBitsAtAnyThreadCount(t *testing.T) {
	var want []byte
	for _, threads := range []int{1, 2, 3, 8} {
		calls, outputs := busyCalls(Threads(threads))
		for _, call := range calls {
			check(t, call())
		}
		var got []byte
		for _, a := range outputs {
			got = append(got, a.raw().Bytes()...)
		}
		if want == nil {
			want = got
		} else if !bytes.Equal(got, want) {
			t.Errorf("%d threads give other bits than one", threads)
		}
	}
}

func TestCallsAllocateNothing(t *testing.T) {
	defer goruntime.GOMAXPROCS(goruntime.GOMAXPROCS(2))
	calls, _ := busyCalls(Threads(2), Context(t.Context()))
	for name, call := range calls {
		// The runtime allocates now and then itself. A call that did would do so every time.
		fewest := uint64(math.MaxUint64)
		for round := 0; round < 20 && fewest > 0; round++ {
			var before, after goruntime.MemStats
			goruntime.ReadMemStats(&before)
			err := call()
			goruntime.ReadMemStats(&after)
			check(t, err)
			fewest = min(fewest, after.Mallocs-before.Mallocs)
		}
		if fewest > 0 {
			t.Errorf("%s makes %d allocations", name, fewest)
		}
	}
}

func TestCancelledCallsReturnTheContextsError(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	calls, _ := busyCalls(Context(ctx))
	for name, call := range calls {
		if err := call(); !errors.Is(err, context.Canceled) {
			t.Errorf("%s returned %v", name, err)
		}
	}
}

func BenchmarkScaledAddInPlace(b *testing.B) {
	for _, n := range []int{16, 1 << 14, 1 << 25} {
		b.Run(fmt.Sprint("elements=", n), func(b *testing.B) {
			x, y := random(F32, 1, n), random(F32, 2, n)
			b.ReportAllocs()
			b.SetBytes(int64(3 * 4 * n))
			for b.Loop() {
				if err := ScaledAdd(x, Times(0.5), x, Times(0.25), y); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
