package kit

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/index"
)

// mostElements keeps products of sizes, and their bytes, from overflowing.
const mostElements = min(math.MaxInt/16, 1<<44)

// checkSizes comes before any arithmetic with the sizes.
func (c *call) checkSizes() error {
	g := c.graph
	l := &c.key.layout
	if g == nil || g.edges == nil {
		return errors.New("the graph is nil, or not from a constructor")
	}
	copy(l.Rows[:], []int{g.NumSrc(), g.NumDst(), g.NumEdges()})
	for _, width := range l.Widths {
		switch {
		case width < 0 || l.Heads < 1 || c.key.threads < 0:
			const problem = "the width is %d, with %d heads and %d threads; want at least 0, 1 and 0"
			return index.Errorf(problem, width, l.Heads, c.key.threads)
		case max(width, 1) > mostElements/max(g.NumSrc(), g.NumDst(), g.NumEdges(), 1)/l.Heads:
			return index.Errorf("%d heads of width %d are too large for memory", l.Heads, width)
		}
	}
	return nil
}

// check chooses the form, and lays out the caller's slices. Kernels check nothing themselves.
func (c *call) check() error {
	if err := c.checkSizes(); err != nil {
		return err
	}
	if c.strides >= 0 && c.strides != c.count {
		return index.Errorf("got %d strides, want one for each of the %d slices", c.strides, c.count)
	}
	best := slices.IndexFunc(c.function.Forms, c.allFit)
	if best < 0 {
		return c.explain()
	}
	c.key.form = &c.function.Forms[best]
	for i := range c.count {
		s := &c.slices[i]
		s.rows, s.width = c.size(c.array(c.key.form, i))
		if s.length < 0 {
			s.rows = 0
		}
		if s.rows <= 1 || s.stride == 0 {
			s.stride = s.width
		}
	}
	return c.checkOverlaps()
}

// array returns what a slice is like in a form.
func (c *call) array(f *Form, slice int) Array {
	switch {
	case slice < c.gradients:
		return f.Operands[slice]
	case slice < c.gradients+c.results:
		return f.Results[slice-c.gradients]
	}
	return f.Operands[slice-c.gradients-c.results]
}

func (c *call) name(slice int) string {
	switch name := c.array(&c.function.Forms[0], slice).Name; {
	case slice < c.gradients:
		return "the gradient of " + name
	case slice < c.gradients+c.results && c.gradients > 0:
		return "gradO" + name[1:]
	default:
		return name
	}
}

func (c *call) size(a Array) (rows, width int) {
	if a.IsAbsent {
		return c.key.layout.Rows[a.Target], 0
	}
	return c.key.layout.Rows[a.Target], c.key.layout.rowWidth(a)
}

func (c *call) allFit(f Form) bool {
	for i := range c.count {
		if !c.fits(&f, i) {
			return false
		}
	}
	return true
}

func (c *call) fits(f *Form, slice int) bool {
	s := c.slices[slice]
	a := c.array(f, slice)
	rows, width := c.size(a)
	switch {
	case s.length < 0 && slice < c.gradients:
		return true
	case s.stride == 0 || rows*width == 0:
		return max(s.length, 0) == rows*width
	}
	whole := len(a.Axes) == len(c.array(&c.function.Forms[0], slice).Axes)
	return whole && s.stride >= width && s.length >= width && (s.length-width)/s.stride >= rows-1
}

// explain names a slice that fits no form. Failing that, they do not fit the same one.
func (c *call) explain() error {
	forms := c.function.Forms
	for i, s := range c.slices[:c.count] {
		if slices.ContainsFunc(forms, func(f Form) bool { return c.fits(&f, i) }) {
			continue
		}
		a := c.array(&forms[0], i)
		rows, width := c.size(a)
		problem := c.name(i) + " has %d elements, want %d for each of the %d "
		problem += [...]string{"sources", "destinations", "edges", "rows"}[min(a.Target, abi.Shared)]
		switch length := max(s.length, 0); {
		case s.stride != 0:
			return index.Errorf(problem+", with a stride of at least that; its stride is %d", length, width, rows,
				s.stride)
		case a.Axes != nil && slices.ContainsFunc(forms, func(f Form) bool { return c.array(&f, i).Axes == nil }):
			return index.Errorf(problem+", or %d for each", length, width, rows, c.key.layout.Heads)
		default:
			return index.Errorf(problem, length, width, rows)
		}
	}
	return errors.New("the slices' lengths do not go together: " +
		"a gradient must be like its operand, and at most one operand can be a scalar")
}

func (c *call) checkOverlaps() error {
	for output := range cmp.Or(c.gradients, c.results) {
		for other := range c.count {
			// Gradients are added one after another, so they may share memory.
			allowed := other == output || c.adds && other < c.gradients
			if !allowed && overlap(c.slices[output], c.slices[other], c.key.layout.Type.Size()) {
				return errors.New(c.name(output) + " overlaps " + c.name(other))
			}
		}
	}
	return nil
}

// overlap allows other columns of the same matrix.
func overlap(a, b slice, size int) bool {
	if uintptr(a.base) > uintptr(b.base) {
		a, b = b, a
	}
	gap := int((uintptr(b.base) - uintptr(a.base)) / uintptr(size))
	if a.rows*a.width == 0 || b.rows*b.width == 0 || gap >= (a.rows-1)*a.stride+a.width {
		return false
	}
	column := gap % a.stride
	return a.stride != b.stride && b.rows > 1 || column < a.width || column+b.width > a.stride
}
