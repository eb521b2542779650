package engine

import (
	"unsafe"

	"github.com/edgewise/edgewise/internal/abi"
	"github.com/edgewise/edgewise/internal/dtype"
	"github.com/edgewise/edgewise/internal/memory"
	"github.com/edgewise/edgewise/internal/sched"
	"github.com/edgewise/edgewise/internal/strided"
)

// buffer is rows of elements, as kernels see them: a user's array, a plan's
// own, or scratch that holds one task's rows.
type buffer struct {
	dtype dtype.Type
	width int
	// height is the number of rows in a user's array.
	height int

	base   unsafe.Pointer
	stride int
	// ragged is set, in place of base, for an array whose rows are not contiguous.
	ragged *strided.Array

	// copies holds each worker's base, for scratch.
	copies []unsafe.Pointer
	// perEdge is true for scratch with a row for each of the task's positions, not its rows.
	perEdge bool
}

func allocate(bytes int) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(memory.Bytes(bytes))) }

// newBuffer allocates rows of zeros.
func newBuffer(t dtype.Type, rows, width int) (*buffer, error) {
	a, err := strided.New(t, []int{rows, width})
	if err != nil {
		return nil, err
	}
	b := &buffer{dtype: t, width: width}
	b.bind(a)
	return b, nil
}

// newConstant returns a buffer whose every row is the value.
func newConstant(wide dtype.Type, value float64) *buffer {
	b := &buffer{dtype: wide, width: 1, base: allocate(wide.Size())}
	b.setFloat(0, value)
	return b
}

func (b *buffer) bind(a *strided.Array) {
	b.base, b.stride, b.ragged = a.Base(), a.Strides()[0]*b.dtype.Size(), nil
	if !a.ContiguousFrom(1) {
		b.ragged = a
	}
}

func (b *buffer) rowBytes() int { return b.width * b.dtype.Size() }

// columns returns the part of each row that starts at the given element.
func (b *buffer) columns(first, width int) buffer {
	return buffer{dtype: b.dtype, width: width, base: unsafe.Add(b.base, first*b.dtype.Size()), stride: b.stride}
}

// locate points o at the buffer, so that it finds rows by their numbers in the whole pass.
func (b *buffer) locate(o *abi.Operand, w *worker, t *sched.Task) {
	o.Stride = b.stride
	switch {
	case b.copies == nil:
		o.Base, o.Offset = b.base, 0
	case b.perEdge:
		o.Base, o.Offset = b.copies[w.number], -t.Begin*b.stride
	default:
		o.Base, o.Offset = b.copies[w.number], -t.Row*b.stride
	}
}

// row returns the address of a row, numbered as for locate.
func (b *buffer) row(w *worker, t *sched.Task, row int) unsafe.Pointer {
	var o abi.Operand
	b.locate(&o, w, t)
	return unsafe.Add(o.Base, o.Offset+row*o.Stride)
}

// elements returns a row as a slice of its element type.
func elements[T abi.Lane | byte](b *buffer, w *worker, t *sched.Task, row int) []T {
	var element T
	return unsafe.Slice((*T)(b.row(w, t, row)), b.rowBytes()/int(unsafe.Sizeof(element)))
}

// setFloat sets the first element of a row, in a plan's own buffer of a wide type.
func (b *buffer) setFloat(row int, value float64) {
	if b.dtype == dtype.F64 {
		elements[float64](b, nil, nil, row)[0] = value
	} else {
		elements[float32](b, nil, nil, row)[0] = float32(value)
	}
}
