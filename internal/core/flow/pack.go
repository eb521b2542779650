package flow

import (
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/matmul"
)

// PackAll packs the matrices of each key. It takes their shape, and all else but their address, from m.
func PackAll[T abi.Wide](w *matmul.Worker, m *matmul.Matrices, out, from []T, transposed bool) error {
	if len(from) == 0 && len(out) == 0 {
		return nil
	}
	count := max(m.Heads, 1) * m.Depth * m.Columns
	if count <= 0 || len(from)%count != 0 || len(from)/count*m.Bytes() != len(out)*m.Type.Size() {
		return ErrSizes
	}
	m.Base = unsafe.Pointer(unsafe.SliceData(out))
	for key := range len(from) / count {
		w.Pack(m, key, unsafe.Pointer(&from[key*count]), m.Type, transposed)
	}
	return nil
}

func (r *Runner) pack(s *Step) {
	from := &s.In[0]
	t := r.elementType(from.Array)
	m := matmul.Matrices{Code: r.products[t], Type: t, BF16: s.BF16}
	m.Heads = r.length(from.Dims[1])
	m.Depth = r.length(from.Dims[2])
	m.Columns = r.length(from.Dims[3])
	if s.Transposed {
		m.Depth, m.Columns = m.Columns, m.Depth
	}
	if r.packer == nil {
		r.packer = new(matmul.Worker)
	}
	if t == dtype.F64 {
		r.fail(PackAll(r.packer, &m, whole[float64](r, s.Out[0]), elements[float64](r, from), s.Transposed))
	} else {
		r.fail(PackAll(r.packer, &m, whole[float32](r, s.Out[0]), elements[float32](r, from), s.Transposed))
	}
}
