package ndarray

import (
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/compute/strided"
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
			taken[axis] = true
			v.dims[i], v.strides[i] = a.raw().Dims()[axis], a.raw().Strides()[axis]
		}
		return nil
	})
}

// BroadcastTo returns a read-only view that repeats a to fill the shape, by the rule of [shape.Broadcast].
func (a *Array) BroadcastTo(dims ...int) (*Array, error) {
	stretched, err := a.view("BroadcastTo", func(v *axes) error {
		if !a.raw().BroadcastsTo(dims) {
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

// BroadcastAxis returns a read-only view that repeats an axis of length 1.
func (a *Array) BroadcastAxis(axis, length int) (*Array, error) {
	stretched, err := a.viewAlong("BroadcastAxis", axis, func(v *axes, axis int) error {
		v.strides[axis] = 0
		return v.replaceUnitAxis(axis, length)
	})
	if err != nil {
		return nil, err
	}
	return stretched.ReadOnly(), nil
}

func (v *axes) replaceUnitAxis(axis, length int) error {
	if v.dims[axis] != 1 {
		return fmt.Errorf("axis %d of shape %v has length %d, want 1", axis, shape.Shape(v.dims), v.dims[axis])
	}
	v.dims[axis] = length
	return nil
}

func (v *axes) remove(axis int) {
	v.dims, v.strides = slices.Delete(v.dims, axis, axis+1), slices.Delete(v.strides, axis, axis+1)
}

// Index returns the view of entry i along an axis, which it drops.
func (a *Array) Index(axis, i int) (*Array, error) {
	return a.viewAlong("Index", axis, func(v *axes, axis int) error {
		if i < 0 || i >= v.dims[axis] {
			return fmt.Errorf("index %d is out of range for axis %d of shape %v", i, axis, shape.Shape(v.dims))
		}
		v.offset = i * v.strides[axis]
		v.remove(axis)
		return nil
	})
}

// ExpandDims returns the view with a new axis of length 1 in the given place.
func (a *Array) ExpandDims(axis int) (*Array, error) {
	return a.view("ExpandDims", func(v *axes) error {
		axis, err := resolveAxis(axis, len(v.dims)+1)
		v.dims, v.strides = slices.Insert(v.dims, axis, 1), slices.Insert(v.strides, axis, 1)
		return err
	})
}

// Squeeze returns the view without the given axes, which must have length 1.
// With none given, it drops all that do.
func (a *Array) Squeeze(which ...int) (*Array, error) {
	return a.view("Squeeze", func(v *axes) error {
		dropped := make([]bool, len(v.dims))
		for _, axis := range which {
			axis, err := resolveAxis(axis, len(v.dims))
			if err == nil {
				err = v.replaceUnitAxis(axis, 1)
			}
			if err != nil {
				return err
			}
			dropped[axis] = true
		}
		for axis, drop := range slices.Backward(dropped) {
			if drop || len(which) == 0 && v.dims[axis] == 1 {
				v.remove(axis)
			}
		}
		return nil
	})
}

// Reshape returns the view of the same elements, in the same order, with
// another shape. One length may be -1, to take whatever is left. It fails where
// a view cannot do it, as for most transposed arrays: [Array.Clone] those first.
func (a *Array) Reshape(dims ...int) (*Array, error) {
	return a.view("Reshape", func(v *axes) (err error) {
		if v.dims, err = strided.FitShape(a.raw().Dims(), dims); err != nil {
			return err
		}
		var possible bool
		v.strides, possible = a.raw().StridesFor(v.dims)
		if !possible {
			return fmt.Errorf("this view of shape %v cannot take the shape %v without a copy; Clone it first",
				a.Shape(), shape.Shape(v.dims))
		}
		return nil
	})
}
