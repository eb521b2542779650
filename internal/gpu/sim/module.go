package sim

import (
	"unsafe"

	"github.com/edgewise/edgewise/internal/gpu/driver"
)

// A module is decoded PTX.
type module struct {
	kernels   map[string]*kernel
	constants addressSpace
}

// A kernel is a decoded entry point.
type kernel struct {
	name   string
	module *module
	handle driver.Handle
	code   []instruction

	// Only the registers that the code mentions have slots.
	valueSlots, predicateSlots int
	immediates                 map[uint64]slot

	parameterBytes     uint64
	maxThreads         uint64
	staticSharedBytes  uint64
	dynamicSharedLimit uint64
	dynamicSharedSlot  slot // This slot, unless it is zero, holds the address of dynamic shared memory.
}

func (s *Simulator) loadModule(
	handle *driver.Handle, image *byte, count uint32, options *driver.JITOption, values unsafe.Pointer,
) driver.Result {
	return s.inContext(func(d *device) *failure {
		log, f := errorLog(unsafe.Slice(options, count), values)
		if f != nil {
			return f
		}
		m, err := parse(driver.GoString(image), 10*s.options.Major+s.options.Minor)
		if err != nil {
			if len(log) > 0 {
				putString(log, err.Error())
			}
			return fail(driver.InvalidPTX, "a PTX JIT compilation failed")
		}
		for _, k := range m.kernels {
			k.handle = s.newHandle()
			d.functions[k.handle] = k
		}
		*handle = s.newHandle()
		d.modules[*handle] = m
		s.modules++
		return nil
	})
}

// errorLog returns the buffer that the options of cuModuleLoadDataEx give for error messages, if any.
func errorLog(options []driver.JITOption, values unsafe.Pointer) ([]byte, *failure) {
	var buffer *byte
	var size uintptr
	for i, option := range options {
		value := unsafe.Add(values, uintptr(i)*unsafe.Sizeof(size))
		switch option {
		case driver.JITErrorLogBuffer:
			buffer = *(**byte)(value)
		case driver.JITErrorLogBufferSizeBytes:
			size = *(*uintptr)(value)
		default:
			return nil, fail(driver.InvalidValue, "JIT option %d is unknown", option)
		}
	}
	if buffer == nil {
		return nil, nil
	}
	return unsafe.Slice(buffer, size), nil
}

func (s *Simulator) unloadModule(handle driver.Handle) driver.Result {
	return s.inContext(func(d *device) *failure {
		m := d.modules[handle]
		if m == nil {
			return fail(driver.InvalidHandle, "the module is not loaded in this context")
		}
		for _, k := range m.kernels {
			delete(d.functions, k.handle)
		}
		delete(d.modules, handle)
		s.modules--
		return nil
	})
}

func (s *Simulator) getFunction(function *driver.Handle, handle driver.Handle, name *byte) driver.Result {
	return s.inContext(func(d *device) *failure {
		m := d.modules[handle]
		if m == nil {
			return fail(driver.InvalidHandle, "the module is not loaded in this context")
		}
		k := m.kernels[driver.GoString(name)]
		if k == nil {
			return fail(driver.NotFound, "the module has no entry %s", driver.GoString(name))
		}
		*function = k.handle
		return nil
	})
}

// withKernel runs the body of a driver function that names a kernel.
func (s *Simulator) withKernel(function driver.Handle, body func(d *device, k *kernel) *failure) driver.Result {
	return s.inContext(func(d *device) *failure {
		k := d.functions[function]
		if k == nil {
			return fail(driver.InvalidHandle, "the function is not loaded in this context")
		}
		return body(d, k)
	})
}

func (s *Simulator) setFunctionAttribute(
	function driver.Handle, which driver.FunctionAttribute, value int32,
) driver.Result {
	return s.withKernel(function, func(_ *device, k *kernel) *failure {
		if which != driver.MaxDynamicSharedSizeBytes {
			return fail(driver.InvalidValue, "function attribute %d is unknown", which)
		}
		if value < 0 || k.staticSharedBytes+uint64(value) > uint64(s.options.SharedBytes) {
			return fail(driver.InvalidValue, "%d bytes of dynamic shared memory do not fit the device", value)
		}
		k.dynamicSharedLimit = uint64(value)
		return nil
	})
}
