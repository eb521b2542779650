package exec

import (
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/matmul"
	"github.com/edgewise/edgewise/internal/core/packing"
	"github.com/edgewise/edgewise/internal/core/sched"
)

// outer runs a stage that adds up the outer products of two vectors on each edge.
type outer struct {
	batches
	// For each head, the first vector is depth long and the second has so many columns.
	depth, columns      int
	left, right, result *Buffer
	// a and b are each worker's copies of a batch's vectors.
	a, b        *Buffer
	multipliers []*outerWorker
}

type outerWorker struct {
	rights matmul.Matrices
	matmul.Worker
}

func planOuter(p *pass, left, right *Buffer) error {
	sums, err := p.addPartialSums()
	if err != nil {
		return err
	}
	m := &outer{batches: newBatches(p, p.stage.Out), left: left, right: right, result: &sums.current}
	m.depth = left.width / m.heads
	m.columns = right.width / m.heads
	m.a = m.scratch(m.wide, roundUp(m.depth, abi.ProductRows), true)
	m.b = m.scratch(m.wide, roundUp(m.columns, matmul.PanelColumns(m.wide)), true)
	m.provideMultipliers()
	p.refits = append(p.refits, m.provideMultipliers)
	p.addAction(m.addTask)
	return nil
}

func (m *outer) provideMultipliers() bool {
	for len(m.multipliers) < m.numWorkers {
		rights := matmul.Matrices{Code: m.productCode(), Type: m.wide, Columns: m.columns}
		m.multipliers = append(m.multipliers, &outerWorker{rights: rights})
	}
	return true
}

// batch is one head of a stretch of order that has one key.
type batch struct{ first, end, key, head int }

func (m *outer) addTask(w *worker, t *sched.Task) {
	for b := (batch{first: t.Begin, end: t.End}); b.first < t.End; b.first = b.end {
		if !m.keys.Absent() {
			b.key = m.keys.At(m.order.Map(b.first))
			b.end = b.first + 1
			for b.end < t.End && m.keys.At(m.order.Map(b.end)) == b.key {
				b.end++
			}
		}
		for b.head = 0; b.head < m.heads; b.head++ {
			m.addOuter(w, t, b)
		}
	}
}

// pick returns a batch's rows of a buffer, which has so many columns for each head.
func (m *outer) pick(from *Buffer, w *worker, t *sched.Task, b batch, columns int) packing.Source {
	size := m.wide.Size()
	first := unsafe.Add(from.row(w, t, t.Begin), b.head*columns*size)
	picked := packing.Source{Type: m.wide, Rows: b.end - b.first, Columns: columns}
	picked.View = packing.Matrix{Base: first, RowStride: from.stride, ColumnStride: size}
	if m.order.Absent() {
		picked.View = picked.View.From(b.first-t.Begin, 0)
	} else {
		picked.Picks = m.order.Range(b.first, b.end)
		picked.Origin = t.Begin
	}
	return picked
}

// addOuter adds the batch's outer products, as one product whose depth is the edges.
func (m *outer) addOuter(w *worker, t *sched.Task, b batch) {
	size := m.wide.Size()
	lefts := m.pick(m.left, w, t, b, m.depth)
	a := packing.Matrix{Base: m.a.copies[w.number], RowStride: m.depth * size, ColumnStride: size}
	packing.Left(a, &lefts)
	rights := m.pick(m.right, w, t, b, m.columns)
	packing.Right(m.b.copies[w.number], &rights, nil)

	multiplier := m.multipliers[w.number]
	multiplier.rights.Base = m.b.copies[w.number]
	multiplier.rights.Depth = b.end - b.first
	// The stride from head to head is 0 for a result that the heads share.
	headStride := m.a.width * m.b.stride % m.result.rowBytes()
	sums := matmul.Rows{Stride: m.b.stride}
	sums.Base = unsafe.Add(m.result.copies[w.number], b.key*m.result.stride+b.head*headStride)
	multiplier.Multiply(&matmul.Product{
		Rows: m.depth, Left: matmul.Rows{Base: a.Base, Stride: size}, LeftStep: a.RowStride,
		Right: &multiplier.rights, Addend: sums, Out: sums,
	})
}
