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
