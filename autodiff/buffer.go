package autodiff

import (
	"slices"
	"unsafe"

	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/sys/memory"
)

// buffer is memory of a session's that grows on demand.
type buffer struct {
	bytes []byte
	array *strided.Array
}

// reserve returns a contiguous array, which holds rubbish. The array is the same as long as its shape is.
func (b *buffer) reserve(t dtype.Type, dims []int) (*strided.Array, error) {
	if count := strided.Product(dims); len(b.bytes) <= count*t.Size() {
		if err := memory.Check(count, t.Size()); err != nil {
			return nil, err
		}
		// An empty array still has an address.
		b.bytes = memory.Bytes(count*t.Size() + 1)
	}
	b.array = header(b.array, unsafe.Pointer(unsafe.SliceData(b.bytes)), t, dims)
	return b.array, nil
}

func (b *buffer) holds(a *strided.Array) bool {
	return uintptr(a.Base())-uintptr(unsafe.Pointer(unsafe.SliceData(b.bytes))) < uintptr(len(b.bytes))
}

// header returns a contiguous array. Arrays are immutable to their users, so the old one serves only if it is equal.
func header(old *strided.Array, base unsafe.Pointer, t dtype.Type, dims []int) *strided.Array {
	if old != nil && old.Base() == base && old.Type() == t && slices.Equal(old.Dims(), dims) {
		return old
	}
	return strided.Wrap(base, t, dims)
}

// owns reports whether the array is one that the session has returned, and will overwrite.
func (s *Session) owns(a *strided.Array) bool {
	for i := range s.leaves {
		for k := range s.program.batch {
			if s.leaves[i].own[k].holds(a) {
				return true
			}
		}
	}
	for i := range s.outputs {
		if s.outputs[i].holds(a) {
			return true
		}
	}
	return s.runner != nil && s.runner.Owns(a.Base())
}
