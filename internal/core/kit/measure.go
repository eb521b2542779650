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

// mostLocal bounds what one edge and head computes in an array of several axes.
const mostLocal = 1 << 22

// checkScript completes the layout of a script's call, and checks it.
func (c *call) checkScript(s *Script, widths []int, lookups []Lookup) error {
	l := &c.key.layout
	for i, w := range s.Widths {
		if l.Widths[i] = w.Fixed; i < len(widths) {
			l.Widths[i] = widths[i]
		}
		if l.Widths[i] < w.Least && l.Widths[i] >= 0 {
			return index.Errorf(w.Name+" is %d, but the function reads column %d", l.Widths[i], w.Least-1)
		}
	}
	if err := cmp.Or(c.checkSizes(), c.checkVolumes(s)); err != nil {
		return err
	}
	l.Rows[abi.Shared] = 1
	for i, a := range s.Function.Forms[0].Operands {
		if given := c.slices[c.gradients+c.results+i]; slices.Contains(s.Tables, a.Target) {
			if err := c.measureTable(a, given); err != nil {
				return err
			}
		} else if a.Target > abi.Shared {
			l.Rows[a.Target], l.IsHeadless[a.Target] = 1, l.IsHeadless[a.Target] || l.Heads > 1 && given.length*l.Heads == l.rowWidth(a)
		}
	}
	for _, lookup := range lookups {
		// The plan that the hash leads to has checked its own copy.
		hash := maphash.Bytes(lookupSeed, lookup.bytes)
		if c.key.lookups = bits.RotateLeft64(c.key.lookups, 1) + hash; lookup.isWide {
			c.key.lookups = ^c.key.lookups
		}
	}
	if err := c.check(); err != nil {
		return err
	}
	c.keepSharersApart()
	return nil
}

func (c *call) checkVolumes(s *Script) error {
	l, form := &c.key.layout, &s.Function.Forms[0]
	isBeyond := func(a Array, limit float64) bool {
		volume := 1.0
		for _, axis := range a.Axes {
			volume *= float64(max(l.Widths[axis], 1))
		}
		return len(a.Axes) > 1 && volume > limit
	}
	for _, local := range s.Locals {
		if !local.IsTotal && isBeyond(local.Array, mostLocal) {
			return index.Errorf("at these widths, one edge needs an array of more than %d numbers", mostLocal)
		}
	}
	for _, arrays := range [...][]Array{form.Results, form.Operands} {
		for _, a := range arrays {
			if isBeyond(a, min(math.MaxInt/16, 1<<44)/float64(max(slices.Max(l.Rows[:]), 1))/float64(l.Heads)) {
				return errors.New("at these widths, " + a.Name + " is too large for memory")
			}
		}
	}
	return nil
}

// measureTable takes its rows from its length. A table of empty rows has one, which every index leads to.
func (c *call) measureTable(a Array, given slice) error {
	l := &c.key.layout
	width, length := l.rowWidth(a), max(given.length, 0)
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

// keepSharersApart leaves to one thread gradients that are added to the same memory, unless a sweep gives each row one writer.
func (c *call) keepSharersApart() {
	for i, a := range c.slices[:c.gradients] {
		for j, b := range c.slices[:i] {
			targets := [...]abi.Target{c.key.form.Operands[i].Target, c.key.form.Operands[j].Target}
			isAligned := a.base == b.base && a.stride == b.stride && (targets[0] == abi.Edge) == (targets[1] == abi.Edge)
			if !isAligned && overlap(a, b, c.key.layout.Type.Size()) {
				c.key.threads = 1
			}
		}
	}
}

// mappings returns a checked copy of each table's index.
func (c *call) mappings(s *Script, lookups []Lookup) (all [mostTargets]index.List, err error) {
	edges, isWide, operands := c.graph.NumEdges(), c.graph.edges.Wide(), c.key.form.Operands
	for i, target := range s.Tables {
		table := operands[slices.IndexFunc(operands, func(a Array) bool { return a.Target == target })]
		name, rows := table.Name+"Index", c.key.layout.Rows[target]
		isEmpty := c.key.layout.rowWidth(table) == 0
		if isEmpty {
			rows = math.MaxInt
		}
		if lookups[i].isWide {
			all[target], err = index.Checked(name, lookupRows[int64](lookups[i]), 0, rows, isWide)
		} else {
			all[target], err = index.Checked(name, lookupRows[int32](lookups[i]), 0, rows, isWide)
		}
		switch {
		case err != nil:
			return all, err
		case all[target].Len() != edges:
			return all, index.Errorf(name+" has %d entries, want one for each of the %d edges", all[target].Len(), edges)
		case isEmpty:
			all[target] = index.Make(edges, isWide)
		}
	}
	return all, nil
}
