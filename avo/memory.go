package avo

import (
	"slices"

	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/edgewise/edgewise/internal/dtype"
	"github.com/edgewise/edgewise/internal/space"
)

// columns is the part of a row that one register holds: lanes columns from first + index.
type columns struct {
	first, lanes int
	index        reg.Register
	// run counts the tile's runs, and so the elements of a uniform input.
	run int
}

func (c columns) in(row reg.Register, elementSize int) operand.Mem {
	address := operand.Mem{Base: row, Disp: c.first * elementSize}
	if c.index != nil {
		address = address.Idx(c.index, uint8(elementSize))
	}
	return address
}

// bfloatShuffle moves eight bfloat16, present in both halves of a register,
// to the top of eight lanes. An index of 0x80 gives a zero byte.
var bfloatShuffle = constant{"bfloat_shuffle", [...]uint64{
	0x0302808001008080, 0x0706808005048080, 0x0b0a808009088080, 0x0f0e80800d0c8080,
}}

// load reads exactly the given columns, widened. One column fills every lane.
func (k *kernel) load(row reg.Register, t dtype.Type, at columns, to reg.VecPhysical) {
	from, bytes := at.in(row, t.Size()), at.lanes*t.Size()
	switch {
	case t.Size() > 2 && at.lanes == 1:
		k.float.broadcast(from, to)
	case t.Size() > 2:
		k.moveBytes(bytes, from, k.part(to, bytes))
	case t == dtype.F16 && at.lanes == k.float.lanes:
		k.VCVTPH2PS(from, to)
	case t == dtype.F16:
		k.repeatBytes(bytes, from, to)
		k.VCVTPH2PS(to.AsX(), to)
	default:
		// The broadcast is a plain load, so this costs one shuffle where
		// VPMOVZXWD would need a shift as well.
		k.repeatBytes(bytes, from, to)
		k.VPSHUFB(k.constant(bfloatShuffle), to, to)
	}
}

// narrow rounds each register to nearest even if t is a 16-bit type, and packs it into its low half.
func (k *kernel) narrow(registers []reg.VecPhysical, t dtype.Type) {
	for pair := range slices.Chunk(registers, 2) {
		switch t {
		case dtype.F16:
			for _, x := range pair {
				k.VCVTPS2PH(operand.U8(0), x, x.AsX())
			}
		case dtype.BF16:
			k.roundToBfloat(pair[0], pair[len(pair)-1])
		default:
		}
	}
}

// store writes exactly the given columns, which have been narrowed.
func (k *kernel) store(from reg.VecPhysical, row reg.Register, t dtype.Type, at columns) {
	to, bytes := at.in(row, t.Size()), at.lanes*t.Size()
	if bytes == 2 {
		k.VPEXTRW(operand.U8(0), from.AsX(), to)
	} else {
		k.moveBytes(bytes, k.part(from, bytes), to)
	}
}

// splitHalves gathers the low halves of four lanes, and then their high halves.
var splitHalves = constant{"split_halves", [...]uint64{
	0x0d0c090805040100, 0x0f0e0b0a07060302, 0x0d0c090805040100, 0x0f0e0b0a07060302,
}}

// roundToBfloat rounds two registers, which may be one, in 16-bit arithmetic:
//
//	high += (low + 0x7fff + high&1) >> 16
//
// A NaN stays one if it is quiet or came from a bfloat16, as all results do.
func (k *kernel) roundToBfloat(x, y reg.VecPhysical) {
	low, high := k.vectors.take(), k.vectors.take()
	k.VPSHUFB(k.constant(splitHalves), x, x)
	if y != x {
		k.VPSHUFB(k.constant(splitHalves), y, y)
	}
	k.VPUNPCKLQDQ(y, x, low)
	k.VPUNPCKHQDQ(y, x, high)

	// The average is (low + x + 1) >> 1, so its top bit is the sum's carry.
	k.VPAND(k.integer(0x0001_0001), high, x)
	k.VPOR(k.integer(0x7ffe_7ffe), x, x)
	k.VPAVGW(low, x, x)
	k.VPSRLW(operand.U8(15), x, x)
	// Saturation and the maximum keep 0x7fff and 0xffff from wrapping around.
	k.VPADDSW(high, x, x)
	k.VPMAXUW(high, x, x)

	k.VPERMQ(operand.U8(0b11_01_10_00), x, x)
	if y != x {
		k.VEXTRACTI128(operand.U8(1), x, y.AsX())
	}
	k.vectors.give(low, high)
}

func (k *kernel) part(r reg.VecPhysical, bytes int) reg.Register {
	if bytes < space.VectorBytes {
		return r.AsX()
	}
	return r
}

func (k *kernel) moveBytes(bytes int, from, to operand.Op) {
	switch bytes {
	case 4:
		k.VMOVSS(from, to)
	case 8:
		k.VMOVSD(from, to)
	default:
		k.VMOVUPS(from, to)
	}
}

func (k *kernel) repeatBytes(bytes int, from operand.Mem, to reg.VecPhysical) {
	switch bytes {
	case 2:
		k.VPBROADCASTW(from, to)
	case 4:
		k.VPBROADCASTD(from, to)
	case 8:
		k.VPBROADCASTQ(from, to)
	default:
		k.VBROADCASTI128(from, to)
	}
}
