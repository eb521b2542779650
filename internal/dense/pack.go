package dense

import (
	"unsafe"

	"github.com/edgewise/edgewise/internal/abi"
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
	if step := abi.TransposedBytes / p.size; p.transpose != nil && b.row == p.size && doneDepth > 0 {
		for ; doneColumns+step <= columns; doneColumns += step {
			w.packing = abi.ProductArgs{A: b.at(0, doneColumns), ARow: b.column, B: panel.at(0, doneColumns), Depth: doneDepth}
			p.transpose(&w.packing)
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

// portableProduct is the inner loop in Go. It takes four columns at a time, which registers can hold.
func portableProduct[T abi.Wide](args *abi.ProductArgs) {
	const group = 4
	size := int(unsafe.Sizeof(T(0)))
	a, c, width := matrix{args.A, args.ARow, args.AStep}, matrix{args.C, args.CRow, size}, abi.PanelBytes/size
	for column := 0; column < args.Panels*width; column += group {
		b := unsafe.Add(args.B, column/width*args.Depth*abi.PanelBytes+column%width*size)
		for i := range abi.ProductRows {
			var s0, s1, s2, s3 T
			for k := range args.Depth {
				x, y := *(*T)(a.at(i, k)), (*[group]T)(unsafe.Add(b, k*abi.PanelBytes))
				s0, s1, s2, s3 = s0+x*y[0], s1+x*y[1], s2+x*y[2], s3+x*y[3]
			}
			home := (*[group]T)(c.at(i, column))
			if args.Add != 0 {
				s0, s1, s2, s3 = home[0]+s0, home[1]+s1, home[2]+s2, home[3]+s3
			}
			*home = [group]T{s0, s1, s2, s3}
		}
	}
}
