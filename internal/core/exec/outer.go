package exec

import (
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/packing"
	"github.com/edgewise/edgewise/internal/core/sched"
)

// planOuter plans a stage that adds up the outer products of two vectors on each edge.
func (m *product) planOuter(left, right *Buffer) error {
	sums, err := m.addPartialSums()
	if err != nil {
		return err
	}
	m.left, m.right, m.result = left, right, &sums.current
	m.measure(right.width, m.stage.Out)
	m.a = m.scratch(m.wide, roundUp(m.depth, abi.ProductRows), true)
	m.b = m.scratch(m.wide, m.paddedColumns(), true)
	m.provideForWorkers()
	m.forEachBatch(m.addOuter)
	return nil
}

// addOuter adds the batch's outer products, as one product whose depth is the edges. The padding gets rubbish.
func (m *product) addOuter(w *worker, t *sched.Task, b batch) {
	// The first vectors are copied to where the last tile may read past a vector's end.
	lefts := m.pick(m.ofHead(m.left, w, t, b.head, m.depth), t, b.first, b.end, m.depth)
	a := packing.Matrix{Base: m.a.copies[w.number], RowStride: m.depth * m.size, ColumnStride: m.size}
	packing.Left(a, &lefts)
	rights := m.pick(m.ofHead(m.right, w, t, b.head, m.columns), t, b.first, b.end, m.columns)
	packing.Right(m.b.copies[w.number], &rights, nil)

	args := &m.args[w.number].ProductArgs
	args.ARow, args.AStep = m.size, a.RowStride
	args.B, args.Depth, args.Panels = m.b.copies[w.number], b.end-b.first, m.panels
	args.CRow, args.Add = m.panels*abi.PanelBytes, 1
	// The stride from head to head is 0 for a result that the heads share.
	headStride := m.a.width * args.CRow % m.result.rowBytes()
	matrix := unsafe.Add(m.result.copies[w.number], b.key*m.result.stride+b.head*headStride)
	for row := 0; row < m.depth; row += abi.ProductRows {
		args.A = a.At(0, row)
		args.C = unsafe.Add(matrix, row*args.CRow)
		m.invoke(args)
	}
}
