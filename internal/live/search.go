package live

import (
	"cmp"
	"slices"
	"sort"
)

// A search finds many entries with one pass over each list, however many of them a hub has.
type search struct {
	// wanted is sorted by node and key once the search has run.
	wanted []wanted
	// places holds where each entry is in its list, or -1, in the order in which they were added.
	places []int32
	// filter has a bit for the low end of each key of one list. It rules out most entries at once.
	filter [filterBits / 64]uint64
}

const filterBits = 1 << 16

type wanted struct{ node, key, order int32 }

// keyField says which field of an entry a search goes by.
type keyField bool

const byOther, byEdge keyField = false, true

func (s *search) reset() {
	s.wanted = s.wanted[:0]
	s.places = s.places[:0]
}

// add asks for the first entry of a node's list that has the key, and that has not been asked for already.
func (s *search) add(node, key int32) {
	s.wanted = append(s.wanted, wanted{node, key, int32(len(s.places))})
	s.places = append(s.places, -1)
}

func (s *search) run(a *adjacency, field keyField, among Tag) {
	slices.SortFunc(s.wanted, func(a, b wanted) int {
		return cmp.Or(cmp.Compare(a.node, b.node), cmp.Compare(a.key, b.key), cmp.Compare(a.order, b.order))
	})
	for group := range s.eachGroup {
		for _, w := range group {
			s.filter[uint16(w.key)/64] |= 1 << (w.key & 63)
		}
		s.scan(a.list(group[0].node), group, field, among)
		for _, w := range group {
			s.filter[uint16(w.key)/64] = 0
		}
	}
}

// eachGroup yields what is wanted of each node.
func (s *search) eachGroup(yield func([]wanted) bool) {
	for rest := s.wanted; len(rest) > 0; {
		length := 1
		for length < len(rest) && rest[length].node == rest[0].node {
			length++
		}
		if !yield(rest[:length]) {
			return
		}
		rest = rest[length:]
	}
}

func (s *search) scan(list []Entry, group []wanted, field keyField, among Tag) {
	missing := len(group)
	for place, e := range list {
		key := e.Other
		if field == byEdge {
			key = e.Edge
		}
		if s.filter[uint16(key)/64]&(1<<(key&63)) == 0 {
			continue
		}

		// Among equal keys, those that have been found come first.
		next := sort.Search(len(group), func(i int) bool {
			return group[i].key > key || group[i].key == key && s.places[group[i].order] < 0
		})
		if next == len(group) || group[next].key != key || !among.Picks(e.Edge) {
			continue
		}
		s.places[group[next].order] = int32(place)
		missing--
		if missing == 0 {
			return
		}
	}
}
