package matmul

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
)

// Reserve allocates what later products may need, which have keys for up to so many rows.
// It is for a caller whose rows are in order in one run and not in the next, or whose workers do not all join each run.
func (w *Worker) Reserve(keyedRows int) {
	for i := range w.picks {
		if w.picks[i] == nil {
			w.picks[i] = make([]int64, mostRows)
		}
	}
	if w.rounded == nil {
		w.rounded = abi.Aligned(2*mostRoundedElements + mostRows*abi.Line)
	}
	w.sorter.order = slices.Grow(w.sorter.order[:0], keyedRows)
	w.sorter.starts = slices.Grow(w.sorter.starts[:0], mostKeysPerRow*keyedRows+1)
}
