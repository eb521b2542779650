package kit

import (
	"syscall"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/godebug"
)

// ISA chooses the code. EDGEWISE_ISA may name a lesser set than the CPU's, and GODEBUG may turn extensions off.
var ISA = func() abi.ISA {
	name, _ := syscall.Getenv("EDGEWISE_ISA")
	best := bestISA()
	asked := abi.ParseISA(name)
	if best.Runs(asked) {
		return asked
	}
	return best
}()

var caches = abi.ListCaches(cpuid)

// BestX86 asks the CPU for its extensions, and the system which registers it saves.
func BestX86() abi.ISA {
	const (
		fma, osxsave, avx, f16c                            = 1 << 12, 1 << 27, 1 << 28, 1 << 29
		avx2, avx512F, avx512DQ, avx512BW, avx512VL uint32 = 1 << 5, 1 << 16, 1 << 17, 1 << 30, 1 << 31
		savesYMM, savesZMM                                 = 0x06, 0xe0
	)
	has := func(bits, all uint32) bool { return bits&all == all }
	lastLeaf, _, _ := cpuid(0, 0)
	_, _, features := cpuid(1, 0)
	_, extended, _ := cpuid(7, 0)
	switch {
	case lastLeaf < 7 || !has(features, fma|osxsave|avx|f16c) || !has(extended, avx2) || !has(xgetbv(), savesYMM):
	case !godebug.AllowsCPU("avx", "avx2", "fma"):
	case has(extended, avx512F|avx512DQ|avx512BW|avx512VL) && has(xgetbv(), savesZMM) &&
		godebug.AllowsCPU("avx512f", "avx512dq", "avx512bw", "avx512vl"):
		return abi.AVX512
	default:
		return abi.AVX2
	}
	return abi.Generic
}
