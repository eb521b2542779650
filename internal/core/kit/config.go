package kit

import "github.com/edgewise/edgewise/internal/core/abi"

// The generator replaces these declarations with those of the package that it writes.

// hasNarrow and hasWide say which types of index there are kernels for.
const hasNarrow, hasWide = true, true

// These are the most that a function has. Each of its shared operands and tables counts as a target.
const mostSlices, mostWidths, mostTargets = 9, 2, 5

// multiplies holds the code of matrix products for f32 and f64.
var multiplies [2][abi.NumISAs]abi.ProductCode

func bestISA() abi.ISA { return abi.Generic }

func xgetbv() uint32 { return 0 }

func cpuid(_, _ uint32) (eax, ebx, ecx uint32) { return 0, 0, 0 }
