package ndarray

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"github.com/edgewise/edgewise/internal/sys/mapped"
)

// At returns the element at an index, which has a number for each axis.
func At[T Element](a *Array, index ...int) (element T, err error) {
	at, err := locate[T](a, index)
	if err != nil {
		return element, fail("At", err)
	}
	defer mapped.Arm().Catch(&err)
	return *at, nil
}

// Set changes the element at an index.
func Set[T Element](a *Array, value T, index ...int) error {
	at, err := locate[T](a, index)
	if err := cmp.Or(err, checkOutput(a)); err != nil {
		return fail("Set", err)
	}
	*at = value
	return nil
}

func locate[T Element](a *Array, index []int) (*T, error) {
	if err := checkElement[T](a); err != nil {
		return nil, err
	}
	dims := a.raw().Dims()
	if !slices.EqualFunc(index, dims, func(i, length int) bool { return i >= 0 && i < length }) {
		return nil, fmt.Errorf("index %v is out of range for shape %v", slices.Clone(index), dims)
	}
	offset := 0
	for axis, i := range index {
		offset += i * a.raw().Strides()[axis]
	}
	return (*T)(unsafe.Add(a.raw().Base(), offset*a.DType().Size())), nil
}

// Read calls f with the elements in row-major order: the array's own if it is
// contiguous, and otherwise a copy. f must neither change nor keep the slice.
func Read[T Element](a *Array, f func([]T) error) (err error) {
	flat, err := flatten(a, f)
	if err != nil {
		return fail("Read", err)
	}
	defer mapped.Arm().Catch(&err)
	return f(elements[T](flat.raw()))
}

// Modify is [Read] for an f that changes the elements. A copy is written back
// even if f fails, so that the outcome does not depend on the array's layout.
func Modify[T Element](a *Array, f func([]T) error) error {
	flat, err := flatten(a, f)
	if err := cmp.Or(err, checkOutput(a)); err != nil {
		return fail("Modify", err)
	}
	err = f(elements[T](flat.raw()))
	if flat == a {
		return err
	}
	return cmp.Or(err, Copy(a, flat))
}

func flatten[T Element](a *Array, f func([]T) error) (*Array, error) {
	switch err := checkElement[T](a); {
	case err != nil:
		return nil, err
	case f == nil:
		return nil, errors.New("the function is nil")
	case a.IsContiguous():
		return a, nil
	}
	return a.Clone()
}
