package sweep

import (
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/matmul"
	"github.com/edgewise/edgewise/internal/core/packing"
)

// Product is the shape of a product's matrices, and what happens to the sums before they are stored:
//
//	gate(activation(sums + Bias + Addend)) + Residual
type Product struct {
	// A row has a vector for each head, and the heads have so many matrices between them. For both, 0 stands for 1.
	Heads, Matrices int
	Depth, Columns  int
	BF16            bool

	Bias, Addend, Gate, Residual Rows
	Activation                   abi.Activation
	Slope                        float64
}

// Pack lays out the matrices of each key for [Task.Multiply]. They are [Depth, Columns] unless they are transposed.
func Pack[T abi.Wide](r Runner, out, from []T, p *Product, transposed bool) {
	s := r.state()
	s.provideTasks(1, 0)
	t := dtype.F32
	if sizeOf[T]() == 8 {
		t = dtype.F64
	}
	packed := s.matrices(t, p)
	if s.err == nil {
		s.Check(flow.PackAll(&s.tasks[0].multiplier, &packed, out, from, transposed))
	}
}

// Multiply multiplies each position's vectors by packed matrices, which are shared or picked from a table.
func (t *Task) Multiply(out, vectors, matrices Rows, p *Product) {
	if !t.computes() {
		return
	}
	t.matrices = t.state.matrices(t.sweep.Type, p)
	right := &t.matrices
	right.Base = matrices.row(0)
	heads := max(p.Heads, 1)
	width, err := flow.Times(heads, p.Columns)
	holds := err == nil && out.holds(width) && vectors.holds(heads*p.Depth) &&
		matrices.holds(right.Bytes()/int(matrices.size))
	for _, operand := range [...]*Rows{&p.Bias, &p.Addend, &p.Gate, &p.Residual} {
		holds = holds && (operand.size == 0 || operand.holds(width))
	}
	if !t.demand(holds && (matrices.access == abi.Sequential || matrices.Stride == right.Bytes())) {
		return
	}

	product := matmul.Product{Rows: t.End - t.Begin, Heads: heads, Right: right}
	product.Left = t.ownRows(&vectors)
	product.Out = t.ownRows(&out)
	product.Keys = t.picks(&matrices)
	product.Bias = t.ownRows(&p.Bias).Base
	product.Addend = t.ownRows(&p.Addend)
	product.Activation = p.Activation
	product.Slope = p.Slope
	product.Gate = t.ownRows(&p.Gate)
	product.Residual = t.ownRows(&p.Residual)
	t.multiplier.Multiply(&product)
}

func (s *State) matrices(t dtype.Type, p *Product) matmul.Matrices {
	return matmul.Matrices{
		Code: s.cpu.Products[t], Type: t, Heads: p.Matrices, Depth: p.Depth, Columns: p.Columns, BF16: p.BF16,
	}
}

// picks returns the row for each of the task's positions. The list is absent for rows that come in order.
func (t *Task) picks(r *Rows) index.List {
	if r.access == abi.Sequential {
		return index.List{}
	}
	return index.Wrap(unsafe.Slice((*int32)(r.Stream), t.End)[t.Begin:])
}

// ownRows numbers an operand's rows from the task's first position on.
func (t *Task) ownRows(r *Rows) matmul.Rows {
	switch {
	case r.size == 0:
		return matmul.Rows{}
	case r.access == abi.Sequential:
		return matmul.Rows{Base: r.row(t.Begin), Stride: r.Stride}
	}
	return matmul.Rows{Base: r.row(0), Stride: r.Stride, Picks: t.picks(r)}
}

// Outer adds the outer products of each position's two vectors to a total of the given width. It takes scratch for
// the second vectors, with a row of whole panels for each position.
func (t *Task) Outer(width int, out, first, second, packed Rows, p *Product) {
	sums, partial := t.beginTotal(width, &out)
	if sums == nil {
		return
	}
	t.matrices = t.state.matrices(t.sweep.Type, &Product{Depth: 1, Columns: p.Columns})
	right := &t.matrices
	size := t.sweep.Type.Size()
	rowBytes := p.Columns * size
	heads := max(p.Heads, 1)
	matrixBytes := width * size / max(p.Matrices, 1)
	isInOrder := first.access == abi.Sequential && second.access == abi.Sequential
	holds := first.holds(heads*p.Depth) && second.holds(heads*p.Columns) && packed.holds(right.Bytes()/size)
	if !t.demand(isInOrder && holds && p.Depth*rowBytes <= matrixBytes) {
		return
	}

	// This is one product, whose depth is the positions.
	right.Base = packed.row(t.Begin)
	right.Depth = t.End - t.Begin
	for head := range heads {
		source := packing.Source{Type: right.Type, Rows: right.Depth, Columns: p.Columns}
		source.View = packing.Matrix{Base: second.row(t.Begin), RowStride: second.Stride, ColumnStride: size}
		source.View = source.View.From(0, head*p.Columns)
		packing.Right(right.Base, &source, nil)

		left := matmul.Rows{Base: unsafe.Add(first.row(t.Begin), head*p.Depth*size), Stride: size}
		total := matmul.Rows{Base: unsafe.Add(partial.Base, head%max(p.Matrices, 1)*matrixBytes), Stride: rowBytes}
		t.multiplier.Multiply(&matmul.Product{
			Rows: p.Depth, Left: left, LeftStep: first.Stride, Right: right, Addend: total, Out: total,
		})
	}
	t.carry(sums, &partial)
}
