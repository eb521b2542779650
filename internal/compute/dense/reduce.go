package dense

import (
	"math"
	"unsafe"

	"github.com/edgewise/edgewise/generated"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/sys/memory"
	"github.com/edgewise/edgewise/runtime"
)

// Reducer is a way to fold an axis.
type Reducer uint8

// The reducers. ArgMax gives int64, and the others their input's dtype.
const (
	Sum Reducer = iota
	Mean
	Max
	ArgMax
)

const (
	// pieceLength is the most that one pass folds. A longer axis becomes a tree
	// of passes, which threads can share and which keeps a sum's error small.
	pieceLength  = 1024
	blockColumns = 256
)

// reduction is one pass over a contiguous array seen as (outer, length, inner).
// It writes (outer, pieces, inner).
type reduction struct {
	run                  *Run
	reducer              Reducer
	data                 dtype.Type
	from, to             unsafe.Pointer
	outer, length, inner int

	piece, pieces, taskOuter, columnBlocks int

	// Either loop or code does the work.
	loop func(*reduction, block)
	code abi.Code
}

// block is one task's part of a reduction.
type block struct{ outer, outers, piece, length, column, columns int }

// Reduce folds an axis of src. dst has src's shape without that axis, or with length 1 there.
func (r *Run) Reduce(reducer Reducer, dst, src *strided.Array, axis int) (err error) {
	if dst.Size() == 0 {
		return nil
	}
	if src.Type().IsFloat() {
		if err := runtime.CheckTypes(src.Type(), dtype.I32); err != nil {
			return err
		}
	}
	dims := src.Dims()
	d := &r.reduction
	*d = reduction{run: r, reducer: reducer, data: src.Type(), from: src.Base(),
		outer: strided.Product(dims[:axis]), length: dims[axis], inner: strided.Product(dims[axis+1:])}
	if !src.ContiguousFrom(0) {
		if d.from, err = r.temporary(2, src.Size(), src.Type()); err != nil {
			return err
		}
		r.view.Rebind(d.from, src.Type(), dims)
		if err := r.Copy(&r.view, Input{Array: src}); err != nil {
			return err
		}
	}
	for level := 0; level == 0 || d.length > 1; level++ {
		if err := d.pass(level % 2); err != nil {
			return err
		}
	}
	r.view.Rebind(d.from, d.data, dst.Dims())
	if reducer == Mean {
		sums, count := Input{Array: &r.view}, Input{Number: float64(dims[axis])}
		if err := r.Map(&generated.ArrayDiv, &r.view, [2]float64{}, sums, count); err != nil {
			return err
		}
	}
	return r.Copy(dst, Input{Array: &r.view})
}

func (r *Run) temporary(i, elements int, t dtype.Type) (unsafe.Pointer, error) {
	if elements >= len(r.temporaries[i])/t.Size() {
		if err := memory.Check(elements, t.Size()); err != nil {
			return nil, err
		}
	}
	return r.temporaries[i].reserve(elements * t.Size()), nil
}

// pass folds each piece into a temporary, and makes that the next pass's input.
func (d *reduction) pass(temporary int) (err error) {
	result := d.choose()
	d.pieces = max(ceilDiv(d.length, d.piece), 1)
	d.columnBlocks = ceilDiv(d.inner, blockColumns)
	d.taskOuter = max(taskBytes/d.data.Size()/max(min(d.length, d.piece), 1)/min(d.inner, blockColumns), 1)
	if d.to, err = d.run.temporary(temporary, d.outer*d.pieces*d.inner, result); err != nil {
		return err
	}
	workers := d.run.provideWorkers(float64(d.outer*d.length*d.inner) * float64(d.data.Size()))
	err = d.run.team.Run(d.run.ctx, d, ceilDiv(d.outer, d.taskOuter)*d.pieces*d.columnBlocks, workers)
	d.from, d.data = d.to, result
	d.length = d.pieces
	return err
}

// choose picks the loop or the kernel, and returns the dtype that it writes.
func (d *reduction) choose() dtype.Type {
	helper := &generated.AxisSum
	d.piece = max(d.length, 1)
	switch {
	case d.data.IsInteger():
		d.loop = loopsOfIntegers()[d.data].reduce
		if d.reducer == ArgMax {
			return dtype.I64
		}
		return d.data
	case d.reducer == ArgMax:
		d.loop = argMaxFloats
		return dtype.I64
	case d.reducer == Max:
		helper = &generated.AxisMax
	case d.inner == 1:
		helper = &generated.LastAxisSum
	}
	d.piece = pieceLength
	d.code, _ = d.run.code(helper, abi.VectorVector, d.data)
	return d.data.Wide()
}

