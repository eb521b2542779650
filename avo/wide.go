package avo

import (
	"slices"

	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/cpu/loops"
)

// wide is a loops.Machine for AVX-512, with its extensions F, BW, DQ and VL. It overrides what differs from AVX2.
type wide struct{ *machine }

// tail holds the lanes of a tile's last register, and compared a comparison on its way into a vector.
var tail, compared = reg.K1, reg.K2

func (w wide) MaskTail(count, spare loops.Register) {
	w.x.XORQ(w.op(spare), w.op(spare))
	w.x.BTSQ(w.op(count), w.op(spare))
	w.x.DECQ(w.op(spare))
	w.x.KMOVW(general[spare-1].As32(), tail)
}

// operands follows the sources with the mask if the first of them is a tail. Lanes that it leaves out are not read.
func (w wide) operands(first loops.Operand, others ...operand.Op) []operand.Op {
	all := append([]operand.Op{w.op(first)}, others...)
	if isTail(first) {
		return slices.Insert(all, len(all)-1, operand.Op(tail))
	}
	return all
}

func isTail(o loops.Operand) bool {
	at, inMemory := o.(loops.Address)
	return inMemory && at.IsTail
}

func (w wide) Apply(to loops.Vector, op loops.VectorOp, a loops.Vector, b loops.Operand) {
	if !op.IsComparison() {
		w.ops[op](w.operands(b, w.op(a), w.op(to))...)
		return
	}
	w.ops[op](w.operands(b, w.op(a), compared)...)
	if w.isDouble() {
		w.x.VPMOVM2Q(compared, w.op(to))
	} else {
		w.x.VPMOVM2D(compared, w.op(to))
	}
}

func (w wide) Sqrt(to loops.Vector, x loops.Operand) {
	w.pick(w.x.VSQRTPS, w.x.VSQRTPD)(w.operands(x, w.op(to))...)
}

func (w wide) Floor(to, x loops.Vector) {
	w.pick(w.x.VRNDSCALEPS, w.x.VRNDSCALEPD)(downwards, w.op(x), w.op(to))
}

// Extreme puts a NaN of b's back with a table that leaves every other class of number alone.
func (w wide) Extreme(to loops.Vector, op loops.VectorOp, a loops.Operand, b, spare loops.Vector, s loops.Supply) {
	if spare == 0 {
		w.Apply(to, op, b, a)
		return
	}
	if to == b {
		w.Copy(spare, b)
		b = spare
	}
	w.Apply(to, op, b, a)
	table := loops.Splat(s, 0x0000_0022_0000_0022)
	w.pick(w.x.VFIXUPIMMPS, w.x.VFIXUPIMMPD)(operand.U8(0), w.op(table), w.op(b), w.op(to))
}

// Select is one function of three bits, whose truth table depends on which of them the destination is.
func (w wide) Select(to, mask loops.Vector, yes loops.Operand, no loops.Vector) {
	table := operand.U8(0xac)
	second := no
	third := yes
	switch {
	case to == no:
		table, second = 0xb8, mask
	case to == yes:
		table = 0xe2
		second = mask
		third = no
	case to != mask:
		w.Copy(to, mask)
	}
	w.pick(w.x.VPTERNLOGD, w.x.VPTERNLOGQ)(append([]operand.Op{table}, w.operands(third, w.op(second), w.op(to))...)...)
}

func (w wide) SumLanes(x loops.Vector, s loops.Supply) {
	swapped := s.Take()
	defer s.Give(swapped)
	w.sumQuarters(x, swapped)
	w.sumWithinQuarters(x, swapped)
}

func (w wide) JumpIfAny(mask loops.Vector, to loops.Label) {
	w.x.VPMOVD2M(w.op(mask), compared)
	w.x.KORTESTW(compared, compared)
	w.branch(loops.NotEqual, to)
}

func (w wide) sumQuarters(x, swapped loops.Vector) {
	for _, order := range []operand.U8{swapHalves, swapNeighbours} {
		w.x.VSHUFF64X2(order, w.op(x), w.op(x), w.op(swapped))
		w.Apply(x, loops.Add, x, swapped)
	}
}

func (w wide) SumFour(v [4]loops.Vector, s loops.Supply) {
	high := s.Take()
	defer s.Give(high)
	for _, i := range []int{0, 2} {
		w.Interleave(v[i], high, v[i], v[i+1])
		w.Apply(v[i], loops.Add, v[i], high)
	}
	a, b := w.op(v[0]), w.op(v[2])
	if !w.isDouble() {
		w.x.VUNPCKHPD(b, a, w.op(high))
		w.x.VUNPCKLPD(b, a, a)
		w.Apply(v[0], loops.Add, v[0], high)
		w.sumQuarters(v[0], high)
		return
	}
	// Each step adds the odd quarters of two vectors to their even ones.
	for _, second := range []operand.Op{b, a} {
		w.x.VSHUFF64X2(operand.U8(0b11_01_11_01), second, a, w.op(high))
		w.x.VSHUFF64X2(operand.U8(0b10_00_10_00), second, a, a)
		w.Apply(v[0], loops.Add, v[0], high)
	}
}

func (w wide) MoveVector(to, from loops.Operand) {
	switch {
	case !isTail(from):
		w.machine.MoveVector(to, from)
	case w.isDouble():
		w.x.VMOVUPD_Z(w.op(from), tail, w.op(to))
	default:
		w.x.VMOVUPS_Z(w.op(from), tail, w.op(to))
	}
}

func (w wide) Load(to loops.Vector, at loops.Address, t dtype.Type, lanes int, _ loops.Supply) {
	from := address(at)
	register := w.op(to)
	switch {
	case t.Size() > 2 && lanes == 1:
		w.Broadcast(to, at)
	case t.Size() > 2:
		w.MoveVector(to, at)
	case t == dtype.F16 && lanes == 1:
		w.x.VPBROADCASTW(from, w.part(to, ymm))
		w.x.VCVTPH2PS(w.part(to, ymm), register)
	case t == dtype.F16 && at.IsTail:
		w.x.VCVTPH2PS_Z(from, tail, register)
	case t == dtype.F16:
		w.x.VCVTPH2PS(from, register)
	case lanes == 1:
		w.x.VPBROADCASTW(from, register)
	case at.IsTail:
		w.x.VPMOVZXWD_Z(from, tail, register)
	default:
		w.x.VPMOVZXWD(from, register)
	}
	if t == dtype.BF16 {
		w.Apply(to, loops.ShiftLeft, to, loops.Immediate(16))
	}
}

func (w wide) Store(at loops.Address, from loops.Vector, bytes int) {
	if !at.IsTail {
		w.machine.Store(at, from, bytes)
		return
	}
	store := w.pick(w.x.VMOVUPS, w.x.VMOVUPD)
	if bytes < zmm {
		store = w.x.VMOVDQU16
	}
	store(w.part(from, bytes), tail, address(at))
}
