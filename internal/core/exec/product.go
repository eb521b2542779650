package exec

import (
	"context"
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/packing"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/core/sched"
)

// product runs a stage with a matrix through MatMul's inner loop, on those of a task's edges that share the matrix.
type product struct {
	*pass
	multiply func(*abi.ProductArgs)
	// keys holds each position's row of the table, and order each task's positions sorted by key.
	// Both are absent for a shared matrix.
	keys, order index.List
	// keyOffsets groups all positions by key, and so tells which matrices are used.
	keyOffsets index.List
	rooms      struct {
		keys, tasks, sortedTasks, order index.Room
		byKey, byTask                   [2]index.Room
	}

	// table holds a product's matrices, and packedRevision says which revision of them right has.
	table          input
	packedRevision uint64
	packsAll       bool

	// The result has so many columns for each head. A product's vector, or an outer product's first, is depth long.
	heads, columns, depth int
	size, panels          int
	// left and right are an outer product's vectors. A product has left, and packs its matrices into right.
	left, right, result *Buffer
	// a, b and c are each worker's tiles of the inner loop's three matrices, and args has each worker's argument.
	a, b, c *Buffer
	args    []productArgs
}

type productArgs struct {
	abi.ProductArgs
	_ [abi.Line]byte
}

// Product is one of the [Stages], for each op that is a product.
func Product(p *pass) error {
	s := p.stage
	given, err := p.bindInputs()
	if err != nil {
		return err
	}
	m := &product{pass: p, multiply: p.host.Multiply, heads: len(s.Runs.Offsets), size: p.wide.Size()}
	if m.multiply == nil {
		m.multiply = abi.PortableProduct[float32]
		if p.wide == dtype.F64 {
			m.multiply = abi.PortableProduct[float64]
		}
	}
	p.refits = append(p.refits, m.refitTable)
	if s.Op == program.Outer {
		return m.planOuter(given[0].Buffer, given[1].Buffer)
	}
	m.table = given[0]
	m.left, m.result = given[1].Buffer, p.output
	m.measure(m.result.width, s.In[0].Value)
	m.a = &Buffer{stride: m.depth * m.size}
	m.c = &Buffer{stride: m.panels * abi.PanelBytes}
	m.provideForWorkers()
	m.forEachBatch(m.apply)
	return m.planPacking()
}

func (m *product) paddedColumns() int { return m.panels * abi.PanelBytes / m.size }

// provideForWorkers gives each worker an argument, and the tiles of a product that is no outer product.
func (m *product) provideForWorkers() {
	for len(m.args) < m.numWorkers {
		m.args = append(m.args, productArgs{})
		if m.stage.Op != program.Outer {
			m.a.copies = append(m.a.copies, allocate(abi.ProductRows*m.a.stride))
			m.c.copies = append(m.c.copies, allocate(abi.ProductRows*m.c.stride))
		}
	}
}

// measure takes the columns of all heads together, and the value that holds the matrices.
func (m *product) measure(allColumns int, table *program.Value) {
	m.columns = allColumns / m.heads
	m.depth = m.left.width / m.heads
	m.panels = ceilDiv(m.columns*m.size, abi.PanelBytes)
	if table.Axis != abi.Shared {
		m.sortByKey(table)
	}
}

// sortByKey sorts each task's positions by their rows in the table.
func (m *product) sortByKey(table *program.Value) {
	rooms := &m.rooms
	positions, isWide := m.rows.Positions(), m.graph.Wide()
	m.keys = table.Mapping.TakeInto(&rooms.keys, m.rows.Order)
	tasks := rooms.tasks.Make(positions, isWide)
	for i, t := range m.split.Tasks {
		for position := t.Begin; position < t.End; position++ {
			tasks.Set(position, i)
		}
	}
	var byKey index.List
	m.keyOffsets, byKey = index.Group(m.keys, table.Rows, &rooms.byKey)
	_, byTask := index.Group(tasks.TakeInto(&rooms.sortedTasks, byKey), len(m.split.Tasks), &rooms.byTask)
	m.order = byKey.TakeInto(&rooms.order, byTask)
}

// refitTable reports false if the table has other rows now. The partial sums of an outer product see to themselves.
func (m *product) refitTable() bool {
	m.provideForWorkers()
	switch {
	case m.stage.Op == program.Outer:
		return true
	case m.table.height != m.right.height:
		return false
	case m.table.value.Axis == abi.Shared:
		return true
	}
	m.sortByKey(m.table.value)
	// Other edges use other matrices, so from now on all matrices are packed.
	if !m.packsAll {
		m.packsAll = true
		m.packedRevision = 0
	}
	return true
}

// batch is one head of a stretch of order that has one key.
type batch struct{ first, end, key, head int }

func (m *product) forEachBatch(run func(*worker, *sched.Task, batch)) {
	m.addAction(func(w *worker, t *sched.Task) {
		for b := (batch{first: t.Begin, end: t.End}); b.first < t.End; b.first = b.end {
			if !m.keys.Absent() {
				b.key = m.keys.At(m.order.Map(b.first))
				b.end = b.first + 1
				for b.end < t.End && m.keys.At(m.order.Map(b.end)) == b.key {
					b.end++
				}
			}
			for b.head = 0; b.head < m.heads; b.head++ {
				run(w, t, b)
			}
		}
	})
}

// ofHead returns one head's columns of a task's rows, from the task's first position on.
func (m *product) ofHead(b *Buffer, w *worker, t *sched.Task, head, width int) packing.Matrix {
	first := unsafe.Add(b.row(w, t, t.Begin), head*width*m.size)
	return packing.Matrix{Base: first, RowStride: b.stride, ColumnStride: m.size}
}

