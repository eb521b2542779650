package dense

import (
	"cmp"
	"unsafe"

	"github.com/edgewise/edgewise/generated"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/matmul"
	"github.com/edgewise/edgewise/internal/core/packing"
	"github.com/edgewise/edgewise/runtime"
)

// The blocks of a product. None depends on the number of threads, so no sum's order does.
const (
	// A block of B, depthBlock by blockPanels panels, stays in the second-level cache,
	// while ProductRows rows of A stay in the first.
	depthBlock, blockPanels = 256, 16
	// packedRows is how many rows of a transposed A are packed at once, and a task has about mostTaskRows at most.
	packedRows, mostTaskRows = 8 * abi.ProductRows, 1024
	// For a result within thinBytes, a transposed A is read in place, thinDepth of its stored rows side by side.
	thinBytes, thinDepth = 512 << 10, 32
	// A product with fewer elements than smallResult is also split along its depth.
	smallResult, shortestPart, mostParts = 1 << 17, 4 * depthBlock, 16
)

// asMatrix takes the last two axes.
func asMatrix(a *strided.Array) packing.Matrix {
	last := len(a.Dims()) - 1
	size := a.Type().Size()
	m := packing.Matrix{Base: a.Base(), RowStride: a.Strides()[last-1] * size, ColumnStride: a.Strides()[last] * size}
	if a.Dims()[last] == 1 {
		m.ColumnStride = size
	}
	return m
}

// product is C = A·B as a job.
// A task has, of one matrix in the batch, some rows, a block of columns and a part of the depth.
type product struct {
	run     *Run
	a, b, c packing.Matrix
	m, n, k int
	dtype   dtype.Type
	size    int
	// arrays holds the arrays that a, b and c are the first matrices of.
	arrays  [3]*strided.Array
	batches int

	taskRows, rowTasks, columnTasks int
	// With several parts, c is a temporary that has m rows for each part.
	parts, partDepth int
	// depthStep is the depth of a block.
	depthStep int

	code *abi.ProductCode
}

// blockOfB is the corner of a block, and its size.
type blockOfB struct {
	corner         unsafe.Pointer
	depth, columns int
}

// MatMul sets dst to a·b, for each index of the axes before the last two. All three are f32, or all f64.
func (r *Run) MatMul(dst, a, b *strided.Array) error {
	t, dims := dst.Type(), dst.Dims()
	if err := runtime.CheckTypes(t, dtype.I32); err != nil {
		return err
	}
	rank := len(dims)
	p := &r.product
	*p = product{
		run: r, a: asMatrix(a), b: asMatrix(b), c: asMatrix(dst),
		m: dims[rank-2], n: dims[rank-1], k: a.Dims()[len(a.Dims())-1], dtype: t, size: t.Size(),
		arrays: [...]*strided.Array{a, b, dst}, batches: strided.Product(dims[:rank-2]),
		code: runtime.ProductCode(t, r.cpu.ISA),
	}
	if dst.Size() == 0 || p.k == 0 {
		return r.Copy(dst, Input{})
	}
	p.divideDepth()
	if p.parts == 1 {
		return p.execute()
	}
	partials := r.temporaries[0].reserve(p.parts * dst.Size() * p.size)
	p.c = packing.Matrix{Base: partials, RowStride: p.n * p.size, ColumnStride: p.size}
	if err := p.execute(); err != nil {
		return err
	}
	return r.addParts(dst)
}

// divideDepth chooses the depth of a block, and the parts of the depth that have tasks of their own.
func (p *product) divideDepth() {
	p.depthStep = depthBlock
	switch {
	case p.a.ColumnStride == p.size:
		// A narrow B has room for more depth, which makes for longer streams of A.
		p.depthStep *= max(blockPanels/ceilDiv(p.n, p.panelColumns()), 1)
	case p.a.RowStride == p.size && p.m*p.n*p.size <= thinBytes:
		p.depthStep = thinDepth
	}
	parts := 1
	if p.m*p.n < smallResult && p.batches == 1 {
		parts = min(max(p.k/shortestPart, 1), mostParts)
	}
	p.partDepth = ceilDiv(ceilDiv(p.k, parts), depthBlock) * depthBlock
	p.parts = ceilDiv(p.k, p.partDepth)
}

func (p *product) execute() error {
	r := p.run
	// A multiply-add takes about as long as streaming a quarter of a byte.
	workers := r.provideWorkers(float64(p.batches*p.m) * float64(p.n) * float64(p.k) / 4)
	p.columnTasks = ceilDiv(p.n, p.blockColumns())
	// Each task packs B anew unless one block is all of B, so tasks are as tall as balance allows.
	p.taskRows = mostTaskRows / packedRows * packedRows
	if workers > 1 {
		balanced := ceilDiv(p.m, ceilDiv(2*workers, p.columnTasks*p.parts*p.batches))
		p.taskRows = ceilDiv(min(balanced, mostTaskRows), packedRows) * packedRows
	}
	p.rowTasks = ceilDiv(p.m, p.taskRows)
	depth := min(p.k, p.depthStep)
	for _, w := range r.workers[:workers] {
		w.packedBlock = blockOfB{}
		w.transposer.Code = p.code
		w.panels.reserve(depth * min(ceilDiv(p.n*p.size, abi.PanelBytes), blockPanels) * abi.PanelBytes)
		w.packedA.reserve(depth * packedRows * p.size)
	}
	return cmp.Or(r.team.Run(r.ctx, p, p.rowTasks*p.columnTasks*p.parts*p.batches, workers), r.ctx.Err())
}

