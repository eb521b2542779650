package loops

import (
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/cpu/space"
)

const panelWidth = abi.PanelBytes / wordBytes

// smallIntegers draws numbers whose sums and products are exact.
func smallIntegers() func() float64 {
	random := rand.New(rand.NewPCG(3, 4))
	return func() float64 { return float64(random.IntN(19) - 9) }
}

// productFields holds an abi.ProductArgs by the offsets of its words.
type productFields map[uintptr]int

// setRows describes an operand whose rows come in the given order.
func (m *interpreter) setRows(fields productFields, offset uintptr, rows matrix, picks []int) {
	var o abi.ProductOperand
	fields[offset+unsafe.Offsetof(o.Base)] = rows.address
	fields[offset+unsafe.Offsetof(o.Stride)] = rows.width * wordBytes
	fields[offset+unsafe.Offsetof(o.Picks)] = m.indices(picks)
}

// checkProduct computes relu(a·b + bias + c) into c, with the rows of both in reverse.
func (m *interpreter) checkProduct(t *testing.T, rows, depth, columns int) {
	t.Helper()
	draw := smallIntegers()
	a := m.newMatrix(rows, depth, draw)
	b := m.newMatrix((columns+panelWidth-1)/panelWidth*depth, panelWidth, draw)
	c := m.newMatrix(rows, columns, draw)
	bias := m.newMatrix(1, columns, draw)
	fields := productFields{
		unsafe.Offsetof(offsetsOf.Rows):       rows,
		unsafe.Offsetof(offsetsOf.Depth):      depth,
		unsafe.Offsetof(offsetsOf.Columns):    columns,
		unsafe.Offsetof(offsetsOf.AStep):      wordBytes,
		unsafe.Offsetof(offsetsOf.B):          b.address,
		unsafe.Offsetof(offsetsOf.BStep):      abi.PanelBytes,
		unsafe.Offsetof(offsetsOf.BPanel):     depth * abi.PanelBytes,
		unsafe.Offsetof(offsetsOf.Bias):       bias.address,
		unsafe.Offsetof(offsetsOf.Activation): int(abi.ReLU),
	}
	reversed := make([]int, rows)
	for i := range reversed {
		reversed[i] = rows - 1 - i
	}
	m.setRows(fields, unsafe.Offsetof(offsetsOf.A), a, reversed)
	m.setRows(fields, unsafe.Offsetof(offsetsOf.C), c, reversed)
	m.setRows(fields, unsafe.Offsetof(offsetsOf.Addend), c, reversed)
	m.call(m.newBlock(unsafe.Sizeof(offsetsOf), fields))

	want := make([]float64, len(c.elements))
	for i := range want {
		row, column := i/columns, i%columns
		panel := b.elements[column/panelWidth*depth*panelWidth:]
		sum := c.elements[i] + bias.elements[column]
		for k := range depth {
			sum += a.elements[row*depth+k] * panel[k*panelWidth+column%panelWidth]
		}
		want[i] = max(sum, 0)
	}
	if got := m.contents(c); !slices.Equal(got, want) {
		t.Fatalf("%d lanes, %d by %d by %d:\n got %v\nwant %v", m.lanes, rows, depth, columns, got, want)
	}
}

func TestProductMultipliesAnyRowsAndColumns(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for _, target := range []target{{abi.AVX2, 14, 16}, {abi.AVX512, 14, 32}, {abi.NEON, 22, 30}} {
		for columns := 1; columns <= 7*panelWidth; columns++ {
			m := target.newMachine()
			emitProduct(m, dtype.F64, []space.Epilogue{space.WholeEpilogue, {Bias: true, ReLU: true}}[columns%2])
			m.checkProduct(t, 1+random.IntN(2*abi.ProductRows+1), 1+random.IntN(2*abi.ProductUnroll+1), columns)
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
		fields := productFields{unsafe.Offsetof(offsetsOf.B): panel.address, unsafe.Offsetof(offsetsOf.Depth): depth}
		m.setRows(fields, unsafe.Offsetof(offsetsOf.A), a, nil)
		m.call(m.newBlock(unsafe.Sizeof(offsetsOf), fields))

		want := slices.Clone(panel.elements)
		for i, element := range a.elements {
			want[i%depth*panelWidth+i/depth] = element
		}
		if got := m.contents(panel); !slices.Equal(got, want) {
			t.Errorf("%v:\n got %v\nwant %v", target.isa, got, want)
		}
	}
}
