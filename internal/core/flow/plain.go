package flow

import (
	"context"
	"slices"

	"github.com/edgewise/edgewise/internal/core/dtype"
)

// This file hands the arrays of a step that is no sweep to the step's function.

func (r *Runner) runAnyPlain(ctx context.Context, s *Step) {
	switch s.Op {
	case Guard:
		r.guard(s)
	case Pack:
		r.pack(s)
	case Call:
		r.call(ctx, s)
	case Constant, Convert, Concat, Scan, Mask, Sort:
		r.fail(r.runOnAnyType(s))
	default:
		r.runOnIntegers(s)
	}
}

func (r *Runner) runOnAnyType(s *Step) error {
	typed := s.Out[0]
	if s.Op == Convert || s.Op == Sort {
		typed = s.In[0].Array
	}
	switch r.elementType(typed) {
	case dtype.F32:
		return runOn[float32, float64](r, s)
	case dtype.F64:
		return runOn[float64, float64](r, s)
	default:
		return runOn[int64, int64](r, s)
	}
}

// runOn takes the type of the step's elements, and the type that they are added up in.
func runOn[T, Sum Element](r *Runner, s *Step) error {
	out := s.Out[0]
	switch s.Op {
	case Constant:
		setConstant[T](r, s)
		return nil
	case Convert:
		return convertFrom(r, s, elements[T](r, &s.In[0]))
	case Concat:
		return concat[T](r, s)
	case Mask:
		if seed := elements[int64](r, &s.In[0]); r.demand(len(seed) == 1) {
			DrawMask(whole[T](r, out), s.Number, uint64(seed[0]))
		}
		return nil
	case Scan:
		length, inner := r.axes(s)
		return RunningSums[Sum](whole[T](r, out), elements[T](r, &s.In[0]), length, inner)
	default:
		length, _ := r.axes(s)
		return SortRows(whole[int64](r, out), elements[T](r, &s.In[0]), length, s.Descending)
	}
}

func setConstant[T Element](r *Runner, s *Step) {
	value := T(s.Number)
	if s.Size != nil {
		value = T(r.integer(s.Size))
	}
	whole[T](r, s.Out[0])[0] = value
}

func convertFrom[From Element](r *Runner, s *Step, from []From) error {
	switch out := s.Out[0]; r.elementType(out) {
	case dtype.F32:
		return ConvertAll(whole[float32](r, out), from)
	case dtype.F64:
		return ConvertAll(whole[float64](r, out), from)
	default:
		err := ConvertAll(whole[int64](r, out), from)
		if s.Type != dtype.I64 {
			WrapAll(whole[int64](r, out), s.Type)
		}
		return err
	}
}

// concat joins the parts one at a time, since a list of them would have to be allocated.
func concat[T Element](r *Runner, s *Step) error {
	rest := whole[T](r, s.Out[0])
	for i := range s.In {
		part := elements[T](r, &s.In[i])
		length := min(len(part), len(rest))
		r.fail(Join(rest[:length], part))
		rest = rest[length:]
	}
	return Join(rest)
}

// axes returns the length of the axis that the step works along, and the elements of each place on it.
func (r *Runner) axes(s *Step) (length, inner int) {
	return r.length(s.In[0].Dims[1]), r.length(s.In[0].Dims[2])
}

func (r *Runner) runOnIntegers(s *Step) {
	if s.Op == Check {
		r.runCheck(s)
		return
	}
	operand := func(i int) []int64 { return elements[int64](r, &s.In[i]) }
	switch out := whole[int64](r, s.Out[0]); s.Op {
	case Copy:
		r.copyView(out, &s.In[0])
	case Iota:
		Enumerate(out)
	case Compute:
		r.fail(Combine(s.Function, out, operand(0), operand(1)))
	case Take:
		r.fail(TakeIntegers(out, operand(0), operand(1), Bounds{r.length(s.In[0].Dims[0]), s.Wraps, s.Text}))
	case Fold:
		bounds := Bounds{r.arrays[s.Out[0]].dims[0], s.Wraps, s.Text}
		r.fail(FoldIntegers(s.Function, out, operand(0), operand(1), bounds))
	case Reduce:
		length, inner := r.axes(s)
		r.fail(ReduceIntegers(s.Function, out, operand(0), length, inner))
	default:
		r.fail(FindNonzero(out, operand(0)))
	}
}

func (r *Runner) copyView(out []int64, v *View) {
	var room [2 * (MostAxes + 1)]int
	axes := room[:0]
	for axis := range v.Dims {
		axes = append(axes, r.length(v.Dims[axis]), r.length(v.Strides[axis]))
	}
	from := whole[int64](r, v.Array)
	r.fail(CopyStrided(out, from[min(r.length(v.Offset), len(from)):], axes...))
}

// runCheck puts the further operands' elements at the first zero into its complaint.
func (r *Runner) runCheck(s *Step) {
	place := slices.Index(elements[int64](r, &s.In[0]), 0)
	if place < 0 {
		return
	}
	var words []string
	for i := range s.In[1:] {
		words = append(words, r.formatElement(&s.In[i+1], place))
	}
	r.fail(Complain(s.Text, words...))
}

func (r *Runner) formatElement(v *View, place int) string {
	switch r.elementType(v.Array) {
	case dtype.F32:
		return FormatElement(elements[float32](r, v), place)
	case dtype.F64:
		return FormatElement(elements[float64](r, v), place)
	default:
		return FormatElement(elements[int64](r, v), place)
	}
}
