package ndarray

import (
	"cmp"
	"fmt"

	"github.com/edgewise/edgewise/internal/dense"
	"github.com/edgewise/edgewise/shape"
)

// MatMul sets dst to the matrix product a·b, in f32 or f64. To transpose an
// operand, pass its [Array.Permute]. dst may not overlap a or b.
func MatMul(dst, a, b *Array, options ...Option) error {
	return compute("MatMul", options, func(r *dense.Run) error {
		if err := cmp.Or(checkOutput(dst), checkInput("a", dst, a), checkInput("b", dst, b), checkApart("a", dst, a), checkApart("b", dst, b)); err != nil {
			return err
		}
		rows, columns, err := productShape(a, b)
		switch dims := dst.raw().Dims(); {
		case err != nil:
			return err
		case dst.DType() != F32 && dst.DType() != F64:
			return fmt.Errorf("the dtype is %v, want f32 or f64", dst.DType())
		case len(dims) != 2 || dims[0] != rows || dims[1] != columns:
			return fmt.Errorf("the output has shape %v, want %v", dims, shape.Shape{rows, columns})
		}
		return r.MatMul(dst.raw(), a.raw(), b.raw())
	})
}

// MatMul is the function [MatMul] into a new array.
func (a *Array) MatMul(b *Array) (*Array, error) {
	rows, columns, err := productShape(a, b)
	if err != nil {
		return nil, fail("MatMul", err)
	}
	return into(a.DType(), []int{rows, columns}, func(dst *Array) error { return MatMul(dst, a, b) })
}

func productShape(a, b *Array) (rows, columns int, err error) {
	left, right := a.raw().Dims(), b.raw().Dims()
	if len(left) != 2 || len(right) != 2 || left[1] != right[0] {
		return 0, 0, fmt.Errorf("the shapes are %v and %v, want (m, k) and (k, n)", left, right)
	}
	return left[0], right[1], nil
}
