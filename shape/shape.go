// Package shape describes the shapes of arrays and holds the rule by which they broadcast.
package shape

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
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
			return 0, fmt.Errorf("shape %v: axis %d is negative", s, axis)
		case n == 0:
			empty = true
		case size > math.MaxInt/n:
			return 0, fmt.Errorf("shape %v: the number of elements overflows", s)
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
func (s Shape) String() string {
	lengths := make([]string, len(s))
	for axis, n := range s {
		lengths[axis] = strconv.Itoa(n)
	}
	return "(" + strings.Join(lengths, ", ") + ")"
}

// Broadcast returns the shape of an element-wise operation on a and b, by
// NumPy's rule: axes pair up from the last, and a length of 1, or a missing
// axis, stretches to the other's length.
func Broadcast(a, b Shape) (Shape, error) {
	long, short := a, b
	if len(short) > len(long) {
		long, short = short, long
	}
	result := slices.Clone(long)
	for i, n := range short {
		axis := len(long) - len(short) + i
		switch {
		case result[axis] == 1:
			result[axis] = n
		case n != 1 && n != result[axis]:
			return nil, fmt.Errorf("shapes %v and %v do not broadcast on axis %d", a, b, axis-len(long))
		}
	}
	return result, nil
}
