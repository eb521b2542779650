package live

import (
	"iter"
	"unsafe"

	"github.com/edgewise/edgewise/internal/sys/memory"
)

// Entry is an edge as one of its ends sees it.
type Entry struct{ Other, Edge int32 }

// adjacency holds the edges that have each node at one end. Parallel edges come in the order of their age.
type adjacency struct {
	lists [][]Entry
	// arena is where all lists start out. A list that outgrows its room moves to memory of its own.
	arena []Entry
	// moved counts the entries of the lists that have moved.
	moved int
}

// withRoom is the capacity at which a list starts, so that the first updates need not move it.
func withRoom(length int) int { return length + length/8 + 2 }

// newAdjacency goes through the edges twice.
func newAdjacency(nodes, edges int, each iter.Seq2[int32, Entry]) (adjacency, error) {
	lists, err := memory.Make[[]Entry](withRoom(nodes))
	if err != nil {
		return adjacency{}, err
	}
	arena, err := memory.Make[Entry](withRoom(edges) + 2*nodes)
	if err != nil {
		return adjacency{}, err
	}

	// Each node's place in the arena takes a sixth of the cache that its list would.
	next := make([]uint32, nodes)
	for node := range each {
		next[node]++
	}
	start := 0
	for node, degree := range next {
		room := withRoom(int(degree))
		lists[node] = arena[start : start+int(degree) : start+room]
		next[node] = uint32(start)
		start += room
	}
	if start>>32 != 0 {
		return adjacency{}, errTooMany
	}
	for node, e := range each {
		arena[next[node]] = e
		next[node]++
	}
	return adjacency{lists: lists[:nodes], arena: arena}, nil
}

func (a *adjacency) isInArena(list []Entry) bool {
	offset := uintptr(unsafe.Pointer(unsafe.SliceData(list))) - uintptr(unsafe.Pointer(unsafe.SliceData(a.arena)))
	return offset < uintptr(len(a.arena))*unsafe.Sizeof(Entry{})
}

// replace gives a node another list, or its own with another length.
func (a *adjacency) replace(node int32, list []Entry) {
	if old := a.lists[node]; !a.isInArena(old) {
		a.moved -= len(old)
	}
	if !a.isInArena(list) {
		a.moved += len(list)
	}
	a.lists[node] = list
}

func (a *adjacency) add(node int32, e Entry) {
	list := a.lists[node]
	if len(list) == cap(list) {
		list = append(make([]Entry, 0, len(list)+len(list)/4+4), list...)
	}
	a.replace(node, append(list, e))
}

// extend gives new nodes their lists.
func (a *adjacency) extend(nodes int) {
	if a.lists != nil {
		a.lists = append(a.lists, make([][]Entry, nodes-len(a.lists))...)
	}
}

func (a *adjacency) bytes() int64 {
	const perList, perEntry, perMovedEntry = 24, 8, 12
	return perList*int64(cap(a.lists)) + perEntry*int64(len(a.arena)) + perMovedEntry*int64(a.moved)
}
