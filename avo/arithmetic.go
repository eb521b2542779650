package avo

import (
	"github.com/mmcloughlin/avo/operand"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/cpu/loops"
)

type instruction = func(...operand.Op)

// The predicates of VCMPPS and VCMPPD that are used. All are quiet.
const (
	ifEqual        = operand.U8(0x00)
	ifUnordered    = operand.U8(0x03)
	ifLess         = operand.U8(0x11)
	ifNotLessEqual = operand.U8(0x16)
)

func (m *machine) pick(single, double instruction) instruction {
	if m.isDouble() {
		return double
	}
	return single
}

func (m *machine) instructions() map[loops.VectorOp]instruction {
	x, pick := m.x, m.pick
	compare := func(predicate operand.U8) instruction {
		return func(ops ...operand.Op) { pick(x.VCMPPS, x.VCMPPD)(append([]operand.Op{predicate}, ops...)...) }
	}
	return map[loops.VectorOp]instruction{
		loops.Add: pick(x.VADDPS, x.VADDPD),
		loops.Sub: pick(x.VSUBPS, x.VSUBPD),
		loops.Mul: pick(x.VMULPS, x.VMULPD),
		loops.Div: pick(x.VDIVPS, x.VDIVPD),
		loops.Max: pick(x.VMAXPS, x.VMAXPD),
		loops.Min: pick(x.VMINPS, x.VMINPD),

		loops.AddProduct: pick(x.VFMADD231PS, x.VFMADD231PD),
		loops.AddScaled:  pick(x.VFMADD231PS, x.VFMADD231PD),
		loops.SubProduct: pick(x.VFNMADD231PS, x.VFNMADD231PD),
		loops.Horner:     pick(x.VFMADD213PS, x.VFMADD213PD),
		loops.Ldexp:      pick(x.VSCALEFPS, x.VSCALEFPD),

		loops.IsEqual: compare(ifEqual),
		loops.IsLess:  compare(ifLess),
		loops.Exceeds: compare(ifNotLessEqual),

		loops.And:    pick(x.VANDPS, x.VANDPD),
		loops.AndNot: pick(x.VANDNPS, x.VANDNPD),
		loops.Or:     pick(x.VORPS, x.VORPD),
		loops.Xor:    pick(x.VXORPS, x.VXORPD),

		loops.AddBits:    pick(x.VPADDD, x.VPADDQ),
		loops.SubBits:    pick(x.VPSUBD, x.VPSUBQ),
		loops.SameBits:   pick(x.VPCMPEQD, x.VPCMPEQQ),
		loops.ShiftLeft:  pick(x.VPSLLD, x.VPSLLQ),
		loops.ShiftRight: pick(x.VPSRLD, x.VPSRLQ),
	}
}

func (m *machine) isDouble() bool { return m.float == dtype.F64 }

func (m *machine) Apply(to loops.Vector, op loops.VectorOp, a loops.Vector, b loops.Operand) {
	m.ops[op](m.op(b), m.op(a), m.op(to))
}

func (m *machine) Zero(v loops.Vector) { m.x.VXORPS(m.low(v), m.low(v), m.low(v)) }

func (m *machine) Sqrt(to loops.Vector, x loops.Operand) {
	m.pick(m.x.VSQRTPS, m.x.VSQRTPD)(m.op(x), m.op(to))
}

// downwards is the mode of rounding, with the exception for an inexact result off.
const downwards = operand.U8(0b1001)

func (m *machine) Floor(to, x loops.Vector) {
	if m.isDouble() {
		m.x.VROUNDPD(downwards, m.op(x), m.op(to))
	} else {
		m.x.VROUNDPS(downwards, m.op(x), m.op(to))
	}
}

// Extreme needs to put back only a NaN in b, as the instruction returns a on a tie and if either is NaN.
func (m *machine) Extreme(to loops.Vector, op loops.VectorOp, a loops.Operand, b, nan loops.Vector, _ loops.Supply) {
	if nan == 0 {
		m.Apply(to, op, b, a)
		return
	}
	m.pick(m.x.VCMPPS, m.x.VCMPPD)(ifUnordered, m.op(b), m.op(b), m.op(nan))
	m.Apply(to, op, b, a)
	m.Apply(to, loops.Or, to, nan)
}

func (m *machine) Select(to, mask loops.Vector, yes loops.Operand, no loops.Vector) {
	if m.isDouble() {
		m.x.VBLENDVPD(m.op(mask), m.op(yes), m.op(no), m.op(to))
	} else {
		m.x.VBLENDVPS(m.op(mask), m.op(yes), m.op(no), m.op(to))
	}
}

func (m *machine) SumLanes(x loops.Vector, s loops.Supply) {
	swapped := s.Take()
	defer s.Give(swapped)
	m.x.VPERM2F128(operand.U8(1), m.op(x), m.op(x), m.op(swapped))
	m.Apply(x, loops.Add, x, swapped)
	m.sumWithinQuarters(x, swapped)
}

// These shuffle four things.
const swapHalves, swapNeighbours = operand.U8(0b01_00_11_10), operand.U8(0b10_11_00_01)

// sumWithinQuarters is SumLanes for each 16 bytes.
func (m *machine) sumWithinQuarters(x, swapped loops.Vector) {
	m.x.VPSHUFD(swapHalves, m.op(x), m.op(swapped))
	m.Apply(x, loops.Add, x, swapped)
	if !m.isDouble() {
		m.x.VPSHUFD(swapNeighbours, m.op(x), m.op(swapped))
		m.Apply(x, loops.Add, x, swapped)
	}
}

func (m *machine) SumFour(v [4]loops.Vector, _ loops.Supply) {
	a, b := m.op(v[0]), m.op(v[1])
	c, d := m.op(v[2]), m.op(v[3])
	if m.isDouble() {
		m.x.VHADDPD(b, a, a)
		m.x.VHADDPD(d, c, c)
		m.x.VPERM2F128(operand.U8(0x31), c, a, b)
		m.x.VPERM2F128(operand.U8(0x20), c, a, a)
	} else {
		m.x.VHADDPS(b, a, a)
		m.x.VHADDPS(d, c, c)
		m.x.VHADDPS(c, a, a)
		m.x.VEXTRACTF128(operand.U8(1), a, m.low(v[1]))
	}
	m.Apply(v[0], loops.Add, v[0], v[1])
}

func (m *machine) Interleave(low, high, a, b loops.Vector) {
	m.pick(m.x.VUNPCKHPS, m.x.VUNPCKHPD)(m.op(b), m.op(a), m.op(high))
	m.pick(m.x.VUNPCKLPS, m.x.VUNPCKLPD)(m.op(b), m.op(a), m.op(low))
}
