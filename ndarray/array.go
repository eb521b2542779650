package ndarray

import (
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/shape"
)

// Array is a view of elements in memory. Its shape and dtype never change; its
// elements can, unless it is read-only. An array has at most 32 axes.
type Array strided.Array

var (
	errNil      = errors.New("the array is nil")
	errReadOnly = errors.New("the array is read-only")
)

func fail(op string, err error) error {
	if err == nil {
		return nil
	}
	return fault.Errorf("ndarray: %s: %w", op, err)
}

func result(op string, a *strided.Array, err error) (*Array, error) {
	if err != nil {
		return nil, fail(op, err)
	}
	return (*Array)(a), nil
}

// raw stands the zero Array in for nil, so that no method panics.
func (a *Array) raw() *strided.Array {
	if a == nil {
		return &nothing
	}
	return (*strided.Array)(a)
}

var nothing strided.Array

// Zeros returns a new array. It starts on a 64-byte boundary, which makes kernels faster.
func Zeros(t DType, dims ...int) (*Array, error) {
	a, err := strided.New(dtype.Type(t), dims)
	return result("Zeros", a, err)
}

// From wraps the values without copying them. With no dims the array has one axis.
func From[T Element](values []T, dims ...int) (*Array, error) {
	if len(dims) == 0 {
		dims = []int{len(values)}
	}
	n, err := strided.Count(dims)
	if err != nil {
		return nil, fail("From", err)
	}
	if n != len(values) {
		return nil, fail("From", fmt.Errorf("got %d values, want %d for shape %v", len(values), n, shape.Shape(dims)))
	}
	if n == 0 {
		values = make([]T, 1) // Even an empty array needs an address.
	}
	return (*Array)(strided.Wrap(unsafe.Pointer(&values[0]), typeOf[T](), dims)), nil
}

// Data returns the array's own elements, in row-major order. The array must be
// contiguous and writable, and have the dtype of T.
func Data[T Element](a *Array) ([]T, error) {
	switch err := checkElement[T](a); {
	case err != nil:
		return nil, fail("Data", err)
	case a.IsReadOnly():
		return nil, fail("Data", errReadOnly)
	case !a.IsContiguous():
		return nil, fail("Data", errors.New("the array is not contiguous; use Read, Modify or Clone"))
	}
	return elements[T](a.raw()), nil
}

func checkElement[T Element](a *Array) error {
	switch t := typeOf[T](); {
	case !a.raw().Valid():
		return errNil
	case a.raw().Type() != t:
		return fmt.Errorf("the array has dtype %v, want %v", a.DType(), t)
	}
	return nil
}

func elements[T Element](contiguous *strided.Array) []T {
	return unsafe.Slice((*T)(contiguous.Base()), contiguous.Size())
}

// DType returns the type of the elements.
func (a *Array) DType() DType { return DType(a.raw().Type()) }

// Shape returns a copy of the length of each axis.
func (a *Array) Shape() shape.Shape { return slices.Clone(a.raw().Dims()) }

// Size returns the number of elements.
func (a *Array) Size() int { return a.raw().Size() }

// IsContiguous reports whether the elements lie in row-major order without gaps.
func (a *Array) IsContiguous() bool { return a.raw().ContiguousFrom(0) }

// IsReadOnly reports whether writes through this view are errors.
func (a *Array) IsReadOnly() bool { return a.raw().ReadOnly() }
