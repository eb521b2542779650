package avo

import (
	"slices"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/edgewise/edgewise/internal/dtype"
	"github.com/edgewise/edgewise/internal/space"
)

var vectorRegisters = [space.VectorRegisters]reg.VecPhysical{
	reg.Y0, reg.Y1, reg.Y2, reg.Y3, reg.Y4, reg.Y5, reg.Y6, reg.Y7,
	reg.Y8, reg.Y9, reg.Y10, reg.Y11, reg.Y12, reg.Y13, reg.Y14, reg.Y15,
}

// vectorPool hands out the vector registers that AVX2 has.
type vectorPool struct {
	busy [space.VectorRegisters]bool
	// peak is the most that were wanted at once. Code is wrong if it exceeds the pool.
	peak, live int
}

func (p *vectorPool) take() reg.VecPhysical {
	p.live++
	p.peak = max(p.peak, p.live)
	i := max(slices.Index(p.busy[:], false), 0)
	p.busy[i] = true
	return vectorRegisters[i]
}

func (p *vectorPool) give(registers ...reg.VecPhysical) {
	for _, r := range registers {
		p.live--
		p.busy[r.PhysicalIndex()] = false
	}
}

// floatOps holds the instructions that differ between float32 and float64.
// As in all Go assembly, the destination comes last: sub(b, a, d) is d = a - b.
type floatOps struct {
	add, sub, mul, div, max, min, sqrt, compare func(...operand.Op)
	// addProduct(a, b, d) is d += a*b, subProduct is d -= a*b, and horner(a, b, d) is d = d*b + a.
	addProduct, subProduct, horner func(...operand.Op)
	broadcast                      func(...operand.Op)
	// These treat a lane as an integer.
	addInt, subInt, equalInt, shiftLeft, shiftRight func(...operand.Op)

	blend    func(mask, yes, no, d operand.Op)
	addPairs func(b, a, d operand.Op)
	fromInt  func(integer, upper, d operand.Op)

	lanes int
	// fill is the offset of the fill value in the argument block.
	fill uintptr
}

func floatOpsFor(c *build.Context, wide dtype.Type) floatOps {
	if wide == dtype.F64 {
		return floatOps{
			add: c.VADDPD, sub: c.VSUBPD, mul: c.VMULPD, div: c.VDIVPD, max: c.VMAXPD, min: c.VMINPD, sqrt: c.VSQRTPD, compare: c.VCMPPD,
			addProduct: c.VFMADD231PD, subProduct: c.VFNMADD231PD, horner: c.VFMADD213PD,
			broadcast: c.VBROADCASTSD, fromInt: c.VCVTSI2SDQ,
			addInt: c.VPADDQ, subInt: c.VPSUBQ, equalInt: c.VPCMPEQQ, shiftLeft: c.VPSLLQ, shiftRight: c.VPSRLQ,
			blend: c.VBLENDVPD, addPairs: c.VHADDPD,
			lanes: space.VectorBytes / wide.Size(), fill: argFill64,
		}
	}
	return floatOps{
		add: c.VADDPS, sub: c.VSUBPS, mul: c.VMULPS, div: c.VDIVPS, max: c.VMAXPS, min: c.VMINPS, sqrt: c.VSQRTPS, compare: c.VCMPPS,
		addProduct: c.VFMADD231PS, subProduct: c.VFNMADD231PS, horner: c.VFMADD213PS,
		broadcast: c.VBROADCASTSS, fromInt: c.VCVTSI2SSQ,
		addInt: c.VPADDD, subInt: c.VPSUBD, equalInt: c.VPCMPEQD, shiftLeft: c.VPSLLD, shiftRight: c.VPSRLD,
		blend: c.VBLENDVPS, addPairs: c.VHADDPS,
		lanes: space.VectorBytes / wide.Size(), fill: argFill32,
	}
}

// The predicates of VCMPPS and VCMPPD that are used. All are quiet.
const (
	ifEqual        = operand.U8(0x00)
	ifUnordered    = operand.U8(0x03)
	ifLess         = operand.U8(0x11)
	ifNotLessEqual = operand.U8(0x16)
)
