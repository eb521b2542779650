package matmul

import (
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/packing"
)

// Rows is an operand whose row i starts at Base + Picks.Map(i)*Stride. The zero Rows is absent.
type Rows struct {
	Base   unsafe.Pointer
	Stride int
	Picks  index.List
}

// Product describes
//
//	Out = gate(activation(Left·Right + Bias + Addend)) + Residual
//
// in which all but Left, Right and Out are optional. Out may be the same memory as any operand but Left.
type Product struct {
	// A row of Left has Right.Depth elements for each head, and any other row has Right.Columns. 0 heads count as 1.
	Rows, Heads int
	Left        Rows
	// LeftStep, unless it is 0, is the distance between the elements of a row of Left. It does not go with BF16.
	LeftStep int
	Right    *Matrices
	// Keys, unless it is absent, holds the key of each row's matrices.
	Keys index.List
	// Order may list the rows sorted by key, each with Origin added, for a caller that keeps such a list.
	Order  index.List
	Origin int

	// Bias is one row.
	Bias       unsafe.Pointer
	Addend     Rows
	Activation abi.Activation
	Slope      float64
	// The result is 0 where Gate is at most 0, as in the gradient of a ReLU.
	Gate     Rows
	Residual Rows
	Out      Rows

	// Upcoming is memory to prefetch in place of the next rows of Left and Out. It is for a product with one head.
	Upcoming [2]Span
}

// Span is a stretch of memory, which need not exist. The zero Span is absent.
type Span struct {
	Start uintptr
	Bytes int
}

// Assembly is never preempted, so a call takes at most mostRows rows, and about mostMultiplyAdds if that is fewer.
const (
	mostRows         = 32 * abi.ProductRows
	mostMultiplyAdds = 1 << 22
)

// inOrder picks neighbouring rows.
var inOrder = func() (picks [mostRows]int64) {
	for i := range picks {
		picks[i] = int64(i)
	}
	return picks
}()

// The operands that have rows.
const (
	left = iota
	out
	addend
	gate
	residual
	numOperands
)

// Worker is the memory in which one goroutine multiplies. The zero Worker is ready for use.
type Worker struct {
	args, rounding abi.ProductArgs
	// picks holds the rows of one call, for each operand that has a list.
	picks [numOperands][mostRows]int64
	// rounded holds the rows of one call in bfloat16.
	rounded    []byte
	sorter     sorter
	transposer packing.Transposer
	// touched keeps loads that only fill the cache from being optimised away.
	touched byte
	_       [abi.Line]byte // Keeps workers off each other's cache lines.
}

// Release lets go of the latest product's operands.
func (w *Worker) Release() {
	w.args = abi.ProductArgs{}
	w.rounding = abi.ProductArgs{}
}

// batch is a stretch of rows that share a key. With an order, first and end are places in that list.
type batch struct {
	first, end, key int
	order           index.List
	origin          int
}

// Multiply computes the product. It allocates only for a larger product than the worker has met.
func (w *Worker) Multiply(p *Product) {
	if p.Rows == 0 || p.Right.Columns == 0 {
		return
	}
	w.describe(p)
	if p.Keys.Absent() {
		w.multiplyBatch(p, &batch{end: p.Rows})
	} else {
		w.multiplyByKey(p)
	}
}

// describe sets the arguments that all of a product's calls share.
func (w *Worker) describe(p *Product) {
	m := p.Right
	args := &w.args
	args.Depth = m.Depth
	args.Columns = m.Columns
	args.AStep = p.LeftStep
	if p.LeftStep == 0 {
		args.AStep = m.Type.Size()
	}
	if m.UsesBF16() {
		args.Depth = ceilDiv(m.Depth, 2)
	}
	args.BStep = abi.PanelBytes
	args.BPanel = args.Depth * abi.PanelBytes
	if m.PanelStride != 0 {
		args.BStep = m.RowStride
		args.BPanel = m.PanelStride
	}
	args.Activation = p.Activation
	if m.Type == dtype.F32 {
		*(*float32)(unsafe.Pointer(&args.Slope)) = float32(p.Slope)
	} else {
		*(*float64)(unsafe.Pointer(&args.Slope)) = p.Slope
	}
}

// The rounded rows share the first-level cache with the panels that stream through it.
const mostRoundedElements = 8 << 10

// rowsPerCall returns a number of whole tiles.
func (m *Matrices) rowsPerCall() int {
	rows := mostRows
	if work := m.Depth * m.Columns; work > mostMultiplyAdds/mostRows {
		rows = mostMultiplyAdds / work
	}
	if m.UsesBF16() {
		rows = min(rows, mostRoundedElements/m.Depth)
	}
	return max(rows/abi.ProductRows, 1) * abi.ProductRows
}

func (w *Worker) multiplyBatch(p *Product, b *batch) {
	m := p.Right
	size := m.Type.Size()
	step := m.rowsPerCall()
	args := &w.args
	for first := b.first; first < b.end; first += step {
		args.Rows = min(step, b.end-first)
		w.locate(&args.A, left, &p.Left, b, first)
		w.touchPickedRows(m)
		w.locate(&args.C, out, &p.Out, b, first)
		w.locate(&args.Addend, addend, &p.Addend, b, first)
		w.locate(&args.Gate, gate, &p.Gate, b, first)
		w.locate(&args.Residual, residual, &p.Residual, b, first)
		args.Bias = p.Bias
		w.planLookaheads(p, b.end-b.first, first-b.first)
		for head := range max(p.Heads, 1) {
			if head > 0 {
				w.nextHead(m.Depth*args.AStep, m.Columns*size)
			}
			args.B = m.at(b.key, head)
			w.invoke(m)
		}
	}
}

