package neon

import (
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/cpu/loops"
)

// transfer is a load or a store of a whole vector.
type transfer struct {
	isStore bool
	base    string
	offset  int
	vector  loops.Vector
}

func floatName(v loops.Vector) string { return fmt.Sprint("F", v-1) }

func (m *machine) move(t transfer) {
	if m.pair(t) {
		return
	}
	at := displaced(t.base, t.offset)
	in := instruction{text: "FMOVQ " + at + ", " + floatName(t.vector), transfer: &t, vectors: []loops.Vector{t.vector}}
	if t.isStore {
		in.text = "FMOVQ " + floatName(t.vector) + ", " + at
		in.vectors = nil
	}
	m.code = append(m.code, in)
}

// pair joins a transfer to a recent transfer of the vector before it in memory.
// A load may move ahead of code that does not name its register.
func (m *machine) pair(t transfer) bool {
	const reach, farthest = 3, 1008
	for i := len(m.code) - 1; i >= max(len(m.code)-reach, 0) && t.offset%vectorBytes == 0 && t.offset <= farthest; i-- {
		in := &m.code[i]
		if first := in.transfer; first != nil && first.vector != t.vector &&
			*first == (transfer{t.isStore, t.base, t.offset - vectorBytes, first.vector}) {
			both := "(" + floatName(first.vector) + ", " + floatName(t.vector) + ")"
			at := displaced(t.base, first.offset)
			*in = (instruction{text: "FLDPQ " + at + ", " + both, vectors: []loops.Vector{first.vector, t.vector}})
			if t.isStore {
				*in = instruction{text: "FSTPQ " + both + ", " + at}
			}
			return true
		}
		if t.isStore || in.vectors == nil || slices.Contains(in.vectors, t.vector) {
			break
		}
	}
	return false
}

// temporary returns the two temporary vectors in turn, so that neighbouring loads can pair.
func (m *machine) temporary() loops.Vector {
	m.vectorTurn = 1 - m.vectorTurn
	return loops.Vector(vectorRegisters + 1 + m.vectorTurn)
}

// vector returns an operand in a register.
func (m *machine) vector(o loops.Operand) loops.Vector {
	v, inRegister := o.(loops.Vector)
	if !inRegister {
		v = m.temporary()
		m.MoveVector(v, o)
	}
	return v
}

func (m *machine) MoveVector(to, from loops.Operand) {
	if at, isStore := to.(loops.Address); isStore {
		m.move(transfer{true, m.base(at), at.Offset, from.(loops.Vector)})
	} else if at, isLoad := from.(loops.Address); isLoad {
		m.move(transfer{false, m.base(at), at.Offset, to.(loops.Vector)})
	} else {
		m.Copy(to.(loops.Vector), from.(loops.Vector))
	}
}

func (m *machine) Copy(to, from loops.Vector) {
	if to != from {
		m.native("VMOV", "B16", to, from)
	}
}

func (m *machine) Zero(v loops.Vector) { m.emit("VMOVI $0, %s", arranged(v, "B16")) }

func (m *machine) Broadcast(to loops.Vector, from loops.Operand) {
	if at, inMemory := from.(loops.Address); inMemory {
		m.emit("VLD1R %s, [%s]", m.bare(at), arranged(to, m.lanes()))
		return
	}
	element := m.lanes()[:1]
	m.emit("SCVTF%s %s, %s", element, name(from.(loops.Register)), floatName(to))
	m.emit("VDUP %s[0], %s", arranged(to, element), arranged(to, m.lanes()))
}

var moves = map[int]string{4: "FMOVS", 8: "FMOVD"}

func (m *machine) LoadFactor(to loops.Vector, at loops.Address) {
	m.emit("%s %s, %s", moves[m.float.Size()], m.address(at, m.float.Size()), floatName(to))
}

func (m *machine) MaskTail(_, _ loops.Register) { panic("NEON has no masked tiles") }

func (m *machine) Load(to loops.Vector, at loops.Address, t dtype.Type, lanes int, _ loops.Supply) {
	switch bytes := lanes * t.Size(); {
	case bytes == vectorBytes:
		m.MoveVector(to, at)
	case bytes == 2:
		m.emit("VLD1R %s, [%s]", m.bare(at), arranged(to, "H4"))
	case lanes == 1:
		m.Broadcast(to, at)
	default:
		m.emit("%s %s, %s", moves[bytes], m.address(at, bytes), floatName(to))
	}
	switch t {
	case dtype.F16:
		m.word(0x0e217800, "fcvtl v%d.4s, v%d.4h", to, to)
	case dtype.BF16:
		m.word(0x2e613800, "shll v%d.4s, v%d.4h, #16", to, to)
	default:
	}
}

func (m *machine) Narrow(vectors []loops.Vector, t dtype.Type, s loops.Supply) {
	for _, v := range vectors {
		switch t {
		case dtype.F16:
			m.word(0x0e216800, "fcvtn v%d.4h, v%d.4s", v, v)
		case dtype.BF16:
			m.roundToBfloat(v, s)
		default:
		}
	}
}

// roundToBfloat takes the high half of x + 0x7fff + high&1. It adds nothing to a NaN, which could wrap around.
func (m *machine) roundToBfloat(x loops.Vector, s loops.Supply) {
	bias, isNumber := s.Take(), s.Take()
	defer s.Give(bias, isNumber)
	m.Apply(bias, loops.ShiftRight, x, loops.Immediate(16))
	m.Apply(bias, loops.And, bias, loops.Splat(s, 0x0000_0001_0000_0001))
	m.Apply(bias, loops.AddBits, bias, loops.Splat(s, 0x0000_7fff_0000_7fff))
	m.Apply(isNumber, loops.IsEqual, x, x)
	m.Apply(bias, loops.And, bias, isNumber)
	m.word(0x0e604000, "addhn v%d.4h, v%d.4s, v%d.4s", x, x, bias)
}

func (m *machine) Store(at loops.Address, from loops.Vector, bytes int) {
	switch bytes {
	case vectorBytes:
		m.MoveVector(at, from)
	case 2:
		m.emit("VST1 %s[0], %s", arranged(from, "H"), m.bare(at))
	default:
		m.emit("%s %s, %s", moves[bytes], floatName(from), m.address(at, bytes))
	}
}

// Stream is Store, as Arm cores notice a stream of stores by themselves.
func (m *machine) Stream(at loops.Address, from loops.Vector, bytes int) { m.Store(at, from, bytes) }
