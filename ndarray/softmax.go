package ndarray

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/compute/dense"
)

// Softmax sets dst to eˣ divided by its sum along an axis, for the float types. It cannot overflow.
// An element that is -Inf gets 0, unless all along the axis are: those get NaN.
func Softmax(dst, x *Array, axis int, options ...Option) error {
	return softmax("Softmax", dst, x, axis, false, options)
}

// LogSoftmax sets dst to the logarithm of [Softmax], even where that is too small for the dtype.
func LogSoftmax(dst, x *Array, axis int, options ...Option) error {
	return softmax("LogSoftmax", dst, x, axis, true, options)
}

// Softmax is the function [Softmax] into a new array.
func (a *Array) Softmax(axis int) (*Array, error) {
	return a.transform("Softmax", func(dst *Array) error { return Softmax(dst, a, axis) })
}

// LogSoftmax is the function [LogSoftmax] into a new array.
func (a *Array) LogSoftmax(axis int) (*Array, error) {
	return a.transform("LogSoftmax", func(dst *Array) error { return LogSoftmax(dst, a, axis) })
}

func softmax(op string, dst, x *Array, axis int, isLog bool, options []Option) error {
	return compute(op, options, func(r *dense.Run) error {
		if err := cmp.Or(checkOutput(dst), checkOperand("the input", dst, resolve(x))); err != nil {
			return err
		}
		switch axis, err := resolveAxis(axis, len(x.raw().Dims())); {
		case err != nil:
			return err
		case !x.raw().Type().IsFloat():
			return fmt.Errorf("the dtype %v is not supported", x.DType())
		case !slices.Equal(dst.raw().Dims(), x.raw().Dims()):
			return fmt.Errorf("the output has shape %v, want %v", dst.Shape(), x.Shape())
		default:
			return r.Softmax(dst.raw(), x.raw(), axis, isLog)
		}
	})
}