// pick returns the rows of a result of ofHead that a stretch of order lists.
func (m *product) pick(rows packing.Matrix, t *sched.Task, first, end, columns int) packing.Source {
	picked := packing.Source{View: rows, Type: m.wide, Rows: end - first, Columns: columns}
	if m.order.Absent() {
		picked.View = rows.From(first-t.Begin, 0)
	} else {
		picked.Picks, picked.Origin = m.order.Range(first, end), t.Begin
	}
	return picked
}

// invoke is where the scheduler can stop the goroutine, like abi.Invoke. The inner loop cannot add up nothing.
//
//go:noinline
func (m *product) invoke(args *abi.ProductArgs) {
	if args.Depth > 0 {
		m.multiply(args)
		return
	}
	for row := range abi.ProductRows {
		clear(unsafe.Slice((*byte)(unsafe.Add(args.C, row*args.CRow)), args.Panels*abi.PanelBytes))
	}
}

// apply multiplies the batch's vectors by their matrix. Whole tiles of neighbouring rows need no copy.
func (m *product) apply(w *worker, t *sched.Task, b batch) {
	vectors := m.ofHead(m.left, w, t, b.head, m.depth)
	results := m.ofHead(m.result, w, t, b.head, m.columns)
	ownA := packing.Matrix{Base: m.a.copies[w.number], RowStride: m.a.stride, ColumnStride: m.size}
	ownC := packing.Matrix{Base: m.c.copies[w.number], RowStride: m.c.stride, ColumnStride: m.size}
	resultBytes := m.columns * m.size

	args := &m.args[w.number].ProductArgs
	args.B = m.panelsOf(b.key, b.head)
	args.Depth, args.Panels, args.AStep = m.depth, m.panels, m.size
	for first := b.first; first < b.end; first += abi.ProductRows {
		rows := min(abi.ProductRows, b.end-first)
		readsInPlace := rows == abi.ProductRows && m.order.Absent()
		writesInPlace := readsInPlace && m.canWriteInPlace(results, b.end-first-rows)
		if readsInPlace {
			args.A, args.ARow = vectors.At(first-t.Begin, 0), vectors.RowStride
		} else {
			picked := m.pick(vectors, t, first, first+rows, m.depth)
			packing.Left(ownA, &picked)
			args.A, args.ARow = ownA.Base, ownA.RowStride
		}
		if writesInPlace {
			args.C, args.CRow = results.At(first-t.Begin, 0), results.RowStride
			m.invoke(args)
			continue
		}
		args.C, args.CRow = ownC.Base, ownC.RowStride
		m.invoke(args)
		for i := range rows {
			to := results.At(m.order.Map(first+i)-t.Begin, 0)
			copy(unsafe.Slice((*byte)(to), resultBytes), unsafe.Slice((*byte)(ownC.At(i, 0)), resultBytes))
		}
	}
}

// canWriteInPlace reports whether the results have room for a tile's rows together with their padding.
// The padding of a single panel may fall on later rows, since the loop stores the rows in order.
func (m *product) canWriteInPlace(results packing.Matrix, laterRows int) bool {
	resultBytes := m.columns * m.size
	padding := m.panels*abi.PanelBytes - resultBytes
	rowsFollow := results.RowStride == resultBytes
	return padding == 0 || m.panels == 1 && rowsFollow && padding <= laterRows*resultBytes
}

// panelsOf returns where one packed matrix of a product lies.
func (m *product) panelsOf(key, head int) unsafe.Pointer {
	return unsafe.Add(m.right.row(nil, nil, key), head*m.panels*m.depth*abi.PanelBytes)
}

// planPacking makes a run start by packing the matrices that edges use, unless they are known to be packed.
func (m *product) planPacking() (err error) {
	if m.right, err = m.newBuffer(m.wide, m.table.height, m.heads*m.depth*m.paddedColumns()); err != nil {
		return err
	}
	const weight = 8 // An element takes about this many times longer to pack than to stream.
	pack := m.overRows(m.table.height, weight*m.right.stride)
	pack.addAction(func(_ *worker, t *sched.Task) {
		for key := t.Begin; key < t.End; key++ {
			if m.packsAll || m.keyOffsets.Map(key) < m.keyOffsets.Map(key+1) {
				m.packMatrices(key)
			}
		}
	})
	m.before = func(ctx context.Context) error {
		if m.table.Revision != 0 && m.table.Revision == m.packedRevision {
			return nil
		}
		m.packedRevision = 0
		if err := pack.run(ctx, nil, false); err != nil {
			return err
		}
		if !m.isDryRun {
			m.packedRevision = m.table.Revision
		}
		return nil
	}
	return nil
}

// packMatrices packs each head's matrix of one row of the table.
func (m *product) packMatrices(key int) {
	size := m.table.dtype.Size()
	matrix := packing.Source{Type: m.table.dtype, Rows: m.depth, Columns: m.columns}
	matrix.View.RowStride, matrix.View.ColumnStride = size, m.depth*size
	if m.stage.Op == program.BackProduct {
		matrix.View.RowStride, matrix.View.ColumnStride = m.columns*size, size
	}
	for head := 0; head < m.heads && m.depth > 0; head++ {
		matrix.View.Base = unsafe.Add(m.table.row(nil, nil, key), m.table.offsets[head]*size)
		packing.Right(m.panelsOf(key, head), &matrix, nil)
	}
}
