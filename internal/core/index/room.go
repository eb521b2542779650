package index

// LeastRoom is the number of entries that a short list gets room for. A length that the data decide, such as the number
// of self-loops, is often short, and is not the longest in the largest graph.
const LeastRoom = 64

// Room is memory for one list at a time, so that a graph can be built again without allocating.
type Room struct{ last List }

// Make returns a list of n zeros, in the place of the one before.
func (r *Room) Make(n int, wide bool) List {
	list := r.Reserve(n, wide)
	clear(list.words)
	return list
}

// Reserve is Make for a caller that sets every entry. The list holds rubbish.
func (r *Room) Reserve(n int, wide bool) List {
	if r.last.Absent() || r.last.wide != wide || r.last.Len() < n {
		r.last = Make(max(n, 2*r.last.Len(), LeastRoom), wide)
	}
	return r.last.Prefix(n)
}

// Carve makes the first n entries of a list the room's memory, and returns the rest of the list.
func (r *Room) Carve(memory List, n int) (rest List) {
	r.last = memory.Prefix(n)
	return memory.Range(n, memory.Len())
}
