package runtime

import (
	"sync"

	"github.com/edgewise/edgewise/generated"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/godebug"
)

// ProductCode returns the code of matrix products in f32 or f64, without what the CPU cannot run.
func ProductCode(t dtype.Type, isa abi.ISA) *abi.ProductCode {
	if t == dtype.F32 && isa == abi.AVX512 {
		return widestProducts()
	}
	return &generated.Products[t][isa]
}

var widestProducts = sync.OnceValue(func() *abi.ProductCode {
	code := generated.Products[dtype.F32][abi.AVX512]
	if !abi.MultipliesBF16(cpuid) || !godebug.AllowsCPU("avx512bf16") {
		code.MultiplyBF16 = nil
		code.RoundToBF16 = nil
	}
	return &code
})
