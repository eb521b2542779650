package loops

import (
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
)

// emitTranspose writes the loop that packs one vector's width of a panel from a transposed B:
//
//	for k := range depth { B[k][j] = A[j][k] }
func emitTranspose(m Machine, t dtype.Type) {
	const aRow = panelStride
	p := newProduct(m, t)
	a := productOperand(unsafe.Offsetof(offsetsOf.A))
	p.Move(aRow, a.stride)
	p.Move(panel, productArg(unsafe.Offsetof(offsetsOf.B)))
	p.Move(depthLeft, productArg(unsafe.Offsetof(offsetsOf.Depth)))

	// Each base reaches two rows.
	bases := []Register{firstRowOfA, firstRowOfA + 1, firstRowOfA + 2, firstRowOfA + 3}[:p.lanes()/2]
	p.Move(bases[0], a.base)
	for i, base := range bases[1:] {
		p.Locate(base, Address{Base: bases[i], Index: aRow, Scale: 2})
	}
	var rows []Address
	for _, base := range bases {
		rows = append(rows, Address{Base: base}, Address{Base: base, Index: aRow, Scale: 1})
	}

	const square = Label("square")
	p.Place(square)
	columns := p.transpose(rows)
	for k, column := range columns {
		p.MoveVector(Address{Base: panel, Offset: k * abi.PanelBytes}, column)
	}
	for _, base := range bases {
		p.Change(base, Plus, Immediate(len(columns)*t.Size()))
	}
	p.Change(panel, Plus, Immediate(len(columns)*abi.PanelBytes))
	p.CountDown(depthLeft, len(columns), square)
	p.Return()
}

// transpose returns the columns of some rows.
// Each 16 bytes of a register get a square of their own, so that no shuffle crosses a boundary of 16 bytes.
func (p product) transpose(rows []Address) []Vector {
	side := 16 / p.float.Size()
	squares, spare := p.vectors[:side], p.vectors[side:2*side]
	for j, v := range squares {
		var own []Address
		for i := j; i < len(rows); i += side {
			own = append(own, rows[i])
		}
		p.LoadRows(v, own...)
	}
	// Interleaving the first rows with the last, once for each bit of a row's number, transposes.
	for bit := 1; bit < side; bit *= 2 {
		for j := range side / 2 {
			p.Interleave(spare[2*j], spare[2*j+1], squares[j], squares[side/2+j])
		}
		squares, spare = spare, squares
	}
	return squares
}
