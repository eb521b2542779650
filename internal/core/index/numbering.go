package index

import "math/bits"

// Numbering numbers ids as they come. Unlike a map's, its reset costs only what
// was added, so one large request does not slow all later ones. The zero Numbering is ready.
type Numbering[I int | int32] struct {
	// IDs holds the id of each number.
	IDs []I
	// places holds each number's slot. Callers can see the ids, so a reset does not rely on them.
	places []I
	// slots has a length that is a power of two.
	slots []slot[I]
	// array has 1 more than the number of each id, or 0. It takes the place of the slots while isDense.
	array   []I
	isDense bool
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
	if n.isDense {
		return n.addDense(id)
	}
	if 4*len(n.IDs) >= len(n.slots) {
		n.Expect(max(len(n.IDs)/2, 1))
	}
	place := n.find(id)
	added = n.slots[place].next == 0
	if added {
		n.IDs = append(n.IDs, id)
		n.places = append(n.places, I(place))
		n.slots[place] = slot[I]{id, I(len(n.IDs))}
	}
	return n.slots[place].next - 1, added
}

func (n *Numbering[I]) addDense(id I) (number I, added bool) {
	added = n.array[id] == 0
	if added {
		n.IDs = append(n.IDs, id)
		n.places = append(n.places, id)
		n.array[id] = I(len(n.IDs))
	}
	return n.array[id] - 1, added
}

// ExpectBelow is Expect for ids below a bound, which holds until the next reset.
// If many of those are going to come, an array finds them faster than hashing does.
func (n *Numbering[I]) ExpectBelow(more, bound int) {
	const idsPerExpected, mostHashed = 32, 1 << 14
	switch {
	case n.isDense:
		return
	case more < bound/idsPerExpected:
		n.Expect(min(more, mostHashed)) // Many may be the same.
		return
	}
	n.clearTable()
	n.isDense = true
	if len(n.array) < bound {
		n.array = make([]I, bound+bound/8)
	}
	for number, id := range n.IDs {
		n.places[number] = id
		n.array[id] = I(number + 1)
	}
}

// ArrayLen returns the number of entries that ExpectBelow has taken memory for.
func (n *Numbering[I]) ArrayLen() int { return len(n.array) }

// Expect fits the table to so many more ids. That may shrink it, so that a small request stays in the cache.
func (n *Numbering[I]) Expect(more int) {
	const least = 64
	size := max(1<<bits.Len(uint(4*(len(n.IDs)+more))), least)
	if size == len(n.slots) || n.isDense {
		return
	}
	n.clearTable()
	if size > cap(n.slots) {
		n.slots = make([]slot[I], size)
	}
	n.slots = n.slots[:size]
	for number, id := range n.IDs {
		place := n.find(id)
		n.slots[place] = slot[I]{id, I(number + 1)}
		n.places[number] = I(place)
	}
}

func (n *Numbering[I]) clearTable() {
	for _, place := range n.places {
		if n.isDense {
			n.array[place] = 0
		} else {
			n.slots[place].next = 0
		}
	}
}

// Reset forgets all ids, and keeps the memory.
func (n *Numbering[I]) Reset() {
	n.clearTable()
	n.IDs, n.places = n.IDs[:0], n.places[:0]
	n.isDense = false
}
