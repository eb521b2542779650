package train

import (
	"cmp"
	"math"
	"slices"

	"github.com/edgewise/edgewise/cmd/edgewise/internal/dataset"
)

// pairs has an entry for each example.
type pairs struct {
	src, dst []int
	answers  answers
	// times is nil if the pairs have none.
	times []int64
	parts []Part
	// rows holds each pair's row in its list, and sources that list's place among the request's.
	rows, sources []int
	// groups has the same number for the examples of one pair of nodes, and is needed only until they are split.
	groups    []int
	numGroups int
}

// keepIf drops the other examples in place. The test is asked about all before any moves.
func (ps *pairs) keepIf(isKept func(example int) bool) (dropped int) {
	keeps := make([]bool, len(ps.src))
	for example := range keeps {
		keeps[example] = isKept(example)
		if !keeps[example] {
			dropped++
		}
	}
	if dropped == 0 {
		return 0
	}
	ps.src = keepRows(ps.src, keeps)
	ps.dst = keepRows(ps.dst, keeps)
	ps.answers.values = keepRows(ps.answers.values, keeps)
	ps.times = keepRows(ps.times, keeps)
	ps.parts = keepRows(ps.parts, keeps)
	ps.rows = keepRows(ps.rows, keeps)
	ps.sources = keepRows(ps.sources, keeps)
	ps.groups = keepRows(ps.groups, keeps)
	return dropped
}

// keepRows takes a list with equally many values for each row, which may be none.
func keepRows[T any](values []T, keeps []bool) []T {
	width := len(values) / len(keeps)
	kept := values[:0]
	for row, isKept := range keeps {
		if isKept {
			kept = append(kept, values[row*width:][:width]...)
		}
	}
	return kept
}

// label returns the first of an example's.
func (ps *pairs) label(example int) float64 { return ps.answers.values[example*ps.answers.columns] }

func (ps *pairs) isLabelled(example int) bool {
	width := ps.answers.columns
	return slices.ContainsFunc(ps.answers.values[example*width:][:width], func(x float64) bool {
		return !math.IsNaN(x)
	})
}

func (ps *pairs) appendNegatives(drawn negatives, part Part) {
	count := len(drawn.src)
	ps.src = append(ps.src, drawn.src...)
	ps.dst = append(ps.dst, drawn.dst...)
	ps.answers.values = append(ps.answers.values, make([]float64, count)...)
	ps.parts = append(ps.parts, slices.Repeat([]Part{part}, count)...)
	ps.rows = append(ps.rows, slices.Repeat([]int{dataset.NoRow}, count)...)
	ps.sources = append(ps.sources, make([]int, count)...)
	if ps.times != nil {
		ps.times = append(ps.times, slices.Repeat([]int64{noTime}, count)...)
	}
}

// An occurrence is an example in the list of its pair's first node.
type occurrence struct{ second, example int32 }

// group numbers the pairs of nodes in the order of their first examples. A pair and its opposite are one.
// With byTime, examples at different times stay apart.
func (l *links) group(nodes int, byTime bool) {
	compare := func(a, b occurrence) int {
		if a.second != b.second || !byTime {
			return cmp.Compare(a.second, b.second)
		}
		return cmp.Compare(l.times[a.example], l.times[b.example])
	}

	// Each example first gets the number of its group's first.
	l.groups = make([]int, len(l.src))
	mutual := 0
	for _, own := range l.byFirstNode(nodes) {
		slices.SortStableFunc(own, compare)
		for len(own) > 0 {
			first, length, isMutual := own[0], 0, false
			for ; length < len(own) && compare(first, own[length]) == 0; length++ {
				l.groups[own[length].example] = int(first.example)
				isMutual = isMutual || l.src[own[length].example] != l.src[first.example]
			}
			if isMutual {
				mutual++
			}
			own = own[length:]
		}
	}

	for example, first := range l.groups {
		if first == example {
			l.groups[example] = l.numGroups
			l.numGroups++
		} else {
			l.groups[example] = l.groups[first]
		}
	}
	l.areMostlyMutual = 2*mutual > l.numGroups
}

// byFirstNode is a counting sort, which is several times as fast as a map of all pairs.
func (l *links) byFirstNode(nodes int) [][]occurrence {
	counts := make([]int32, nodes)
	for example, src := range l.src {
		first, _ := l.ordered(src, l.dst[example])
		counts[first]++
	}
	lists := make([][]occurrence, nodes)
	free := make([]occurrence, len(l.src))
	for node, count := range counts {
		lists[node] = free[:0:count]
		free = free[count:]
	}
	for example, src := range l.src {
		first, second := l.ordered(src, l.dst[example])
		lists[first] = append(lists[first], occurrence{int32(second), int32(example)})
	}
	return lists
}

// ordered is the same for a pair and its opposite.
func (l *links) ordered(src, dst int) (first, second int) {
	if l.from == l.to && src > dst {
		return dst, src
	}
	return src, dst
}

// key is ordered as one number.
func (l *links) key(src, dst int) uint64 {
	first, second := l.ordered(src, dst)
	return uint64(first)<<32 | uint64(second)
}
