package runtime

import (
	"sync"

	"golang.org/x/sys/cpu"
)

// processor is what the planner knows about the CPU.
type processor struct {
	runsVectorCode, runsAVX512 bool
	// cacheBytes is the size of the last-level cache.
	cacheBytes int
}

// detect runs on first use, because CPUID is slow in a virtual machine.
var detect = sync.OnceValue(func() processor {
	const f16c, usualCache = 1 << 29, 16 << 20
	p := processor{cacheBytes: usualCache}
	if !cpu.X86.HasAVX2 || !cpu.X86.HasFMA {
		return p
	}
	_, _, features := cpuid(1, 0)
	p.runsVectorCode, p.runsAVX512 = features&f16c != 0, cpu.X86.HasAVX512F
	if size := largestCache(); size > 0 {
		p.cacheBytes = size
	}
	return p
})

// largestCache reads the list of caches, which Intel and AMD give in one format under different leaves.
func largestCache() (largest int) {
	const extended, mostCaches = 0x8000_0000, 8
	for _, leaf := range []uint32{4, extended + 0x1d} {
		if last, _, _ := cpuid(leaf&extended, 0); leaf > last {
			continue
		}
		for i := range uint32(mostCaches) {
			kind, geometry, sets := cpuid(leaf, i)
			if kind&0x1f == 0 {
				break
			}
			ways, partitions, line := geometry>>22+1, geometry>>12&0x3ff+1, geometry&0xfff+1
			largest = max(largest, int(ways*partitions*line)*int(sets+1))
		}
	}
	return largest
}
