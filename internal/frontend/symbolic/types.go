package symbolic

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/shape"
)

// Type is what the user knows of a value: its dtype, and the bounds of its shape.
type Type struct {
	DType  dtype.Type
	Bounds shape.Bounds
}

// TypeOf returns the type that has only arrays like a.
func TypeOf(a *strided.Array) Type { return Type{a.Type(), a.Dims().Bounds()} }

func (t Type) String() string { return t.DType.String() + t.Bounds.String() }

// Check returns an error if the bounds are negative, or if the largest array within them cannot exist.
func (t Type) Check() error {
	if _, err := shape.Join(t.Bounds, t.Bounds); err != nil {
		return err
	}
	if t.rank() > strided.MaxRank {
		return fmt.Errorf("the result has %d axes, want at most %d", t.rank(), strided.MaxRank)
	}
	if _, err := append(t.Bounds.Largest(), t.DType.Size()).Size(); err != nil {
		return fault.TooLarge(fmt.Errorf("the size of %v overflows", t))
	}
	return nil
}

func (t Type) rank() int { return len(t.Bounds) }

// Count returns the bounds of the number of elements.
func (t Type) Count() shape.Dim {
	count := shape.Fixed(1)
	for _, d := range t.Bounds {
		count = shape.Dim{Min: count.Min * d.Min, Max: count.Max * d.Max}
	}
	return count
}

// WithBounds returns the same dtype with another shape.
func (t Type) WithBounds(bounds ...shape.Dim) Type { return Type{t.DType, bounds} }

func (t Type) withAxis(axis int, d shape.Dim) Type {
	bounds := slices.Clone(t.Bounds)
	bounds[axis] = d
	return Type{t.DType, bounds}
}

// inIR returns the types of a node that holds such elements. Any integer is an int64 there.
func inIR(t dtype.Type) tensor.Types {
	if t.IsFloat() {
		return tensor.TypesOf(t)
	}
	return tensor.TypesOf(dtype.I64)
}

func list(types ...Type) string {
	texts := make([]string, len(types))
	for i, t := range types {
		texts[i] = t.String()
	}
	return "[" + strings.Join(texts, ", ") + "]"
}

// MayEqual reports whether two lengths can be the same.
func MayEqual(a, b shape.Dim) bool { return a.Min <= b.Max && b.Min <= a.Max }

func isFixed(d shape.Dim) bool { return d.Min == d.Max }

// sameFloats checks that the inputs have one float type.
func sameFloats(in ...Type) error {
	for _, t := range in {
		if !t.DType.IsFloat() || t.DType != in[0].DType {
			return fmt.Errorf("the inputs are %v, want one float type", list(in...))
		}
	}
	return nil
}

// checkAxis lets a negative axis count from the end. Extra is 1 for an axis that is to be added.
func checkAxis(axis int, t Type, extra int) (int, error) {
	rank := t.rank() + extra
	if axis < -rank || axis >= rank {
		return 0, fmt.Errorf("axis %d is out of range for shape %v", axis, t.Bounds)
	}
	return wrap(axis, rank), nil
}

// wrap turns a valid axis that counts from the end into one that counts from the start.
func wrap(axis, rank int) int { return (axis + rank) % rank }

// saturate keeps a bound that was computed in floats within the range of an int.
func saturate(bound float64) int { return int(min(max(bound, 0), math.MaxInt/2)) }
