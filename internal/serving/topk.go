package serving

import (
	"cmp"
	"math"
	"slices"
)

// A Candidate is a destination with its score.
type Candidate struct {
	Node  int
	Score float64
}

// topK selects the best of the candidates that it is offered in the order of their nodes.
// It collects those above a bar, and raises the bar whenever it has twice as many as it needs.
type topK struct {
	k int
	// admits is asked only about the nodes that score well enough.
	admits func(node int) bool
	kept   []Candidate
	// bar is the k-th best score so far, or NaN until there is one that is a number.
	bar float64
}

func newTopK(k int, admits func(node int) bool) *topK {
	return &topK{k: k, admits: admits, bar: math.NaN()}
}

// offer takes the scores of the nodes from a first one on.
func offer[T float32 | float64](t *topK, first int, scores []T) {
	bar := T(t.bar)
	for i, score := range scores {
		if score <= bar {
			continue
		}
		t.add(Candidate{first + i, float64(score)})
		bar = T(t.bar)
	}
}

func (t *topK) add(c Candidate) {
	const leastSpare = 16
	if t.k == 0 || !t.admits(c.Node) {
		return
	}
	t.kept = append(t.kept, c)
	if len(t.kept) >= 2*t.k+leastSpare {
		t.kept = t.sorted()
		t.bar = t.kept[t.k-1].Score
	}
}

// sorted returns the best so far, the best first. Compare takes NaN to be less than any number.
func (t *topK) sorted() []Candidate {
	slices.SortFunc(t.kept, func(a, b Candidate) int {
		return cmp.Or(cmp.Compare(b.Score, a.Score), cmp.Compare(a.Node, b.Node))
	})
	return t.kept[:min(t.k, len(t.kept))]
}
