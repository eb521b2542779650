package matmul

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
)

// Reserve allocates what later products may need, which have keys for up to so many rows.
// It is for a caller whose workers do not all join each run.
func (w *Worker) Reserve(keyedRows int) {
	if w.rounded == nil {
		w.rounded = abi.Aligned(2*mostRoundedElements + mostRows*abi.Line)
	}
	w.sorter.order = slices.Grow(w.sorter.order[:0], keyedRows)
	w.sorter.starts = slices.Grow(w.sorter.starts[:0], mostKeysPerRow*keyedRows+1)
}
