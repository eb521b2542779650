package ndarray

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"
	"unsafe"

	"golang.org/x/sys/cpu"
	"gonum.org/v1/gonum/mat"

	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/testutil/guard"
)

// laidOut copies a matrix to the end of an arena: plain, transposed, or with gaps between all elements.
func laidOut(arena []byte, a *Array, layout int) *Array {
	rows, columns := a.Shape()[0], a.Shape()[1]
	dims := [][]int{{rows, columns}, {columns, rows}, {rows, columns, 2}}[layout]
	start := len(arena) - max(strided.Product(dims)*a.DType().Size(), 8)
	view := (*Array)(strided.Wrap(unsafe.Pointer(&arena[start]), dtype.Type(a.DType()), dims))
	switch layout {
	case 1:
		view = must(view.Permute())
	case 2:
		view = must(view.Index(2, 1))
	}
	return must(view, Copy(view, a))
}

func TestMatMulHasTheSameBitsWithAndWithoutAVX512(t *testing.T) {
	if !cpu.X86.HasAVX512F {
		t.Skip("the CPU has no AVX-512")
	}
	for n := 1; n < 150; n += 4 {
		for _, data := range []DType{F32, F64} {
			a, b := must(Zeros(data, 13, 300+n)), must(Zeros(data, 300+n, n))
			check(t, errors.Join(a.FillNormal(1, 0, 1), b.FillNormal(2, 0, 1)))
			t.Setenv("EDGEWISE_ISA", "avx2")
			narrow, err := a.MatMul(b)
			if err != nil {
				t.Skip(err) // The build has no assembly.
			}
			if t.Setenv("EDGEWISE_ISA", ""); !slices.Equal(floats(must(a.MatMul(b))), floats(narrow)) {
				t.Fatalf("the results differ for %d columns of %v", n, data)
			}
		}
	}
}

func TestMatMulMatchesGonum(t *testing.T) {
	// Every remainder of the tile, and both sides of each block: 48 and 1008 rows, 256 columns, 256 and 2048 of depth.
	var sizes [][3]int
	for m := range 14 {
		for n := range 35 {
			for _, k := range []int{0, 1, 3, 4, 5, 9} {
				sizes = append(sizes, [3]int{m, n, k})
			}
		}
	}
	for _, edge := range []int{-1, 0, 1} {
		sizes = append(sizes, [3]int{48 + edge, 17, 20}, [3]int{1008 + edge, 33, 40}, [3]int{13, 256 + edge, 7}, [3]int{13, 128 + edge, 260},
			[3]int{7, 19, 256 + edge}, [3]int{50, 20, 2048 + edge}, [3]int{7, 3, 17_000 + edge}, [3]int{200 + edge, 300, 300})
	}
	onEveryPath(t, func(t *testing.T) {
		arenas := [3][]byte{guard.Arena(t, 1<<21), guard.Arena(t, 1<<21), guard.Arena(t, 1<<21)}
		for i, size := range sizes {
			m, n, k := size[0], size[1], size[2]
			a, b, want := smallIntegers(F64, 1, m, k), smallIntegers(F64, 2, k, n), make([]float64, m*n)
			if m*n*k > 0 {
				mat.NewDense(m, n, want).Mul(mat.NewDense(m, k, floats(a)), mat.NewDense(k, n, floats(b)))
			}
			for j, data := range []DType{F32, F64} {
				for _, layouts := range [][3]int{{0, 0, 0}, {1, 0, 0}, {0, 1, 0}, {(i + j) % 3, i / 3 % 3, 1 + i/9%2}} {
					dst := laidOut(arenas[2], must(Full(data, math.NaN(), m, n)), layouts[2])
					check(t, MatMul(dst, laidOut(arenas[0], must(a.Convert(data)), layouts[0]), laidOut(arenas[1], must(b.Convert(data)), layouts[1])))
					if !slices.Equal(floats(dst), want) {
						t.Fatalf("%d × %d × %d in %v, layouts %v: got %v, want %v", m, k, n, data, layouts, dst, must(From(want, m, n)))
					}
				}
			}
		}
	})
}

func BenchmarkMatMul(b *testing.B) {
	for _, c := range []struct {
		m, k, n    int
		transposed string
	}{
		{1024, 1024, 1024, "none"}, {1024, 1024, 1024, "b"}, {170_000, 128, 128, "none"}, {170_000, 128, 40, "b"},
		{128, 170_000, 128, "a"}, {2708, 1433, 16, "b"}, {20, 128, 128, "b"},
	} {
		b.Run(fmt.Sprintf("size=%dx%dx%d/transposed=%s", c.m, c.k, c.n, c.transposed), func(b *testing.B) {
			x, y, dst := random(F32, 1, c.m, c.k), random(F32, 2, c.k, c.n), must(Zeros(F32, c.m, c.n))
			switch c.transposed {
			case "a":
				x = must(random(F32, 1, c.k, c.m).Permute())
			case "b":
				y = must(random(F32, 2, c.n, c.k).Permute())
			}
			for b.Loop() {
				check(b, MatMul(dst, x, y))
			}
			b.ReportMetric(2e-9*float64(c.m)*float64(c.k)*float64(c.n)*float64(b.N)/b.Elapsed().Seconds(), "GFLOP/s")
		})
	}
}

func TestBatchedMatMulIsOneProductForEachIndex(t *testing.T) {
	onEveryPath(t, func(t *testing.T) {
		for _, size := range [][3]int{{1, 1, 1}, {7, 5, 19}, {50, 300, 270}, {4, 0, 3}} {
			m, k, n := size[0], size[1], size[2]
			a, b := smallIntegers(F32, 1, 2, 1, m, k), must(smallIntegers(F32, 2, n, 3, k).Permute(1, 2, 0))
			got := must(a.MatMul(b))
			for batch := range 6 {
				want := must(must(must(a.Index(0, batch/3)).Index(0, 0)).MatMul(must(b.Index(0, batch%3))))
				if !slices.Equal(floats(must(must(got.Index(0, batch/3)).Index(0, batch%3))), floats(want)) {
					t.Fatalf("product %d of the sizes %v differs", batch, size)
				}
			}
		}
	})
	if _, err := must(Zeros(F32, 2, 1, 1)).MatMul(must(Zeros(F32, 3, 1, 1))); err == nil {
		t.Error("batches of 2 and 3 are no error")
	}
}
