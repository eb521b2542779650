package flow

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
)

// This file has the steps that are no sweeps and that may meet floats.

func (r *Runner) runPlain(s *Step) {
	isFloat := func(array int) bool { return !r.program.Arrays[array].IsInteger }
	switch {
	case s.Op > Sort:
		r.runOnIntegers(s)
	case !isFloat(s.Out[0]) && (s.In == nil || !isFloat(s.In[0].Array)):
		runOn[int64](r, s)
	case r.program.Type == dtype.F64:
		runOn[float64](r, s)
	default:
		runOn[float32](r, s)
	}
}

func runOn[T Element](r *Runner, s *Step) {
	out := s.Out[0]
	switch s.Op {
	case Constant:
		whole[T](r, out)[0] = T(s.Number)
		if s.Size != nil {
			whole[T](r, out)[0] = T(r.size(s.Size))
		}
	case Convert:
		if r.program.Arrays[out].IsInteger {
			convert(r, whole[int64](r, out), elements[T](r, &s.In[0]))
		} else {
			convert(r, whole[T](r, out), elements[int64](r, &s.In[0]))
		}
	case Concat:
		rest := whole[T](r, out)
		for i := range s.In {
			if part := elements[T](r, &s.In[i]); r.demand(len(part) <= len(rest)) {
				rest = rest[copy(rest, part):]
			}
		}
		r.demand(len(rest) == 0)
	case Mask:
		r.mask(s)
	case Scan:
		scan(r, s, whole[T](r, out), elements[T](r, &s.In[0]))
	default:
		sort(r, s, whole[int64](r, out), elements[T](r, &s.In[0]))
	}
}

func convert[To, From Element](r *Runner, to []To, from []From) {
	if r.demand(len(to) == len(from)) {
		for i, x := range from {
			to[i] = To(x)
		}
	}
}

func (r *Runner) mask(s *Step) {
	seed := elements[int64](r, &s.In[0])
	switch {
	case !r.demand(len(seed) == 1):
	case r.program.Type == dtype.F64:
		drawMask(whole[float64](r, s.Out[0]), s.Number, uint64(seed[0]))
	default:
		drawMask(whole[float32](r, s.Out[0]), s.Number, uint64(seed[0]))
	}
}

// drawMask takes four draws of 16 bits from each random number.
func drawMask[T abi.Wide](mask []T, rate float64, seed uint64) {
	threshold, factors := uint32(rate*(1<<16)+0.5), [2]T{}
	if rate < 1 {
		factors[0] = T(1 / (1 - rate))
	}
	// The sign of the difference picks the factor; a branch would be mispredicted.
	factor := func(draw uint64) T { return factors[(uint32(uint16(draw))-threshold)>>31] }
	random := rand.NewPCG(seed, seed)
	for ; len(mask) >= 4; mask = mask[4:] {
		draws := random.Uint64()
		mask[0], mask[1], mask[2], mask[3] = factor(draws), factor(draws>>16), factor(draws>>32), factor(draws>>48)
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

func scan[T Element](r *Runner, s *Step, sums, x []T) {
	length, inner := r.axes(s)
	if !r.demand(len(sums) == len(x)) {
		return
	}
	copy(sums, x)
	for first := 0; first < len(x); first += length * inner {
		for i := first + inner; i < first+length*inner; i++ {
			sums[i] += sums[i-inner]
		}
	}
}

// sort is stable, and takes NaN for the greatest. Its axis is the last.
func sort[T Element](r *Runner, s *Step, order []int64, keys []T) {
	length, _ := r.axes(s)
	for first := 0; first < len(keys) && r.demand(len(order) == len(keys)); first += length {
		row, places := keys[first:first+length], order[first:first+length]
		count(places)
		slices.SortFunc(places, func(i, j int64) int {
			a, b := row[i], row[j]
			if isNaN := a != a || b != b; isNaN != s.Flag { //nolint:gocritic,staticcheck // Only NaN differs from itself.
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

func (r *Runner) check(s *Step) {
	if slices.Contains(elements[int64](r, &s.In[0]), 0) {
		r.fail(errors.New(s.Text))
	}
}
