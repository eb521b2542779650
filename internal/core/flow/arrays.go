package flow

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
)

// This file has the steps that are no sweeps and that may meet floats, as functions over slices.

// ConvertAll converts each element as Go does.
func ConvertAll[To, From Element](to []To, from []From) error {
	if len(to) != len(from) {
		return ErrSizes
	}
	for i, x := range from {
		to[i] = To(x)
	}
	return nil
}

// Join writes the parts one after the other.
func Join[T Element](out []T, parts ...[]T) error {
	for _, part := range parts {
		if len(part) > len(out) {
			return ErrSizes
		}
		out = out[copy(out, part):]
	}
	if len(out) > 0 {
		return ErrSizes
	}
	return nil
}

// DrawMask takes four draws of 16 bits from each random number.
func DrawMask[T Element](mask []T, rate float64, seed uint64) {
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

// RunningSums adds x up along an axis of the given length, each place on which has inner elements.
// Sum is f64 for floats, as in PyTorch, so that a long sum does not drift.
func RunningSums[Sum, T Element](sums, x []T, length, inner int) error {
	const block = 64 // So many columns go down the axis together.
	if len(sums) != len(x) || !divides(length*inner, len(x)) {
		return ErrSizes
	}
	for first := 0; first < len(x); first += length * inner {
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
	return nil
}

// divides reports whether so many elements make whole parts of a length.
func divides(length, count int) bool { return count == 0 || length > 0 && count%length == 0 }

// SortRows writes the order of each row of keys. It is stable, and takes NaN for the greatest.
func SortRows[T Element](order []int64, keys []T, length int, descending bool) error {
	if len(order) != len(keys) || !divides(length, len(keys)) {
		return ErrSizes
	}
	for first := 0; first < len(keys); first += length {
		row := keys[first : first+length]
		places := order[first : first+length]
		Enumerate(places)
		slices.SortFunc(places, func(i, j int64) int {
			a, b := row[i], row[j]
			isNaN := a != a || b != b //nolint:gocritic,staticcheck // Only NaN differs from itself.
			if isNaN != descending {
				a, b = b, a
			}
			return cmp.Or(cmp.Compare(a, b), cmp.Compare(i, j))
		})
	}
	return nil
}

// Complain returns a failed check's complaint, with a word in the place of each %v.
func Complain(complaint string, words ...string) error {
	for _, word := range words {
		complaint = strings.Replace(complaint, "%v", word, 1)
	}
	return errors.New(complaint)
}

// FormatElement writes one element for [Complain].
func FormatElement[T Element](x []T, place int) string {
	if place >= len(x) {
		return "nothing"
	}
	return fmt.Sprint(x[place])
}

// Cancels is the test of a [Guard]. It is also true if the squares have left the range of their type, or are NaN.
func Cancels[T Element](terms, results []T, limitOfRow float64) bool {
	const limit = 64
	var allTerms, allResults float64
	for i, result := range results[:min(len(results), len(terms))] {
		if float64(terms[i]) > limitOfRow*float64(result) {
			return true
		}
		allTerms += float64(terms[i])
		allResults += float64(result)
	}
	isWithinLimit := allTerms < limit*allResults && !math.IsInf(allResults, 0)
	return !isWithinLimit
}
