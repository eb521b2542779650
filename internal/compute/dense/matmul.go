package dense

import (
	"cmp"
	"unsafe"

	"github.com/edgewise/edgewise/generated"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/runtime"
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

// asMatrix takes the last two axes.
func asMatrix(a *strided.Array) matrix {
	last := len(a.Dims()) - 1
	m := matrix{a.Base(), a.Strides()[last-1] * a.Type().Size(), a.Strides()[last] * a.Type().Size()}
	if a.Dims()[last] == 1 {
		m.column = a.Type().Size()
	}
	return m
}

func (m matrix) at(i, j int) unsafe.Pointer { return unsafe.Add(m.base, i*m.row+j*m.column) }

// product is C = A·B as a job. A task has, of one matrix in the batch, some rows, a block of columns and a part of the depth.
type product struct {
	run     *Run
	a, b, c matrix
	m, n, k int
	size    int
	// arrays holds those that a, b and c are the first matrices of.
	arrays  [3]*strided.Array
	batches int

	taskRows, rowTasks, columnTasks int
	// With several parts, c is a temporary that has m rows for each.
	parts, partDepth int
	// depthStep is the depth of a block.
	depthStep int

	// code has no Transpose without vector code.
	code abi.ProductCode
}

// blockOfB is the corner of a block, and its size.
type blockOfB struct {
	corner         unsafe.Pointer
	depth, columns int
}

// MatMul sets dst to a·b, for each index of the axes before the last two. All three are f32, or all f64.
func (r *Run) MatMul(dst, a, b *strided.Array) (err error) {
	t := dst.Type()
	if err := runtime.CheckTypes(t, dtype.I32); err != nil {
		return err
	}
	p, rank := &r.product, len(dst.Dims())
	*p = product{run: r, a: asMatrix(a), b: asMatrix(b), c: asMatrix(dst),
		m: dst.Dims()[rank-2], n: dst.Dims()[rank-1], k: a.Dims()[len(a.Dims())-1], size: t.Size(), parts: 1,
		arrays: [...]*strided.Array{a, b, dst}, batches: strided.Product(dst.Dims()[:rank-2])}
	if dst.Size() == 0 || p.k == 0 {
		return r.Copy(dst, Input{})
	}
	if p.code = generated.Products[t][r.cpu.ISA]; p.code.Multiply == nil {
		p.code.Multiply = [...]func(*abi.ProductArgs){abi.PortableProduct[float32], abi.PortableProduct[float64]}[t]
	}
	if p.depthStep = depthBlock; p.a.row == p.size && p.a.column != p.size && p.m*p.n*p.size <= thinBytes {
		p.depthStep = thinDepth
	} else if p.a.column == p.size {
		// A narrow B has room for more depth, which makes for longer streams of A.
		p.depthStep *= max(blockPanels/ceilDiv(p.n, p.panelColumns()), 1)
	}
	if dst.Size() < smallResult && p.batches == 1 {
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
	workers := r.spawn(float64(p.batches*p.m) * float64(p.n) * float64(p.k) / 4)
	p.columnTasks = ceilDiv(p.n, p.blockColumns())
	// Each task packs B anew unless one block is all of it, so tasks are as tall as balance allows.
	p.taskRows = min(ceilDiv(p.m, ceilDiv(2*workers, p.columnTasks*p.parts*p.batches)), 1024)
	if p.taskRows = ceilDiv(p.taskRows, packedRows) * packedRows; workers == 1 {
		p.taskRows = 1024 / packedRows * packedRows
	}
	p.rowTasks = ceilDiv(p.m, p.taskRows)
	depth := min(p.k, p.depthStep)
	for _, w := range r.workers[:workers] {
		w.holds = blockOfB{}
		w.panels.reserve(depth * min(ceilDiv(p.n*p.size, abi.PanelBytes), blockPanels) * abi.PanelBytes)
		w.packed.reserve(depth * packedRows * p.size)
	}
	return cmp.Or(r.team.Run(r.ctx, p, p.rowTasks*p.columnTasks*p.parts*p.batches, workers), r.ctx.Err())
}

func (r *Run) addParts(dst *strided.Array) error {
	p := &r.product
	for part := range p.parts {
		r.view.Rebind(p.c.at(part*p.m, 0), dst.Type(), dst.Dims())
		if part == 0 {
			if err := r.Copy(dst, Input{Array: &r.view}); err != nil {
				return err
			}
		} else if err := r.Map(&generated.ArrayAdd, dst, [2]float64{}, Input{Array: dst}, Input{Array: &r.view}); err != nil {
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

// matrices returns A, B and C of one product in the batch.
func (p *product) matrices(batch int) (a, b, c matrix) {
	all, dims := [...]matrix{p.a, p.b, p.c}, p.arrays[2].Dims()
	for axis := len(dims) - 3; batch > 0; axis-- {
		for i, array := range p.arrays {
			all[i].base = unsafe.Add(all[i].base, batch%dims[axis]*array.BroadcastStride(axis, len(dims))*p.size)
		}
		batch /= dims[axis]
	}
	return all[0], all[1], all[2]
}

func multiply[T abi.Wide](p *product, w *worker, task int) {
	perBatch := p.rowTasks * p.columnTasks * p.parts
	wholeA, wholeB, wholeC := p.matrices(task / perBatch)
	task %= perBatch
	firstRow, column, part := task%p.rowTasks*p.taskRows, task/p.rowTasks%p.columnTasks*p.blockColumns(), task/p.rowTasks/p.columnTasks
	endRow, columns := min(firstRow+p.taskRows, p.m), min(p.blockColumns(), p.n-column)
	args := &w.product
	for depth := part * p.partDepth; depth < min((part+1)*p.partDepth, p.k); depth += p.depthStep {
		args.Depth, args.Add = min(p.depthStep, p.k-depth, (part+1)*p.partDepth-depth), min(depth-part*p.partDepth, 1)
		if block := (blockOfB{wholeB.at(depth, column), args.Depth, columns}); w.holds != block {
			packB[T](p, w, matrix{block.corner, p.b.row, p.b.column}, args.Depth, columns)
			w.holds = block
		}
		for row := firstRow; row < endRow && p.run.ctx.Err() == nil; row += packedRows {
			rows, a := min(packedRows, endRow-row), matrix{wholeA.at(row, depth), p.a.row, p.a.column}
			if a.column != p.size && p.depthStep != thinDepth || rows%abi.ProductRows != 0 {
				a = packA[T](w, a, rows, args.Depth)
			}
			for i := 0; i < rows; i += abi.ProductRows {
				args.A, args.ARow, args.AStep = a.at(i, 0), a.row, a.column
				c := matrix{wholeC.at(part*p.m+row+i, column), p.c.row, p.c.column}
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
		p.code.Multiply(args)
	}
	add := args.Add
	for panel := whole; panel*width < columns; panel++ {
		args.B, args.Panels, args.Add = unsafe.Pointer(&w.panels[panel*args.Depth*abi.PanelBytes]), 1, 0
		args.C, args.CRow = unsafe.Pointer(&w.edge), abi.PanelBytes
		p.code.Multiply(args)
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
