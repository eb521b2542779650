package loops

import (
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/cpu/space"
)

// BF16Machine is a Machine for f32 that also multiplies bfloat16. Its instructions take subnormal numbers for zero.
type BF16Machine interface {
	Machine
	// AddPairProducts takes each lane of a and b for two numbers, and adds both of their products to that lane of sum.
	AddPairProducts(sum, a, b Vector)
	// RoundToBF16 rounds each lane to nearest even, and packs the results into the register's first half.
	RoundToBF16(v Vector)
}

// emitBF16Product writes abi.ProductCode.MultiplyBF16. A pair has the size of an f32, so the loop is that of f32.
func emitBF16Product(m BF16Machine, parts space.Epilogue) {
	newInnerLoop(m, dtype.F32, m.AddPairProducts, parts).emit()
}

// emitRounding writes abi.ProductCode.RoundToBF16:
//
//	for i := range rows { for k := range depth { C[i][k] = bfloat16(A[i][k]) } }
//
// The rows of C must come in order.
func emitRounding(m BF16Machine) {
	const (
		rowsLeft Register = productArgs + 1 + iota
		picks
		from
		to
		rowOfC
		elementsLeft
		spare
	)
	const nextRow, whole, last Label = "row", "whole", "last"
	p := newProduct(m, dtype.F32)
	a := productOperand(unsafe.Offsetof(offsetsOf.A))
	c := productOperand(unsafe.Offsetof(offsetsOf.C))
	round := func(at Address) {
		v := p.vectors[0]
		m.MoveVector(v, at)
		m.RoundToBF16(v)
		m.Store(Address{Base: to}, v, m.VectorBytes()/2)
	}
	m.Move(rowsLeft, productArg(unsafe.Offsetof(offsetsOf.Rows)))
	m.Move(picks, a.picks)
	m.Move(rowOfC, c.base)

	m.Place(nextRow)
	m.Move(from, Address{Base: picks})
	m.MultiplyAdd(from, a.stride, a.base)
	m.Move(to, rowOfC)
	m.Move(elementsLeft, productArg(unsafe.Offsetof(offsetsOf.Depth)))
	m.JumpIf(elementsLeft, LessOrEqual, Immediate(p.lanes()), last)
	m.Place(whole)
	round(Address{Base: from})
	m.Change(from, Plus, Immediate(m.VectorBytes()))
	m.Change(to, Plus, Immediate(m.VectorBytes()/2))
	m.Change(elementsLeft, Minus, Immediate(p.lanes()))
	m.JumpIf(elementsLeft, Greater, Immediate(p.lanes()), whole)
	m.Place(last)
	m.MaskTail(elementsLeft, spare)
	round(Address{Base: from, IsTail: true})

	m.Change(picks, Plus, Immediate(pickBytes))
	m.Change(rowOfC, Plus, c.stride)
	m.CountDown(rowsLeft, 1, nextRow)
	m.Return()
}
