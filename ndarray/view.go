package ndarray

import (
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/strided"
	"github.com/edgewise/edgewise/shape"
)

// axes is a view under construction.
type axes struct {
	offset        int
	dims, strides []int
}

// view lets change rearrange a copy of a's axes, and returns the view that results.
func (a *Array) view(op string, change func(v *axes) error) (*Array, error) {
	raw := a.raw()
	if !raw.Valid() {
		return nil, fail(op, errNil)
	}
	v := axes{dims: slices.Clone(raw.Dims()), strides: slices.Clone(raw.Strides())}
	if err := change(&v); err != nil {
		return nil, fail(op, err)
	}
	if _, err := strided.Count(v.dims); err != nil {
		return nil, fail(op, err)
	}
	return (*Array)(raw.View(v.offset, v.dims, v.strides)), nil
}

// resolveAxis counts a negative axis back from rank.
func resolveAxis(axis, rank int) (int, error) {
	if axis < -rank || axis >= rank {
		return 0, fmt.Errorf("axis %d is out of range for %d axes", axis, rank)
	}
	return (axis + rank) % rank, nil
}

// viewAlong is view for a change to one axis.
func (a *Array) viewAlong(op string, axis int, change func(v *axes, axis int) error) (*Array, error) {
	return a.view(op, func(v *axes) error {
		axis, err := resolveAxis(axis, len(v.dims))
		if err != nil {
			return err
		}
		return change(v, axis)
	})
}

// ReadOnly returns a view of a through which nothing can be written, nor through any view of it.
func (a *Array) ReadOnly() *Array { return (*Array)(a.raw().Frozen()) }

// Slice returns the view of the entries from start up to stop along an axis.
// Here and elsewhere, axis -1 is the last.
func (a *Array) Slice(axis, start, stop int) (*Array, error) {
	return a.viewAlong("Slice", axis, func(v *axes, axis int) error {
		if start < 0 || start > stop || stop > v.dims[axis] {
			return fmt.Errorf("[%d:%d] is out of range for axis %d of shape %v", start, stop, axis, shape.Shape(v.dims))
		}
		v.offset, v.dims[axis] = start*v.strides[axis], stop-start
		return nil
	})
}

// Permute returns the view whose axis i is a's axis order[i]. With no order it reverses the axes.
func (a *Array) Permute(order ...int) (*Array, error) {
	return a.view("Permute", func(v *axes) error {
		if len(order) == 0 {
			slices.Reverse(v.dims)
			slices.Reverse(v.strides)
			return nil
		}
		taken := make([]bool, len(v.dims))
		for i, axis := range order {
			axis, err := resolveAxis(axis, len(v.dims))
			if err != nil || len(order) != len(v.dims) || taken[axis] {
				return fmt.Errorf("order is %v, want each of the %d axes once", order, len(v.dims))
			}
			taken[axis], v.dims[i], v.strides[i] = true, a.raw().Dims()[axis], a.raw().Strides()[axis]
		}
		return nil
	})
}

// BroadcastTo returns a read-only view that repeats a to fill the shape, by the rule of [shape.Broadcast].
func (a *Array) BroadcastTo(dims ...int) (*Array, error) {
	stretched, err := a.view("BroadcastTo", func(v *axes) error {
		if both, err := shape.Broadcast(v.dims, dims); err != nil || !slices.Equal(both, dims) {
			return fmt.Errorf("shape %v does not broadcast to %v", shape.Shape(v.dims), shape.Shape(dims))
		}
		v.dims, v.strides = slices.Clone(dims), make([]int, len(dims))
		for axis := range dims {
			v.strides[axis] = a.raw().BroadcastStride(axis, len(dims))
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return stretched.ReadOnly(), nil
}
