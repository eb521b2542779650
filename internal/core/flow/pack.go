package flow

import (
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/matmul"
)

// packer is the memory with which a runner packs matrices.
type packer struct {
	matrices matmul.Matrices
	worker   matmul.Worker
}

func (r *Runner) pack(s *Step) {
	from := &s.In[0]
	t := r.elementType(from.Array)
	out := &r.arrays[s.Out[0]]
	if r.viewCount(from) == 0 || r.err != nil {
		return
	}
	if r.packer == nil {
		r.packer = new(packer)
	}
	m := &r.packer.matrices
	*m = matmul.Matrices{Code: r.products[t], Base: out.base, Type: t, BF16: s.BF16}
	keys := r.length(from.Dims[0])
	m.Heads = r.length(from.Dims[1])
	m.Depth = r.length(from.Dims[2])
	m.Columns = r.length(from.Dims[3])
	if s.Transposed {
		m.Depth, m.Columns = m.Columns, m.Depth
	}
	if !r.demand(keys*m.Bytes() == out.count*t.Size()) {
		return
	}

	for key := range keys {
		first := r.length(from.Offset) + key*m.Heads*m.Depth*m.Columns
		r.packer.worker.Pack(m, key, unsafe.Add(r.arrays[from.Array].base, first*t.Size()), t, s.Transposed)
	}
}
