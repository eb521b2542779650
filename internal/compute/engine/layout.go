package engine

import (
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/sys/memory"
	"github.com/edgewise/edgewise/shape"
)

// layout is a broadcast of two rows, flattened into runs.
type layout struct {
	form abi.Form
	ndim abi.NDim
	// result is the shape of a message.
	result shape.Shape
	length int
	// These hold the offset of each run.
	lhs, rhs, out []int
}

// axis is one or more neighbouring axes that broadcast alike.
type axis struct {
	length int
	form   abi.Form
}

// newLayout broadcasts two row shapes. If the op contracts, the last axis is
// the run, and the result keeps it with length 1.
func newLayout(lhs, rhs shape.Shape, contracts bool) (layout, error) {
	full, err := shape.Broadcast(lhs, rhs)
	if err != nil {
		return layout{}, fmt.Errorf("rows of lhs and rhs: %w", err)
	}
	// The tables grow with the row, and a broadcast row can be far larger than its operands.
	size, err := full.Size()
	if err == nil {
		err = memory.Check(size, memory.Alignment)
	}
	if err != nil {
		return layout{}, fmt.Errorf("rows of lhs and rhs broadcast to %v: %w", full, err)
	}

	l := layout{result: full}
	axes := mergeAxes(full, lhs, rhs, contracts)
	l.ndim = classify(axes)
	run, outer := axes[len(axes)-1], axes[:len(axes)-1]
	l.form, l.length = run.form, run.length
	l.lhs = runOffsets(outer, run, abi.ScalarVector)
	l.rhs = runOffsets(outer, run, abi.VectorScalar)
	l.out = program.Multiples(len(l.lhs), l.length)
	if contracts {
		l.out = program.Multiples(len(l.lhs), 1)
		if len(full) > 0 {
			l.result[len(full)-1] = 1
		}
	}
	return l, nil
}

// mergeAxes returns at least one axis.
func mergeAxes(full, lhs, rhs shape.Shape, keepLast bool) []axis {
	stretched := func(operand shape.Shape, i int) bool {
		i -= len(full) - len(operand)
		return i < 0 || operand[i] == 1
	}
	if strided.Product(full) == 0 && (!keepLast || slices.Contains(full[:len(full)-1], 0)) {
		return []axis{{}, {}} // No runs at all.
	}
	var axes []axis
	for i, n := range full {
		a := axis{length: n}
		switch {
		case n != 1 && stretched(lhs, i):
			a.form = abi.ScalarVector
		case n != 1 && stretched(rhs, i):
			a.form = abi.VectorScalar
		}
		switch last := len(axes) - 1; {
		case keepLast && i == len(full)-1:
			axes = append(axes, a)
		case n == 1:
		case last >= 0 && axes[last].form == a.form:
			axes[last].length *= n
		default:
			axes = append(axes, a)
		}
	}
	if len(axes) == 0 {
		return []axis{{length: 1}}
	}
	return axes
}

// classify gives more than 8 axes the last class, whose offset table has no limit.
func classify(axes []axis) abi.NDim {
	switch {
	case !slices.ContainsFunc(axes, func(a axis) bool { return a.form != abi.VectorVector }):
		return abi.NoBroadcast
	case len(axes) <= 2:
		return abi.UpTo2
	case len(axes) <= 4:
		return abi.UpTo4
	default:
		return abi.UpTo8
	}
}

// runOffsets lists where each run starts in the operand that axes of the given form stretch.
func runOffsets(outer []axis, run axis, stretches abi.Form) []int {
	offsets, size := []int{0}, run.length
	if run.form == stretches {
		size = 1
	}
	for _, a := range slices.Backward(outer) {
		step := 0
		if a.form != stretches {
			step, size = size, size*a.length
		}
		inner := offsets
		offsets = make([]int, 0, len(inner)*a.length)
		for i := range a.length {
			for _, offset := range inner {
				offsets = append(offsets, offset+i*step)
			}
		}
	}
	return offsets
}
