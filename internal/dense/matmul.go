package dense

import (
	"cmp"
	"unsafe"

	"github.com/edgewise/edgewise/internal/abi"
	"github.com/edgewise/edgewise/internal/dtype"
	"github.com/edgewise/edgewise/internal/strided"
)

// The blocks of a product. None depends on the number of threads, so no sum's order does.
const (
	// A block of B, depthBlock by blockPanels panels, stays in the second-level cache,
	// while ProductRows rows of A stay in the first.
	depthBlock, blockPanels = 256, 16
	// packedRows is how many rows of a transposed A are packed at once.
	packedRows = 8 * abi.ProductRows
	// For a result within thinBytes, a transposed A is read in place, thinDepth of its stored rows side by side.
	thinBytes, thinDepth = 512 << 10, 32
	// A product with fewer elements than smallResult is also split along its depth.
	smallResult, shortestPart, mostParts = 1 << 17, 4 * depthBlock, 16
)

// matrix is a two-dimensional view. Strides are in bytes.
type matrix struct {
	base        unsafe.Pointer
	row, column int
}

func asMatrix(a *strided.Array) matrix {
	m := matrix{a.Base(), a.Strides()[0] * a.Type().Size(), a.Strides()[1] * a.Type().Size()}
	if a.Dims()[1] == 1 {
		m.column = a.Type().Size()
	}
	return m
}

func (m matrix) at(i, j int) unsafe.Pointer { return unsafe.Add(m.base, i*m.row+j*m.column) }

// product is C = A·B as a job. A task has some rows, a block of columns and a part of the depth.
type product struct {
	run     *Run
	a, b, c matrix
	m, n, k int
	size    int

	taskRows, rowTasks, columnTasks int
	// With several parts, c is a temporary that has m rows for each.
	parts, partDepth int
	// depthStep is the depth of a block.
	depthStep int

	// transpose is nil without vector code.
	inner, transpose func(*abi.ProductArgs)
}

// blockOfB is the corner of a block, counted from 1 so that the zero value is none.
type blockOfB struct{ depth, column int }

// MatMul sets dst to a·b. All three are f32, or all f64.
func (r *Run) MatMul(dst, a, b *strided.Array) (err error) {
	t := dst.Type()
	p := &r.product
	*p = product{run: r, a: asMatrix(a), b: asMatrix(b), c: asMatrix(dst),
		m: a.Dims()[0], n: b.Dims()[1], k: a.Dims()[1], size: t.Size(), parts: 1, inner: portableProduct[float32]}
	if dst.Size() == 0 || p.k == 0 {
		return r.Copy(dst, Input{})
	}
	if t == dtype.F64 {
		p.inner = portableProduct[float64]
	}
	if r.catalog.UseVector {
		p.inner, p.transpose = r.catalog.Product(t), r.catalog.Products[t][abi.Transpose]
	}
	if p.depthStep = depthBlock; p.a.row == p.size && p.a.column != p.size && dst.Size()*p.size <= thinBytes {
		p.depthStep = thinDepth
	} else if p.a.column == p.size {
		// A narrow B has room for more depth, which makes for longer streams of A.
		p.depthStep *= max(blockPanels/ceilDiv(p.n, p.panelColumns()), 1)
	}
	if dst.Size() < smallResult {
		p.parts = min(max(p.k/shortestPart, 1), mostParts)
	}
	p.partDepth = ceilDiv(ceilDiv(p.k, p.parts), depthBlock) * depthBlock
	if p.parts = ceilDiv(p.k, p.partDepth); p.parts > 1 {
		p.c = matrix{r.temporaries[0].reserve(p.parts * dst.Size() * p.size), p.n * p.size, p.size}
	}
	if err := p.execute(); err != nil || p.parts == 1 {
		return err
	}
	return r.addParts(dst)
}

func (p *product) execute() error {
	// A multiply-add takes about as long as streaming a quarter of a byte.
	r := p.run
	hands := r.hire(float64(p.m) * float64(p.n) * float64(p.k) / 4)
	p.columnTasks = ceilDiv(p.n, p.blockColumns())
	// Each task packs B anew unless one block is all of it, so tasks are as tall as balance allows.
	p.taskRows = min(ceilDiv(p.m, ceilDiv(2*hands, p.columnTasks*p.parts)), 1024)
	if p.taskRows = ceilDiv(p.taskRows, packedRows) * packedRows; hands == 1 {
		p.taskRows = 1024 / packedRows * packedRows
	}
	p.rowTasks = ceilDiv(p.m, p.taskRows)
	depth := min(p.k, p.depthStep)
	for _, w := range r.workers[:hands] {
		w.holds = blockOfB{}
		w.panels.reserve(depth * min(ceilDiv(p.n*p.size, abi.PanelBytes), blockPanels) * abi.PanelBytes)
		w.packed.reserve(depth * packedRows * p.size)
	}
	return cmp.Or(r.team.Run(r.ctx, p, p.rowTasks*p.columnTasks*p.parts, hands), r.ctx.Err())
}

