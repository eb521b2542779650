package kit

import (
	"errors"
	"math"
	"slices"

	"github.com/edgewise/edgewise/internal/abi"
	"github.com/edgewise/edgewise/internal/index"
)

// check chooses the form, and lays out the caller's slices. Kernels check nothing themselves.
func (c *call) check(g *Graph) error {
	o := &c.options
	mostRows := max(c.graph.Count(abi.Src), c.graph.Count(abi.Dst), c.graph.Count(abi.Edge), 1)
	switch {
	case g == nil || g.edges == nil:
		return errors.New("the graph is nil, or not from a constructor")
	case c.width < 0 || o.heads < 1 || o.threads < 0:
		return index.Errorf("the width is %d, with %d heads and %d threads; want at least 0, 1 and 0", c.width, o.heads, o.threads)
	case max(c.width, 1) > min(math.MaxInt/16, 1<<44)/mostRows/o.heads:
		return index.Errorf("%d heads of width %d are too large for memory", o.heads, c.width)
	case o.strides != nil && len(o.strides) != len(c.buffers):
		return index.Errorf("got %d strides, want one for each of the %d slices", len(o.strides), len(c.buffers))
	}
	forms := c.function.Forms
	best := slices.IndexFunc(forms, func(f Form) bool { return c.misfit(&f) < 0 })
	if best < 0 {
		return c.explain()
	}
	c.form = &forms[best]
	for i := range c.buffers {
		a, b := c.form.Arrays[i], &c.buffers[i]
		if b.width = c.rowWidth(a.Shape); b.length >= 0 {
			b.rows = c.graph.Count(a.Target)
		}
		if b.stride = b.width * c.data.Size(); b.rows > 1 && c.stride(i) != 0 {
			b.stride = c.stride(i) * c.data.Size()
		}
	}
	return c.checkOverlaps()
}

func (c *call) stride(slice int) int {
	if c.options.strides == nil {
		return 0
	}
	return c.options.strides[slice]
}

// misfit returns the first slice that does not have the form's shape, or -1.
func (c *call) misfit(f *Form) int {
	for i := range c.buffers {
		if !c.fits(i, f.Arrays[i]) {
			return i
		}
	}
	return -1
}

func (c *call) fits(slice int, a Array) bool {
	length, stride := c.buffers[slice].length, c.stride(slice)
	rows, width := c.graph.Count(a.Target), c.rowWidth(a.Shape)
	switch {
	case length < 0 && a.Kind == Gradient:
		return true
	case stride == 0 || rows*width == 0:
		return max(length, 0) == rows*width
	}
	whole := a.Shape == c.function.Forms[0].Arrays[slice].Shape
	return whole && stride >= width && length >= width && (length-width)/stride >= rows-1
}

// explain names a slice that fits no form. Failing that, they do not fit the same one.
func (c *call) explain() error {
	forms := c.function.Forms
	for i, b := range c.buffers {
		if slices.ContainsFunc(forms, func(f Form) bool { return c.fits(i, f.Arrays[i]) }) {
			continue
		}
		a := forms[0].Arrays[i]
		problem := a.Name + " has %d elements, want %d for each of the %d " + [...]string{"sources", "destinations", "edges"}[a.Target]
		numbers := []int{max(b.length, 0), c.rowWidth(a.Shape), c.graph.Count(a.Target)}
		switch {
		case c.stride(i) != 0:
			return index.Errorf(problem+", with a stride of at least that; its stride is %d", append(numbers, c.stride(i))...)
		case slices.ContainsFunc(forms, func(f Form) bool { return f.Arrays[i].Shape == Scalar && a.Shape == Vector }):
			return index.Errorf(problem+", or %d for each", append(numbers, c.options.heads)...)
		}
		return index.Errorf(problem, numbers...)
	}
	return errors.New("the slices' lengths do not go together: a gradient must be like its operand, and at most one operand can be a scalar")
}

func (c *call) checkOverlaps() error {
	arrays := c.form.Arrays
	for i := range c.buffers {
		for j := range c.buffers {
			// Gradients are added one after another, so they may share memory.
			allowed := arrays[i].Kind == Input || i == j || c.options.accumulate && arrays[j].Kind == Gradient
			if !allowed && overlap(&c.buffers[i], &c.buffers[j], c.data.Size()) {
				return errors.New(arrays[i].Name + " overlaps " + arrays[j].Name)
			}
		}
	}
	return nil
}

// overlap allows other columns of the same matrix.
func overlap(a, b *buffer, size int) bool {
	if uintptr(a.base) > uintptr(b.base) {
		a, b = b, a
	}
	gap := int(uintptr(b.base) - uintptr(a.base))
	if a.rows*a.width == 0 || b.rows*b.width == 0 || uint(gap) >= uint((a.rows-1)*a.stride+a.width*size) {
		return false
	}
	column := gap % a.stride
	return a.stride != b.stride && b.rows > 1 || column < a.width*size || column+b.width*size > a.stride
}
