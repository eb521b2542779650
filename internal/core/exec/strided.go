package exec

import (
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/sched"
)

// This file is for arrays whose rows are not contiguous. Kernels see a copy of one task's rows,
// since a copy of all rows could be as large as edges x width.

// BindStrided makes the buffer an array whose rows are not contiguous.
func (b *Buffer) BindStrided(rows Strided) {
	b.base = nil
	b.strided = rows
	b.copier = rowCopier{}
}

// rowCopier implements [copier].
type rowCopier struct{}

func (rowCopier) provideInput(p *pass, in *input) {
	if in.packed == nil {
		in.packed = p.scratch(in.dtype, in.width, true)
		p.graph.Counting()
	}
}

func (rowCopier) readTask(o *abi.Operand, p *pass, in *input, w *worker, t *sched.Task) {
	for position := t.Begin; position < t.End; position++ {
		in.strided.ReadRow(in.rows.Map(position), in.packed.row(w, t, position))
	}
	in.packed.locate(o, w, t)
	o.Stream = p.graph.Counting().Pointer(0)
}

func (rowCopier) provideOutput(p *pass, out *Buffer) {
	if p.contiguous == nil {
		p.contiguous = p.scratch(out.dtype, p.width, p.resultsPerEdge())
	}
	p.target = *p.contiguous
}

func (rowCopier) writeTask(p *pass, w *worker, t *sched.Task, first, end int) {
	for row := first; row < end && p.adds; row++ {
		p.out.strided.ReadRow(p.scatter.Map(row), p.contiguous.row(w, t, row))
	}
	p.store.into(w, t, &p.target)
	for row := first; row < end; row++ {
		p.out.strided.WriteRow(p.scatter.Map(row), p.contiguous.row(w, t, row))
	}
}
