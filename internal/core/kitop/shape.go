package kitop

import (
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/kit"
	"github.com/edgewise/edgewise/shape"
)

// sizes is what the shapes of the operands say.
type sizes struct {
	// heads has their axis, if there is one.
	heads, widths shape.Bounds
}

func (o op) form() *kit.Form { return &o.kernel.Function.Forms[0] }

func (o op) isShared(a kit.Array) bool {
	return a.Target > abi.Shared && !slices.Contains(o.kernel.Tables, a.Target)
}

// measure takes each size from the first operand that shows it.
func (o op) measure(operands []shape.Bounds) (s sizes) {
	for i, w := range o.kernel.Axes {
		if i < len(o.widths) {
			w.Fixed = o.widths[i]
		}
		s.widths = append(s.widths, shape.Fixed(w.Fixed))
	}
	for i := len(o.form().Operands) - 1; i >= 0; i-- {
		a := o.form().Operands[i]
		got := operands[i]
		leading := len(got) - len(a.Axes)
		if a.Axes == nil || leading < 0 {
			continue
		}
		for j, axis := range a.Axes {
			if axis < len(o.widths) {
				s.widths[axis] = got[leading+j]
			}
		}
		if leading > 0 && !o.isShared(a) {
			s.heads = got[1:leading]
		}
	}
	return s
}

// head returns the shape of an array in one head. A scalar has an axis of 1.
func (s sizes) head(a kit.Array) (row shape.Bounds) {
	for _, axis := range a.Axes {
		row = append(row, s.widths[axis])
	}
	if row == nil {
		return shape.Bounds{shape.Fixed(1)}
	}
	return row
}

func mayEqual(a, b shape.Bounds) bool {
	return slices.EqualFunc(a, b, func(a, b shape.Dim) bool { return a.Min <= b.Max && b.Min <= a.Max })
}

func (o op) shape(inputs []shape.Bounds, counts shape.Bounds) (shape.Bounds, error) {
	form := o.form()
	s := o.measure(inputs)
	indices := inputs[len(form.Operands):]
	for i, a := range form.Operands {
		got := inputs[i]
		want := slices.Concat(s.heads, s.head(a))
		switch {
		case a.Target < abi.Shared:
			want = slices.Concat(counts[a.Target:a.Target+1], want)
		case !o.isShared(a):
			if !mayEqual(indices[0], counts[abi.Edge:]) {
				return nil, fmt.Errorf("%sIndex has shape %v, want %v", a.Name, indices[0], counts[abi.Edge:])
			}
			want = slices.Concat(got[:min(len(got), 1)], want)
			indices = indices[1:]
		case mayEqual(got, s.head(a)) || len(got)+len(a.Axes) == 0: // The heads share it.
			continue
		}
		lacksLastAxis := a.Axes == nil && mayEqual(got, want[:len(want)-1])
		if !mayEqual(got, want) && !lacksLastAxis || len(s.heads) > 1 || len(got) == 0 {
			return nil, fmt.Errorf("%s has shape %v, want %v, with at most one axis of heads", a.Name, got, want)
		}
	}
	out := form.Results[0]
	result := slices.Concat(counts[out.Target:out.Target+1], s.heads, s.head(out))
	if len(form.Results) > 1 {
		result = slices.Insert(result, 0, shape.Fixed(len(form.Results)))
	}
	return result, nil
}
