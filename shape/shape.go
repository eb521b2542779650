// Package shape describes the shapes of arrays, known or only bounded, and holds the rule by which they broadcast.
package shape

import (
	"fmt"
	"math"

	"github.com/edgewise/edgewise/internal/sys/fault"
)

// Shape holds the length of each axis, outermost first.
type Shape []int

// Size returns the number of elements. It fails if a length is negative, or if
// the lengths other than 0 multiply to more than an int holds.
func (s Shape) Size() (int, error) {
	size, empty := 1, false
	for axis, n := range s {
		switch {
		case n < 0:
			return 0, fault.Errorf("shape %v: axis %d is negative", s, axis)
		case n == 0:
			empty = true
		case size > math.MaxInt/n:
			return 0, fault.TooLarge(fmt.Errorf("shape %v: the number of elements overflows", s))
		default:
			size *= n
		}
	}
	if empty {
		return 0, nil
	}
	return size, nil
}

// String returns the shape as in "(2, 3)".
func (s Shape) String() string { return s.Bounds().String() }

// Broadcast returns the shape of an element-wise operation on a and b, by
// NumPy's rule: axes pair up from the last, and a length of 1, or a missing
// axis, stretches to the other's length.
func Broadcast(a, b Shape) (Shape, error) {
	if _, err := a.Size(); err != nil {
		return nil, err
	}
	if _, err := b.Size(); err != nil {
		return nil, err
	}
	bounds, err := BroadcastBounds(a.Bounds(), b.Bounds())
	if err != nil {
		return nil, err
	}
	return bounds.Largest(), nil
}
