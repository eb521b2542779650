// Package strided is the representation of an array: a pointer, a shape, and a
// stride for each axis. It trusts its callers; package ndarray checks theirs.
package strided

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/sys/memory"
	"github.com/edgewise/edgewise/shape"
)

// MaxRank is the most axes that an array has.
const MaxRank = 32

// Array is an immutable view of mutable elements. Strides count elements and are never negative.
type Array struct {
	base          unsafe.Pointer
	dims, strides []int
	dtype         dtype.Type
	readOnly      bool
}

// Count returns the number of elements in a shape, after checking it.
func Count(dims []int) (int, error) {
	if len(dims) > MaxRank {
		return 0, fmt.Errorf("shape has %d axes, want at most %d", len(dims), MaxRank)
	}
	return shape.Shape(dims).Size()
}

// New returns a contiguous array of zeros that starts on a cache line.
func New(t dtype.Type, dims []int) (*Array, error) {
	if !t.Valid() {
		return nil, fmt.Errorf("unknown %v", t)
	}
	n, err := Count(dims)
	if err != nil {
		return nil, err
	}
	if err := memory.Check(n, t.Size()); err != nil {
		return nil, fmt.Errorf("shape %v: %w", shape.Shape(dims), err)
	}
	return Wrap(unsafe.Pointer(unsafe.SliceData(memory.Bytes(n*t.Size()))), t, dims), nil
}

// Wrap returns a contiguous array over existing memory.
func Wrap(base unsafe.Pointer, t dtype.Type, dims []int) *Array {
	both := make([]int, 2*len(dims))
	a := &Array{dims: both[:0:len(dims)], strides: both[len(dims):]}
	a.Rebind(base, t, dims)
	return a
}

// Rebind makes a, which its caller must own, a contiguous array over other
// memory. It reuses a's slices, and so allocates nothing once they are long enough.
func (a *Array) Rebind(base unsafe.Pointer, t dtype.Type, dims []int) {
	a.base, a.dtype = base, t
	a.readOnly = false
	a.dims = append(a.dims[:0], dims...)
	a.strides = append(a.strides[:0], dims...)
	step := 1
	for axis := len(dims) - 1; axis >= 0; axis-- {
		a.strides[axis], step = step, step*a.dims[axis]
	}
}

// RebindReadOnly is Rebind for a session's result, which its user sees and must not write.
func (a *Array) RebindReadOnly(base unsafe.Pointer, t dtype.Type, dims []int) {
	a.Rebind(base, t, dims)
	a.readOnly = true
}

// View returns another view of a's memory that starts offset elements on. It keeps the slices.
func (a *Array) View(offset int, dims, strides []int) *Array {
	v := &Array{base: a.base, dims: dims, strides: strides, dtype: a.dtype, readOnly: a.readOnly}
	if v.Size() > 0 { // An empty view could otherwise point past the memory.
		v.base = unsafe.Add(a.base, offset*a.dtype.Size())
	}
	return v
}

// Frozen returns a read-only view of a.
func (a *Array) Frozen() *Array {
	frozen := *a
	// The owner of a may rebind it, which must not reach the view.
	frozen.dims = slices.Clone(a.dims)
	frozen.strides = slices.Clone(a.strides)
	frozen.readOnly = true
	return &frozen
}

// Base returns the address of the first element.
func (a *Array) Base() unsafe.Pointer { return a.base }

// Dims returns the shape, which the caller must not change.
func (a *Array) Dims() shape.Shape { return a.dims }

// Strides returns the strides, which the caller must not change.
func (a *Array) Strides() []int { return a.strides }

// Type returns the element type.
func (a *Array) Type() dtype.Type { return a.dtype }

// ReadOnly reports whether writing through this view is forbidden.
func (a *Array) ReadOnly() bool { return a.readOnly }

// Size returns the number of elements. The zero Array has none.
func (a *Array) Size() int {
	if !a.Valid() {
		return 0
	}
	return Product(a.dims)
}

// Valid reports whether a is neither nil nor the zero Array.
func (a *Array) Valid() bool { return a != nil && a.base != nil }

// ContiguousFrom reports whether the axes from the given one on are laid out in row-major order without gaps.
func (a *Array) ContiguousFrom(axis int) bool {
	step := 1
	for i := len(a.dims) - 1; i >= axis; i-- {
		if a.dims[i] != 1 && a.strides[i] != step {
			return a.Size() == 0
		}
		step *= a.dims[i]
	}
	return true
}

// Product multiplies lengths that are known not to overflow.
func Product(dims []int) int {
	n := 1
	for _, d := range dims {
		n *= d
	}
	return n
}

// BroadcastStride returns a's stride along an axis of a shape with the given rank that it broadcasts to.
func (a *Array) BroadcastStride(axis, rank int) int {
	axis -= rank - len(a.dims)
	if axis < 0 || a.dims[axis] == 1 {
		return 0
	}
	return a.strides[axis]
}

// Bytes returns the memory of a contiguous array.
func (a *Array) Bytes() []byte { return unsafe.Slice((*byte)(a.base), a.Size()*a.dtype.Size()) }

// BroadcastsTo reports whether a can be stretched to exactly the given shape.
func (a *Array) BroadcastsTo(dims []int) bool {
	missing := len(dims) - len(a.dims)
	for axis, n := range a.dims {
		if missing < 0 || n != 1 && n != dims[missing+axis] {
			return false
		}
	}
	return true
}
