package ndarray

import (
	"cmp"
	"errors"

	"github.com/edgewise/edgewise/internal/compute/dense"
	"github.com/edgewise/edgewise/shape"
)

// Where sets dst to x where the condition is true or not zero, and to y elsewhere. All three broadcast.
// The condition may have any dtype but a complex one, and x and y have dst's.
func Where(dst, condition *Array, x, y Operand, options ...Option) error {
	return compute("Where", options, func(r *dense.Run) error {
		if err := checkOutput(dst); err != nil {
			return err
		}
		if !condition.raw().Valid() || condition.raw().Type().IsComplex() {
			return errors.New("the condition is nil or complex")
		}
		yes, no := resolve(x), resolve(y)
		if err := cmp.Or(
			checkElementwise("the condition", dst, condition), checkOperand("x", dst, yes), checkOperand("y", dst, no),
		); err != nil {
			return err
		}
		return r.Where(dst.raw(), condition.raw(), yes, no)
	})
}

// Where is the function [Where] into a new array, with a for x.
func (a *Array) Where(condition *Array, y Operand) (*Array, error) {
	dims, err := shape.Broadcast(a.raw().Dims(), condition.raw().Dims())
	if other := resolve(y).Array; other != nil && err == nil {
		dims, err = shape.Broadcast(dims, other.Dims())
	}
	if err != nil || !a.raw().Valid() {
		return nil, fail("Where", cmp.Or(err, errNil))
	}
	return into(a.DType(), dims, func(dst *Array) error { return Where(dst, condition, a, y) })
}
