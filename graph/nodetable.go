package graph

import "math/bits"

// nodeTable numbers ids as they come. Unlike a map's, its reset costs only what
// was added, so one large request does not slow all later ones.
type nodeTable struct {
	ids []int
	// slots holds 1 more than a node's number, or 0. Its length is a power of two.
	slots []int
}

func (t *nodeTable) find(id int) *int {
	const golden = 0x9e3779b97f4a7c15
	mask := len(t.slots) - 1
	for i := int(uint64(id) * golden >> bits.LeadingZeros64(uint64(mask))); ; i = (i + 1) & mask {
		if slot := &t.slots[i]; *slot == 0 || t.ids[*slot-1] == id {
			return slot
		}
	}
}

func (t *nodeTable) add(id int) (node int, added bool) {
	if 2*len(t.ids) >= len(t.slots) {
		t.slots = make([]int, max(2*len(t.slots), 64))
		for node, id := range t.ids {
			*t.find(id) = node + 1
		}
	}
	slot := t.find(id)
	if added = *slot == 0; added {
		t.ids = append(t.ids, id)
		*slot = len(t.ids)
	}
	return *slot - 1, added
}

// reset goes backwards, so that each id is still found past those that it collided with.
func (t *nodeTable) reset() {
	for node := len(t.ids) - 1; node >= 0; node-- {
		*t.find(t.ids[node]) = 0
	}
	t.ids = t.ids[:0]
}
