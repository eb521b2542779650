// Package matmul multiplies rows by packed matrices, for the executor, for dense arrays and for generated models.
//
// It checks no size and no index. All strides are in bytes. The bits of a result's row depend on neither the other
// rows nor the row's place among them, so a caller may split the rows in any way.
package matmul

import (
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/half"
	"github.com/edgewise/edgewise/internal/core/packing"
)

// Matrices is the right factor of products: one set of matrices, or a table with a set for each key.
// Once the matrices are packed, any number of goroutines may multiply by them.
type Matrices struct {
	// Code is nil for the portable code.
	Code *abi.ProductCode
	// Base should start on a cache line.
	Base unsafe.Pointer
	// Type is f32 or f64.
	Type dtype.Type
	// Heads counts the matrices of a set. It is 0 or 1 if all heads share one matrix.
	Heads, Depth, Columns int
	// BF16 rounds both factors to bfloat16, if the Code can multiply such numbers.
	BF16 bool
	// RowStride and PanelStride are 0 for packed matrices. Otherwise they describe one matrix that is read in place,
	// and whose last panel must be readable to its end.
	RowStride, PanelStride int
}

// PanelColumns returns the number of columns to whose multiples a packed matrix is padded.
func PanelColumns(t dtype.Type) int { return abi.PanelBytes / t.Size() }

// Bytes returns the size of one packed set. It is the same with BF16, and so on every CPU.
func (m *Matrices) Bytes() int { return max(m.Heads, 1) * m.matrixBytes() }

func (m *Matrices) panels() int { return ceilDiv(m.Columns*m.Type.Size(), abi.PanelBytes) }

func (m *Matrices) matrixBytes() int { return m.panels() * m.Depth * abi.PanelBytes }

// at returns the address of the packed matrix that a head multiplies by.
func (m *Matrices) at(key, head int) unsafe.Pointer {
	if m.Heads <= 1 {
		return unsafe.Add(m.Base, key*m.matrixBytes())
	}
	return unsafe.Add(m.Base, (key*m.Heads+head)*m.matrixBytes())
}

// UsesBF16 reports whether the wish for BF16 comes true.
func (m *Matrices) UsesBF16() bool {
	return m.BF16 && m.Code != nil && m.Code.MultiplyBF16 != nil && m.Depth > 0
}

// Pack fills the set of one key from contiguous matrices of the given type, whose wide type must be m's.
// Their shape is [Heads, Depth, Columns], or [Heads, Columns, Depth] if they are transposed.
func (m *Matrices) Pack(key int, from unsafe.Pointer, t dtype.Type, transposed bool) {
	m.pack(key, from, t, transposed, nil)
}

// Pack is [Matrices.Pack] with the Code's own transpose, which is several times as fast.
func (w *Worker) Pack(m *Matrices, key int, from unsafe.Pointer, t dtype.Type, transposed bool) {
	w.transposer.Code = m.Code
	m.pack(key, from, t, transposed, &w.transposer)
}

func (m *Matrices) pack(key int, from unsafe.Pointer, t dtype.Type, transposed bool, transposer *packing.Transposer) {
	if m.Depth == 0 || m.Columns == 0 {
		return
	}
	size := t.Size()
	source := packing.Source{Type: t, Rows: m.Depth, Columns: m.Columns}
	source.View = packing.Matrix{RowStride: m.Columns * size, ColumnStride: size}
	if transposed {
		source.View = packing.Matrix{RowStride: size, ColumnStride: m.Depth * size}
	}
	for head := range max(m.Heads, 1) {
		source.View.Base = unsafe.Add(from, head*m.Depth*m.Columns*size)
		if m.UsesBF16() {
			m.packBF16(m.at(key, head), source.View)
		} else {
			packing.Right(m.at(key, head), &source, transposer)
		}
	}
}

// packBF16 gives each column of a panel's row two neighbours along the depth. It takes a matrix of f32.
func (m *Matrices) packBF16(to unsafe.Pointer, from packing.Matrix) {
	const width = abi.PanelBytes / 4
	pairs := ceilDiv(m.Depth, 2)
	rows := unsafe.Slice((*[width][2]half.BF16)(to), m.panels()*pairs)
	clear(rows)
	for column := range m.Columns {
		panel := rows[column/width*pairs:]
		for k := range m.Depth {
			panel[k/2][column%width][k%2] = half.ToBF16(*(*float32)(from.At(k, column)))
		}
	}
}

func ceilDiv(n, d int) int { return (n + d - 1) / d }
