package dense

import (
	"unsafe"

	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/runtime"
)

// Map applies an element-wise function to one or two inputs of the output's dtype.
// The parameters are its Scale and Bias. Integers have only the
// functions that Supports reports.
func (r *Run) Map(f *abi.Function, dst *strided.Array, parameters [2]float64, inputs ...Input) error {
	m := r.bind(dst, inputs...)
	if !dst.Type().IsFloat() {
		m.loop = integerLoop(f, dst.Type())
		return m.execute()
	}
	if err := runtime.CheckTypes(dst.Type(), dtype.I32); err != nil {
		return err
	}
	for i, p := range parameters {
		strided.StoreFloat(unsafe.Pointer(&m.parameters[i]), dst.Type().Wide(), p)
	}
	m.choose(f, dst.Type(), len(inputs))
	return m.execute()
}

// choose picks the variant that fits the way each operand moves along the columns.
func (m *mapping) choose(f *abi.Function, data dtype.Type, inputs int) {
	steps := &m.steps[0]
	moves := func(i int) bool { return i > inputs || steps[i] == m.sizes[i] }
	form := abi.VectorVector
	fits := moves(out)
	switch {
	case moves(lhs) && moves(rhs):
	case moves(lhs) && steps[rhs] == 0:
		form = abi.VectorScalar
	case moves(rhs) && steps[lhs] == 0:
		form = abi.ScalarVector
	default:
		fits = false
	}
	if fits {
		m.code, fits = m.run.code(f, form, data)
	}
	if !fits {
		m.code, _ = m.run.code(f, abi.VectorVector, data)
		m.singleColumn()
	}
}

// code returns a function's variant in the given form.
func (r *Run) code(f *abi.Function, form abi.Form, data dtype.Type) (code abi.Code, exists bool) {
	for i := range f.Variants {
		if v := &f.Variants[i]; v.Form == form {
			return v.Code(data, dtype.I32, r.cpu.ISA), true
		}
	}
	return abi.Code{}, false
}

// runKernel treats a long row as many rows of the widest tile, so that the loop stays in the assembly.
func (m *mapping) runKernel(w *worker, offsets perOperand, rows, columns int) {
	const tilesInLongRow = 4
	if !m.code.IsVector() {
		m.invoke(w, 0, columns, rows, offsets, &m.steps[1], 0)
		return
	}
	widest := m.code.Tiles[0].Vectors * m.code.Tiles[0].Lanes
	if columns < tilesInLongRow*widest {
		m.coverRows(w, offsets, rows, 0, columns)
		return
	}
	var tileSteps perOperand
	for i, step := range m.steps[0] {
		tileSteps[i] = step * widest
	}
	for row := range rows {
		m.invoke(w, 0, widest, columns/widest, m.moved(offsets, 1, row), &tileSteps, m.mode)
	}
	m.coverRows(w, offsets, rows, columns/widest*widest, columns)
}

func (m *mapping) coverRows(w *worker, offsets perOperand, rows, column, columns int) {
	for column < columns {
		tile, width := m.code.NextTile(columns - column)
		m.invoke(w, tile, width, rows, m.moved(offsets, 0, column), &m.steps[1], 0)
		column += width
	}
}

func (m *mapping) moved(offsets perOperand, axis, by int) perOperand {
	for i := range offsets {
		offsets[i] += by * m.steps[axis][i]
	}
	return offsets
}

func (m *mapping) invoke(w *worker, tile, width, rows int, offsets perOperand, strides *perOperand, mode abi.Mode) {
	args := &w.args
	args.Begin, args.Rows = 0, rows
	args.Tile, args.Length, args.Width = tile, width, width
	args.Mode = mode
	array := func(i int) abi.Operand { return abi.Operand{Base: m.bases[i], Offset: offsets[i], Stride: strides[i]} }
	args.Out[0] = array(out)
	for i, role := range m.code.Roles {
		switch role {
		case abi.LHS:
			args.In[i] = array(lhs)
		case abi.RHS:
			args.In[i] = array(rhs)
		case abi.Scale:
			args.In[i] = abi.Operand{Base: unsafe.Pointer(&m.parameters[0])}
		default:
			args.In[i] = abi.Operand{Base: unsafe.Pointer(&m.parameters[1])}
		}
	}
	abi.Invoke(m.code.Call, args)
}
