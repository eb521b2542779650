package topology

import (
	"fmt"

	"github.com/edgewise/edgewise/internal/memory"
)

// CheckCount returns an error unless n nodes or edges could be indexed on this machine.
func CheckCount(name string, n int) error {
	if n < 0 {
		return fmt.Errorf("%s is %d, want 0 or more", name, n)
	}
	if err := memory.Check(n, 8); err != nil {
		return fmt.Errorf("%s is %d: %w", name, n, memory.ErrTooLarge)
	}
	return nil
}
