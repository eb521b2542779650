package ndarray

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/compute/dense"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/shape"
)

// MatMul sets dst to the matrix product a·b, in f32 or f64. Any axes before the last two are a batch, and broadcast.
// To transpose an operand, pass its [Array.Permute]. dst may not overlap a or b.
func MatMul(dst, a, b *Array, options ...Option) error {
	return compute("MatMul", options, func(r *dense.Run) error {
		if err := cmp.Or(
			checkOutput(dst), checkInput("a", dst, a), checkInput("b", dst, b),
			checkApart("a", dst, a), checkApart("b", dst, b),
		); err != nil {
			return err
		}
		var room [strided.MaxRank]int
		switch want, err := productShape(room[:0], a, b); {
		case err != nil:
			return err
		case dst.DType() != F32 && dst.DType() != F64:
			return fmt.Errorf("the dtype is %v, want f32 or f64", dst.DType())
		case !slices.Equal(dst.raw().Dims(), want):
			return fmt.Errorf("the output has shape %v, want %v", dst.Shape(), append(shape.Shape{}, want...))
		}
		return r.MatMul(dst.raw(), a.raw(), b.raw())
	})
}

// MatMul is the function [MatMul] into a new array.
func (a *Array) MatMul(b *Array) (*Array, error) {
	dims, err := productShape(nil, a, b)
	if err != nil {
		return nil, fail("MatMul", err)
	}
	return into(a.DType(), dims, func(dst *Array) error { return MatMul(dst, a, b) })
}

// productShape appends it to dims, so that a call need not allocate.
func productShape(dims []int, a, b *Array) ([]int, error) {
	left, right := a.raw().Dims(), b.raw().Dims()
	if len(left) < 2 || len(right) < 2 || left[len(left)-1] != right[len(right)-2] {
		return nil, fmt.Errorf("the shapes are %v and %v, want (m, k) and (k, n)", left, right)
	}
	fromEnd := func(dims []int, axis int) int {
		if axis > len(dims) {
			return 1
		}
		return dims[len(dims)-axis]
	}
	for axis := max(len(left), len(right)); axis > 2; axis-- {
		switch l, r := fromEnd(left, axis), fromEnd(right, axis); {
		case l == 1:
			dims = append(dims, r)
		case r == 1 || r == l:
			dims = append(dims, l)
		default:
			return nil, fmt.Errorf("the shapes are %v and %v, whose batches do not broadcast", left, right)
		}
	}
	return append(dims, fromEnd(left, 2), fromEnd(right, 1)), nil
}
