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
	// The rows of C are contiguous.
	C    unsafe.Pointer
	CRow int
	// Add is 1 to add to C, and 0 to overwrite it.
	Add int
}

// ProductLoop is one of MatMul's vector loops.
type ProductLoop uint8

// Multiply is the inner loop for AVX2, and MultiplyWide that for AVX-512.
const (
	Multiply ProductLoop = iota
	MultiplyWide
	// Transpose turns rows of A into TransposedBytes of each row of one panel. Depth must be a multiple of TransposedDepth.
	Transpose
	NumProductLoops
)

// The steps in which Transpose works.
const (
	TransposedBytes = 32
	TransposedDepth = 4
)
