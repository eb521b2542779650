// Package packing copies matrices into the layouts that MatMul's inner loop reads, for dense products and for the
// products in a sweep alike.
package packing

import (
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/half"
	"github.com/edgewise/edgewise/internal/core/index"
)

// Matrix is a two-dimensional view of memory. Its strides are in bytes.
type Matrix struct {
	Base                    unsafe.Pointer
	RowStride, ColumnStride int
}

// At returns the address of an element.
func (m Matrix) At(row, column int) unsafe.Pointer {
	return unsafe.Add(m.Base, row*m.RowStride+column*m.ColumnStride)
}

// From returns the part of the matrix that starts at an element.
func (m Matrix) From(row, column int) Matrix {
	m.Base = m.At(row, column)
	return m
}

// Source is a matrix to pack.
type Source struct {
	View          Matrix
	Type          dtype.Type
	Rows, Columns int
	// Picks, unless it is absent, gathers the rows: row i is row Picks[i]-Origin of the view.
	Picks  index.List
	Origin int
}

func (s *Source) at(row, column int) unsafe.Pointer {
	if !s.Picks.Absent() {
		row = s.Picks.At(row) - s.Origin
	}
	return s.View.At(row, column)
}

// Transposer is vector code that packs a transposed matrix, with the memory of its argument. It serves one goroutine.
type Transposer struct {
	Code *abi.ProductCode
	args abi.ProductArgs
}

// Left copies the left factor of a product, which is of a wide type, to a matrix of any layout.
func Left(to Matrix, from *Source) {
	size := from.Type.Size()
	rowBytes := from.Columns * size
	inOrder := from.Picks.Absent()
	switch {
	case from.Rows == 0 || from.Columns == 0:
	case inOrder && to == (Matrix{to.Base, rowBytes, size}) && from.View == (Matrix{from.View.Base, rowBytes, size}):
		copyBytes(to.Base, from.View.Base, from.Rows*rowBytes)
	case to.ColumnStride == size && from.View.ColumnStride == size:
		for row := range from.Rows {
			copyBytes(to.At(row, 0), from.at(row, 0), rowBytes)
		}
	case inOrder && to.RowStride == size && from.View.RowStride == size:
		for column := range from.Columns {
			copyBytes(to.At(0, column), from.View.At(0, column), from.Rows*size)
		}
	default:
		copyElements(to, from, 0, from.Rows, 0, from.Columns)
	}
}

// panelRow is one row of one panel.
type panelRow = [abi.PanelBytes]byte

// Right copies the right factor of a product into panels of its wide type, and pads the last panel with zeros.
// A panel holds abi.PanelBytes of each row, one row after another. The transposer may be nil.
func Right(panels unsafe.Pointer, from *Source, transposer *Transposer) {
	if from.Rows == 0 {
		return
	}
	size := from.Type.Wide().Size()
	width := abi.PanelBytes / size
	count := (from.Columns + width - 1) / width
	rows := unsafe.Slice((*panelRow)(panels), count*from.Rows)
	hasContiguousRows := from.Type.Size() == size && from.View.ColumnStride == size

	whole := 0
	if hasContiguousRows {
		whole = from.Columns / width
		copyWholePanels(rows, from, whole)
	}
	for panel := whole; panel < count; panel++ {
		part := *from
		part.View = from.View.From(0, panel*width)
		part.Columns = min(width, from.Columns-panel*width)
		block := rows[panel*from.Rows:][:from.Rows]
		if part.Columns < width {
			clear(block)
		}
		to := Matrix{unsafe.Pointer(&block[0]), abi.PanelBytes, size}
		if hasContiguousRows {
			Left(to, &part)
			continue
		}
		doneRows, doneColumns := transposer.transpose(to, &part)
		copyElements(to, &part, 0, doneRows, doneColumns, part.Columns)
		copyElements(to, &part, doneRows, part.Rows, 0, part.Columns)
	}
}

func copyWholePanels(rows []panelRow, from *Source, panels int) {
	depth := from.Rows
	for k := 0; k < depth && panels > 0; k++ {
		start := from.at(k, 0)
		for panel := range panels {
			// By way of a local, the copy needs no call of memmove.
			row := *(*panelRow)(unsafe.Add(start, panel*abi.PanelBytes))
			rows[panel*depth+k] = row
		}
	}
}

// transpose fills as large a corner of one panel as the vector code can, and returns the size of that corner.
func (t *Transposer) transpose(panel Matrix, from *Source) (rows, columns int) {
	size := panel.ColumnStride
	isTransposed := from.Type.Size() == size && from.View.RowStride == size && from.Picks.Absent()
	rows = from.Rows / abi.TransposedDepth * abi.TransposedDepth
	if t == nil || t.Code == nil || t.Code.Transpose == nil || !isTransposed || rows == 0 {
		return 0, 0
	}
	for step := t.Code.TransposedBytes / size; columns+step <= from.Columns; columns += step {
		t.args.A = abi.ProductOperand{Base: from.View.At(0, columns), Stride: from.View.ColumnStride}
		t.args.B = panel.At(0, columns)
		t.args.Depth = rows
		t.Code.Transpose(&t.args)
	}
	t.args.A.Base = nil // The matrix is the caller's.
	return rows, columns
}

func copyBytes(to, from unsafe.Pointer, n int) {
	copy(unsafe.Slice((*byte)(to), n), unsafe.Slice((*byte)(from), n))
}

// copyElements copies a rectangle one element at a time, and widens 16-bit floats.
func copyElements(to Matrix, from *Source, firstRow, endRow, firstColumn, endColumn int) {
	columns := endColumn - firstColumn
	toStep, fromStep := to.ColumnStride, from.View.ColumnStride
	for row := firstRow; row < endRow && columns > 0; row++ {
		out, in := to.At(row, firstColumn), from.at(row, firstColumn)
		switch from.Type {
		case dtype.F16:
			for i := range columns {
				*(*float32)(unsafe.Add(out, i*toStep)) = (*half.F16)(unsafe.Add(in, i*fromStep)).Float32()
			}
		case dtype.BF16:
			for i := range columns {
				*(*float32)(unsafe.Add(out, i*toStep)) = (*half.BF16)(unsafe.Add(in, i*fromStep)).Float32()
			}
		case dtype.F32:
			for i := range columns {
				*(*float32)(unsafe.Add(out, i*toStep)) = *(*float32)(unsafe.Add(in, i*fromStep))
			}
		default:
			for i := range columns {
				*(*float64)(unsafe.Add(out, i*toStep)) = *(*float64)(unsafe.Add(in, i*fromStep))
			}
		}
	}
}
