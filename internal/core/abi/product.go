package abi

import "unsafe"

// The inner loop of a matrix product holds a tile of ProductRows rows by some panels in registers.
// It prefetches once in each ProductUnroll steps along the depth.
const (
	ProductRows   = 6
	PanelBytes    = 64
	ProductUnroll = 4
)

// An Activation is a function that a product applies to its sums while they are in registers.
type Activation int

// LeakyReLU takes a slope, which must not be 0.
const (
	NoActivation Activation = iota
	ReLU
	LeakyReLU
)

// ProductOperand leads to rows: row i starts at Base + Picks[i]*Stride. An operand without a Base is absent.
type ProductOperand struct {
	Base   unsafe.Pointer
	Stride int
	Picks  *int64
}

// Lookahead is memory that the inner loop prefetches for later tiles.
// The Address advances by Step for each panel and each ProductUnroll steps. It may lead anywhere.
type Lookahead struct {
	Address uintptr
	Step    int
}

// ProductArgs is the argument of the inner loop, which computes
//
//	C = gate(activation(A·B + Bias + Addend)) + Residual
//
// for at least one row and one column. Strides are in bytes.
type ProductArgs struct {
	Rows, Depth, Columns int
	// The elements of a row of A are AStep apart. The rows of the other operands are contiguous.
	A     ProductOperand
	AStep int
	// Row k of panel j is the PanelBytes at B + k*BStep + j*BPanel. The loop reads the last panel's padding too.
	B             unsafe.Pointer
	BStep, BPanel int
	C             ProductOperand

	// Bias is one row, or nil.
	Bias       unsafe.Pointer
	Addend     ProductOperand
	Activation Activation
	// Slope starts with a number of the product's type.
	Slope uint64
	// The result is 0 where Gate is at most 0.
	Gate     ProductOperand
	Residual ProductOperand

	Lookaheads [2]Lookahead
}

// ProductCode is the vector code of matrix products, for one type and instruction set. Any function may be nil.
type ProductCode struct {
	Multiply func(*ProductArgs)
	// Transpose turns neighbouring rows of A into TransposedBytes of each row of one panel.
	// Depth must be a multiple of TransposedDepth.
	Transpose       func(*ProductArgs)
	TransposedBytes int
	// MultiplyBF16 is Multiply for an A and a B whose elements are pairs of bfloat16, of which Depth is the count.
	// RoundToBF16 rounds Depth numbers of each row of A into C, and pads the row to 32 bytes with zeros.
	// Both take subnormal numbers for zero, and need a CPU for which [MultipliesBF16] is true.
	MultiplyBF16, RoundToBF16 func(*ProductArgs)
}

// TransposedDepth is the step in which ProductCode.Transpose works.
const TransposedDepth = 4

// MultipliesBF16 reports whether a CPU that has AVX-512 also has its extension for bfloat16.
func MultipliesBF16(cpuid func(leaf, subleaf uint32) (eax, ebx, ecx uint32)) bool {
	const avx512BF16 = 1 << 5
	lastSubleaf, _, _ := cpuid(7, 0)
	features, _, _ := cpuid(7, 1)
	return lastSubleaf >= 1 && features&avx512BF16 != 0
}
