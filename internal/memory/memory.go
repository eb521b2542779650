// Package memory allocates large arrays: aligned, and with an error in place
// of a crash when they cannot fit.
package memory

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"runtime/debug"
	"unsafe"
)

const (
	// Alignment is a cache line. A row that starts on one touches the fewest lines.
	Alignment = 64

	// addressable is below what any Go runtime allows in one allocation.
	addressable = min(math.MaxInt, 1<<46) - Alignment
)

// ErrTooLarge reports a size that this machine could never allocate.
var ErrTooLarge = errors.New("too large for this machine's memory")

// Check returns an error unless count elements of the given size could be allocated.
func Check(count, size int) error {
	overflow, bytes := bits.Mul64(uint64(count), uint64(size))
	if count < 0 || overflow != 0 || bytes > min(addressable, installed()) {
		return fmt.Errorf("%d elements of %d bytes: %w", count, size, ErrTooLarge)
	}
	return nil
}

// Bytes returns n zero bytes that start on a cache line. The size must pass Check.
func Bytes(n int) []byte {
	// One spare byte keeps the pointer to an empty slice inside the allocation.
	raw := make([]byte, n+Alignment)
	skip := int(-uintptr(unsafe.Pointer(&raw[0])) & (Alignment - 1))
	aligned := raw[skip : skip+n]
	adviseHugePages(aligned)
	return aligned
}

// Number is a type without pointers.
type Number interface {
	~int32 | ~int64 | ~float32 | ~float64
}

// Slice is Bytes for n numbers.
func Slice[T Number](n int) []T {
	var element T
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(Bytes(n*int(unsafe.Sizeof(element)))))), n)
}

// Budget returns the bytes that the process may use: the machine's memory, or GOMEMLIMIT if that is less.
func Budget() int64 { return min(int64(min(installed(), math.MaxInt64)), debug.SetMemoryLimit(-1)) }
