// Package godebug reads those settings of the Go runtime that our code must follow too.
package godebug

import (
	"slices"
	"strings"
	"syscall"
	"unsafe"
)

// last returns the value that GODEBUG gives last to any of the names.
func last(names ...string) (value string) {
	settings, _ := syscall.Getenv("GODEBUG") // Package os would add 150 kB to a program that has only vendored kernels.
	for _, setting := range strings.Split(settings, ",") {
		if name, given, _ := strings.Cut(setting, "="); slices.Contains(names, name) {
			value = given
		}
	}
	return value
}

// AllowsCPU reports whether all the extensions are left on.
func AllowsCPU(extensions ...string) bool {
	for _, extension := range extensions {
		if last("cpu.all", "cpu."+extension) == "off" {
			return false
		}
	}
	return true
}

// allowsHugePages reports whether the heap may lie in transparent huge pages.
func allowsHugePages() bool {
	value := last("disablethp")
	return value == "" || value == "0"
}

// HugePages returns the part of an array's memory that should ask for huge pages, or nil.
// They save TLB misses when rows are gathered from a large array.
func HugePages(memory []byte) []byte {
	const worthwhile = 4 << 20
	if len(memory) < worthwhile || !allowsHugePages() {
		return nil
	}
	toPage := int(-uintptr(unsafe.Pointer(&memory[0])) & uintptr(syscall.Getpagesize()-1))
	return memory[toPage:]
}
