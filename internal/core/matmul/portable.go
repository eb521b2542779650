package matmul

import (
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/abi"
)

// portableColumns is the number of sums that the portable loop keeps in registers. With more, Go spills them.
const portableColumns = 4

// multiplyPortably is the inner loop in Go. It takes a panel through a tile's rows, so that both stay in the cache.
func multiplyPortably[T abi.Wide](args *abi.ProductArgs) {
	width := abi.PanelBytes / int(unsafe.Sizeof(T(0)))
	var sums [abi.PanelBytes / 4]T
	for tile := 0; tile < args.Rows; tile += abi.ProductRows {
		for first := 0; first < args.Columns; first += width {
			panel := unsafe.Add(args.B, first/width*args.BPanel)
			columns := min(width, args.Columns-first)
			for row := tile; row < min(tile+abi.ProductRows, args.Rows); row++ {
				multiplyRow(sums[:columns], args, rowOf(&args.A, row), panel)
				finish(args, row, first, sums[:columns])
			}
		}
	}
}

func rowOf(o *abi.ProductOperand, row int) unsafe.Pointer {
	return unsafe.Add(o.Base, int(unsafe.Slice(o.Picks, row+1)[row])*o.Stride)
}

// multiplyRow multiplies a row of A by a panel. The sums must have the capacity for a whole row of the panel.
func multiplyRow[T abi.Wide](sums []T, args *abi.ProductArgs, a, panel unsafe.Pointer) {
	aStep, bStep := args.AStep, args.BStep
	for column := 0; column < len(sums); column += portableColumns {
		b := unsafe.Add(panel, column*int(unsafe.Sizeof(T(0))))
		var s0, s1, s2, s3 T
		for k := range args.Depth {
			x := *(*T)(unsafe.Add(a, k*aStep))
			y := (*[portableColumns]T)(unsafe.Add(b, k*bStep))
			s0, s1, s2, s3 = s0+x*y[0], s1+x*y[1], s2+x*y[2], s3+x*y[3]
		}
		home := sums[column : column+portableColumns]
		home[0], home[1], home[2], home[3] = s0, s1, s2, s3
	}
}

// finish applies the epilogue to some sums of a row, and stores them from the given column on.
func finish[T abi.Wide](args *abi.ProductArgs, row, column int, sums []T) {
	columnsOf := func(start unsafe.Pointer) []T { return unsafe.Slice((*T)(start), column+len(sums))[column:] }
	if args.Bias != nil {
		addTo(sums, columnsOf(args.Bias))
	}
	if args.Addend.Base != nil {
		addTo(sums, columnsOf(rowOf(&args.Addend, row)))
	}
	if args.Activation != abi.NoActivation {
		activate(args, sums)
	}
	if args.Gate.Base != nil {
		for i, gate := range columnsOf(rowOf(&args.Gate, row)) {
			if gate <= 0 {
				sums[i] = 0
			}
		}
	}
	if args.Residual.Base != nil {
		addTo(sums, columnsOf(rowOf(&args.Residual, row)))
	}
	copy(columnsOf(rowOf(&args.C, row)), sums)
}

func addTo[T abi.Wide](sums, terms []T) {
	for i, term := range terms {
		sums[i] += term
	}
}

func activate[T abi.Wide](args *abi.ProductArgs, sums []T) {
	slope := *(*T)(unsafe.Pointer(&args.Slope))
	for i, sum := range sums {
		switch {
		case args.Activation == abi.ReLU:
			sums[i] = abi.Greatest(sum, 0)
		case sum <= 0:
			sums[i] = sum * slope
		}
	}
}
