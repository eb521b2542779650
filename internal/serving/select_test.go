package serving

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"
)

func TestTopKAgreesWithSorting(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		admits := func(node int) bool { return node%5 != 0 }
		scores := make([]float64, random.IntN(300))
		var want []int
		for node := range scores {
			// There are many ties, and some scores are no numbers.
			scores[node] = float64(random.IntN(20))
			if random.IntN(10) == 0 {
				scores[node] = math.NaN()
			}
			if admits(node) {
				want = append(want, node)
			}
		}
		slices.SortStableFunc(want, func(a, b int) int { return cmp.Compare(scores[b], scores[a]) })

		k := random.IntN(12)
		best := newTopK(k, admits)
		half := len(scores) / 2
		offer(best, 0, scores[:half])
		offer(best, half, scores[half:])
		want = want[:min(k, len(want))]
		got := best.sorted()
		if !slices.EqualFunc(got, want, func(c Candidate, node int) bool { return c.Node == node }) {
			t.Errorf("with the seed %d the best are %v, want the nodes %v", seed, got, want)
		}
	}
}

func TestEntriesAreFoundInEveryColumn(t *testing.T) {
	for _, width := range []int{1, perBlock, 3*perBlock + 5} {
		// Row i has only the entry i+1, in the column i.
		table := make([]float32, width*width)
		var rows, numbers []int32
		var values []float32
		for i := range width {
			table[i*width+i] = float32(i + 1)
			rows = append(rows, int32(width-1-i))
			numbers = append(numbers, int32(i))
			values = append(values, float32(width-i))
		}

		var e entries
		e.find(unsafe.Slice((*byte)(unsafe.Pointer(&table[0])), 4*len(table)), width, rows)
		if !slices.Equal(e.rows, numbers) || !slices.Equal(e.columns, rows) || !slices.Equal(e.values, values) {
			t.Errorf("the entries of %d columns are %+v", width, e)
		}
	}
}
