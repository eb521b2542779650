package live

import (
	"iter"
	"math"
	"unsafe"

	"github.com/edgewise/edgewise/internal/sys/memory"
)

// Entry is an edge as one of its ends sees it.
type Entry struct{ Other, Edge int32 }

// adjacency holds the edges that have each node at one end. Parallel edges come in the order of their age.
//
// All lists start out in the arena, where they need no pointers. The garbage collector would follow one for each node,
// and predictions would wait for a core meanwhile. A list that outgrows its room moves to memory of its own.
type adjacency struct {
	spans []span
	arena []Entry
	moved [][]Entry
	// movedEntries counts the entries of all moved lists.
	movedEntries int
}

// A span is a list's place in the arena. If its room is hasMoved, its start is the list's place in the moved lists.
type span struct{ start, length, room uint32 }

const hasMoved = math.MaxUint32

// withRoom is the capacity at which a list starts, so that the first updates need not move it.
func withRoom(length int) int { return length + length/8 + 2 }

// newAdjacency goes through the edges twice.
func newAdjacency(nodes, edges int, each iter.Seq2[int32, Entry]) (adjacency, error) {
	entries := withRoom(edges) + 2*nodes
	if uint64(entries) >= hasMoved {
		return adjacency{}, errTooMany
	}
	spans, err := memory.Make[span](withRoom(nodes))
	if err != nil {
		return adjacency{}, err
	}
	arena, err := memory.Make[Entry](entries)
	if err != nil {
		return adjacency{}, err
	}

	// Each node's next place in the arena takes a third of the cache that its span would.
	next := make([]uint32, nodes)
	for node := range each {
		next[node]++
	}
	start := uint32(0)
	for node, degree := range next {
		spans[node] = span{start, degree, uint32(withRoom(int(degree)))}
		next[node] = start
		start += spans[node].room
	}
	for node, e := range each {
		arena[next[node]] = e
		next[node]++
	}
	return adjacency{spans: spans[:nodes], arena: arena}, nil
}

// isKept is false for an end that nobody follows.
func (a *adjacency) isKept() bool { return a.spans != nil }

func (a *adjacency) list(node int32) []Entry {
	s := a.spans[node]
	if s.room == hasMoved {
		return a.moved[s.start]
	}
	return a.arena[s.start : s.start+s.length : s.start+s.room]
}

func (a *adjacency) isInArena(node int32) bool { return a.spans[node].room != hasMoved }

// replace gives a node another list, or its own with another length.
func (a *adjacency) replace(node int32, list []Entry) {
	s := &a.spans[node]
	if a.isInArena(node) {
		if unsafe.SliceData(list) == unsafe.SliceData(a.list(node)) {
			s.length = uint32(len(list))
			return
		}
		*s = span{start: uint32(len(a.moved)), room: hasMoved}
		a.moved = append(a.moved, nil)
	}
	a.movedEntries += len(list) - len(a.moved[s.start])
	a.moved[s.start] = list
}

func (a *adjacency) add(node int32, e Entry) {
	list := a.list(node)
	if len(list) == cap(list) {
		list = append(make([]Entry, 0, len(list)+len(list)/4+4), list...)
	}
	a.replace(node, append(list, e))
}

// extend gives new nodes their lists.
func (a *adjacency) extend(nodes int) {
	if a.isKept() {
		a.spans = append(a.spans, make([]span, nodes-len(a.spans))...)
	}
}

func (a *adjacency) bytes() int64 {
	const perSpan, perEntry, perMovedList, perMovedEntry = 12, 8, 48, 12
	moved := perMovedList*int64(len(a.moved)) + perMovedEntry*int64(a.movedEntries)
	return perSpan*int64(cap(a.spans)) + perEntry*int64(len(a.arena)) + moved
}
