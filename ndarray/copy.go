package ndarray

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"unsafe"

	"github.com/edgewise/edgewise/internal/compute/dense"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/sys/mapped"
)

// Copy assigns src to dst, broadcasting it and converting it to dst's dtype.
// To assign to a part of an array, pass a view of it.
//
// A float becomes an integer by truncation, stopping at the type's limits, and
// NaN becomes 0. An integer that does not fit another wraps around. Anything
// but zero is true. Complex arrays convert only to their own dtype.
func Copy(dst *Array, src Operand, options ...Option) error {
	in := resolve(src)
	return compute("Copy", options, func(r *dense.Run) error {
		err := checkOutput(dst)
		if a := (*Array)(in.Array); a == nil {
			err = cmp.Or(err, checkNumber("the source", dst, in.Number))
		} else {
			err = cmp.Or(err, checkConversion(dst, a), checkElementwise("the source", dst, a))
		}
		if err != nil {
			return err
		}
		return r.Copy(dst.raw(), in)
	})
}

func checkConversion(dst, src *Array) error {
	switch to, from := dst.raw().Type(), src.raw().Type(); {
	case !src.raw().Valid():
		return errors.New("the source is nil")
	case to != from && (to.IsComplex() || from.IsComplex()):
		return fmt.Errorf("%v does not convert to %v", from, to)
	}
	return nil
}

// CopyFlat is [Copy] between arrays of any shapes that have as many elements, in row-major order.
func CopyFlat(dst, src *Array, options ...Option) error {
	const op = "CopyFlat"
	if err := cmp.Or(checkOutput(dst), checkConversion(dst, src)); err != nil {
		return fail(op, err)
	}
	if dst.Size() != src.Size() {
		return fail(op, fmt.Errorf("the source has %d elements, want %d like the output", src.Size(), dst.Size()))
	}
	reshaped, err := src.Reshape(dst.raw().Dims()...)
	if err != nil {
		if reshaped, err = src.Clone(); err == nil {
			reshaped, err = reshaped.Reshape(dst.raw().Dims()...)
		}
	}
	if err != nil {
		return err
	}
	return Copy(dst, reshaped, options...)
}

// Clone returns a contiguous, writable copy.
func (a *Array) Clone() (*Array, error) { return a.Convert(a.DType()) }

// Convert returns a contiguous, writable copy with another dtype, by the rules of [Copy].
func (a *Array) Convert(t DType) (*Array, error) {
	if !a.raw().Valid() {
		return nil, fail("Copy", errNil)
	}
	return into(t, a.raw().Dims(), func(dst *Array) error { return Copy(dst, a) })
}

// Concat returns a new array with the given ones side by side along an axis.
// They must agree in dtype and in every other axis.
func Concat(axis int, arrays ...*Array) (*Array, error) {
	const op = "Concat"
	if len(arrays) == 0 || slices.ContainsFunc(arrays, func(a *Array) bool { return !a.raw().Valid() }) {
		return nil, fail(op, errors.New("want at least one array, and no nil"))
	}
	first, dims := arrays[0], arrays[0].Shape()
	axis, err := resolveAxis(axis, len(dims))
	if err != nil {
		return nil, fail(op, err)
	}
	dims[axis] = 0
	for i, a := range arrays {
		own := a.raw().Dims()
		if a.DType() != first.DType() || len(own) != len(dims) ||
			!slices.Equal(own[:axis], dims[:axis]) || !slices.Equal(own[axis+1:], dims[axis+1:]) {
			return nil, fail(op, fmt.Errorf("array %d is %v%v, want %v%v but for axis %d",
				i, a.DType(), own, first.DType(), first.Shape(), axis))
		}
		if own[axis] > math.MaxInt-dims[axis] {
			return nil, fail(op, fmt.Errorf("the length of axis %d overflows", axis))
		}
		dims[axis] += own[axis]
	}
	return into(first.DType(), dims, func(dst *Array) error {
		start := 0
		for _, a := range arrays {
			part, err := dst.Slice(axis, start, start+a.raw().Dims()[axis])
			if err == nil {
				err = Copy(part, a)
			}
			if err != nil {
				return err
			}
			start += a.raw().Dims()[axis]
		}
		return nil
	})
}

// Take returns a new array of a's rows with the given numbers.
func Take[I ~int | ~int32 | ~int64](a *Array, rows []I) (*Array, error) {
	dims := a.Shape()
	if len(dims) == 0 {
		return nil, fail("Take", errors.New("the array is nil or has no axes"))
	}
	for i, row := range rows {
		if row < 0 || int64(row) >= int64(dims[0]) {
			return nil, fail("Take", fmt.Errorf("rows[%d] is %d, want at least 0 and less than %d", i, row, dims[0]))
		}
	}
	dims[0] = len(rows)
	return into(a.DType(), dims, func(dst *Array) (err error) {
		defer mapped.Arm().Catch(&err)
		rowBytes := strided.Product(dims[1:]) * a.DType().Size()
		for i, row := range rows {
			a.raw().ReadRow(int(row), unsafe.Add(dst.raw().Base(), i*rowBytes))
		}
		return nil
	})
}
