package memory

import (
	"fmt"
	"runtime"
	"syscall"

	"github.com/edgewise/edgewise/internal/sys/fault"
)

// A region is address space for all of the machine's memory. Only the part in use counts as memory.
type region struct{ *mapping }

// A mapping is apart from its region, so that it outlives the region until it is unmapped.
type mapping struct {
	all   []byte
	inUse int
}

// reserveRegion returns nil if address space is short, as under an rlimit.
func reserveRegion() *region {
	if firstUnmapped() < addressable {
		return nil
	}
	all, err := syscall.Mmap(-1, 0, int(resident())+regionStep, syscall.PROT_NONE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
	if err != nil {
		return nil
	}
	adviseHugePages(all)
	r := &region{&mapping{all: all}}
	runtime.AddCleanup(r, (*mapping).unmap, r.mapping)
	return r
}

func (m *mapping) size() int { return m.inUse }

func (m *mapping) extend(size int) ([]byte, error) {
	if size > len(m.all) || syscall.Mprotect(m.all[m.inUse:size], syscall.PROT_READ|syscall.PROT_WRITE) != nil {
		return nil, fmt.Errorf("%d bytes: %w", size, fault.ErrTooLarge)
	}
	offHeap.Add(int64(size - m.inUse))
	m.inUse = size
	return m.all[:size:size], nil
}

func (m *mapping) unmap() {
	if syscall.Munmap(m.all) == nil {
		offHeap.Add(-int64(m.inUse))
	}
}
