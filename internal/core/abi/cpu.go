package abi

import "unsafe"

// ISA is an instruction set.
type ISA uint8

// Generic stands for the portable Go code. A CPU with AVX512 has AVX2 as well.
const (
	Generic ISA = iota
	AVX2
	AVX512
	NEON
	NumISAs
)

// ISANames is for code that is copied into users' packages, where a call of any String method would bring all of them.
var ISANames = [NumISAs]string{"generic", "avx2", "avx512", "neon"}

func (i ISA) String() string { return ISANames[i] }

// Runs reports whether a CPU with this set can run the other's code.
func (i ISA) Runs(other ISA) bool {
	return other == i || other == Generic || i == AVX512 && other == AVX2
}

// ParseISA returns NumISAs for a name that it does not know.
func ParseISA(name string) (isa ISA) {
	for isa < NumISAs && ISANames[isa] != name {
		isa++
	}
	return isa
}

// CPU is what planning knows about the processor.
type CPU struct {
	ISA    ISA
	Caches Caches
}

// Caches describes the CPU's caches.
type Caches struct {
	// Second and Last are the bytes of those levels.
	Second, Last int
	// SlowLast is true if the last level is slow, and the second can await more lines than the first, as on Intel's.
	SlowLast bool
}

// ListCaches reads the list that Intel and AMD give in one format under different leaves. Without one, it guesses.
func ListCaches(cpuid func(leaf, subleaf uint32) (eax, ebx, ecx uint32)) Caches {
	const intel, extended, mostCaches = 4, 0x8000_0000, 8
	var c Caches
	for _, leaf := range []uint32{intel, extended + 0x1d} {
		lastLeaf, _, _ := cpuid(leaf&extended, 0)
		for i := uint32(0); leaf <= lastLeaf && i < mostCaches; i++ {
			kind, geometry, sets := cpuid(leaf, i)
			if kind&0x1f == 0 {
				break
			}
			ways, partitions, line := geometry>>22+1, geometry>>12&0x3ff+1, geometry&0xfff+1
			bytes := int(ways*partitions*line) * int(sets+1)
			if level := kind >> 5 & 7; level == 2 {
				c.Second = bytes
			}
			c.Last = max(c.Last, bytes)
			c.SlowLast = leaf == intel
		}
	}
	if c.Second == 0 {
		return Caches{Second: 512 << 10, Last: 16 << 20}
	}
	return c
}

// Line is the size of a cache line. A row that starts on one touches the fewest.
const Line = 64

// Aligned returns n zero bytes that start on a cache line.
func Aligned(n int) []byte {
	// One spare byte keeps the pointer to an empty slice inside the allocation.
	raw := make([]byte, n+Line)
	skip := int(-uintptr(unsafe.Pointer(&raw[0])) % Line)
	return raw[skip : skip+n]
}
