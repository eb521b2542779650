package engine

import (
	"slices"
	"testing"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/shape"
)

func TestLayoutMergesAxesThatBroadcastAlike(t *testing.T) {
	for _, c := range []struct {
		lhs, rhs  shape.Shape
		contracts bool
		ndim      abi.NDim
		form      abi.Form
		length    int
		rhsRuns   []int
	}{
		{nil, nil, false, abi.NoBroadcast, abi.VectorVector, 1, []int{0}},
		{shape.Shape{2, 1, 3}, shape.Shape{1, 2, 1, 3}, false, abi.NoBroadcast, abi.VectorVector, 6, []int{0}},
		{shape.Shape{2, 3}, shape.Shape{2, 3}, true, abi.NoBroadcast, abi.VectorVector, 3, []int{0, 3}},
		{shape.Shape{4, 16}, nil, false, abi.UpTo2, abi.VectorScalar, 64, []int{0}},
		{shape.Shape{3, 1}, shape.Shape{3, 16}, false, abi.UpTo2, abi.ScalarVector, 16, []int{0, 16, 32}},
		{shape.Shape{2, 9}, shape.Shape{9}, false, abi.UpTo2, abi.VectorVector, 9, []int{0, 0}},
		{shape.Shape{2, 1, 5}, shape.Shape{2, 5}, false, abi.UpTo4, abi.VectorVector, 5, []int{0, 5, 0, 5}},
		{shape.Shape{2, 1, 5}, shape.Shape{2, 2, 1}, true, abi.UpTo4, abi.VectorScalar, 5, []int{0, 1, 2, 3}},
		{shape.Shape{2, 1, 2, 1, 2}, shape.Shape{2, 1, 2, 1}, false, abi.UpTo8, abi.VectorScalar, 2,
			[]int{0, 1, 0, 1, 2, 3, 2, 3, 0, 1, 0, 1, 2, 3, 2, 3}},
	} {
		l, err := newLayout(c.lhs, c.rhs, c.contracts)
		if err != nil || l.ndim != c.ndim || l.form != c.form || l.length != c.length ||
			!slices.Equal(l.rhs, c.rhsRuns) {
			t.Errorf("got %+v, %v for %+v", l, err, c)
		}
	}
}