// locate points an argument at the rows of one call, which start at the given place in the batch.
func (w *Worker) locate(to *abi.ProductOperand, operand int, rows *Rows, b *batch, first int) {
	to.Base = rows.Base
	to.Stride = rows.Stride
	switch {
	case rows.Base == nil:
	case rows.Picks.Absent() && b.order.Absent():
		to.Base = unsafe.Add(rows.Base, first*rows.Stride)
		to.Picks = &inOrder[0]
	default:
		picks := w.picks[operand][:w.args.Rows]
		for i := range picks {
			picks[i] = int64(rows.Picks.Map(b.order.Map(first+i) - b.origin))
		}
		to.Picks = &picks[0]
	}
}

// touchPickedRows loads the start of each row of A that comes out of order. This short loop awaits many rows at once,
// where the inner loop would await only a tile's.
func (w *Worker) touchPickedRows(m *Matrices) {
	a := &w.args.A
	if a.Picks == &inOrder[0] || m.Depth == 0 {
		return
	}
	touched := byte(0)
	for _, row := range w.picks[left][:w.args.Rows] {
		touched |= *(*byte)(unsafe.Add(a.Base, int(row)*a.Stride))
	}
	w.touched = touched
}

// nextHead moves all operands along their rows.
func (w *Worker) nextHead(leftBytes, outBytes int) {
	args := &w.args
	args.A.Base = advance(args.A.Base, leftBytes)
	args.C.Base = advance(args.C.Base, outBytes)
	args.Bias = advance(args.Bias, outBytes)
	args.Addend.Base = advance(args.Addend.Base, outBytes)
	args.Gate.Base = advance(args.Gate.Base, outBytes)
	args.Residual.Base = advance(args.Residual.Base, outBytes)
}

func advance(base unsafe.Pointer, bytes int) unsafe.Pointer {
	if base == nil {
		return nil
	}
	return unsafe.Add(base, bytes)
}

// planLookaheads has the inner loop prefetch the rows that come next, spread evenly over its arithmetic.
// The batch has so many rows, of which so many are done.
func (w *Worker) planLookaheads(p *Product, rows, done int) {
	m := p.Right
	args := &w.args
	prefetches := 0
	if rows > abi.ProductRows && p.Heads <= 1 {
		prefetches = args.Depth / abi.ProductUnroll * m.panels()
	}
	// The rows of a whole call are rounded before the first of them is multiplied.
	distance := abi.ProductRows
	if m.UsesBF16() {
		distance = args.Rows
	}
	args.Lookaheads[0] = lookahead(&args.A, m.Depth*args.AStep, distance, prefetches)
	// The inner loop sees to the result itself. Of the other operands, a gate is the likeliest to come from memory.
	second := &args.Addend
	if args.Gate.Base != nil {
		second = &args.Gate
	} else if args.Residual.Base != nil {
		second = &args.Residual
	}
	args.Lookaheads[1] = lookahead(second, m.Columns*m.Type.Size(), abi.ProductRows, prefetches)
	for i, span := range p.Upcoming {
		if span.Bytes > 0 && prefetches > 0 {
			step := ceilDiv(span.Bytes, ceilDiv(rows, abi.ProductRows)*prefetches)
			skipped := done / abi.ProductRows * prefetches * step
			args.Lookaheads[i] = abi.Lookahead{Address: span.Start + uintptr(skipped), Step: step}
		}
	}
}

// lookahead goes through rows that follow each other, and stands still on a cached line for any others.
// It starts so many rows ahead, and has so many prefetches for each tile.
func lookahead(o *abi.ProductOperand, rowBytes, distance, prefetches int) abi.Lookahead {
	if prefetches == 0 || o.Stride != rowBytes || o.Picks != &inOrder[0] {
		return abi.Lookahead{Address: uintptr(unsafe.Pointer(o))}
	}
	return abi.Lookahead{
		Address: uintptr(o.Base) + uintptr(distance*rowBytes),
		Step:    ceilDiv(abi.ProductRows*rowBytes, prefetches),
	}
}

// invoke is where the scheduler can stop the goroutine, like abi.Invoke.
//
//go:noinline
func (w *Worker) invoke(m *Matrices) {
	switch {
	case m.UsesBF16():
		w.invokeBF16(m)
	case m.Code != nil && m.Code.Multiply != nil:
		m.Code.Multiply(&w.args)
	case m.Type == dtype.F32:
		multiplyPortably[float32](&w.args)
	default:
		multiplyPortably[float64](&w.args)
	}
}

// invokeBF16 rounds the call's rows, and multiplies the copy.
func (w *Worker) invokeBF16(m *Matrices) {
	stride := ceilDiv(2*m.Depth, abi.Line) * abi.Line
	if len(w.rounded) < w.args.Rows*stride {
		w.rounded = abi.Aligned(m.rowsPerCall() * stride)
	}
	r := &w.rounding
	r.Rows = w.args.Rows
	r.Depth = m.Depth
	r.A = w.args.A
	r.C = abi.ProductOperand{Base: unsafe.Pointer(&w.rounded[0]), Stride: stride, Picks: &inOrder[0]}
	m.Code.RoundToBF16(r)

	w.args.A = r.C
	m.Code.MultiplyBF16(&w.args)
	w.args.A = r.A
}
