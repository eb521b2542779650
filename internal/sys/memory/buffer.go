package memory

import "sync/atomic"

// A Buffer is memory that grows and keeps its content. The zero Buffer is empty.
//
// Growing by a copy needs the memory twice. So a large buffer moves to address space of its own, where the system
// has that, and grows in place from then on. Its bytes are valid only as long as the Buffer is reachable.
type Buffer struct {
	bytes  []byte
	region *region
}

// A buffer moves to a region at this size, and a region grows by huge pages.
const regionFrom, regionStep = 8 << 20, 2 << 20

// offHeap counts the bytes in use in all regions.
var offHeap atomic.Int64

// OffHeap returns the bytes of all buffers that the garbage collector does not know of.
func OffHeap() int64 { return offHeap.Load() }

// Grow returns at least so many bytes. Slices that it has returned before can still be read.
func (b *Buffer) Grow(size int) ([]byte, error) {
	if size <= len(b.bytes) {
		return b.bytes, nil
	}
	if b.region == nil && size >= regionFrom {
		b.region = reserveRegion()
	}
	if b.region == nil {
		return b.growByCopy(size + size/4)
	}

	size = (size + regionStep - 1) / regionStep * regionStep
	inUse := b.region.size()
	if err := Check(size-inUse, 1); err != nil {
		return nil, err
	}
	grown, err := b.region.extend(size)
	if err != nil {
		return nil, err
	}
	if inUse == 0 {
		copy(grown, b.bytes)
	}
	b.bytes = grown
	return grown, nil
}

func (b *Buffer) growByCopy(size int) ([]byte, error) {
	if err := Check(size, 1); err != nil {
		return nil, err
	}
	grown := Bytes(size)
	copy(grown, b.bytes)
	b.bytes = grown
	return grown, nil
}
