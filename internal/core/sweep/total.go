package sweep

import (
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
)

// A total adds up all rows of a sweep. Each group of tasks has sums of its own, in f64, and those are added in order.
// The groups do not depend on the threads, and so no bit does.

// affordableGroups returns how many groups may have sums of so many elements.
func affordableGroups(elements int) int {
	const least, most, mostElements = 4, 64, 1 << 19
	return min(max(mostElements/elements, least), most)
}

// Total adds the loop's value at each position to the only row of out, which has the given width.
func (t *Task) Total(stage *Stage, width int, out Rows, in ...Rows) {
	// A longer sum of f32 would drift.
	const longestSum = 64
	sums, partial := t.beginTotal(width, &out)
	if sums == nil || !t.holds(stage, &partial, in) {
		return
	}
	for first := t.Begin; first < t.End; first += longestSum {
		t.mapPositions(stage, &partial, in, first, min(first+longestSum, t.End))
		t.carry(sums, &partial)
	}
}

// beginTotal returns the group's sums and a row of zeros, unless the task has nothing to add.
// After the last task, it writes the output.
func (t *Task) beginTotal(width int, out *Rows) (sums []float64, partial Rows) {
	s := t.sweep
	first := t.usedTotals
	t.usedTotals += width
	switch {
	case !t.demand(out.holds(width) && t.usedTotals <= s.Totals) || width == 0:
	case t.phase == addingUp && s.Type == dtype.F64:
		addGroups(s, first, unsafe.Slice((*float64)(out.row(0)), width))
	case t.phase == addingUp:
		addGroups(s, first, unsafe.Slice((*float32)(out.row(0)), width))
	case t.computes() && t.isDue():
		partial = Rows{access: abi.Sequential, size: out.size, room: width}
		partial.Stream = t.state.counting.Pointer(0)
		partial.Base = t.take(width * s.Type.Size())
		if t.demand(partial.Base != nil) {
			clear(bytesAt(partial.Base, width*s.Type.Size()))
			return t.totals[first:t.usedTotals], partial
		}
	}
	return nil, partial
}

// carry moves a partial sum into the group's sums.
func (t *Task) carry(sums []float64, partial *Rows) {
	if t.sweep.Type == dtype.F64 {
		move(sums, unsafe.Slice((*float64)(partial.Base), len(sums)))
	} else {
		move(sums, unsafe.Slice((*float32)(partial.Base), len(sums)))
	}
}

func move[T abi.Wide](sums []float64, partial []T) {
	for i, x := range partial {
		sums[i] += float64(x)
	}
	clear(partial)
}

func addGroups[T abi.Wide](s *Sweep, first int, out []T) {
	for i := range out {
		sum := 0.0
		for group := range s.groups {
			sum += s.totals[group*s.Totals+first+i]
		}
		out[i] = T(sum)
	}
}
