package avo

import (
	"unsafe"

	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/edgewise/edgewise/internal/abi"
	"github.com/edgewise/edgewise/internal/space"
)

// transpose writes the loop that packs one vector's width of a panel from a transposed B:
//
//	for k := range depth { B[k][j] = A[j][k] }
//
// Each half of a register holds a square of its own, so no shuffle crosses halves.
func (p product) transpose() {
	var args abi.ProductArgs
	side := p.float.lanes / 2
	p.MOVQ(operand.NewParamAddr("args", 0), productArgs)
	p.MOVQ(productArg(unsafe.Offsetof(args.ARow)), aRow)
	p.MOVQ(productArg(unsafe.Offsetof(args.B)), panel)
	p.MOVQ(productArg(unsafe.Offsetof(args.Depth)), depthLeft)
	// Each base reaches two rows.
	bases := []reg.GPPhysical{upperA, lowerA, upperC, lowerC}[:side]
	p.MOVQ(productArg(unsafe.Offsetof(args.A)), bases[0])
	for i, base := range bases[1:] {
		p.LEAQ(operand.Mem{Base: bases[i], Index: aRow, Scale: 2}, base)
	}
	row := func(j int) operand.Mem { return tileRow(bases[j/2], nil, aRow, j%2) }

	p.Label("square")
	rows, spare := p.vectors[:side], p.vectors[side:2*side]
	for j, r := range rows {
		p.VMOVUPS(row(j), r.AsX())
		p.VINSERTF128(operand.U8(1), row(side+j), r, r)
	}
	low, high := p.VUNPCKLPS, p.VUNPCKHPS
	if side == 2 {
		low, high = p.VUNPCKLPD, p.VUNPCKHPD
	}
	// Interleaving the first rows with the last, once for each bit of a row's number, transposes.
	for bit := 1; bit < side; bit *= 2 {
		for j := range side / 2 {
			low(rows[side/2+j], rows[j], spare[2*j])
			high(rows[side/2+j], rows[j], spare[2*j+1])
		}
		rows, spare = spare, rows
	}
	for k, r := range rows {
		p.VMOVUPS(r, operand.Mem{Base: panel, Disp: k * abi.PanelBytes})
	}
	for _, base := range bases {
		p.ADDQ(operand.Imm(space.VectorBytes/2), base)
	}
	p.ADDQ(operand.U32(side*abi.PanelBytes), panel)
	p.SUBQ(operand.Imm(uint64(side)), depthLeft)
	p.JGT(operand.LabelRef("square"))
	p.VZEROUPPER()
	p.RET()
}
