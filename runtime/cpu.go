package runtime

import (
	"sync"

	"golang.org/x/sys/cpu"

	"github.com/edgewise/edgewise/internal/abi"
)

// processor is what the planner knows about the CPU.
type processor struct {
	runsVectorCode, runsAVX512 bool
	caches                     abi.Caches
}

// detect runs on first use, because CPUID is slow in a virtual machine.
var detect = sync.OnceValue(func() processor {
	const f16c = 1 << 29
	p := processor{caches: abi.Caches{Second: 512 << 10, Last: 16 << 20}}
	if !cpu.X86.HasAVX2 || !cpu.X86.HasFMA {
		return p
	}
	_, _, features := cpuid(1, 0)
	p.runsVectorCode, p.runsAVX512 = features&f16c != 0, cpu.X86.HasAVX512F
	if caches := listCaches(); caches.Second > 0 {
		p.caches = caches
	}
	return p
})

// listCaches reads the list that Intel and AMD give in one format under different leaves.
func listCaches() (c abi.Caches) {
	const intel, extended, mostCaches = 4, 0x8000_0000, 8
	for _, leaf := range []uint32{intel, extended + 0x1d} {
		if last, _, _ := cpuid(leaf&extended, 0); leaf > last {
			continue
		}
		for i := range uint32(mostCaches) {
			kind, geometry, sets := cpuid(leaf, i)
			if kind&0x1f == 0 {
				break
			}
			ways, partitions, line := geometry>>22+1, geometry>>12&0x3ff+1, geometry&0xfff+1
			bytes := int(ways*partitions*line) * int(sets+1)
			if level := kind >> 5 & 7; level == 2 {
				c.Second = bytes
			}
			c.Last, c.Distant = max(c.Last, bytes), leaf == intel
		}
	}
	return c
}
