// Package abi is the contract between generated kernels and their callers:
// the argument block, the description of a kernel, and the table's layout.
//
// A kernel sees edges as positions 0, 1, 2, ... in some order that the caller
// chose. It evaluates one expression at each position and either folds the
// values of consecutive positions into rows, or maps each to a row of its own.
// Kernels check nothing.
package abi

import "unsafe"

// MaxInputs is the most arrays that one of the library's kernels reads. A user's package gets its own number.
const MaxInputs = 5

// Args is the one argument of every kernel. A worker reuses its block from
// call to call.
type Args struct {
	// Begin is the first position and Rows the number of rows to write.
	Begin, Rows int
	// Ends points at Rows indices: the position where each row of a fold ends.
	Ends unsafe.Pointer
	// Ahead is how far to prefetch. Streams must reach that far past the last position,
	// and with PrefetchFar by FarLead more.
	Ahead int

	// Tile selects one of Vector.Tiles. Portable kernels ignore it.
	Tile int
	// Length is the number of columns in the run, the stretch of a row over
	// which each input is contiguous or constant. The call writes Width of
	// them, starting at Column. Portable kernels take whole runs.
	Length, Column, Width int

	Mode Mode
	// Fill64 and Fill32 hold the value of a row without edges.
	Fill64 float64
	Fill32 float32

	// Out holds the result and, for folds with two states, the second one.
	Out [2]Operand
	In  [MaxInputs]Operand
}

// Operand locates the rows of an array: row r is at Base + Offset + r*Stride.
// Offset is apart from Base because it may point outside the array.
type Operand struct {
	Base           unsafe.Pointer
	Offset, Stride int
	// Stream points at the row number for each position, unless the access is Sequential.
	Stream unsafe.Pointer
}

// Mode varies how a row begins and ends. A kernel ignores the bits that it has no code for.
type Mode int

// The modes are bits.
const (
	// Resume starts a row from the output's contents, not from the fold's identity.
	Resume Mode = 1 << iota
	// Average divides a sum by its number of edges.
	Average
	// Bypass writes past the caches. The tile must fill whole, aligned vectors. Other
	// threads see the rows after the writer's next atomic operation.
	Bypass
	// PrefetchFar also prefetches rows into the second-level cache, from further ahead.
	// Tiles under a cache line ignore this mode.
	PrefetchFar
)

// FarLead is how many positions further PrefetchFar looks.
const FarLead = 40
