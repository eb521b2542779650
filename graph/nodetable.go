package graph

import "math/bits"

// nodeTable numbers ids as they come. Unlike a map's, its reset costs only what
// was added, so one large request does not slow all later ones.
type nodeTable struct {
	// places holds each node's slot. Callers can see ids, so a reset does not rely on them.
	ids, places []int
	// slots holds 1 more than a node's number, or 0. Its length is a power of two.
	slots []int
}

// find returns the slot that has the id, or the empty one where it belongs.
func (t *nodeTable) find(id int) int {
	const golden = 0x9e3779b97f4a7c15
	mask := len(t.slots) - 1
	for i := int(uint64(id) * golden >> bits.LeadingZeros64(uint64(mask))); ; i = (i + 1) & mask {
		if t.slots[i] == 0 || t.ids[t.slots[i]-1] == id {
			return i
		}
	}
}

func (t *nodeTable) add(id int) (node int, added bool) {
	if 2*len(t.ids) >= len(t.slots) {
		t.slots = make([]int, max(2*len(t.slots), 64))
		for node, id := range t.ids {
			t.places[node] = t.find(id)
			t.slots[t.places[node]] = node + 1
		}
	}
	place := t.find(id)
	if added = t.slots[place] == 0; added {
		t.ids, t.places = append(t.ids, id), append(t.places, place)
		t.slots[place] = len(t.ids)
	}
	return t.slots[place] - 1, added
}

func (t *nodeTable) reset() {
	for _, place := range t.places {
		t.slots[place] = 0
	}
	t.ids, t.places = t.ids[:0], t.places[:0]
}
