package packing

import (
	"bytes"
	"math/rand/v2"
	"testing"
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/half"
	"github.com/edgewise/edgewise/internal/core/index"
)

// randomSource returns a matrix of small whole numbers in a random layout, and a function that gives its elements.
func randomSource(rng *rand.Rand, t dtype.Type) (Source, func(row, column int) float64) {
	const most = 40
	s := Source{Type: t, Rows: rng.IntN(most), Columns: 1 + rng.IntN(most)}
	steps := [][2]int{{s.Columns, 1}, {most + 3, 1}, {1, most}, {2 * most, 2}}[rng.IntN(4)]
	memory := abi.Aligned(2 * most * most * t.Size())
	s.View = Matrix{unsafe.Pointer(&memory[0]), steps[0] * t.Size(), steps[1] * t.Size()}
	element := func(row, column int) float64 { return float64(1 + (7*row+3*column)%100) }
	for row := range most {
		for column := range s.Columns {
			switch at, x := s.View.At(row, column), element(row, column); t {
			case dtype.F16:
				*(*half.F16)(at) = half.ToF16(float32(x))
			case dtype.BF16:
				*(*half.BF16)(at) = half.ToBF16(float32(x))
			case dtype.F32:
				*(*float32)(at) = float32(x)
			default:
				*(*float64)(at) = x
			}
		}
	}
	if rng.IntN(2) == 0 {
		return s, element
	}
	s.Origin = 1000
	s.Picks = index.Build(s.Rows, false, func(int) int { return s.Origin + rng.IntN(most) })
	return s, func(row, column int) float64 { return element(s.Picks.At(row)-s.Origin, column) }
}

func load(at unsafe.Pointer, size int) float64 {
	if size == 4 {
		return float64(*(*float32)(at))
	}
	return *(*float64)(at)
}

// plainTransposer does in Go what the vector code does, for 16 bytes of each row of a panel.
func plainTransposer(size int, calls *int) *Transposer {
	const bytes = 16
	return &Transposer{Code: &abi.ProductCode{TransposedBytes: bytes, Transpose: func(args *abi.ProductArgs) {
		*calls++
		for k := range args.Depth {
			for column := range bytes / size {
				to := unsafe.Add(args.B, k*abi.PanelBytes+column*size)
				copyBytes(to, unsafe.Add(args.A.Base, column*args.A.Stride+k*size), size)
			}
		}
	}}}
}

func TestPanelsHoldEachElementAndThenZeros(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	transposed := 0
	for i := range 600 {
		from, element := randomSource(rng, dtype.Floats[i%len(dtype.Floats)])
		size := from.Type.Wide().Size()
		width := abi.PanelBytes / size
		padded := (from.Columns + width - 1) / width * width
		memory := bytes.Repeat([]byte{0xff}, padded*from.Rows*size+1)
		Right(unsafe.Pointer(&memory[0]), &from, []*Transposer{nil, plainTransposer(size, &transposed)}[rng.IntN(2)])

		for row := range from.Rows {
			for column := range padded {
				want := 0.0
				if column < from.Columns {
					want = element(row, column)
				}
				at := (column/width*from.Rows+row)*abi.PanelBytes + column%width*size
				if got := load(unsafe.Pointer(&memory[at]), size); got != want {
					t.Fatalf("%+v: element (%d, %d) is %v, want %v", from, row, column, got, want)
				}
			}
		}
		if memory[len(memory)-1] != 0xff {
			t.Fatalf("%+v: the byte after the panels is overwritten", from)
		}
	}
	if transposed == 0 {
		t.Error("no case used the transposer")
	}
}

func TestTheLeftFactorIsCopiedToEitherLayout(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	for i := range 400 {
		from, element := randomSource(rng, []dtype.Type{dtype.F32, dtype.F64}[i%2])
		size := from.Type.Size()
		memory := abi.Aligned(from.Rows*from.Columns*size + 1)
		to := Matrix{unsafe.Pointer(&memory[0]), from.Columns * size, size}
		if rng.IntN(2) == 0 {
			to.RowStride, to.ColumnStride = size, from.Rows*size
		}
		Left(to, &from)
		for row := range from.Rows {
			for column := range from.Columns {
				if got, want := load(to.At(row, column), size), element(row, column); got != want {
					t.Fatalf("%+v: element (%d, %d) is %v, want %v", from, row, column, got, want)
				}
			}
		}
	}
}
