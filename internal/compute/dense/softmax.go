package dense

import (
	"github.com/edgewise/edgewise/generated"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/abi"
)

// Softmax sets dst to the softmax of src along an axis, or to its logarithm. dst may be src.
func (r *Run) Softmax(dst, src *strided.Array, axis int, isLog bool) (err error) {
	if dst.Size() == 0 {
		return nil
	}
	var lengths [strided.MaxRank]int
	dims := lengths[:copy(lengths[:], src.Dims())]
	wide := src.Type().Wide()
	shifted, powers, folded := &r.views[0], &r.views[1], &r.views[2]
	for i := range r.views {
		if &r.views[i] == folded {
			dims[axis] = 1
		}
		base, err := r.temporary(len(r.temporaries)-len(r.views)+i, strided.Product(dims), wide)
		if err != nil {
			return err
		}
		r.views[i].Rebind(base, wide, dims)
	}
	apply := func(f *abi.Function, to, x, y *strided.Array) {
		inputs := [...]Input{{Array: x}, {Array: y}}
		if err == nil && y == nil {
			err = r.Map(f, to, [2]float64{}, inputs[:1]...)
		} else if err == nil {
			err = r.Map(f, to, [2]float64{}, inputs[:]...)
		}
	}
	fold := func(reducer Reducer, x *strided.Array) {
		if err == nil {
			err = r.Reduce(reducer, folded, x, axis)
		}
	}

	result := dst
	if src.Type() != wide {
		err = r.Copy(shifted, Input{Array: src})
		src, result = shifted, shifted
	}
	fold(Max, src)
	apply(&generated.ArraySub, shifted, src, folded)
	apply(&generated.ArrayExp, powers, shifted, nil)
	fold(Sum, powers)
	if isLog {
		apply(&generated.ArrayLog, folded, folded, nil)
		apply(&generated.ArraySub, result, shifted, folded)
	} else {
		apply(&generated.ArrayDiv, result, powers, folded)
	}
	if err != nil || result == dst {
		return err
	}
	return r.Copy(dst, Input{Array: result})
}
