// Package godebug reads those settings of the Go runtime that our code must follow too.
package godebug

import (
	"slices"
	"strings"
	"syscall"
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

// AllowsHugePages reports whether the heap may lie in transparent huge pages.
func AllowsHugePages() bool {
	value := last("disablethp")
	return value == "" || value == "0"
}