func (r *Run) addParts(dst *strided.Array) error {
	p := &r.product
	r.view.Rebind(p.c.Base, dst.Type(), dst.Dims())
	err := r.Copy(dst, Input{Array: &r.view})
	for part := 1; part < p.parts && err == nil; part++ {
		r.view.Rebind(p.c.At(part*p.m, 0), dst.Type(), dst.Dims())
		err = r.Map(&generated.ArrayAdd, dst, [2]float64{}, Input{Array: dst}, Input{Array: &r.view})
	}
	return err
}

func (p *product) panelColumns() int { return abi.PanelBytes / p.size }
func (p *product) blockColumns() int { return blockPanels * p.panelColumns() }

// RunTask implements sched.Job. A task can be long, so it looks at the context itself.
func (p *product) RunTask(worker, task int) {
	if p.dtype == dtype.F32 {
		multiply[float32](p, p.run.workers[worker], task)
	} else {
		multiply[float64](p, p.run.workers[worker], task)
	}
}

// matrices returns A, B and C of one product in the batch.
func (p *product) matrices(batch int) (a, b, c packing.Matrix) {
	all := [...]packing.Matrix{p.a, p.b, p.c}
	dims := p.arrays[2].Dims()
	for axis := len(dims) - 3; batch > 0; axis-- {
		for i, array := range p.arrays {
			all[i].Base = unsafe.Add(all[i].Base, batch%dims[axis]*array.BroadcastStride(axis, len(dims))*p.size)
		}
		batch /= dims[axis]
	}
	return all[0], all[1], all[2]
}

func multiply[T abi.Wide](p *product, w *worker, task int) {
	perBatch := p.rowTasks * p.columnTasks * p.parts
	wholeA, wholeB, wholeC := p.matrices(task / perBatch)
	task %= perBatch
	firstRow := task % p.rowTasks * p.taskRows
	endRow := min(firstRow+p.taskRows, p.m)
	column := task / p.rowTasks % p.columnTasks * p.blockColumns()
	columns := min(p.blockColumns(), p.n-column)
	part := task / p.rowTasks / p.columnTasks
	firstDepth := part * p.partDepth
	endDepth := min(firstDepth+p.partDepth, p.k)

	for depth := firstDepth; depth < endDepth; depth += p.depthStep {
		p.packB(w, wholeB.From(depth, column), min(p.depthStep, endDepth-depth), columns)
		for row := firstRow; row < endRow && p.run.ctx.Err() == nil; row += packedRows {
			rows := min(packedRows, endRow-row)
			a := wholeA.From(row, depth)
			if a.ColumnStride != p.size && (p.depthStep != thinDepth || a.ColumnStride == 0) {
				a = p.packA(w, a, rows, w.block.Depth)
			}
			multiplyRows[T](p, w, wholeC.From(part*p.m+row, column), a, rows, depth > firstDepth)
		}
	}
}

// packB copies a block of B into the worker's panels, unless they hold that block already.
func (p *product) packB(w *worker, b packing.Matrix, depth, columns int) {
	if block := (blockOfB{b.Base, depth, columns}); w.packedBlock != block {
		from := packing.Source{View: b, Type: p.dtype, Rows: depth, Columns: columns}
		packing.Right(unsafe.Pointer(&w.panels[0]), &from, &w.transposer)
		w.packedBlock = block
		w.block = matmul.Matrices{Code: p.code, Base: unsafe.Pointer(&w.panels[0]), Type: p.dtype}
		w.block.Depth = depth
		w.block.Columns = columns
	}
}

// packA copies rows of A into a compact block, in the layout that copies fastest.
func (p *product) packA(w *worker, a packing.Matrix, rows, depth int) packing.Matrix {
	packed := packing.Matrix{Base: unsafe.Pointer(&w.packedA[0]), RowStride: depth * p.size, ColumnStride: p.size}
	if a.RowStride == p.size {
		packed.RowStride, packed.ColumnStride = p.size, packedRows*p.size
	}
	packing.Left(packed, &packing.Source{View: a, Type: p.dtype, Rows: rows, Columns: depth})
	return packed
}

// multiplyRows sets rows of c to their product with the worker's block of B, or adds that product to them.
func multiplyRows[T abi.Wide](p *product, w *worker, c, a packing.Matrix, rows int, adds bool) {
	product := matmul.Product{
		Rows: rows, Left: matmul.Rows{Base: a.Base, Stride: a.RowStride}, LeftStep: a.ColumnStride, Right: &w.block,
		Out: matmul.Rows{Base: c.Base, Stride: c.RowStride},
	}
	if c.ColumnStride == p.size {
		if adds {
			product.Addend = product.Out
		}
		w.multiplier.Multiply(&product)
		return
	}

	// The inner loop writes only contiguous rows.
	columns := w.block.Columns
	product.Out = matmul.Rows{Base: w.sums.reserve(packedRows * columns * p.size), Stride: columns * p.size}
	w.multiplier.Multiply(&product)
	sums := unsafe.Slice((*T)(product.Out.Base), rows*columns)
	for i := range rows {
		for j, sum := range sums[i*columns:][:columns] {
			home := (*T)(c.At(i, j))
			*home = abi.Select(adds, *home+sum, sum)
		}
	}
}
