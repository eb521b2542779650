package partition

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/sys/memory"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/cut"
)

// accumulator joins the partial results of a fold. It does so in f64, so that their order all but never shows in f32.
type accumulator struct {
	*cut.Value
	// data holds float64 or int64.
	data []byte
}

func newAccumulator(v *cut.Value, rows int) (*accumulator, error) {
	if v.IsShared {
		rows = 1
	}
	if err := memory.Check(rows, 8*v.Width); err != nil {
		return nil, err
	}
	a := &accumulator{Value: v}
	if v.Type == dtype.I64 {
		a.data = bytesOf(slices.Repeat([]int64{v.Function.Identity()}, rows*v.Width))
	} else {
		a.data = bytesOf(slices.Repeat([]float64{tensor.Identity(v.Function)}, rows*v.Width))
	}
	return a, nil
}

// add takes a program's result for the given rows, or for all if they are nil.
func (a *accumulator) add(rows []int32, partial []byte) {
	if a.Type == dtype.F32 {
		combine(a.Function, elementsOf[float64](a.data), elementsOf[float32](partial), rows, a.Width)
		return
	}
	a.addWide(rows, partial)
}

// addWide takes elements like the accumulator's own.
func (a *accumulator) addWide(rows []int32, partial []byte) {
	if a.Type == dtype.I64 {
		combine(a.Function, elementsOf[int64](a.data), elementsOf[int64](partial), rows, a.Width)
	} else {
		combine(a.Function, elementsOf[float64](a.data), elementsOf[float64](partial), rows, a.Width)
	}
}

func combine[T, P element](f flow.Function, all []T, partial []P, rows []int32, width int) {
	if rows == nil {
		combineRow(f, all[:len(partial)], partial)
	}
	for i, row := range rows {
		combineRow(f, all[int(row)*width:][:width], partial[i*width:][:width])
	}
}

func combineRow[T, P element](f flow.Function, row []T, partial []P) {
	switch f {
	case flow.Add:
		for i, x := range partial {
			row[i] += T(x)
		}
	case flow.Mul:
		for i, x := range partial {
			row[i] *= T(x)
		}
	case flow.Min:
		for i, x := range partial {
			row[i] = min(row[i], T(x))
		}
	default:
		for i, x := range partial {
			row[i] = max(row[i], T(x))
		}
	}
}

// result has the value's type.
func (a *accumulator) result() ([]byte, error) {
	if a.Type != dtype.F32 {
		return a.data, nil
	}
	wide := elementsOf[float64](a.data)
	narrow, err := memory.Make[float32](len(wide))
	for i := range narrow {
		narrow[i] = float32(wide[i])
	}
	return bytesOf(narrow), err
}
