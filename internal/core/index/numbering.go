package index

import "math/bits"

// Numbering numbers ids as they come. Unlike a map's, its reset costs only what
// was added, so one large request does not slow all later ones. The zero Numbering is ready.
type Numbering[I int | int32] struct {
	// IDs holds that of each number.
	IDs []I
	// places holds each number's slot. Callers can see the ids, so a reset does not rely on them.
	places []I
	// slots has a length that is a power of two.
	slots []slot[I]
}

// slot holds an id and 1 more than its number, or 0.
type slot[I int | int32] struct{ id, next I }

// find returns the slot that has the id, or the empty one where it belongs.
func (n *Numbering[I]) find(id I) int {
	const golden = 0x9e3779b97f4a7c15
	mask := len(n.slots) - 1
	i := int(uint64(id) * golden >> bits.LeadingZeros64(uint64(mask)))
	for n.slots[i].next != 0 && n.slots[i].id != id {
		i = (i + 1) & mask
	}
	return i
}

// Add returns the id's number, and whether it is new.
func (n *Numbering[I]) Add(id I) (number I, added bool) {
	if 4*len(n.IDs) >= len(n.slots) {
		n.grow()
	}
	place := n.find(id)
	if added = n.slots[place].next == 0; added {
		n.IDs, n.places = append(n.IDs, id), append(n.places, I(place))
		n.slots[place] = slot[I]{id, I(len(n.IDs))}
	}
	return n.slots[place].next - 1, added
}

func (n *Numbering[I]) grow() {
	old := n.slots
	n.slots = make([]slot[I], max(2*len(old), 64))
	for number, place := range n.places {
		moved := n.find(old[place].id)
		n.slots[moved], n.places[number] = old[place], I(moved)
	}
}

// Reset forgets all ids, and keeps the memory.
func (n *Numbering[I]) Reset() {
	for _, place := range n.places {
		n.slots[place].next = 0
	}
	n.IDs, n.places = n.IDs[:0], n.places[:0]
}
