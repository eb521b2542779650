package abi

import (
	"math"
	"unsafe"
)

// Index is the type of a stream's entries.
type Index interface{ int32 | int64 }

// Wide is a type in which kernels compute.
type Wide interface{ float32 | float64 }

// Lane is a type that a kernel loads or stores.
type Lane interface{ Index | Wide | ~uint16 }

// Ends returns the position at which each row of a fold ends.
func Ends[I Index](args *Args) []I { return unsafe.Slice((*I)(args.Ends), args.Rows) }

// Lookup returns the row that the operand's stream holds for position p.
func Lookup[I Index](o Operand, p int) int {
	var entry I
	return int(*(*I)(unsafe.Add(o.Stream, p*int(unsafe.Sizeof(entry)))))
}

// Row returns n elements from the start of row r.
func Row[T Lane](o Operand, r, n int) []T {
	// This has fewer checks than unsafe.Slice, which show on short rows.
	return (*[min(1<<40, math.MaxInt/16)]T)(unsafe.Add(o.Base, o.Offset+r*o.Stride))[:n:n]
}

// At returns the first element of row r.
func At[T Lane](o Operand, r int) T { return *(*T)(unsafe.Add(o.Base, o.Offset+r*o.Stride)) }

// The steps that run once for each row are not inlined: a copy in every kernel would only swell the binary.

// Start readies the state of a fold that has the given number of edges.
//
//go:noinline
func Start[T Wide](args *Args, state []T, identity T, edges int) {
	if edges == 0 {
		identity = T(args.Fill64)
	}
	Set(state, identity)
}

// Set fills a state with one value.
func Set[T Lane](state []T, value T) {
	for i := range state {
		state[i] = value
	}
}

// StartOrResume is Start for a fold that resumes.
//
//go:noinline
func StartOrResume[T Wide](args *Args, state []T, identity T, edges int) {
	if args.Mode&Resume == 0 {
		Start(args, state, identity, edges)
	}
}

// StartSum is StartOrResume for a sum. Its identity is -0, which unlike +0 changes no value.
//
//go:noinline
func StartSum[T Wide](args *Args, sum []T, edges int) {
	StartOrResume(args, sum, T(math.Copysign(0, -1)), edges)
}

// FinishSum turns a sum into a mean if the mode asks for it.
//
//go:noinline
func FinishSum[T Wide](args *Args, sum []T, edges int) {
	if args.Mode&Average != 0 && edges > 0 {
		for i := range sum {
			sum[i] /= T(edges)
		}
	}
}
