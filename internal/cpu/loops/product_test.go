package loops

import (
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
)

const panelWidth = abi.PanelBytes / wordBytes

// smallIntegers draws numbers whose sums and products are exact.
func smallIntegers() func() float64 {
	random := rand.New(rand.NewPCG(3, 4))
	return func() float64 { return float64(random.IntN(19) - 9) }
}

// callProduct takes row-major matrices.
func (m *interpreter) callProduct(a, b, c matrix, panels, adds int) {
	var args abi.ProductArgs
	m.call(m.newBlock(unsafe.Sizeof(args), map[uintptr]int{
		unsafe.Offsetof(args.A):      a.address,
		unsafe.Offsetof(args.ARow):   a.width * wordBytes,
		unsafe.Offsetof(args.AStep):  wordBytes,
		unsafe.Offsetof(args.B):      b.address,
		unsafe.Offsetof(args.Depth):  a.width,
		unsafe.Offsetof(args.Panels): panels,
		unsafe.Offsetof(args.C):      c.address,
		unsafe.Offsetof(args.CRow):   c.width * wordBytes,
		unsafe.Offsetof(args.Add):    adds,
	}))
}

func TestProductMultipliesPanels(t *testing.T) {
	draw := smallIntegers()
	for _, target := range targets[:2] {
		m := target.newMachine()
		emitProduct(m, dtype.F64)
		for panels := 1; panels <= 7; panels++ {
			for _, depth := range []int{1, depthUnroll, 2*depthUnroll + 3} {
				a := m.newMatrix(abi.ProductRows, depth, draw)
				b := m.newMatrix(panels*depth, panelWidth, draw)
				c := m.newMatrix(abi.ProductRows, panels*panelWidth, draw)
				adds := (panels + depth) % 2
				m.callProduct(a, b, c, panels, adds)

				want := make([]float64, len(c.elements))
				for i := range want {
					row, column := i/c.width, i%c.width
					panel := b.elements[column/panelWidth*depth*panelWidth:]
					want[i] = float64(adds) * c.elements[i]
					for k := range depth {
						want[i] += a.elements[row*depth+k] * panel[k*panelWidth+column%panelWidth]
					}
				}
				if got := m.contents(c); !slices.Equal(got, want) {
					t.Fatalf("%v, %d panels of depth %d:\n got %v\nwant %v", target.isa, panels, depth, got, want)
				}
			}
		}
	}
}

func TestRowsOfOnePanelMayOverlap(t *testing.T) {
	const depth, columns = 3, 2
	draw := smallIntegers()
	for _, target := range targets[:2] {
		m := target.newMachine()
		emitProduct(m, dtype.F64)
		a := m.newMatrix(abi.ProductRows, depth, draw)
		b := m.newMatrix(depth, panelWidth, draw)
		c := m.newMatrix(abi.ProductRows+panelWidth/columns, columns, draw)
		m.callProduct(a, b, c, 1, 0)

		want := make([]float64, abi.ProductRows*columns)
		for i := range want {
			for k := range depth {
				want[i] += a.elements[i/columns*depth+k] * b.elements[k*panelWidth+i%columns]
			}
		}
		if got := m.contents(c)[:len(want)]; !slices.Equal(got, want) {
			t.Errorf("%v:\n got %v\nwant %v", target.isa, got, want)
		}
	}
}

func TestTransposePacksOneVectorOfEachRow(t *testing.T) {
	const depth = 3 * abi.TransposedDepth
	for _, target := range []target{{abi.AVX2, 14, 16}, {abi.NEON, 20, 30}} {
		m := target.newMachine()
		emitTranspose(m, dtype.F64)
		a := m.newMatrix(m.lanes, depth, smallIntegers())
		panel := m.newMatrix(depth, panelWidth, func() float64 { return fill })
		m.callProduct(a, panel, matrix{}, 1, 0)

		want := slices.Clone(panel.elements)
		for i, element := range a.elements {
			want[i%depth*panelWidth+i/depth] = element
		}
		if got := m.contents(panel); !slices.Equal(got, want) {
			t.Errorf("%v:\n got %v\nwant %v", target.isa, got, want)
		}
	}
}
