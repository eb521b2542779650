package kit

import (
	"cmp"
	"errors"
	"hash/maphash"
	"math"
	"math/bits"
	"slices"
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/index"
)

// Lookup holds the row of a table that each edge picks.
type Lookup struct {
	bytes  []byte
	isWide bool
}

// NewLookup does not copy the rows.
func NewLookup[I ~int | ~int32 | ~int64](rows []I) Lookup {
	size := int(unsafe.Sizeof(I(0)))
	return Lookup{unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(rows))), len(rows)*size), size == 8}
}

func lookupRows[I int32 | int64](l Lookup) []I {
	return unsafe.Slice((*I)(unsafe.Pointer(unsafe.SliceData(l.bytes))), len(l.bytes)/int(unsafe.Sizeof(I(0))))
}

var lookupSeed = maphash.MakeSeed()

// checkMarked completes the layout of a marked function's call, and checks the call.
func (c *call) checkMarked(m *Marked, widths []int, lookups []Lookup) error {
	l := &c.key.layout
	for i, axis := range m.Axes {
		l.Widths[i] = axis.Fixed
		if i < len(widths) {
			l.Widths[i] = widths[i]
		}
		if l.Widths[i] < axis.Least && l.Widths[i] >= 0 {
			return index.Errorf(axis.Name+" is %d, but the function reads column %d", l.Widths[i], axis.Least-1)
		}
	}
	if err := cmp.Or(c.checkSizes(), c.checkVolumes()); err != nil {
		return err
	}
	if err := c.measureShared(m); err != nil {
		return err
	}
	for _, lookup := range lookups {
		// The plan that the hash leads to has checked its own copy.
		c.key.lookups = bits.RotateLeft64(c.key.lookups, 1) + maphash.Bytes(lookupSeed, lookup.bytes)
		if lookup.isWide {
			c.key.lookups = ^c.key.lookups
		}
	}
	if err := c.check(); err != nil {
		return err
	}
	c.keepSharersApart()
	return nil
}

// checkVolumes keeps the number of elements in an array of several axes from overflowing.
func (c *call) checkVolumes() error {
	l := &c.key.layout
	form := &c.function.Forms[0]
	limit := mostElements / float64(max(slices.Max(l.Rows[:]), 1)) / float64(l.Heads)
	for _, arrays := range [...][]Array{form.Results, form.Operands} {
		for _, a := range arrays {
			volume := 1.0
			for _, axis := range a.Axes {
				volume *= float64(max(l.Widths[axis], 1))
			}
			if len(a.Axes) > 1 && volume > limit {
				return errors.New("at these widths, " + a.Name + " is too large for memory")
			}
		}
	}
	return nil
}

// measureShared finds the rows of each table, and which shared operands have one set of numbers for all heads.
func (c *call) measureShared(m *Marked) error {
	l := &c.key.layout
	for i, a := range m.Function.Forms[0].Operands {
		given := c.slices[c.gradients+c.results+i]
		c.isTable[a.Target] = slices.Contains(m.Tables, a.Target)
		if c.isTable[a.Target] {
			if err := c.measureTable(a, given); err != nil {
				return err
			}
		} else if a.Target > abi.Shared {
			l.Rows[a.Target] = 1
			l.IsHeadless[a.Target] = l.IsHeadless[a.Target] || l.Heads > 1 && given.length*l.Heads == l.rowWidth(a)
		}
	}
	return nil
}

// measureTable takes its rows from its length. A table of empty rows has one, which every index leads to.
func (c *call) measureTable(a Array, given slice) error {
	l := &c.key.layout
	width := l.rowWidth(a)
	length := max(given.length, 0)
	switch {
	case width == 0:
		l.Rows[a.Target] = 1
	case given.stride >= width:
		l.Rows[a.Target] = (length + given.stride - width) / given.stride
	case length%width != 0:
		return index.Errorf(a.Name+" has %d elements, want whole rows of %d", length, width)
	default:
		l.Rows[a.Target] = length / width
	}
	if !c.graph.edges.Wide() && index.NeedsWide(l.Rows[a.Target]) {
		return errors.New(a.Name + " has too many rows for the graph's int32 indices")
	}
	return nil
}

// keepSharersApart leaves to one thread gradients that are added to the same memory,
// unless a sweep gives each row one writer.
func (c *call) keepSharersApart() {
	for i, a := range c.slices[:c.gradients] {
		for j, b := range c.slices[:i] {
			targets := [...]abi.Target{c.key.form.Operands[i].Target, c.key.form.Operands[j].Target}
			isAligned := a.base == b.base && a.stride == b.stride &&
				(targets[0] == abi.Edge) == (targets[1] == abi.Edge)
			if !isAligned && overlap(a, b, c.key.layout.Type.Size()) {
				c.key.threads = 1
			}
		}
	}
}

// checkLookups returns a checked copy of each table's index.
func (c *call) checkLookups(m *Marked, lookups []Lookup) (all []index.List, err error) {
	operands := c.key.form.Operands
	for i, target := range m.Tables {
		table := operands[slices.IndexFunc(operands, func(a Array) bool { return a.Target == target })]
		checked, err := c.checkLookup(table, lookups[i])
		if err != nil {
			return nil, err
		}
		all = append(all, checked)
	}
	return all, nil
}

func (c *call) checkLookup(table Array, lookup Lookup) (checked index.List, err error) {
	name := table.Name + "Index"
	edges := c.graph.NumEdges()
	isWide := c.graph.edges.Wide()
	rows := c.key.layout.Rows[table.Target]
	isEmpty := c.key.layout.rowWidth(table) == 0
	if isEmpty {
		rows = math.MaxInt
	}
	if lookup.isWide {
		checked, err = index.Checked(name, lookupRows[int64](lookup), 0, rows, isWide)
	} else {
		checked, err = index.Checked(name, lookupRows[int32](lookup), 0, rows, isWide)
	}
	switch {
	case err != nil:
		return checked, err
	case checked.Len() != edges:
		return checked, index.Errorf(name+" has %d entries, want one for each of the %d edges", checked.Len(), edges)
	case isEmpty:
		return index.Make(edges, isWide), nil
	}
	return checked, nil
}
