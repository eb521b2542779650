package driver

import (
	"fmt"
	"runtime"
	"sync"
)

// Properties describes a device.
type Properties struct {
	Name            string
	Major, Minor    int // Major and Minor make up the compute capability.
	Multiprocessors int
	SharedBytes     int // SharedBytes is the most shared memory that a block can opt in to.
	MemoryBytes     int
}

// Context is a reference to a device's primary context. Its methods, other than Close and Do, must be called inside Do.
type Context struct {
	Properties

	lib    *Library
	device Device

	mutex  sync.Mutex
	handle Handle // The handle is zero after Close.
	popped Handle // Receiving cuCtxPopCurrent's result here saves an allocation in each Do.
	launch launchBuffer
}

// Open retains the primary context of a device. If the device does not exist, the error is [ErrNoDevice].
func Open(lib *Library, ordinal int) (*Context, error) {
	if err := lib.check("cuInit", lib.Init(0)); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoDevice, err)
	}
	var count int32
	if err := lib.check("cuDeviceGetCount", lib.DeviceGetCount(&count)); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoDevice, err)
	}
	if ordinal < 0 || ordinal >= int(count) {
		return nil, fmt.Errorf("%w: device %d was asked for, and the driver has %d", ErrNoDevice, ordinal, count)
	}
	c := &Context{lib: lib}
	if err := lib.check("cuDeviceGet", lib.DeviceGet(&c.device, int32(ordinal))); err != nil {
		return nil, err
	}
	if err := c.readProperties(); err != nil {
		return nil, err
	}
	if err := lib.check("cuDevicePrimaryCtxRetain", lib.DevicePrimaryCtxRetain(&c.handle, c.device)); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *Context) readProperties() error {
	var name [256]byte
	if err := c.lib.check("cuDeviceGetName", c.lib.DeviceGetName(&name[0], int32(len(name)-1), c.device)); err != nil {
		return err
	}
	c.Name = GoString(&name[0])

	var memory uintptr
	if err := c.lib.check("cuDeviceTotalMem", c.lib.DeviceTotalMem(&memory, c.device)); err != nil {
		return err
	}
	c.MemoryBytes = int(memory)

	for attribute, property := range map[DeviceAttribute]*int{
		ComputeCapabilityMajor:       &c.Major,
		ComputeCapabilityMinor:       &c.Minor,
		MultiprocessorCount:          &c.Multiprocessors,
		MaxSharedMemoryPerBlockOptin: &c.SharedBytes,
	} {
		var value int32
		code := c.lib.DeviceGetAttribute(&value, attribute, c.device)
		if err := c.lib.check("cuDeviceGetAttribute", code); err != nil {
			return err
		}
		*property = int(value)
	}
	return nil
}

// Close releases the context. The driver frees its memory and kernels once nothing else in the process retains it.
// Closing twice does nothing.
func (c *Context) Close() error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.handle == 0 {
		return nil
	}
	c.handle = 0
	return c.lib.check("cuDevicePrimaryCtxRelease", c.lib.DevicePrimaryCtxRelease(c.device))
}

// Do calls work with the context current. Calls of Do exclude each other, so work must not call Do or Close.
func (c *Context) Do(work func() error) (err error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.handle == 0 {
		return ErrClosed
	}

	// A context is current for one OS thread, so the goroutine must stay on that thread.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := c.lib.check("cuCtxPushCurrent", c.lib.CtxPushCurrent(c.handle)); err != nil {
		return err
	}
	defer func() {
		code := c.lib.CtxPopCurrent(&c.popped)
		if err == nil {
			err = c.lib.check("cuCtxPopCurrent", code)
		}
	}()
	return work()
}

// Synchronize waits for all launches and copies, and returns the fault of any that failed.
func (c *Context) Synchronize() error {
	return c.lib.check("cuCtxSynchronize", c.lib.CtxSynchronize())
}
