package runtime

import (
	"sync"

	"golang.org/x/sys/cpu"

	"github.com/edgewise/edgewise/generated"
	"github.com/edgewise/edgewise/internal/core/abi"
)

// detect runs on first use, because CPUID is slow in a virtual machine.
var detect = sync.OnceValue(func() abi.CPU {
	const f16c = 1 << 29
	found, x := abi.CPU{Caches: abi.ListCaches(cpuid)}, &cpu.X86
	switch _, _, features := cpuid(1, 0); {
	case generated.HasAssembly && cpu.ARM64.HasASIMD:
		found.ISA = abi.NEON
	case !x.HasAVX || !x.HasAVX2 || !x.HasFMA || features&f16c == 0:
	case x.HasAVX512F && x.HasAVX512BW && x.HasAVX512DQ && x.HasAVX512VL:
		found.ISA = abi.AVX512
	default:
		found.ISA = abi.AVX2
	}
	return found
})
