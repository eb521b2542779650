// Package memory allocates large arrays: aligned, and with an error in place
// of a crash when they cannot fit.
package memory

import (
	"github.com/edgewise/edgewise/internal/core/abi"
)

// Alignment is a cache line.
const Alignment = abi.Line

// Bytes returns n zero bytes that start on a cache line. The size must pass Check.
func Bytes(n int) []byte {
	aligned := abi.Aligned(n)
	adviseHugePages(aligned)
	return aligned
}
