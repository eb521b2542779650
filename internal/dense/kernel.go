package dense

import (
	"unsafe"

	"github.com/edgewise/edgewise/internal/abi"
	"github.com/edgewise/edgewise/internal/dtype"
	"github.com/edgewise/edgewise/internal/strided"
)

// Map applies an element-wise helper to one or two inputs of the output's dtype.
// The parameters are the helper's Scale and Bias. Integers have only the
// helpers that Supports reports.
func (r *Run) Map(h abi.Helper, dst *strided.Array, parameters [2]float64, inputs ...Input) error {
	m := r.bind(dst, inputs...)
	if !dst.Type().IsFloat() {
		m.loop = integerLoop(h, dst.Type())
		return m.execute()
	}
	for i, p := range parameters {
		strided.StoreFloat(unsafe.Pointer(&m.parameters[i]), dst.Type().Wide(), p)
	}
	m.choose(h, dst.Type(), len(inputs))
	return m.execute()
}

// choose picks the variant that fits the way each operand moves along the columns.
func (m *mapping) choose(h abi.Helper, data dtype.Type, inputs int) {
	steps := &m.steps[0]
	moves := func(i int) bool { return i > inputs || steps[i] == m.sizes[i] }
	form, fits := abi.VectorVector, moves(out)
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
		m.code, fits = m.run.catalog.HelperIn(h, form, data)
	}
	if !fits {
		m.code, _ = m.run.catalog.HelperIn(h, abi.VectorVector, data)
		m.singleColumn()
	}
}

// runKernel treats a long row as many rows of the widest tile, so that the loop stays in the assembly.
func (m *mapping) runKernel(w *worker, offsets [maxOperands]int, rows, columns int) {
	const tilesInLongRow = 4
	if !m.code.Vector {
		m.invoke(w, 0, columns, rows, offsets, &m.steps[1], 0)
		return
	}
	widest := m.code.Tiles[0].Vectors * m.code.Tiles[0].Lanes
	if columns < tilesInLongRow*widest {
		m.coverRows(w, offsets, rows, 0, columns)
		return
	}
	var tileSteps [maxOperands]int
	for i, step := range m.steps[0] {
		tileSteps[i] = step * widest
	}
	for row := range rows {
		m.invoke(w, 0, widest, columns/widest, m.moved(offsets, 1, row), &tileSteps, m.mode)
	}
	m.coverRows(w, offsets, rows, columns/widest*widest, columns)
}

func (m *mapping) coverRows(w *worker, offsets [maxOperands]int, rows, column, columns int) {
	for column < columns {
		tile, width := m.code.NextTile(columns - column)
		m.invoke(w, tile, width, rows, m.moved(offsets, 0, column), &m.steps[1], 0)
		column += width
	}
}

func (m *mapping) moved(offsets [maxOperands]int, axis, by int) [maxOperands]int {
	for i := range offsets {
		offsets[i] += by * m.steps[axis][i]
	}
	return offsets
}

func (m *mapping) invoke(w *worker, tile, width, rows int, offsets [maxOperands]int, strides *[maxOperands]int, mode abi.Mode) {
	args := &w.args
	args.Begin, args.Rows, args.Tile, args.Length, args.Width, args.Mode = 0, rows, tile, width, width, mode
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
