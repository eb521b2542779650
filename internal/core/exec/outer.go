package exec

import (
	"context"
	"slices"
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/matmul"
	"github.com/edgewise/edgewise/internal/core/packing"
	"github.com/edgewise/edgewise/internal/core/program"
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
	// streams are the arrays that the stage prefetches for the sweep's next task.
	streams []*Buffer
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
	m.a = m.scratch(m.wide, m.depth, true)
	m.b = m.scratch(m.wide, roundUp(m.columns, matmul.PanelColumns(m.wide)), true)
	m.provideMultipliers()
	p.refits = append(p.refits, m.provideMultipliers)
	p.addAction(m.addTask)
	m.chooseStreams()
	join := p.after
	p.after = func(ctx context.Context) error {
		m.release()
		return join(ctx)
	}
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
// It copies only the vectors that the inner loop cannot read where they are.
func (m *outer) addOuter(w *worker, t *sched.Task, b batch) {
	size := m.wide.Size()
	multiplier := m.multipliers[w.number]
	lefts := m.pick(m.left, w, t, b, m.depth)
	a := lefts.View
	if !lefts.Picks.Absent() {
		a = packing.Matrix{Base: m.a.copies[w.number], RowStride: m.depth * size, ColumnStride: size}
		packing.Left(a, &lefts)
	}
	m.placeRights(w, m.pick(m.right, w, t, b, m.columns))

	sums := matmul.Rows{Stride: m.columns * size}
	// The stride from head to head is 0 for a result that the heads share.
	headStride := m.depth * sums.Stride % m.result.rowBytes()
	sums.Base = unsafe.Add(m.result.copies[w.number], b.key*m.result.stride+b.head*headStride)
	product := matmul.Product{
		Rows: m.depth, Left: matmul.Rows{Base: a.Base, Stride: size}, LeftStep: a.RowStride,
		Right: &multiplier.rights, Addend: sums, Out: sums,
	}
	for i, stream := range m.streams {
		product.Upcoming[i] = nextRows(stream, t, b.head, m.heads)
	}
	multiplier.Multiply(&product)
}

// placeRights makes a batch's second vectors the worker's right factor.
func (m *outer) placeRights(w *worker, from packing.Source) {
	rights := &m.multipliers[w.number].rights
	rights.Depth = from.Rows
	if from.Picks.Absent() && m.columns%matmul.PanelColumns(m.wide) == 0 {
		rights.Base = from.View.Base
		rights.RowStride = from.View.RowStride
		rights.PanelStride = abi.PanelBytes
		return
	}
	rights.Base = m.b.copies[w.number]
	rights.RowStride = 0
	rights.PanelStride = 0
	packing.Right(rights.Base, &from, nil)
}

// release lets go of the caller's arrays.
func (m *outer) release() {
	for _, multiplier := range m.multipliers {
		multiplier.rights.Base = nil
		multiplier.Release()
	}
}

// nextRows returns one of some equal parts of the rows that follow a task's.
func nextRows(b *Buffer, t *sched.Task, part, parts int) matmul.Span {
	bytes := (t.End - t.Begin) * b.stride / parts
	return matmul.Span{Start: uintptr(b.base) + uintptr(t.End*b.stride+part*bytes), Bytes: bytes}
}

// chooseStreams picks the arrays whose rows for the next task the outer product prefetches. Its own operands are in
// the cache, and without it the stages that meet those rows first would do nothing but wait for memory.
// The outer products of a sweep share out the arrays, in the order in which the stages meet them.
func (m *outer) chooseStreams() {
	stages := m.owner.stages
	if stages.By() != abi.Edge || !hasTimeToPrefetch(m.stage) {
		return
	}
	const perStage = len(matmul.Product{}.Upcoming)
	streams := unprefetched(stages)
	for _, stage := range stages[:slices.Index(stages, m.stage)] {
		if stage.Op == program.Outer && hasTimeToPrefetch(stage) {
			streams = streams[min(perStage, len(streams)):]
		}
	}
	for _, v := range streams[:min(perStage, len(streams))] {
		m.streams = append(m.streams, m.Buffer(v))
	}
}

// hasTimeToPrefetch reports whether an outer product takes about as long as a row does to come from memory.
func hasTimeToPrefetch(outer *program.Stage) bool {
	const shortest = 32
	shorter := min(outer.In[0].Value.Width, outer.In[1].Value.Width) / len(outer.Runs.Offsets)
	return outer.Out.Axis == abi.Shared && shorter >= shortest
}

// unprefetched lists the arrays of long rows that a sweep goes through in order, but for those that
// a product meets first as its vectors or its result. A product prefetches those itself.
func unprefetched(stages program.Sweep) (streams []*program.Value) {
	var seen []*program.Value
	meet := func(v *program.Value, isPrefetched bool) {
		isStream := v.Kind == program.Argument && v.Axis == abi.Edge && v.Mapping.Absent() &&
			v.Width*v.Type.Size() >= abi.Line
		if isStream && !isPrefetched && !slices.Contains(seen, v) {
			streams = append(streams, v)
		}
		seen = append(seen, v)
	}
	for _, s := range stages {
		multiplies := s.Op.IsProduct() && s.Op != program.Outer
		for i, use := range s.In {
			meet(use.Value, multiplies && i == 1)
		}
		meet(s.Written(), multiplies)
	}
	return streams
}
