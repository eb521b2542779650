package flow

import (
	"math"
	"slices"

	"github.com/edgewise/edgewise/internal/core/index"
)

// list is an index as kernels read it. Plans keep its entries, and must go by its generation.
type list struct {
	entries         index.List
	room            index.Room
	least, greatest int64
	// generation changes with the entries, and version is that of the array when they were last compared.
	generation int
	version    uint64
	// shift is added to a negative entry.
	shift int
}

// listOf returns the rows that a value's index leads to, checked.
func (r *Runner) listOf(v *Value, rows int) list {
	if given := r.endOf(v, rows); given.givenGraph != nil {
		return list{entries: given.graph.Rows(given.end), generation: given.generation}
	}
	return r.ownList(v, rows)
}

// ownList is listOf for an index that is no end of a given graph.
func (r *Runner) ownList(v *Value, rows int) list {
	height := r.length(v.Height)
	described := &r.program.Indices[v.Index]
	l := r.refresh(&r.lists[v.Index][0], &described.Entries, 0)
	bounds := Bounds{height, v.Wraps, described.Origin}
	switch err := bounds.Check(l.least, l.greatest); {
	case !r.demand(l.entries.Len() == rows):
	case !r.isWide && index.NeedsWide(rows, height):
		r.fail(ErrTooManyRows)
	case err != nil:
		r.fail(err)
	case l.least < 0:
		return r.wrapped(v, height)
	}
	return *l
}

// generationOf returns the generation of a value's list. A given graph need not build the list of an end for that.
func (r *Runner) generationOf(v *Value, rows int) int {
	if given := r.endOf(v, rows); given.givenGraph != nil {
		return given.generation
	}
	return r.ownList(v, rows).generation
}

// wrapped keeps the list that counts from the end, for one height at a time.
func (r *Runner) wrapped(v *Value, height int) list {
	return *r.refresh(&r.lists[v.Index][1], &r.program.Indices[v.Index].Entries, height)
}

func (r *Runner) refresh(l *list, v *View, shift int) *list {
	r.copyEdges(v.Array)
	if r.err != nil {
		return l
	}
	entries := elements[int64](r, v)
	version := r.arrays[v.Array].version
	switch {
	case l.version == version && l.shift == shift && l.entries.Len() == len(entries) || r.err != nil:
		return l
	case r.isWide:
		refill[int64](r, l, entries, shift)
	case len(entries) >= math.MaxInt32:
		r.fail(ErrTooManyRows)
		return l
	default:
		refill[int32](r, l, entries, shift)
	}
	l.version = version
	l.shift = shift
	return l
}

func refill[I int32 | int64](r *Runner, l *list, entries []int64, shift int) {
	isSame := func(old I, entry int64) bool { return old == shifted[I](entry, shift) }
	if l.entries.Absent() || !slices.EqualFunc(index.Entries[I](l.entries), entries, isSame) {
		if shift != 0 { // One sweep may read the index with several heights.
			l.room = index.Room{}
		}
		l.entries = l.room.Reserve(len(entries), r.isWide)
		l.generation = r.newGeneration()
	}
	l.least, l.greatest = Narrow(index.Entries[I](l.entries), entries, shift)
}

func shifted[I int32 | int64](entry int64, shift int) I { return I(entry + int64(shift)&(entry>>63)) }

// Narrow copies an index, and adds the shift to its negative entries.
// It returns the range of the entries, which is widened to include 0 at its lower end.
func Narrow[I int32 | int64](to []I, entries []int64, shift int) (least, greatest int64) {
	to = to[:len(entries)]
	greatest = -1
	var signs int64
	for i, entry := range entries {
		to[i] = I(entry)
		signs |= entry
		greatest = max(greatest, entry)
	}
	for i := 0; signs < 0 && i < len(entries); i++ {
		to[i] = shifted[I](entries[i], shift)
		least = min(least, entries[i])
	}
	return least, greatest
}
