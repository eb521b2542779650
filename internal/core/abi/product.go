package abi

import "unsafe"

// The tile of the result that MatMul's inner loop holds in registers.
const (
	ProductRows = 6
	PanelBytes  = 64
)

// ProductArgs is the argument of MatMul's inner loop, which multiplies
// ProductRows rows of A by some panels of B. Strides are in bytes.
type ProductArgs struct {
	// Element (i, k) of A is at A + i*ARow + k*AStep.
	A           unsafe.Pointer
	ARow, AStep int
	// B holds the panels one after another, each with Depth rows of PanelBytes.
	B             unsafe.Pointer
	Depth, Panels int
	// The rows of C are contiguous. Those of a single panel are stored in order, and so may overlap unless Add is set.
	C    unsafe.Pointer
	CRow int
	// Add is 1 to add to C, and 0 to overwrite it.
	Add int
}

// ProductCode is MatMul's vector code for one type and instruction set.
type ProductCode struct {
	Multiply func(*ProductArgs)
	// Transpose turns rows of A into TransposedBytes of each row of one panel.
	// Depth must be a multiple of TransposedDepth.
	Transpose       func(*ProductArgs)
	TransposedBytes int
}

// TransposedDepth is the step in which ProductCode.Transpose works.
const TransposedDepth = 4

// PortableProduct is the inner loop in Go. It takes one panel through all rows, so that the panel stays in the cache.
func PortableProduct[T Wide](args *ProductArgs) {
	for panel := range args.Panels {
		b := unsafe.Add(args.B, panel*args.Depth*PanelBytes)
		for i := range ProductRows {
			multiplyRow[T](args, unsafe.Add(args.C, i*args.CRow+panel*PanelBytes), unsafe.Add(args.A, i*args.ARow), b)
		}
	}
}

// multiplyRow multiplies a row of A by a panel. It takes four columns at a time, which registers can hold.
func multiplyRow[T Wide](args *ProductArgs, c, a, panel unsafe.Pointer) {
	const group = 4
	step := args.AStep
	for offset := 0; offset < PanelBytes; offset += group * int(unsafe.Sizeof(T(0))) {
		b := unsafe.Add(panel, offset)
		var s0, s1, s2, s3 T
		for k := range args.Depth {
			x, y := *(*T)(unsafe.Add(a, k*step)), (*[group]T)(unsafe.Add(b, k*PanelBytes))
			s0, s1, s2, s3 = s0+x*y[0], s1+x*y[1], s2+x*y[2], s3+x*y[3]
		}
		home := (*[group]T)(unsafe.Add(c, offset))
		if args.Add != 0 {
			s0, s1, s2, s3 = home[0]+s0, home[1]+s1, home[2]+s2, home[3]+s3
		}
		*home = [group]T{s0, s1, s2, s3}
	}
}
