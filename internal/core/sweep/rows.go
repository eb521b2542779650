package sweep

import (
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/tiling"
)

// Rows is an array, or scratch, as the positions of a task see it. The zero Rows is absent.
type Rows struct {
	abi.Operand
	access abi.Access
	// size is the bytes of an element.
	size uint8
	// isLarge is true of an array that pushes others out of the cache, and mayBypass lets a stage write past the cache.
	isLarge, mayBypass bool
	// height counts the rows that a stream may lead to.
	height int32
	// room counts the elements from the start of the last row to the end of the memory.
	room int
}

// rowsOf returns an array as so many rows in order.
func rowsOf[T Element](t *Task, array []T, height, stride int) Rows {
	size := sizeOf[T]()
	rows := Rows{access: abi.Sequential, size: uint8(size), room: len(array)}
	rows.Base = baseOf(array)
	rows.Stride = stride * size
	rows.Stream = t.state.counting.Pointer(0)
	rows.isLarge = !tiling.SmallShare.Holds(&t.state.cpu.Caches, len(array), size)
	switch {
	case height == 0:
		rows.room = unbounded
	case stride < 0 || float64(height-1)*float64(stride) > float64(len(array)):
		rows.room = -1
	default:
		rows.room -= (height - 1) * stride
	}
	return rows
}

// unbounded is the room of an array that no position leads to.
const unbounded = 1 << 30

// Own returns an array with a row for each row of the sweep, so many elements apart.
func Own[T Element](t *Task, array []T, stride int) Rows {
	if by := t.sweep.By; by != nil && !by.places.entries.Absent() {
		return Picked(t, array, stride, &by.places)
	}
	return rowsOf(t, array, t.sweep.Rows, stride)
}

// Picked returns an array whose rows an index leads to.
func Picked[T Element](t *Task, array []T, stride int, at *Stream) Rows {
	rows := rowsOf(t, array, at.height, stride)
	rows.Stream = at.entries.Pointer(0)
	rows.access = at.access
	rows.height = int32(at.height)
	if at.entries.Len() != t.sweep.Rows {
		rows.room = -1
	}
	return rows
}

// Folded returns an array with a row for each group, for a fold to write.
func Folded[T Element](t *Task, array []T, stride int) Rows {
	return rowsOf(t, array, t.sweep.By.groups.Rows, stride)
}

// Shared returns an array as one row that all positions see.
func Shared[T Element](t *Task, array []T) Rows { return rowsOf(t, array, 1, 0) }

// Scratch returns a row for each of the task's positions, in memory that stays in the cache.
func (t *Task) Scratch(width int) Rows {
	size := t.sweep.Type.Size()
	rows := Rows{access: abi.Sequential, size: uint8(size), room: width}
	rows.Stride = width * size
	rows.Offset = -t.Begin * rows.Stride
	rows.Stream = t.state.counting.Pointer(0)
	rows.Base = t.take((t.End - t.Begin) * rows.Stride)
	if rows.Base == nil {
		rows.room = -1
	}
	return rows
}

// take returns the next bytes of the task's scratch, from a cache line on, or nil if there are not so many.
func (t *Task) take(bytes int) unsafe.Pointer {
	first := t.usedScratch
	if bytes < 0 || bytes >= len(t.scratch)-first {
		return nil
	}
	t.usedScratch += (bytes + abi.Line - 1) / abi.Line * abi.Line
	return unsafe.Pointer(&t.scratch[first])
}

// From returns the rows from one of their elements on.
func (r Rows) From(element int) Rows {
	r.Offset += element * int(r.size)
	r.room -= element
	if element < 0 {
		r.room = -1
	}
	return r
}

// Final marks an output that no other stage of the sweep touches. If it is large, it is written past the cache.
func (r Rows) Final() Rows {
	r.mayBypass = r.isLarge
	return r
}

// holds reports whether each row has so many elements.
func (r *Rows) holds(elements int) bool { return elements == 0 || 0 < elements && elements <= r.room }

// row returns the address of the row with a number.
func (r *Rows) row(number int) unsafe.Pointer { return unsafe.Add(r.Base, r.Offset+number*r.Stride) }

// at returns the address of the row at a position.
func (r *Rows) at(position int) unsafe.Pointer {
	if r.access == abi.Sequential {
		return r.row(position)
	}
	return r.row(int(*(*int32)(unsafe.Add(r.Stream, 4*position))))
}

// bytesAt returns so many bytes from an address on.
func bytesAt(address unsafe.Pointer, count int) []byte { return unsafe.Slice((*byte)(address), count) }
