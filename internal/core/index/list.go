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
	// A wide entry takes two words. With one slice for both widths, a List fits in registers.
	words []int32
	wide  bool
}

// Wrap returns a list over the slice itself.
func Wrap[T stored](values []T) List {
	if values == nil {
		values = []T{}
	}
	size := int(unsafe.Sizeof(T(0))) / 4
	return List{unsafe.Slice((*int32)(unsafe.Pointer(unsafe.SliceData(values))), size*len(values)), size == 2}
}

// Entries is the reverse of Wrap. T must have the list's width.
func Entries[T stored](l List) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(l.words))), l.Len())
}

// word returns where entry i starts.
func (l List) word(i int) int {
	if l.wide {
		return 2 * i
	}
	return i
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
		return Wrap(make([]int64, n))
	}
	return Wrap(make([]int32, n))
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
func (l List) Absent() bool { return l.words == nil }

// Wide reports whether the entries have 64 bits.
func (l List) Wide() bool { return l.wide }

// Len returns the number of entries.
func (l List) Len() int {
	if l.wide {
		return len(l.words) / 2
	}
	return len(l.words)
}

// At returns entry i.
func (l List) At(i int) int {
	if l.wide {
		return int(*(*int64)(unsafe.Pointer(&l.words[2*i])))
	}
	return int(l.words[i])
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
	if l.wide {
		*(*int64)(unsafe.Pointer(&l.words[2*i])) = int64(value)
	} else {
		l.words[i] = int32(value)
	}
}

// Pointer returns the address of entry i, or nil if there is none.
func (l List) Pointer(i int) unsafe.Pointer {
	if l.word(i) >= len(l.words) {
		return nil
	}
	return unsafe.Pointer(&l.words[l.word(i)])
}

// Prefix returns the first n entries.
func (l List) Prefix(n int) List { return l.Range(0, n) }

// Range returns the entries from first up to end.
func (l List) Range(first, end int) List { return List{l.words[l.word(first):l.word(end)], l.wide} }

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
	taken := room.Reserve(at.Len(), l.Wide())
	if l.wide {
		take(Entries[int64](taken), Entries[int64](l), Entries[int64](at))
	} else {
		take(taken.words, l.words, at.words)
	}
	return taken
}

func take[T stored](taken, values, at []T) {
	for i, j := range at {
		taken[i] = values[j]
	}
}
