package strided

import (
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/shape"
)

// FitShape returns dims with its -1, if it has one, set so that it holds the elements of from.
func FitShape(from shape.Shape, dims []int) ([]int, error) {
	fitted, free := slices.Clone(dims), slices.Index(dims, -1)
	if free >= 0 {
		fitted[free] = 1
	}
	size, err := Count(fitted)
	if total := Product(from); err == nil && free >= 0 && size > 0 && total%size == 0 {
		fitted[free] = total / size
	} else if err != nil || free >= 0 || size != total {
		return nil, fmt.Errorf("shape %v cannot hold the %d elements of shape %v", shape.Shape(dims), total, from)
	}
	return fitted, nil
}

// StridesFor returns the strides that lay a's elements out in another shape of
// the same size. It fails if a new axis would span old ones that have gaps between them.
func (a *Array) StridesFor(dims []int) (strides []int, possible bool) {
	strides = Wrap(nil, a.dtype, dims).strides
	if a.ContiguousFrom(0) {
		return strides, true
	}
	// Going outwards, a stretch of evenly spaced elements has left of them that are still to be used.
	old := len(a.dims)
	left, step := 1, 1
	for axis, n := range slices.Backward(dims) {
		for left%n != 0 {
			old--
			switch {
			case left == 1:
				left, step = a.dims[old], a.strides[old]
			case a.dims[old] == 1 || a.strides[old] == step*left:
				left *= a.dims[old]
			default:
				return nil, false
			}
		}
		strides[axis], left, step = step, left/n, step*n
	}
	return strides, true
}
