package live

import (
	"errors"
	"iter"
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
)

// This file brings a graph that has had no update, and that nobody reads yet, to a state that was stored.
// That takes time for the size of the graph, where single updates would move lists again and again.

// RestoreNodes adds nodes up to a count. The caller then restores their rows.
func (g *Graph) RestoreNodes(k *Kind, count int) error {
	if count > most {
		return errTooMany
	}
	k.count = count
	for _, r := range g.relations {
		r.extend()
	}
	return k.extendTables(count)
}

func (s *Set) extendTables(numbers int) error {
	for _, t := range s.Tables {
		if err := t.extend(numbers); err != nil {
			return err
		}
	}
	return nil
}

// Edge is an edge that was added.
type Edge struct {
	Serial   int64
	Src, Dst int32
}

// ErrInconsistent is for a stored state that no updates can have led to.
var ErrInconsistent = errors.New("it names nodes or edges that the graph does not have")

// RestoreEdges takes the serials of the initial edges that were removed, and the added edges, the oldest first.
// It goes through both sequences several times. The caller then restores the rows of the added edges.
func (g *Graph) RestoreEdges(r *Relation, removed iter.Seq[int64], added iter.Seq[Edge]) error {
	isRemoved := make([]bool, r.initial)
	for serial := range removed {
		if serial < 0 || serial >= int64(r.initial) || isRemoved[serial] {
			return ErrInconsistent
		}
		isRemoved[serial] = true
		r.count--
	}
	if err := r.restoreSerials(added); err != nil {
		return err
	}
	if r.count == r.initial && len(r.serials) == 0 {
		return nil
	}

	err := r.setIncoming(func(yield func(int32, Entry) bool) {
		for v, e := range r.eachIncoming {
			if !isRemoved[e.Edge] && !yield(v, e) {
				return
			}
		}
		number := int32(r.initial)
		for e := range added {
			if !yield(e.Dst, Entry{e.Src, number}) {
				return
			}
			number++
		}
	})
	if err == nil && r.ends[abi.Src].isKept() {
		r.ends[abi.Src], err = r.newOutgoing()
	}
	if err != nil {
		return err
	}
	return r.extendTables(r.initial + len(r.serials))
}

func (r *Relation) restoreSerials(added iter.Seq[Edge]) error {
	count := 0
	for e := range added {
		isWithin := uint(e.Src) < uint(r.Kinds[abi.Src].count) && uint(e.Dst) < uint(r.Kinds[abi.Dst].count)
		if !isWithin || e.Serial < r.nextSerial {
			return ErrInconsistent
		}
		r.nextSerial = e.Serial + 1
		count++
	}
	if count > most-r.initial {
		return errTooMany
	}

	r.count += count
	r.serials = slices.Grow(r.serials, withRoom(count))
	for e := range added {
		r.serials = append(r.serials, e.Serial)
	}
	return nil
}

// RestoreRows takes rows by the ascending numbers of their nodes, or serials of their edges.
// Each member that was added must have a row.
func (g *Graph) RestoreRows(t *Table, rows iter.Seq2[int64, []byte]) error {
	serialOf := func(member int) int64 { return int64(member) }
	for _, r := range g.relations {
		if t.Of == &r.Set {
			serialOf = func(member int) int64 { return r.serial(int32(member)) }
		}
	}

	nextAdded := t.Of.initial
	for serial, row := range rows {
		member := int(serial)
		switch {
		case serial >= 0 && serial < int64(t.Of.initial):
		case nextAdded < t.used && serialOf(nextAdded) == serial:
			member = nextAdded
			nextAdded++
		default:
			return ErrInconsistent
		}
		copy(t.data[member*t.RowBytes:][:t.RowBytes], row)
	}
	if nextAdded != t.used {
		return ErrInconsistent
	}
	return nil
}
