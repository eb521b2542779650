//go:build amd64 || arm64

package driver

import (
	"fmt"
	"reflect"
	"unsafe"

	"github.com/ebitengine/purego"
)

// load binds every field of a Library to its symbol in the shared library at path.
func load(path string) (*Library, error) {
	handle, err := purego.Dlopen(path, purego.RTLD_NOW|purego.RTLD_LOCAL)
	if err != nil {
		return nil, fmt.Errorf("%w: no NVIDIA driver was found: %w", ErrNoDevice, err)
	}
	lib := new(Library)
	for field, value := range reflect.ValueOf(lib).Elem().Fields() {
		address, err := purego.Dlsym(handle, field.Tag.Get("symbol"))
		if err != nil {
			return nil, fmt.Errorf("%w: the NVIDIA driver is too old: %w", ErrNoDevice, err)
		}
		if field.Name == "LaunchKernel" {
			bindLaunch(lib, address)
			continue
		}
		purego.RegisterFunc(value.Addr().Interface(), address)
	}
	return lib, nil
}

// bindLaunch avoids RegisterFunc's reflection, which allocates for every argument of every call.
func bindLaunch(lib *Library, address uintptr) {
	lib.LaunchKernel = func(
		function Handle, gridX, gridY, gridZ, blockX, blockY, blockZ, sharedBytes uint32,
		stream Handle, parameters *unsafe.Pointer, extra *LaunchExtra,
	) Result {
		result, _, _ := purego.SyscallN(address, uintptr(function),
			uintptr(gridX), uintptr(gridY), uintptr(gridZ),
			uintptr(blockX), uintptr(blockY), uintptr(blockZ),
			uintptr(sharedBytes), uintptr(stream),
			uintptr(unsafe.Pointer(parameters)), uintptr(unsafe.Pointer(extra)))
		return Result(result)
	}
}
