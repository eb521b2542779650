package cuda

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/gpu/driver"
	"github.com/edgewise/edgewise/internal/gpu/executor"
	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/shape"
)

// An Array is a contiguous array in a device's memory.
type Array struct {
	device  *Device
	dtype   ndarray.DType
	dims    shape.Shape
	address driver.Address
	// memory is empty for the result of a session, which is read-only and lies in the session's memory.
	memory   executor.Buffer
	isResult bool
	isClosed bool
	// integers is the host's copy of an array that a model has taken as an index. It is nil after a write.
	integers *ndarray.Array
}

// Zeros returns a new array on the device.
func (d *Device) Zeros(t ndarray.DType, dims ...int) (a *Array, err error) {
	err = d.do("Zeros", func(raw *executor.Device) error {
		a, err = d.newArray(t, dims)
		if err != nil {
			return err
		}
		return fault.Foreign(raw.Zero(a.address, a.bytes()))
	})
	return orNil(a, err)
}

// Upload returns a copy on the device of any array, also of a view.
func (d *Device) Upload(from *ndarray.Array) (a *Array, err error) {
	err = d.do("Upload", func(*executor.Device) error {
		a, err = d.upload(from)
		return err
	})
	return orNil(a, err)
}

// orNil keeps a failed call from returning what it had made so far.
func orNil[T Array | Graph | Plan | Model](made *T, err error) (*T, error) {
	if err != nil {
		return nil, err
	}
	return made, nil
}

var errNilArray = errors.New("the array is nil")

func (d *Device) upload(from *ndarray.Array) (*Array, error) {
	if !(*strided.Array)(from).Valid() {
		return nil, errNilArray
	}
	a, err := d.newArray(from.DType(), from.Shape())
	if err != nil {
		return nil, err
	}
	if err := a.write(from); err != nil {
		return nil, cmp.Or(err, a.free())
	}
	return a, nil
}

// newArray leaves the elements unwritten.
func (d *Device) newArray(t ndarray.DType, dims []int) (*Array, error) {
	const mostElements = 1 << 44 // This keeps the bytes from overflowing.
	count, err := strided.Count(dims)
	switch {
	case err != nil:
		return nil, err
	case !dtype.Type(t).Valid():
		return nil, fmt.Errorf("unknown %v", t)
	}
	a := &Array{device: d, dtype: t, dims: slices.Clone(dims)}
	if err := d.raw().Reserve(&a.memory, int(min(int64(count), mostElements))*t.Size()); err != nil {
		return nil, fmt.Errorf("shape %v: %w", a.dims, err)
	}
	a.address = a.memory.Address
	return a, nil
}

// DType returns the type of the elements.
func (a *Array) DType() ndarray.DType { return a.orZero().dtype }

// Shape returns the length of each axis.
func (a *Array) Shape() shape.Shape { return slices.Clone(a.orZero().dims) }

// Size returns the number of elements.
func (a *Array) Size() int {
	if a.orZero().device == nil {
		return 0
	}
	return strided.Product(a.dims)
}

func (a *Array) orZero() *Array {
	if a == nil {
		return new(Array)
	}
	return a
}

func (a *Array) bytes() int { return a.Size() * a.dtype.Size() }

// Download returns a copy in the host's memory.
func (a *Array) Download() (host *ndarray.Array, err error) {
	err = a.orZero().device.do("Download", func(*executor.Device) error {
		host, err = a.read()
		return err
	})
	return host, err
}

func (a *Array) read() (*ndarray.Array, error) {
	if err := a.check("the array", a.device); err != nil {
		return nil, err
	}
	host, err := strided.New(dtype.Type(a.dtype), a.dims)
	if err == nil {
		err = a.device.raw().Read(host.Bytes(), a.address)
	}
	if err != nil {
		return nil, err
	}
	return (*ndarray.Array)(host), nil
}

// Set overwrites the elements with those of an array on the host, which must have the same type and shape.
func (a *Array) Set(from *ndarray.Array) error {
	return a.orZero().device.do("Set", func(*executor.Device) error {
		if !(*strided.Array)(from).Valid() {
			return errNilArray
		}
		if err := a.checkWritable("the array", a.device, from.DType(), from.Shape()); err != nil {
			return err
		}
		return a.write(from)
	})
}

func (a *Array) write(from *ndarray.Array) (err error) {
	if !from.IsContiguous() {
		from, err = from.Clone()
		if err != nil {
			return err
		}
	}
	a.integers = nil
	return executor.Fill(a.device.raw(), &a.memory, (*strided.Array)(from).Bytes())
}

func (a *Array) clone() (*Array, error) {
	twin, err := a.device.newArray(a.dtype, a.dims)
	if err != nil {
		return nil, err
	}
	if err := a.device.raw().Copy(twin.address, a.address, a.bytes()); err != nil {
		return nil, cmp.Or(fault.Foreign(err), twin.free())
	}
	return twin, nil
}

// Close frees the array's memory. The result of a session needs no Close.
func (a *Array) Close() error { return a.orZero().device.release(a.free) }

func (a *Array) free() error {
	a.isClosed, a.integers = true, nil
	return a.memory.Free()
}

// check fails unless a call on the device may read the array.
func (a *Array) check(name string, d *Device) error {
	switch {
	case a.orZero().device == nil:
		return fmt.Errorf("%s is nil, want an array", name)
	case a.device != d:
		return fmt.Errorf("%s lies on another device", name)
	case a.isClosed && a.isResult:
		return fmt.Errorf("%s is gone, since its session has run again or was closed", name)
	case a.isClosed:
		return fmt.Errorf("%s was closed", name)
	}
	return nil
}

func (a *Array) checkLike(name string, d *Device, t ndarray.DType, dims shape.Shape) error {
	switch err := a.check(name, d); {
	case err != nil:
		return err
	case a.dtype != t:
		return fmt.Errorf("%s has dtype %v, want %v", name, a.dtype, t)
	case !slices.Equal(a.dims, dims):
		return fmt.Errorf("%s has shape %v, want %v", name, a.dims, dims)
	}
	return nil
}

func (a *Array) checkWritable(name string, d *Device, t ndarray.DType, dims shape.Shape) error {
	if err := a.checkLike(name, d, t, dims); err != nil || !a.isResult {
		return err
	}
	return fmt.Errorf("%s is read-only", name)
}

// placeholder has the array's type and shape, but only one element. It lets the CPU's plans check a call.
func (a *Array) placeholder() *strided.Array {
	if a == nil {
		return nil
	}
	element, err := strided.New(dtype.Type(a.dtype), nil)
	if err != nil {
		return nil
	}
	return element.View(0, a.dims, make([]int, len(a.dims)))
}
