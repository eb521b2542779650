package flow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/edgewise/edgewise/internal/core/dtype"
)

// This file has the steps that are no sweeps and that may meet floats.

func (r *Runner) runAnyPlain(ctx context.Context, s *Step) {
	switch s.Op {
	case Guard:
		r.guard(s)
	case Call:
		r.call(ctx, s)
	case Constant, Convert, Concat, Scan, Mask, Sort:
		r.runOnAnyType(s)
	default:
		r.runOnIntegers(s)
	}
}

func (r *Runner) runOnAnyType(s *Step) {
	typed := s.Out[0]
	if s.Op == Convert || s.Op == Sort {
		typed = s.In[0].Array
	}
	switch r.elementType(typed) {
	case dtype.F32:
		runOn[float32, float64](r, s)
	case dtype.F64:
		runOn[float64, float64](r, s)
	default:
		runOn[int64, int64](r, s)
	}
}

// runOn takes the type of the step's elements, and the type that they are added up in.
func runOn[T, Sum Element](r *Runner, s *Step) {
	out := s.Out[0]
	switch s.Op {
	case Constant:
		setConstant[T](r, s)
	case Convert:
		convertFrom(r, s, elements[T](r, &s.In[0]))
	case Concat:
		rest := whole[T](r, out)
		for i := range s.In {
			if part := elements[T](r, &s.In[i]); r.demand(len(part) <= len(rest)) {
				rest = rest[copy(rest, part):]
			}
		}
		r.demand(len(rest) == 0)
	case Mask:
		if seed := elements[int64](r, &s.In[0]); r.demand(len(seed) == 1) {
			drawMask(whole[T](r, out), s.Number, uint64(seed[0]))
		}
	case Scan:
		scan[T, Sum](r, s, whole[T](r, out), elements[T](r, &s.In[0]))
	default:
		sort(r, s, whole[int64](r, out), elements[T](r, &s.In[0]))
	}
}

func setConstant[T Element](r *Runner, s *Step) {
	value := T(s.Number)
	if s.Size != nil {
		value = T(r.integer(s.Size))
	}
	whole[T](r, s.Out[0])[0] = value
}

func convertFrom[From Element](r *Runner, s *Step, from []From) {
	switch out := s.Out[0]; r.elementType(out) {
	case dtype.F32:
		convert(r, whole[float32](r, out), from)
	case dtype.F64:
		convert(r, whole[float64](r, out), from)
	default:
		integers := whole[int64](r, out)
		convert(r, integers, from)
		for i := 0; i < len(integers) && s.Type != dtype.I64; i++ {
			integers[i] = Wrap(integers[i], s.Type)
		}
	}
}

func convert[To, From Element](r *Runner, to []To, from []From) {
	if r.demand(len(to) == len(from)) {
		for i, x := range from {
			to[i] = To(x)
		}
	}
}

// drawMask takes four draws of 16 bits from each random number.
func drawMask[T Element](mask []T, rate float64, seed uint64) {
	threshold := uint32(rate*(1<<16) + 0.5)
	factors := [2]T{}
	if rate < 1 {
		factors[0] = T(1 / (1 - rate))
	}
	// The sign of the difference picks the factor; a branch would be mispredicted.
	factor := func(draw uint64) T { return factors[(uint32(uint16(draw))-threshold)>>31] }
	random := rand.NewPCG(seed, seed)
	for ; len(mask) >= 4; mask = mask[4:] {
		draws := random.Uint64()
		mask[0] = factor(draws)
		mask[1] = factor(draws >> 16)
		mask[2] = factor(draws >> 32)
		mask[3] = factor(draws >> 48)
	}
	draws := random.Uint64()
	for i := range mask {
		mask[i] = factor(draws >> (16 * i))
	}
}

// axes returns the length of the axis that the step works along, and the elements of each place on it.
func (r *Runner) axes(s *Step) (length, inner int) {
	return r.length(s.In[0].Dims[1]), r.length(s.In[0].Dims[2])
}

// scan adds floats up in f64, as PyTorch does, so that a long sum does not drift.
func scan[T, Sum Element](r *Runner, s *Step, sums, x []T) {
	const block = 64 // So many columns go down the axis together.
	length, inner := r.axes(s)
	for first := 0; first < len(x) && r.demand(len(sums) == len(x)); first += length * inner {
		for column := 0; column < inner; column += block {
			var totals [block]Sum
			width := min(block, inner-column)
			for row := first + column; row < first+length*inner; row += inner {
				for i, value := range x[row : row+width] {
					totals[i] += Sum(value)
					sums[row+i] = T(totals[i])
				}
			}
		}
	}
}

// sort is stable, and takes NaN for the greatest. Its axis is the last.
func sort[T Element](r *Runner, s *Step, order []int64, keys []T) {
	length, _ := r.axes(s)
	for first := 0; first < len(keys) && r.demand(len(order) == len(keys)); first += length {
		row := keys[first : first+length]
		places := order[first : first+length]
		count(places)
		slices.SortFunc(places, func(i, j int64) int {
			a, b := row[i], row[j]
			isNaN := a != a || b != b //nolint:gocritic,staticcheck // Only NaN differs from itself.
			if isNaN != s.Descending {
				a, b = b, a
			}
			return cmp.Or(cmp.Compare(a, b), cmp.Compare(i, j))
		})
	}
}

func count(numbers []int64) {
	for i := range numbers {
		numbers[i] = int64(i)
	}
}

// runCheck puts the further operands' elements at the first zero into its complaint.
func (r *Runner) runCheck(s *Step) {
	place := slices.Index(elements[int64](r, &s.In[0]), 0)
	if place < 0 {
		return
	}
	complaint := s.Text
	for i := range s.In[1:] {
		complaint = strings.Replace(complaint, "%v", r.formatElement(&s.In[i+1], place), 1)
	}
	r.fail(errors.New(complaint))
}

func (r *Runner) formatElement(v *View, place int) string {
	if !r.demand(place < r.viewCount(v)) {
		return ""
	}
	switch r.elementType(v.Array) {
	case dtype.F32:
		return fmt.Sprint(elements[float32](r, v)[place])
	case dtype.F64:
		return fmt.Sprint(elements[float64](r, v)[place])
	default:
		return fmt.Sprint(elements[int64](r, v)[place])
	}
}
