package exec

import (
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/core/sched"
)

// Buffer is rows of elements, as kernels see them: a caller's array, a plan's
// own, or scratch that holds one task's rows.
type Buffer struct {
	// Revision, unless it is 0, changes whenever the elements do. They are then packed or pregathered only once.
	Revision uint64

	// value is set for an argument.
	value         *program.Value
	dtype         dtype.Type
	height, width int
	// isParameter is true for one number that all rows share.
	isParameter bool

	base   unsafe.Pointer
	stride int
	// strided is set, in place of base, for an array whose rows are not contiguous.
	strided Strided
	copier  copier

	// copies holds each worker's base, for scratch, and capacity counts the rows of each copy.
	copies   []unsafe.Pointer
	capacity int
	// perEdge is true for scratch with a row for each of the task's positions, not its rows.
	perEdge bool
}

// Strided copies a row of an array to or from contiguous memory.
type Strided interface {
	ReadRow(row int, to unsafe.Pointer)
	WriteRow(row int, from unsafe.Pointer)
}

// copier has the code for a strided buffer, and hides it from the programs that have none.
type copier interface {
	provideInput(*pass, *input)
	readTask(*abi.Operand, *pass, *input, *worker, *sched.Task)
	provideOutput(*pass, *Buffer)
	writeTask(p *pass, w *worker, t *sched.Task, first, end int)
}

func allocate(bytes int) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(abi.Aligned(bytes))) }

// newBuffer allocates rows of zeros.
func (x *Plan) newBuffer(t dtype.Type, rows, width int) (*Buffer, error) {
	b := &Buffer{dtype: t, height: rows, width: width, stride: width * t.Size()}
	memory, err := x.host.Allocate(rows, b.stride)
	b.base = unsafe.Pointer(unsafe.SliceData(memory))
	return b, err
}

// Bind makes the buffer an array with so many bytes from one row to the next.
func (b *Buffer) Bind(base unsafe.Pointer, stride int) {
	// A needless write would take the buffer out of the helpers' caches.
	if b.base != base || b.stride != stride || b.strided != nil {
		b.base, b.stride = base, stride
		b.strided = nil
	}
}

func (b *Buffer) rowBytes() int { return b.width * b.dtype.Size() }

// columns returns the part of each row that starts at the given element.
func (b *Buffer) columns(first, width int) Buffer {
	return Buffer{dtype: b.dtype, width: width, base: unsafe.Add(b.base, first*b.dtype.Size()), stride: b.stride}
}

// locate points o at the buffer, so that it finds rows by their numbers in the whole pass.
func (b *Buffer) locate(o *abi.Operand, w *worker, t *sched.Task) {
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
func (b *Buffer) row(w *worker, t *sched.Task, row int) unsafe.Pointer {
	var o abi.Operand
	b.locate(&o, w, t)
	return unsafe.Add(o.Base, o.Offset+row*o.Stride)
}

// span returns the memory of some rows.
func (b *Buffer) span(w *worker, t *sched.Task, first, end int) []byte {
	return unsafe.Slice((*byte)(b.row(w, t, first)), (end-first)*b.stride)
}

// elements returns a row as a slice of its element type.
func elements[T abi.Lane | byte](b *Buffer, w *worker, t *sched.Task, row int) []T {
	var element T
	return unsafe.Slice((*T)(b.row(w, t, row)), b.rowBytes()/int(unsafe.Sizeof(element)))
}

// SetFloat sets the first element of a row, in a parameter or a plan's own buffer.
func (b *Buffer) SetFloat(row int, value float64) {
	if b.dtype == dtype.F64 {
		elements[float64](b, nil, nil, row)[0] = value
	} else {
		elements[float32](b, nil, nil, row)[0] = float32(value)
	}
}
