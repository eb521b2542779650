package index

// Skip is the row number that leaves an item out.
const Skip = -1

// Checked copies values that must lie in [lowest, limit). The error names the first that does not.
func Checked[I Int](name string, values []I, lowest, limit int, wide bool) (List, error) {
	l := Make(len(values), wide)
	if err := CopyChecked(l, name, values, lowest, limit); err != nil {
		return List{}, err
	}
	return l, nil
}

// CopyChecked is Checked into a list of the same length.
func CopyChecked[I Int](to List, name string, values []I, lowest, limit int) error {
	if to.wide {
		return copyChecked(Entries[int64](to), name, values, lowest, limit)
	}
	return copyChecked(to.words, name, values, lowest, limit)
}

func copyChecked[T stored, I Int](to []T, name string, from []I, lowest, limit int) error {
	to = to[:len(from)]
	span := uint64(max(int64(limit)-int64(lowest), 0))
	for i, v := range from {
		if uint64(int64(v)-int64(lowest)) >= span {
			return outOfRange(name, i, int64(v), lowest, limit)
		}
		to[i] = T(v)
	}
	return nil
}

// Copy returns the values as a wide list, to be checked when their limit is known.
func Copy[I Int](values []I) List {
	wide := make([]int64, len(values))
	for i, v := range values {
		wide[i] = int64(v)
	}
	return Wrap(wide)
}

// Within is Checked for a list that Copy made.
func (l List) Within(name string, lowest, limit int, wide bool) (List, error) {
	return Checked(name, Entries[int64](l), lowest, limit, wide)
}

func outOfRange(name string, position int, value int64, lowest, limit int) error {
	format := name + "[%d] is %d, want at least %d and less than %d"
	return Errorf(format, int64(position), value, int64(lowest), int64(limit))
}

// Check is Checked without the copy, for values from 0 up.
func Check[I Int](name string, values []I, limit int) error {
	for i, v := range values {
		if v < 0 || int64(v) >= int64(limit) {
			return outOfRange(name, i, int64(v), 0, limit)
		}
	}
	return nil
}

// CheckOffsets checks the offsets of a compressed matrix.
func CheckOffsets[I Int](offsets []I, rows, entries int) error {
	if len(offsets)-1 != rows || rows < 0 {
		return Errorf("offsets has %d entries, want %d: one more than the %d rows", len(offsets), rows+1, rows)
	}
	if offsets[0] != 0 {
		return Errorf("offsets[0] is %d, want 0", offsets[0])
	}
	for r := range rows {
		if offsets[r+1] < offsets[r] {
			return Errorf("offsets[%d] is %d, want at least the %d before it", I(r+1), offsets[r+1], offsets[r])
		}
	}
	if int64(offsets[rows]) != int64(entries) {
		const format = "offsets[%d] is %d, want the number of edges, %d"
		return Errorf(format, int64(rows), int64(offsets[rows]), int64(entries))
	}
	return nil
}

// Owners checks the offsets of a compressed matrix, and returns the row that owns each entry.
func Owners[I Int](offsets []I, rows, entries int, wide bool) (List, error) {
	if err := CheckOffsets(offsets, rows, entries); err != nil {
		return List{}, err
	}
	return expand(offsets, wide), nil
}

// Expand is Owners for offsets that have been checked.
func Expand(offsets List) List {
	if offsets.Wide() {
		return expand(Entries[int64](offsets), true)
	}
	return expand(offsets.words, false)
}

func expand[I Int](offsets []I, wide bool) List {
	owners := Make(int(offsets[len(offsets)-1]), wide)
	for r := range len(offsets) - 1 {
		for p := offsets[r]; p < offsets[r+1]; p++ {
			owners.Set(int(p), r)
		}
	}
	return owners
}
