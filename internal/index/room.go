package index

// Room is memory for one list at a time, so that a graph can be built again without allocating.
type Room struct{ last List }

// Make returns a list of n zeros, in the place of the one before.
func (r *Room) Make(n int, wide bool) List {
	if wide {
		r.last.wide = zeros(r.last.wide, n)
		return List{wide: r.last.wide}
	}
	r.last.narrow = zeros(r.last.narrow, n)
	return List{narrow: r.last.narrow}
}

func zeros[T stored](old []T, n int) []T {
	if old == nil || cap(old) < n {
		return make([]T, n, max(n, 2*cap(old)))
	}
	clear(old[:n])
	return old[:n]
}

// Wrap returns a list over the slice itself.
func Wrap[T stored](values []T) List {
	if values == nil {
		values = []T{}
	}
	if narrow, is := any(values).([]int32); is {
		return List{narrow: narrow}
	}
	return List{wide: any(values).([]int64)}
}

// Prefix returns the first n entries.
func (l List) Prefix(n int) List { return l.Range(0, n) }

// Range returns the entries from first up to end.
func (l List) Range(first, end int) List {
	if l.Wide() {
		return List{wide: l.wide[first:end]}
	}
	return List{narrow: l.narrow[first:end]}
}
