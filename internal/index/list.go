// Package index holds lists of row numbers, in 32 or 64 bits, and checks and groups them.
package index

import (
	"math"
	"unsafe"
)

// Int is a type in which callers give row numbers.
type Int interface{ ~int | ~int32 | ~int64 }

// stored is a type in which a List keeps them.
type stored interface{ int32 | int64 }

// List is a list of numbers in one of two widths. The zero List is absent,
// which differs from empty.
type List struct {
	narrow []int32
	wide   []int64
}

// NeedsWide reports whether any of the counts is beyond an int32.
func NeedsWide(counts ...int) bool {
	for _, n := range counts {
		if int64(n) >= math.MaxInt32 {
			return true
		}
	}
	return false
}

// Make returns a list of n zeros.
func Make(n int, wide bool) List {
	if wide {
		return List{wide: make([]int64, n)}
	}
	return List{narrow: make([]int32, n)}
}

// Build returns the list f(0), f(1), ..., f(n-1).
func Build(n int, wide bool, f func(int) int) List {
	l := Make(n, wide)
	for i := range n {
		l.Set(i, f(i))
	}
	return l
}

// Iota returns the list 0, 1, ..., n-1.
func Iota(n int, wide bool) List { return Build(n, wide, func(i int) int { return i }) }

// Absent reports whether l is the zero List.
func (l List) Absent() bool { return l.narrow == nil && l.wide == nil }

// Wide reports whether the entries have 64 bits.
func (l List) Wide() bool { return l.wide != nil }

// Len returns the number of entries.
func (l List) Len() int { return len(l.narrow) + len(l.wide) }

// At returns entry i.
func (l List) At(i int) int {
	if l.wide != nil {
		return int(l.wide[i])
	}
	return int(l.narrow[i])
}

// Map returns entry i, taking an absent list for the identity.
func (l List) Map(i int) int {
	if l.Absent() {
		return i
	}
	return l.At(i)
}

// Set changes entry i.
func (l List) Set(i, value int) {
	if l.wide != nil {
		l.wide[i] = int64(value)
	} else {
		l.narrow[i] = int32(value)
	}
}

// Pointer returns the address of entry i, or nil if there is none.
func (l List) Pointer(i int) unsafe.Pointer {
	switch {
	case i < len(l.narrow):
		return unsafe.Pointer(&l.narrow[i])
	case i < len(l.wide):
		return unsafe.Pointer(&l.wide[i])
	}
	return nil
}

// Ints returns a copy of the entries.
func (l List) Ints() []int {
	ints := make([]int, l.Len())
	for i := range ints {
		ints[i] = l.At(i)
	}
	return ints
}

// Take returns l[at[0]], l[at[1]], .... An absent list on either side is the
// identity. The two must have the same width.
func (l List) Take(at List) List { return l.TakeInto(new(Room), at) }

// TakeInto is Take with a room for any new list.
func (l List) TakeInto(room *Room, at List) List {
	switch {
	case at.Absent():
		return l
	case l.Absent():
		return at
	}
	taken := room.Make(at.Len(), l.Wide())
	take(taken.wide, l.wide, at.wide)
	take(taken.narrow, l.narrow, at.narrow)
	return taken
}

func take[T stored](taken, values, at []T) {
	for i, j := range at {
		taken[i] = values[j]
	}
}