func (r *Run) addParts(dst *strided.Array) error {
	p := &r.product
	for part := range p.parts {
		r.view.Rebind(p.c.at(part*p.m, 0), dst.Type(), dst.Dims())
		if part == 0 {
			if err := r.Copy(dst, Input{Array: &r.view}); err != nil {
				return err
			}
		} else if err := r.Map(abi.ArrayAdd, dst, [2]float64{}, Input{Array: dst}, Input{Array: &r.view}); err != nil {
			return err
		}
	}
	return nil
}

func (p *product) panelColumns() int { return abi.PanelBytes / p.size }
func (p *product) blockColumns() int { return blockPanels * p.panelColumns() }

// RunTask implements sched.Job. A task can be long, so it looks at the context itself.
func (p *product) RunTask(worker, task int) {
	if p.size == 4 {
		multiply[float32](p, p.run.workers[worker], task)
	} else {
		multiply[float64](p, p.run.workers[worker], task)
	}
}

func multiply[T abi.Wide](p *product, w *worker, task int) {
	firstRow, column, part := task%p.rowTasks*p.taskRows, task/p.rowTasks%p.columnTasks*p.blockColumns(), task/p.rowTasks/p.columnTasks
	endRow, columns := min(firstRow+p.taskRows, p.m), min(p.blockColumns(), p.n-column)
	args := &w.product
	for depth := part * p.partDepth; depth < min((part+1)*p.partDepth, p.k); depth += p.depthStep {
		args.Depth, args.Add = min(p.depthStep, p.k-depth, (part+1)*p.partDepth-depth), min(depth-part*p.partDepth, 1)
		if block := (blockOfB{depth + 1, column + 1}); w.holds != block {
			packB[T](p, w, matrix{p.b.at(depth, column), p.b.row, p.b.column}, args.Depth, columns)
			w.holds = block
		}
		for row := firstRow; row < endRow && p.run.ctx.Err() == nil; row += packedRows {
			rows, a := min(packedRows, endRow-row), matrix{p.a.at(row, depth), p.a.row, p.a.column}
			if a.column != p.size && p.depthStep != thinDepth || rows%abi.ProductRows != 0 {
				a = packA[T](w, a, rows, args.Depth)
			}
			for i := 0; i < rows; i += abi.ProductRows {
				args.A, args.ARow, args.AStep = a.at(i, 0), a.row, a.column
				c := matrix{p.c.at(part*p.m+row+i, column), p.c.row, p.c.column}
				multiplyRows[T](p, w, c, min(abi.ProductRows, rows-i), columns)
			}
		}
	}
}

// multiplyRows writes whole tiles straight to c, and the others by way of the worker's own.
//
//go:noinline
func multiplyRows[T abi.Wide](p *product, w *worker, c matrix, rows, columns int) {
	args, width, whole := &w.product, p.panelColumns(), 0
	if rows == abi.ProductRows && c.column == p.size && columns >= width {
		whole = columns / width
		args.B, args.Panels, args.C, args.CRow = unsafe.Pointer(&w.panels[0]), whole, c.base, c.row
		p.inner(args)
	}
	add := args.Add
	for panel := whole; panel*width < columns; panel++ {
		args.B, args.Panels, args.Add = unsafe.Pointer(&w.panels[panel*args.Depth*abi.PanelBytes]), 1, 0
		args.C, args.CRow = unsafe.Pointer(&w.edge), abi.PanelBytes
		p.inner(args)
		for i := range rows {
			sums := unsafe.Slice((*T)(unsafe.Pointer(&w.edge[i])), min(width, columns-panel*width))
			if c.column == p.size && add == 0 {
				copy(unsafe.Slice((*T)(c.at(i, panel*width)), len(sums)), sums)
				continue
			}
			for j, sum := range sums {
				home := (*T)(c.at(i, panel*width+j))
				*home = abi.Select(add == 0, sum, *home+sum)
			}
		}
	}
	args.Add = add
}
