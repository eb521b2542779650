package avo

import (
	"slices"

	"github.com/mmcloughlin/avo/operand"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/cpu/loops"
)

func (m *machine) low(v loops.Vector) operand.Op { return m.vectors[v-1].AsX() }

// part returns the narrowest name of a register that has so many bytes.
func (m *machine) part(v loops.Vector, bytes int) operand.Op {
	switch {
	case bytes <= xmm:
		return m.low(v)
	case bytes == ymm:
		return m.vectors[v-1].AsY()
	}
	return m.op(v)
}

func (m *machine) MoveVector(to, from loops.Operand) { m.x.VMOVUPS(m.op(from), m.op(to)) }

func (m *machine) Copy(to, from loops.Vector) { m.x.VMOVAPS(m.op(from), m.op(to)) }

func (m *machine) Broadcast(to loops.Vector, from loops.Operand) {
	convert, broadcast := m.x.VCVTSI2SSQ, m.x.VBROADCASTSS
	if m.isDouble() {
		convert, broadcast = m.x.VCVTSI2SDQ, m.x.VBROADCASTSD
	}
	source := m.op(from)
	if operand.IsRegister(source) {
		m.Zero(to) // The conversion would otherwise wait for the register's old value.
		convert(source, m.low(to), m.low(to))
		source = m.low(to)
	}
	broadcast(source, m.op(to))
}

func (m *machine) LoadFactor(to loops.Vector, at loops.Address) { m.Broadcast(to, at) }

func (m *machine) LoadRows(to loops.Vector, rows ...loops.Address) {
	m.x.VMOVUPS(address(rows[0]), m.low(to))
	m.x.VINSERTF128(operand.U8(1), address(rows[1]), m.op(to), m.op(to))
}

func (m *machine) MaskTail(_, _ loops.Register) { panic("AVX2 has no masked tiles") }

func (m *machine) Load(to loops.Vector, at loops.Address, t dtype.Type, lanes int, s loops.Supply) {
	from := address(at)
	bytes := lanes * t.Size()
	switch {
	case t.Size() > 2 && lanes == 1:
		m.Broadcast(to, at)
	case t.Size() > 2:
		m.moveBytes(bytes, from, m.part(to, bytes))
	case t == dtype.F16 && bytes == xmm:
		m.x.VCVTPH2PS(from, m.op(to))
	case t == dtype.F16:
		m.repeatBytes(bytes, from, m.op(to))
		m.x.VCVTPH2PS(m.low(to), m.op(to))
	default:
		// The broadcast is a plain load, so this costs one shuffle where VPMOVZXWD would need a shift as well.
		// The shuffle moves eight numbers, present in both halves, to the top of eight lanes.
		// An index of 0x80 gives zero.
		m.repeatBytes(bytes, from, m.op(to))
		shuffle := s.Constant("bfloat_shuffle",
			0x0302808001008080, 0x0706808005048080, 0x0b0a808009088080, 0x0f0e80800d0c8080)
		m.x.VPSHUFB(m.op(shuffle), m.op(to), m.op(to))
	}
}

func (m *machine) Narrow(vectors []loops.Vector, t dtype.Type, s loops.Supply) {
	switch t {
	case dtype.F16:
		for _, v := range vectors {
			m.x.VCVTPS2PH(operand.U8(0), m.op(v), m.part(v, m.bytes/2))
		}
	case dtype.BF16:
		for pair := range slices.Chunk(vectors, 2) {
			m.roundToBfloat(pair[0], pair[len(pair)-1], s)
		}
	default:
	}
}

// roundToBfloat rounds two registers, which may be one, in 16-bit arithmetic:
//
//	high += (low + 0x7fff + high&1) >> 16
//
// A NaN stays one if it is quiet or came from a bfloat16, as all results do.
func (m *machine) roundToBfloat(first, second loops.Vector, s loops.Supply) {
	lows, highs := s.Take(), s.Take()
	defer s.Give(lows, highs)
	x, y := m.op(first), m.op(second)
	low, high := m.op(lows), m.op(highs)

	// This gathers the low halves of four lanes, and then their high halves.
	split := m.op(s.Constant("split_halves", 0x0d0c090805040100, 0x0f0e0b0a07060302))
	m.x.VPSHUFB(split, x, x)
	if y != x {
		m.x.VPSHUFB(split, y, y)
	}
	m.x.VPUNPCKLQDQ(y, x, low)
	m.x.VPUNPCKHQDQ(y, x, high)

	// The average is (low + x + 1) >> 1, so its top bit is the sum's carry.
	m.Apply(first, loops.And, highs, loops.Splat(s, 0x0001_0001_0001_0001))
	m.Apply(first, loops.Or, first, loops.Splat(s, 0x7ffe_7ffe_7ffe_7ffe))
	m.x.VPAVGW(low, x, x)
	m.x.VPSRLW(operand.U8(15), x, x)
	// Saturation and the maximum keep 0x7fff and 0xffff from wrapping around.
	m.x.VPADDSW(high, x, x)
	m.x.VPMAXUW(high, x, x)

	// The two registers' numbers alternate in fours.
	if m.bytes == zmm {
		m.MoveVector(lows, s.Constant("evens_then_odds", 0, 2, 4, 6, 1, 3, 5, 7))
		m.x.VPERMQ(x, low, x)
	} else {
		m.x.VPERMQ(operand.U8(0b11_01_10_00), x, x)
	}
	if y != x && m.bytes == zmm {
		m.x.VEXTRACTI64X4(operand.U8(1), x, m.part(second, ymm))
	} else if y != x {
		m.x.VEXTRACTI128(operand.U8(1), x, m.low(second))
	}
}

func (m *machine) Store(at loops.Address, from loops.Vector, bytes int) {
	if bytes == 2 {
		m.x.VPEXTRW(operand.U8(0), m.low(from), address(at))
	} else {
		m.moveBytes(bytes, m.part(from, bytes), address(at))
	}
}

func (m *machine) Stream(at loops.Address, from loops.Vector, bytes int) {
	m.x.VMOVNTPS(m.part(from, bytes), address(at))
}

func (m *machine) moveBytes(bytes int, from, to operand.Op) {
	switch bytes {
	case 4:
		m.x.VMOVSS(from, to)
	case 8:
		m.x.VMOVSD(from, to)
	default:
		m.x.VMOVUPS(from, to)
	}
}

func (m *machine) repeatBytes(bytes int, from, to operand.Op) {
	switch bytes {
	case 2:
		m.x.VPBROADCASTW(from, to)
	case 4:
		m.x.VPBROADCASTD(from, to)
	case 8:
		m.x.VPBROADCASTQ(from, to)
	default:
		m.x.VBROADCASTI128(from, to)
	}
}
