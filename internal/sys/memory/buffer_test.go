package memory

import (
	"errors"
	"math"
	"runtime"
	"testing"

	"github.com/edgewise/edgewise/internal/sys/fault"
)

func TestABufferKeepsItsContentAsItGrows(t *testing.T) {
	var b Buffer
	var earlier [][]byte
	sizes := []int{1, 1000, regionFrom - 1, regionFrom, 2*regionFrom + 1, 4 * regionFrom}
	for i, size := range sizes {
		bytes, err := b.Grow(size)
		if err != nil || len(bytes) < size {
			t.Fatalf("growing to %d gives %d bytes and %v", size, len(bytes), err)
		}
		bytes[size-1] = byte(i + 1)
		for j, old := range earlier {
			if last := sizes[j] - 1; bytes[last] != byte(j+1) || old[last] != byte(j+1) {
				t.Errorf("at %d bytes, byte %d is %d, and %d in the slice from then",
					size, last, bytes[last], old[last])
			}
		}
		earlier = append(earlier, bytes)
	}
	if _, err := b.Grow(math.MaxInt / 4); !errors.Is(err, fault.ErrTooLarge) {
		t.Errorf("got %v for more than any machine has", err)
	}
	runtime.KeepAlive(&b)
}
