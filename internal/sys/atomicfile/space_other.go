//go:build !linux && !darwin

package atomicfile

import (
	"math"
	"os"
)

// freeBytes is unlimited where the system is not asked.
func freeBytes(*os.File) int64 { return math.MaxInt64 }
