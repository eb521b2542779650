package ndarray

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/compute/dense"
)

// Sum sets dst to the sum of x along an axis. dst has x's shape without that
// axis, or with length 1 there; so it does for the other reductions. Integers wrap around.
func Sum(dst, x *Array, axis int, options ...Option) error { return sum.apply(dst, x, axis, options) }

// Mean sets dst to the mean of x along an axis, for the float types. That of no elements is NaN.
func Mean(dst, x *Array, axis int, options ...Option) error { return mean.apply(dst, x, axis, options) }

// Max sets dst to the greatest element of x along an axis, or NaN if there is one. The axis may not be empty.
func Max(dst, x *Array, axis int, options ...Option) error {
	return greatest.apply(dst, x, axis, options)
}

// ArgMax sets dst, of dtype int64, to the first index at which [Max] finds its result.
func ArgMax(dst, x *Array, axis int, options ...Option) error {
	return argMax.apply(dst, x, axis, options)
}

// Sum is the function [Sum] into a new array without the axis.
func (a *Array) Sum(axis int) (*Array, error) { return sum.fresh(a, axis) }

// Mean is the function [Mean] into a new array without the axis.
func (a *Array) Mean(axis int) (*Array, error) { return mean.fresh(a, axis) }

// Max is the function [Max] into a new array without the axis.
func (a *Array) Max(axis int) (*Array, error) { return greatest.fresh(a, axis) }

// ArgMax is the function [ArgMax] into a new array without the axis.
func (a *Array) ArgMax(axis int) (*Array, error) { return argMax.fresh(a, axis) }

type reduction struct {
	name    string
	reducer dense.Reducer
}

var (
	sum      = reduction{"Sum", dense.Sum}
	mean     = reduction{"Mean", dense.Mean}
	greatest = reduction{"Max", dense.Max}
	argMax   = reduction{"ArgMax", dense.ArgMax}
)

// check returns the axis counted from the first, and the result's dtype.
func (d reduction) check(x *Array, axis int) (int, DType, error) {
	if !x.raw().Valid() {
		return 0, 0, errNil
	}
	axis, err := resolveAxis(axis, len(x.raw().Dims()))
	switch t := x.raw().Type(); {
	case err != nil:
		return 0, 0, err
	case !t.IsFloat() && (!t.IsInteger() || d.reducer == dense.Mean):
		return 0, 0, fmt.Errorf("the dtype %v is not supported", t)
	case x.raw().Dims()[axis] == 0 && d.reducer >= dense.Max:
		return 0, 0, fmt.Errorf("axis %d of shape %v is empty", axis, x.Shape())
	case d.reducer == dense.ArgMax:
		return axis, I64, nil
	}
	return axis, x.DType(), nil
}

func (d reduction) apply(dst, x *Array, axis int, options []Option) error {
	return compute(d.name, options, func(r *dense.Run) error {
		axis, t, err := d.check(x, axis)
		if err := cmp.Or(checkOutput(dst), err, checkApart("the input", dst, x)); err != nil {
			return err
		}
		got, from := dst.raw().Dims(), x.raw().Dims()
		kept := len(got) - len(from) + 1
		if dst.DType() != t || kept < 0 || kept > 1 || kept == 1 && got[axis] != 1 ||
			!slices.Equal(got[:axis], from[:axis]) || !slices.Equal(got[axis+kept:], from[axis+1:]) {
			return fmt.Errorf("the output is %v%v, want %v%v",
				dst.DType(), got, t, slices.Delete(x.Shape(), axis, axis+1))
		}
		return r.Reduce(d.reducer, dst.raw(), x.raw(), axis)
	})
}

func (d reduction) fresh(x *Array, axis int) (*Array, error) {
	axis, t, err := d.check(x, axis)
	if err != nil {
		return nil, fail(d.name, err)
	}
	return into(t, slices.Delete(x.Shape(), axis, axis+1), func(dst *Array) error { return d.apply(dst, x, axis, nil) })
}
