// Package executor runs the programs of package flow on a GPU.
//
// Each sweep is one kernel, written and loaded when it is first needed. The steps on integers run on the host, and
// only when the graph changes. Every index is checked there, since a fault on the device ends its use for the process.
//
// Except for [Open], [Device.Do] and [Device.Close], everything here must be called inside [Device.Do].
package executor

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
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
	// dumpFolder gets the text of each module, unless it is empty.
	dumpFolder string
}

// Handle holds a Device. A public type can be defined as a Handle without showing users a field or a method.
type Handle struct{ device *Device }

// NewHandle returns the one for d.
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
		Context: context, buffers: map[*Buffer]bool{}, modules: map[string]*module{}, dumpFolder: os.Getenv("EDGEWISE_PTX"),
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
	return classify(d.Context.Free(address))
}

// Fill copies a slice of the host into a buffer, which grows if it must.
func Fill[T byte | int32 | uint32 | uint64 | ptx.Task | ptx.Group](d *Device, b *Buffer, elements []T) error {
	var element T
	bytes := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(elements))), len(elements)*int(unsafe.Sizeof(element)))
	if err := d.Reserve(b, len(bytes)); err != nil {
		return err
	}
	return classify(d.Upload(b.Address, bytes))
}

// Read copies from the device to the host, once all kernels have ended.
func (d *Device) Read(to []byte, from driver.Address) error { return classify(d.Download(to, from)) }

// Wait returns when all kernels have ended.
func (d *Device) Wait() error { return classify(d.Synchronize()) }

// module is a loaded kernel, which all sweeps with the same text share.
type module struct {
	*driver.Kernel
	threads int
	users   int
}

// load returns the kernel with one more user.
func (d *Device) load(text ptx.Module) (*module, error) {
	// A service whose widths follow its requests would otherwise fill the device with kernels.
	const mostModules = 1024
	if known := d.modules[text.Text]; known != nil {
		known.users++
		return known, nil
	}
	if len(d.modules) >= mostModules {
		if err := d.unloadIdle(func(m *module) bool { return m.users == 0 }); err != nil {
			return nil, err
		}
	}
	if err := d.dump(text); err != nil {
		return nil, fmt.Errorf("EDGEWISE_PTX: %w", err)
	}
	kernel, err := d.Load(text.Text, text.Entry, text.SharedBytes)
	if err != nil {
		return nil, classify(err)
	}
	d.modules[text.Text] = &module{kernel, text.Threads, 1}
	return d.modules[text.Text], nil
}

func (d *Device) unloadIdle(isIdle func(*module) bool) error {
	// A kernel that was launched may still be running.
	err := d.Synchronize()
	for text, m := range d.modules {
		if isIdle(m) {
			delete(d.modules, text)
			err = cmp.Or(err, d.Unload(m.Kernel))
		}
	}
	return classify(err)
}

// dump names a file by its text, so that processes can share a folder.
func (d *Device) dump(m ptx.Module) error {
	if d.dumpFolder == "" {
		return nil
	}
	if err := os.MkdirAll(d.dumpFolder, 0o777); err != nil {
		return err
	}
	name := fmt.Sprintf("%s_%.8x.ptx", m.Entry, sha256.Sum256([]byte(m.Text)))
	return os.WriteFile(filepath.Join(d.dumpFolder, name), []byte(m.Text), 0o666)
}

// RunForEach launches a kernel that has a thread for each of so many elements. The count is its first parameter.
func (d *Device) RunForEach(text ptx.Module, count int, parameters ...uint64) error {
	if count == 0 {
		return nil
	}
	m, err := d.load(text)
	if err != nil {
		return err
	}
	m.users--
	parameters = append([]uint64{uint64(count)}, parameters...)
	return classify(d.Launch(m.Kernel, ceilDivide(count, m.threads), m.threads, parameters))
}

func ceilDivide(a, b int) int { return (a + b - 1) / b }
