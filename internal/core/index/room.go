package index

// Room is memory for one list at a time, so that a graph can be built again without allocating.
type Room struct{ last List }

// Make returns a list of n zeros, in the place of the one before.
func (r *Room) Make(n int, wide bool) List {
	if r.last.Absent() || r.last.wide != wide || r.last.Len() < n {
		r.last = Make(max(n, 2*r.last.Len()), wide)
	} else {
		clear(r.last.Prefix(n).words)
	}
	return r.last.Prefix(n)
}
