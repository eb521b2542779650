package sim

import (
	"slices"
	"unsafe"

	"github.com/edgewise/edgewise/internal/gpu/driver"
)

// call runs the body of a driver function that needs cuInit, and keeps the text of its failure for cuGetErrorString.
func (s *Simulator) call(body func() *failure) driver.Result {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if !s.initialized {
		return s.report(fail(driver.NotInitialized, "cuInit has not succeeded"))
	}
	return s.report(body())
}

// onDevice runs the body of a driver function that names a device.
func (s *Simulator) onDevice(ordinal driver.Device, body func(d *device) *failure) driver.Result {
	return s.call(func() *failure {
		if ordinal < 0 || int(ordinal) >= len(s.devices) {
			return fail(driver.InvalidDevice, "there is no device %d", ordinal)
		}
		return body(s.devices[ordinal])
	})
}

// inContext runs the body of a driver function that needs a current context.
func (s *Simulator) inContext(body func(d *device) *failure) driver.Result {
	return s.call(func() *failure {
		stack := s.current[threadID()]
		if len(stack) == 0 || stack[len(stack)-1].references == 0 {
			return fail(driver.InvalidContext, "no context is current on this thread")
		}
		d := stack[len(stack)-1]
		if d.spoiled != nil {
			return d.spoiled
		}
		return body(d)
	})
}

func (s *Simulator) initialize(flags uint32) driver.Result {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if flags != 0 {
		return s.report(fail(driver.InvalidValue, "the flags of cuInit must be 0"))
	}
	if len(s.devices) == 0 {
		return s.report(fail(driver.NoDevice, "no CUDA-capable device is detected"))
	}
	s.initialized = true
	return driver.Success
}

func (s *Simulator) deviceCount(count *int32) driver.Result {
	return s.call(func() *failure {
		*count = int32(len(s.devices))
		return nil
	})
}

func (s *Simulator) deviceGet(d *driver.Device, ordinal int32) driver.Result {
	return s.onDevice(driver.Device(ordinal), func(*device) *failure {
		*d = driver.Device(ordinal)
		return nil
	})
}

func (s *Simulator) deviceName(name *byte, length int32, ordinal driver.Device) driver.Result {
	return s.onDevice(ordinal, func(*device) *failure {
		if length <= 0 {
			return fail(driver.InvalidValue, "the buffer for the name is empty")
		}
		putString(unsafe.Slice(name, length), deviceName)
		return nil
	})
}

// putString writes as much of text as fits in a buffer that is not empty, and a terminating zero.
func putString(buffer []byte, text string) {
	length := copy(buffer[:len(buffer)-1], text)
	buffer[length] = 0
}

func (s *Simulator) deviceAttribute(value *int32, which driver.DeviceAttribute, ordinal driver.Device) driver.Result {
	return s.onDevice(ordinal, func(*device) *failure {
		switch which {
		case driver.MultiprocessorCount:
			*value = multiprocessors
		case driver.ComputeCapabilityMajor:
			*value = int32(s.options.Major)
		case driver.ComputeCapabilityMinor:
			*value = int32(s.options.Minor)
		case driver.MaxSharedMemoryPerBlockOptin:
			*value = int32(s.options.SharedBytes)
		default:
			return fail(driver.InvalidValue, "device attribute %d is unknown", which)
		}
		return nil
	})
}

func (s *Simulator) totalMemory(bytes *uintptr, ordinal driver.Device) driver.Result {
	return s.onDevice(ordinal, func(*device) *failure {
		*bytes = uintptr(s.options.MemoryBytes)
		return nil
	})
}

func (s *Simulator) retain(context *driver.Handle, ordinal driver.Device) driver.Result {
	return s.onDevice(ordinal, func(d *device) *failure {
		if d.references == 0 {
			d.handle = s.newHandle()
			d.modules = map[driver.Handle]*module{}
			d.functions = map[driver.Handle]*kernel{}
		}
		d.references++
		*context = d.handle
		return nil
	})
}

func (s *Simulator) release(ordinal driver.Device) driver.Result {
	return s.onDevice(ordinal, func(d *device) *failure {
		if d.references == 0 {
			return fail(driver.InvalidContext, "the primary context is not retained")
		}
		d.references--
		if d.references == 0 {
			*d = device{}
		}
		return nil
	})
}

func (s *Simulator) pushContext(context driver.Handle) driver.Result {
	return s.call(func() *failure {
		i := slices.IndexFunc(s.devices, func(d *device) bool { return d.references > 0 && d.handle == context })
		if i < 0 {
			return fail(driver.InvalidContext, "the context does not exist")
		}
		thread := threadID()
		s.current[thread] = append(s.current[thread], s.devices[i])
		return nil
	})
}

func (s *Simulator) popContext(context *driver.Handle) driver.Result {
	return s.call(func() *failure {
		thread := threadID()
		stack := s.current[thread]
		if len(stack) == 0 {
			return fail(driver.InvalidContext, "no context is current on this thread")
		}
		if context != nil {
			*context = stack[len(stack)-1].handle
		}
		s.current[thread] = stack[:len(stack)-1]
		return nil
	})
}

// synchronize has nothing to wait for, because a launch runs to its end before it returns.
func (s *Simulator) synchronize() driver.Result {
	return s.inContext(func(*device) *failure { return nil })
}