// RunTask implements sched.Job.
func (d *reduction) RunTask(worker, task int) {
	b := block{
		column: task % d.columnBlocks * blockColumns,
		piece:  task / d.columnBlocks % d.pieces,
		outer:  task / d.columnBlocks / d.pieces * d.taskOuter,
	}
	b.outers = min(d.taskOuter, d.outer-b.outer)
	b.length = min(d.piece, d.length-b.piece*d.piece)
	b.columns = min(blockColumns, d.inner-b.column)
	if d.loop != nil {
		d.loop(d, b)
	} else {
		d.runKernel(d.run.workers[worker], b)
	}
}

func (d *reduction) runKernel(w *worker, b block) {
	size, wideSize := d.data.Size(), d.data.Wide().Size()
	rowIn := d.length * d.inner * size
	rowOut := d.pieces * d.inner * wideSize
	inStart := b.outer*rowIn + (b.piece*d.piece*d.inner+b.column)*size
	outStart := b.outer*rowOut + (b.piece*d.inner+b.column)*wideSize

	args := &w.args
	args.In[0] = abi.Operand{Base: d.from, Offset: inStart, Stride: d.inner * size}
	args.Out[0] = abi.Operand{Base: d.to, Offset: outStart, Stride: rowOut}
	args.Begin, args.Column, args.Mode = 0, 0, 0
	args.Fill32, args.Fill64 = 0, 0
	if d.code.Output.Uniform {
		// The kernel sums along each row.
		args.In[0].Stride = rowIn
		args.Rows, args.Tile, args.Length = b.outers, 0, b.length
		abi.Invoke(d.code.Call, args)
		return
	}
	w.ends[0] = int32(b.length)
	args.Ends, args.Rows = unsafe.Pointer(&w.ends), 1
	for column, width := 0, b.columns; column < b.columns; column += width {
		if d.code.IsVector() {
			args.Tile, width = d.code.NextTile(b.columns - column)
		}
		args.Length, args.Width = width, width
		for o := range b.outers {
			args.In[0].Offset = inStart + o*rowIn + column*size
			args.Out[0].Offset = outStart + o*rowOut + column*wideSize
			abi.Invoke(d.code.Call, args)
		}
	}
}

// eachLane calls fold with the first element and the result of each of the block's lanes along the axis.
func (d *reduction) eachLane(b block, resultSize int, fold func(first, result unsafe.Pointer)) {
	for o := b.outer; o < b.outer+b.outers; o++ {
		for c := b.column; c < b.column+b.columns; c++ {
			first := d.from
			if d.length > 0 {
				first = unsafe.Add(first, (o*d.length*d.inner+c)*d.data.Size())
			}
			fold(first, unsafe.Add(d.to, (o*d.inner+c)*resultSize))
		}
	}
}

// argMaxFloats picks the first of equal elements, and the first NaN.
func argMaxFloats(d *reduction, b block) {
	d.eachLane(b, dtype.I64.Size(), func(first, result unsafe.Pointer) {
		best, at := strided.LoadFloat(first, d.data), 0
		for i := 1; i < d.length && !math.IsNaN(best); i++ {
			x := strided.LoadFloat(unsafe.Add(first, i*d.inner*d.data.Size()), d.data)
			if x > best || math.IsNaN(x) {
				best, at = x, i
			}
		}
		*(*int64)(result) = int64(at)
	})
}

func reduceIntegers[T integer](d *reduction, b block) {
	resultSize := d.data.Size()
	if d.reducer == ArgMax {
		resultSize = dtype.I64.Size()
	}
	d.eachLane(b, resultSize, func(first, result unsafe.Pointer) {
		var sum, best T
		at := 0
		for i := range d.length {
			x := *(*T)(unsafe.Add(first, i*d.inner*d.data.Size()))
			sum += x
			if i == 0 || x > best {
				best, at = x, i
			}
		}
		switch d.reducer {
		case ArgMax:
			*(*int64)(result) = int64(at)
		case Max:
			*(*T)(result) = best
		default:
			*(*T)(result) = sum
		}
	})
}
