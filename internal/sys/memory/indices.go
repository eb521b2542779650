package memory

import (
	"fmt"

	"github.com/edgewise/edgewise/internal/sys/fault"
)

// CheckCount returns an error unless there is room to index n nodes or edges.
func CheckCount(name string, n int) error {
	if n < 0 {
		return fmt.Errorf("%s is %d, want 0 or more", name, n)
	}
	if err := Check(n, 8); err != nil {
		return fmt.Errorf("%s is %d: %w", name, n, fault.ErrTooLarge)
	}
	return nil
}

// CheckIndices returns an error unless there is room for so many lists, each with an entry for every edge.
func CheckIndices(lists, edges int, wide bool) error {
	size := 4
	if wide {
		size = 8
	}
	if err := Check(edges, lists*size); err != nil {
		return fmt.Errorf("the indices of %d edges are %w", edges, fault.ErrTooLarge)
	}
	return nil
}
