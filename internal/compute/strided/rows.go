package strided

import "unsafe"

// ReadRow copies a's row into contiguous memory.
func (a *Array) ReadRow(row int, to unsafe.Pointer) { a.moveRow(row, to, false) }

// WriteRow copies contiguous memory into a's row.
func (a *Array) WriteRow(row int, from unsafe.Pointer) { a.moveRow(row, from, true) }

func (a *Array) moveRow(row int, flat unsafe.Pointer, write bool) {
	if a.Size() == 0 {
		return
	}
	start := unsafe.Add(a.base, row*a.strides[0]*a.dtype.Size())
	dims, strides := a.dims[1:], a.strides[1:]
	switch a.dtype.Size() {
	case 1:
		move[uint8](start, dims, strides, flat, write)
	case 2:
		move[uint16](start, dims, strides, flat, write)
	case 4:
		move[uint32](start, dims, strides, flat, write)
	case 8:
		move[uint64](start, dims, strides, flat, write)
	default:
		move[complex128](start, dims, strides, flat, write)
	}
}

type word interface {
	uint8 | uint16 | uint32 | uint64 | complex128
}

func move[W word](start unsafe.Pointer, dims, strides []int, flat unsafe.Pointer, write bool) {
	var element W
	size := int(unsafe.Sizeof(element))
	if len(dims) > 1 {
		inner := Product(dims[1:]) * size
		for i := range dims[0] {
			move[W](unsafe.Add(start, i*strides[0]*size), dims[1:], strides[1:], unsafe.Add(flat, i*inner), write)
		}
		return
	}
	n, step := 1, 0
	if len(dims) == 1 {
		n, step = dims[0], strides[0]*size
	}
	packed := unsafe.Slice((*W)(flat), n)
	if step == size && !write {
		copy(packed, unsafe.Slice((*W)(start), n))
		return
	}
	for i := range packed {
		if at := (*W)(unsafe.Add(start, i*step)); write {
			*at = packed[i]
		} else {
			packed[i] = *at
		}
	}
}
