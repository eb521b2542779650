// Package executor runs the programs of package flow on a GPU.
//
// Each sweep is one kernel, written and loaded when it is first needed. The steps on integers run on the host, and
// only when the graph changes. Every index is checked there, since a fault on the device ends its use for the process.
//
// Except for [Open], [Device.Do] and [Device.Close], everything here must be called inside [Device.Do].
package executor

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"unsafe"

	"github.com/edgewise/edgewise/internal/gpu/driver"
	"github.com/edgewise/edgewise/internal/gpu/ptx"
	"github.com/edgewise/edgewise/internal/sys/fault"
)

// Device is a GPU with all the memory and the kernels that it has been given.
type Device struct {
	*driver.Context
	// Tuning applies to the sweeps that are bound from now on.
	Tuning ptx.Tuning

	buffers map[*Buffer]bool
	modules map[string]*module
	// kernels has the kernels of the sweeps that were seen lately, so that a new graph only binds numbers.
	kernels map[string]*ptx.Kernel
	// dumpFolder gets the text of each module, unless it is empty.
	dumpFolder string
}

// Handle holds a Device. A public type can be defined as a Handle without showing users a field or a method.
type Handle struct{ device *Device }

// NewHandle returns a Handle that holds d.
func NewHandle(d *Device) *Handle { return &Handle{d} }

// Device is nil in the zero Handle.
func (h *Handle) Device() *Device { return h.device }

// Open returns the device of the given number.
func Open(library *driver.Library, ordinal int) (*Device, error) {
	const leastMajor = 8
	context, err := driver.Open(library, ordinal)
	if err != nil {
		return nil, err
	}
	if context.Major < leastMajor {
		err := fmt.Errorf("%w: %s has compute capability %d.%d, and the kernels need %d.0",
			driver.ErrNoDevice, context.Name, context.Major, context.Minor, leastMajor)
		return nil, cmp.Or(err, context.Close())
	}
	return &Device{
		Context: context, dumpFolder: os.Getenv("EDGEWISE_PTX"),
		buffers: map[*Buffer]bool{}, modules: map[string]*module{}, kernels: map[string]*ptx.Kernel{},
	}, nil
}

// Close frees all buffers and kernels.
func (d *Device) Close() error {
	err := d.Do(func() (err error) {
		for b := range d.buffers {
			err = cmp.Or(err, b.Free())
		}
		return cmp.Or(err, d.unloadIdle(func(*module) bool { return true }))
	})
	if errors.Is(err, driver.ErrClosed) {
		return nil
	}
	return cmp.Or(err, d.Context.Close())
}

// cacheBytes estimates the part of the second-level cache that gathered rows can use, which is about half.
func (d *Device) cacheBytes() int {
	const bytesEach = 192 << 10
	return d.Multiprocessors * bytesEach
}

// classify says whose fault an error of the driver is.
func classify(err error) error {
	if errors.Is(err, driver.ErrOutOfMemory) {
		return fault.TooLarge(err)
	}
	return fault.Foreign(err)
}

// Buffer is memory on a device. The zero Buffer is empty.
type Buffer struct {
	Address driver.Address
	bytes   int
	device  *Device
}

// Reserve makes the buffer hold at least so many bytes. Its contents are lost if it grows.
func (d *Device) Reserve(b *Buffer, bytes int) error {
	if bytes <= b.bytes {
		return nil
	}
	if err := b.Free(); err != nil {
		return err
	}
	address, err := d.Allocate(bytes)
	if err != nil {
		return classify(err)
	}
	*b = Buffer{address, bytes, d}
	d.buffers[b] = true
	return nil
}

// Free leaves the buffer empty.
func (b *Buffer) Free() error {
	d, address := b.device, b.Address
	if d == nil {
		return nil
	}
	delete(d.buffers, b)
	*b = Buffer{}
	return classify(d.Free(address))
}

// Fill copies a slice of the host into a buffer, which grows if it must.
func Fill[T byte | int32 | uint32 | uint64 | ptx.Task | ptx.Group](d *Device, b *Buffer, elements []T) error {
	var element T
	first := (*byte)(unsafe.Pointer(unsafe.SliceData(elements)))
	bytes := unsafe.Slice(first, len(elements)*int(unsafe.Sizeof(element)))
	if err := d.Reserve(b, len(bytes)); err != nil {
		return err
	}
	return classify(d.Upload(b.Address, bytes))
}

// Read copies from the device to the host, once all kernels have ended.
func (d *Device) Read(to []byte, from driver.Address) error { return classify(d.Download(to, from)) }

// Wait returns when all kernels have ended.
func (d *Device) Wait() error { return classify(d.Synchronize()) }
