package executor

import (
	"cmp"

	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/gpu/driver"
	"github.com/edgewise/edgewise/internal/gpu/ptx"
)

// List is a checked list of row numbers, with all that sweeps have derived from it.
type List struct {
	entries index.List
	// groupings has a grouping for each number of rows that sweeps have folded into.
	groupings map[int]*grouping
	// streams has the entries on the device, in the order of each grouping. The key of their own order is nil.
	streams map[*grouping]*Buffer
}

// NewList takes entries of 32 bits, which must not change before [List.Free].
func NewList(entries index.List) *List {
	return &List{entries: entries, groupings: map[int]*grouping{}, streams: map[*grouping]*Buffer{}}
}

// Entries returns the entries in the host's memory.
func (l *List) Entries() index.List { return l.entries }

// Free releases the memory on the device, and the copies of other lists that were sorted by this list.
func (l *List) Free() (err error) {
	for by := range l.streams {
		err = cmp.Or(err, l.freeStream(by))
	}
	for _, g := range l.groupings {
		err = cmp.Or(err, g.free())
	}
	clear(l.groupings)
	return err
}

func (l *List) freeStream(by *grouping) error {
	stream := l.streams[by]
	delete(l.streams, by)
	if by != nil {
		delete(by.sorted, l)
	}
	return stream.Free()
}

// stream returns the address of the entries in a grouping's order, or in their own for nil.
func (l *List) stream(d *Device, by *grouping) (driver.Address, error) {
	if by != nil && by.order.Absent() {
		by = nil
	}
	if l.streams[by] == nil {
		entries := l.entries
		stream := new(Buffer)
		if by != nil {
			entries = entries.Take(by.order)
		}
		if err := Fill(d, stream, index.Entries[int32](entries)); err != nil {
			return 0, cmp.Or(err, stream.Free())
		}
		l.streams[by] = stream
		if by != nil {
			by.sorted[l] = true
		}
	}
	return l.streams[by].Address, nil
}

// grouping sorts positions by the rows that they fold into. Within a group they keep their order.
type grouping struct {
	// Group i has the positions from offsets[i] up to offsets[i+1]. It folds into rows[i], or into row i without rows.
	offsets, rows []int32
	// order has the number of each position before the sort. It is absent if nothing has moved.
	order index.List
	// numbers is the order as a list, by which a sweep finds the rows of edges.
	numbers *List

	layouts map[layoutKey]*layout
	// sorted marks the lists that have a stream in this order.
	sorted map[*List]bool
}

func newGrouping(offsets, rows []int32, order index.List) *grouping {
	return &grouping{
		offsets: offsets, rows: rows, order: order, numbers: NewList(order),
		layouts: map[layoutKey]*layout{}, sorted: map[*List]bool{},
	}
}

func (l *List) groupInto(rows int) *grouping {
	if l.groupings[rows] == nil {
		offsets, order := index.Group(l.entries, rows, new([2]index.Room))
		l.groupings[rows] = newGrouping(index.Entries[int32](offsets), nil, order)
	}
	return l.groupings[rows]
}

func (g *grouping) free() error {
	err := g.numbers.Free()
	for l := range g.sorted {
		err = cmp.Or(err, l.freeStream(g))
	}
	for _, l := range g.layouts {
		err = cmp.Or(err, l.free())
	}
	clear(g.layouts)
	return err
}

// layoutFor returns the tasks for a kernel's geometry.
func (g *grouping) layoutFor(d *Device, geometry ptx.Geometry) (*layout, error) {
	key := layoutKey{geometry.TaskRows, geometry.TaskGroups, geometry.HubBound, geometry.OnlyFolds}
	if g.layouts[key] == nil {
		l, err := key.divide(g).upload(d)
		if err != nil {
			return nil, err
		}
		g.layouts[key] = l
	}
	return g.layouts[key], nil
}
