package intern

// A List is a table that also finds a name by its number. The zero value is empty.
type List struct {
	table Table
	// offsets holds where each name starts in the table's arena.
	offsets []int
}

// Append gives a new name the next number. It fails only if the machine's memory is used up.
func (l *List) Append(name string) error {
	if _, isNew := l.table.AddString(name); isNew {
		l.offsets = append(l.offsets, len(l.table.arena)-len(name))
	}
	return l.table.Err()
}

// Find returns the name's number, if the list has the name.
func (l *List) Find(name string) (number int, found bool) { return l.table.Find(name) }

// Name returns the name with a number.
func (l *List) Name(number int) string {
	_, name := l.table.entry(l.offsets[number])
	return name
}

// Len returns the number of names.
func (l *List) Len() int { return len(l.offsets) }

// Bytes returns the memory that it holds.
func (l *List) Bytes() int64 {
	return int64(8*(cap(l.offsets)+len(l.table.slots)) + cap(l.table.arena))
}
