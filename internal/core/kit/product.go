package kit

import (
	"sync"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/godebug"
)

// multipliesBF16 asks on first use, because CPUID is slow in a virtual machine.
var multipliesBF16 = sync.OnceValue(func() bool { return abi.MultipliesBF16(cpuid) && godebug.AllowsCPU("avx512bf16") })

// ProductCode returns the package's code for matrix products, without what the CPU cannot run.
func ProductCode(t dtype.Type, isa abi.ISA) *abi.ProductCode {
	code := &multiplies[t][isa]
	if code.MultiplyBF16 != nil && !multipliesBF16() {
		return &abi.ProductCode{Multiply: code.Multiply}
	}
	return code
}
