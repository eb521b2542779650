package matmul

import (
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/abi"
)

// portableColumns is the number of sums that the portable loop keeps in registers.
const portableColumns = 4

// multiplyPortably is the inner loop in Go. It takes a panel through a tile's rows, so that both stay in the cache.
func multiplyPortably[T abi.Wide](args *abi.ProductArgs) {
	size := int(unsafe.Sizeof(T(0)))
	width := abi.PanelBytes / size
	for tile := 0; tile < args.Rows; tile += abi.ProductRows {
		for first := 0; first < args.Columns; first += width {
			panel := unsafe.Add(args.B, first/width*args.BPanel)
			for row := tile; row < min(tile+abi.ProductRows, args.Rows); row++ {
				a := rowOf(&args.A, row)
				for column := first; column < min(first+width, args.Columns); column += portableColumns {
					sums := dotProducts[T](args, a, unsafe.Add(panel, (column-first)*size))
					finish(args, row, column, sums[:min(portableColumns, args.Columns-column)])
				}
			}
		}
	}
}

func rowOf(o *abi.ProductOperand, row int) unsafe.Pointer {
	return unsafe.Add(o.Base, int(unsafe.Slice(o.Picks, row+1)[row])*o.Stride)
}

// dotProducts multiplies a row of A by some columns of a panel.
func dotProducts[T abi.Wide](args *abi.ProductArgs, a, b unsafe.Pointer) [portableColumns]T {
	aStep, bStep := args.AStep, args.BStep
	var s0, s1, s2, s3 T
	for k := range args.Depth {
		x := *(*T)(unsafe.Add(a, k*aStep))
		y := (*[portableColumns]T)(unsafe.Add(b, k*bStep))
		s0 += x * y[0]
		s1 += x * y[1]
		s2 += x * y[2]
		s3 += x * y[3]
	}
	return [...]T{s0, s1, s2, s3}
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
	for i, sum := range sums {
		switch {
		case args.Activation == abi.ReLU && sum < 0:
			sums[i] = 0
		case args.Activation == abi.LeakyReLU && sum <= 0:
			sums[i] = sum * *(*T)(unsafe.Pointer(&args.Slope))
		}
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
	for i, results := 0, columnsOf(rowOf(&args.C, row)); i < len(results); i++ {
		results[i] = sums[i]
	}
}

func addTo[T abi.Wide](sums, terms []T) {
	for i, term := range terms {
		sums[i] += term
	}
}
