package dense

import (
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/abi"
)

// packB copies a block of B into panels, padding the last with zeros.
func packB[T abi.Wide](p *product, w *worker, b matrix, depth, columns int) {
	type panelRow = [abi.PanelBytes]byte
	size := int(unsafe.Sizeof(T(0)))
	width, whole := abi.PanelBytes/size, 0
	rows := unsafe.Slice((*panelRow)(unsafe.Pointer(&w.panels[0])), ceilDiv(columns, width)*depth)
	if b.column == size {
		whole = columns / width
		for k := range depth {
			for panel := range whole {
				row := *(*panelRow)(b.at(k, panel*width)) // By way of a local, this needs no call of memmove.
				rows[panel*depth+k] = row
			}
		}
	}
	for panel := whole; panel*width < columns; panel++ {
		used := min(width, columns-panel*width)
		block := rows[panel*depth:][:depth]
		if used < width {
			clear(block)
		}
		to := matrix{unsafe.Pointer(&block[0]), abi.PanelBytes, size}
		packColumns[T](p, w, to, matrix{b.at(0, panel*width), b.row, b.column}, depth, used)
	}
}

// packColumns fills one panel from a B whose rows are not contiguous, or are too short.
func packColumns[T abi.Wide](p *product, w *worker, panel, b matrix, depth, columns int) {
	doneDepth, doneColumns := depth/abi.TransposedDepth*abi.TransposedDepth, 0
	if step := p.code.TransposedBytes / p.size; p.code.Transpose != nil && b.row == p.size && doneDepth > 0 {
		for ; doneColumns+step <= columns; doneColumns += step {
			w.packing = abi.ProductArgs{A: b.at(0, doneColumns), ARow: b.column, B: panel.at(0, doneColumns), Depth: doneDepth}
			p.code.Transpose(&w.packing)
		}
	}
	fill := func(firstRow, endRow, firstColumn int) {
		for k := firstRow; k < endRow && firstColumn < columns; k++ {
			for j := firstColumn; j < columns; j++ {
				*(*T)(panel.at(k, j)) = *(*T)(b.at(k, j))
			}
		}
	}
	fill(0, doneDepth, doneColumns)
	fill(doneDepth, depth, 0)
}

// packA copies rows of A into a compact block, in the layout that copies
// fastest. The inner loop may read rows beyond them, whose results are dropped.
func packA[T abi.Wide](w *worker, a matrix, rows, depth int) matrix {
	size := int(unsafe.Sizeof(T(0)))
	packed := matrix{unsafe.Pointer(&w.packed[0]), depth * size, size}
	switch size {
	case a.row:
		packed.row, packed.column = size, packedRows*size
		for k := range depth {
			copy(unsafe.Slice((*T)(packed.at(0, k)), rows), unsafe.Slice((*T)(a.at(0, k)), rows))
		}
	case a.column:
		for i := range rows {
			copy(unsafe.Slice((*T)(packed.at(i, 0)), depth), unsafe.Slice((*T)(a.at(i, 0)), depth))
		}
	default:
		for i := range rows {
			for k := range depth {
				*(*T)(packed.at(i, k)) = *(*T)(a.at(i, k))
			}
		}
	}
	return packed
}
