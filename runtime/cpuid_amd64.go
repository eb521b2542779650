//go:build !purego

package runtime

func cpuid(leaf, subleaf uint32) (eax, ebx, ecx uint32)
