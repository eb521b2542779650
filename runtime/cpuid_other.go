//go:build !amd64 || purego

package runtime

// cpuid reports no features in a build without assembly.
func cpuid(_, _ uint32) (eax, ebx, ecx uint32) { return 0, 0, 0 }
