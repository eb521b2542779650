package neon

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/cpu/loops"
)

// encoding is an instruction on four singles. Setting the bit doubles makes it one on two doubles.
type encoding struct {
	mnemonic string
	bits     uint32
}

const doubles = 1 << 22

var (
	encodings = map[loops.VectorOp]encoding{
		loops.Add: {"fadd", 0x4e20d400}, loops.Sub: {"fsub", 0x4ea0d400},
		loops.Mul: {"fmul", 0x6e20dc00}, loops.Div: {"fdiv", 0x6e20fc00},
		loops.Max: {"fmax", 0x4e20f400}, loops.Min: {"fmin", 0x4ea0f400},
		loops.IsEqual: {"fcmeq", 0x4e20e400},
	}
	isGreater, isAtLeast = encoding{"fcmgt", 0x6ea0e400}, encoding{"fcmge", 0x6e20e400}
	addPairs, squareRoot = encoding{"faddp", 0x6e20d400}, encoding{"fsqrt", 0x6ea1f800}
)

// Go's assembler has these, for lanes and for plain bits.
var (
	onLanes = map[loops.VectorOp]string{
		loops.AddProduct: "VFMLA", loops.SubProduct: "VFMLS",
		loops.AddBits: "VADD", loops.SubBits: "VSUB", loops.SameBits: "VCMEQ",
	}
	onBits = map[loops.VectorOp]string{loops.And: "VAND", loops.Or: "VORR", loops.Xor: "VEOR"}
	shifts = map[loops.VectorOp]string{loops.ShiftLeft: "VSHL", loops.ShiftRight: "VUSHR"}
)

// lanes is Go's name of the arrangement.
func (m *machine) lanes() string {
	if m.float == dtype.F64 {
		return "D2"
	}
	return "S4"
}

func arranged(v loops.Vector, arrangement string) string {
	return fmt.Sprint("V", v-1, ".", arrangement)
}

// native emits an instruction that Go has. Like word, it takes the destination first.
func (m *machine) native(mnemonic, arrangement string, vectors ...loops.Vector) {
	var operands []string
	for _, v := range slices.Backward(vectors) {
		operands = append(operands, arranged(v, arrangement))
	}
	m.code = append(m.code, instruction{text: mnemonic + " " + strings.Join(operands, ", "), vectors: vectors})
}

// word encodes up to three registers, in the fields where nearly all instructions have them.
func (m *machine) word(bits uint32, comment string, vectors ...loops.Vector) {
	for i, v := range vectors {
		bits |= uint32(v-1) << [...]int{0, 5, 16}[i]
		comment = strings.Replace(comment, "%d", fmt.Sprint(v-1), 1)
	}
	m.code = append(m.code, instruction{text: fmt.Sprintf("WORD $0x%08x // %s", bits, comment), vectors: vectors})
}

func (m *machine) encode(e encoding, vectors ...loops.Vector) {
	operand := "v%d.4s"
	if m.float == dtype.F64 {
		operand = "v%d.2d"
		e.bits |= doubles
	}
	m.word(e.bits, e.mnemonic+" "+strings.Join(slices.Repeat([]string{operand}, len(vectors)), ", "), vectors...)
}

func (m *machine) Apply(to loops.Vector, op loops.VectorOp, a loops.Vector, operand loops.Operand) {
	if count, isShift := operand.(loops.Immediate); isShift {
		m.emit("%s %s, %s, %s", shifts[op], immediate(int(count)), arranged(a, m.lanes()), arranged(to, m.lanes()))
		return
	}
	if op == loops.Horner { // The instruction can only add to its destination.
		sum := m.temporary()
		m.MoveVector(sum, operand)
		m.Apply(sum, loops.AddProduct, to, a)
		m.Copy(to, sum)
		return
	}
	switch b := m.vector(operand); {
	case onLanes[op] != "":
		m.native(onLanes[op], m.lanes(), to, a, b)
	case onBits[op] != "":
		m.native(onBits[op], "B16", to, a, b)
	case op == loops.AddScaled && m.float == dtype.F64:
		m.word(0x4fc01000, "fmla v%d.2d, v%d.2d, v%d.d[0]", to, b, a)
	case op == loops.AddScaled:
		m.word(0x4f801000, "fmla v%d.4s, v%d.4s, v%d.s[0]", to, b, a)
	case op == loops.AndNot:
		m.word(0x4e601c00, "bic v%d.16b, v%d.16b, v%d.16b", to, b, a)
	case op == loops.IsLess:
		m.encode(isGreater, to, b, a)
	case op == loops.Exceeds:
		m.encode(isAtLeast, to, b, a)
		m.word(0x6e205800, "mvn v%d.16b, v%d.16b", to, to)
	default:
		m.encode(encodings[op], to, a, b)
	}
}

func (m *machine) Sqrt(to loops.Vector, x loops.Operand) { m.encode(squareRoot, to, m.vector(x)) }

func (m *machine) Floor(to, x loops.Vector) { m.encode(encoding{"frintm", 0x4e219800}, to, x) }

// Extreme keeps a where it is no worse, since the instruction would put -0 below +0.
func (m *machine) Extreme(to loops.Vector, op loops.VectorOp, first loops.Operand, b, _ loops.Vector, _ loops.Supply) {
	a := m.vector(first)
	keeps := m.temporary()
	if op == loops.Max {
		m.encode(isAtLeast, keeps, a, b)
	} else {
		m.encode(isAtLeast, keeps, b, a)
	}
	extreme := to
	if to == a {
		extreme = m.temporary()
	}
	m.encode(encodings[op], extreme, a, b)
	m.Select(to, keeps, a, extreme)
}

func (m *machine) Select(to, mask loops.Vector, chosen loops.Operand, no loops.Vector) {
	switch yes := m.vector(chosen); to {
	case no:
		m.native("VBIT", "B16", to, yes, mask)
	case yes:
		m.native("VBIF", "B16", to, no, mask)
	default:
		m.Copy(to, mask)
		m.native("VBSL", "B16", to, yes, no)
	}
}

func (m *machine) SumLanes(x loops.Vector, _ loops.Supply) {
	m.encode(addPairs, x, x, x)
	if m.float == dtype.F32 {
		m.encode(addPairs, x, x, x)
	}
}

// SumFour is only for singles, of which a vector has four.
func (m *machine) SumFour(v [4]loops.Vector, _ loops.Supply) {
	m.encode(addPairs, v[0], v[0], v[1])
	m.encode(addPairs, v[2], v[2], v[3])
	m.encode(addPairs, v[0], v[0], v[2])
}

func (m *machine) Interleave(low, high, a, b loops.Vector) {
	m.native("VZIP2", m.lanes(), high, a, b)
	m.native("VZIP1", m.lanes(), low, a, b)
}

func (m *machine) LoadRows(to loops.Vector, rows ...loops.Address) { m.MoveVector(to, rows[0]) }
