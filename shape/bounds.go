package shape

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/edgewise/edgewise/internal/sys/fault"
)

// Dim is the length of an axis that is only known to lie from Min to Max.
type Dim struct{ Min, Max int }

// Fixed returns a length that is known.
func Fixed(n int) Dim { return Dim{n, n} }

// UpTo returns any length from 0 to n.
func UpTo(n int) Dim { return Dim{0, n} }

// String returns the length as in "5" or "0..100".
func (d Dim) String() string {
	if d.Min == d.Max {
		return strconv.Itoa(d.Min)
	}
	return fmt.Sprint(d.Min, "..", d.Max)
}

func (d Dim) allows(n int) bool { return d.Min <= n && n <= d.Max }

func (d Dim) join(other Dim) Dim { return Dim{min(d.Min, other.Min), max(d.Max, other.Max)} }

// Bounds describes all the shapes whose axes lie within its own.
type Bounds []Dim

// Bounds returns the description of s alone.
func (s Shape) Bounds() Bounds {
	b := make(Bounds, len(s))
	for axis, n := range s {
		b[axis] = Fixed(n)
	}
	return b
}

// String returns the bounds as in "(0..100, 16)".
func (b Bounds) String() string {
	lengths := make([]string, len(b))
	for axis, d := range b {
		lengths[axis] = d.String()
	}
	return "(" + strings.Join(lengths, ", ") + ")"
}

// Largest returns the shape with every axis at its maximum.
func (b Bounds) Largest() Shape {
	s := make(Shape, len(b))
	for axis, d := range b {
		s[axis] = d.Max
	}
	return s
}

// Contains reports whether s lies within the bounds. A shape without axes counts as (1).
func (b Bounds) Contains(s Shape) bool {
	if len(s) == 0 && len(b) == 1 {
		return b[0].allows(1)
	}
	return slices.EqualFunc(b, s, Dim.allows)
}

func check(all ...Bounds) error {
	for _, b := range all {
		for axis, d := range b {
			if d.Min < 0 || d.Min > d.Max {
				return fault.Errorf("shape %v: axis %d is negative, or has its minimum above its maximum", b, axis)
			}
		}
	}
	return nil
}

// Join returns the narrowest bounds that cover both. They must have as many
// axes, except that () joins a shape with one axis as (1) would.
func Join(a, b Bounds) (Bounds, error) {
	if err := check(a, b); err != nil {
		return nil, err
	}
	long, short := byRank(a, b)
	if len(long) == 1 && len(short) == 0 {
		short = Bounds{Fixed(1)}
	}
	if len(long) != len(short) {
		return nil, fault.Errorf("shapes %v and %v do not join: only one has axis %d", a, b, len(short))
	}
	joined := make(Bounds, len(long))
	for axis := range joined {
		joined[axis] = long[axis].join(short[axis])
	}
	return joined, nil
}

func byRank(a, b Bounds) (long, short Bounds) {
	if len(a) < len(b) {
		return b, a
	}
	return a, b
}

// BroadcastBounds returns the narrowest bounds that cover [Broadcast] of any
// two shapes within a and b. It fails if no such two broadcast.
func BroadcastBounds(a, b Bounds) (Bounds, error) {
	if err := check(a, b); err != nil {
		return nil, err
	}
	long, short := byRank(a, b)
	result := slices.Clone(long)
	for i, d := range short {
		axis := len(long) - len(short) + i
		// Either one side stretches, or the two are equal.
		switch other := long[axis]; {
		case d == Fixed(1), d.allows(1) && !other.allows(1):
		case other == Fixed(1), other.allows(1) && !d.allows(1):
			result[axis] = d
		case d.allows(1):
			result[axis] = d.join(other)
		default:
			if result[axis] = (Dim{max(d.Min, other.Min), min(d.Max, other.Max)}); result[axis].Min > result[axis].Max {
				return nil, fault.Errorf("shapes %v and %v do not broadcast on axis %d", a, b, axis-len(long))
			}
		}
	}
	return result, nil
}
