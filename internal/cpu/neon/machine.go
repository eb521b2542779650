package neon

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/cpu/loops"
)

// general leaves out the platform's R18, Go's own from R27 on, and the machine's temporaries.
var general = [...]string{
	"R0", "R1", "R2", "R3", "R4", "R5", "R6", "R7", "R8", "R9", "R10", "R11", "R12", "R13", "R14", "R15",
	"R19", "R20", "R21", "R22", "R23", "R24",
}

// Arm computes only on registers. These take the operands that the loops leave in memory, and the sums in addresses.
var (
	integerTemporaries = [2]string{"R16", "R17"}
	addressTemporaries = [2]string{"R25", "R26"}
)

// The last two vector registers do so for vectors.
const vectorBytes, vectorRegisters = 16, 30

// machine is a loops.Machine. In Go's assembly the destination comes last, and in Arm's first.
type machine struct {
	file             *file
	symbol, argsType string
	float            dtype.Type
	frame            int
	code             []instruction

	// formed says what each of the addressTemporaries holds. The turns say which temporary was used last.
	formed                  [2]loops.Address
	addressTurn, vectorTurn int
}

// instruction is a line of code, or a label.
type instruction struct {
	text          string
	label, target loops.Label
	// vectors lists the registers of an instruction that a load may move ahead of.
	vectors []loops.Vector
	// transfer is set for a move of one whole vector, which a neighbour may join.
	transfer *transfer
}

// emit takes a line with %s for each operand.
func (m *machine) emit(line string, operands ...string) {
	for _, o := range operands {
		line = strings.Replace(line, "%s", o, 1)
	}
	m.code = append(m.code, instruction{text: line})
}

func (m *machine) Registers() (int, int) { return len(general), vectorRegisters }

func (m *machine) VectorBytes() int { return vectorBytes }

// Local starts above the saved link register, on a multiple of the size.
func (m *machine) Local(bytes int) loops.Address {
	const link = 8
	at := (link + m.frame + bytes - 1) / bytes * bytes
	m.frame = at + bytes - link
	return loops.Address{Offset: at}
}

func (m *machine) Data(name string, words []uint64) loops.Address {
	m.file.declare(name, words)
	return loops.Address{Data: name}
}

func name(r loops.Register) string { return general[r-1] }

// written returns the name of a register that is about to change.
func (m *machine) written(r loops.Register) string {
	for i, at := range m.formed {
		if at.Base == r || at.Index == r {
			m.formed[i] = loops.Address{}
		}
	}
	return name(r)
}

func immediate(n int) string { return fmt.Sprint("$", n) }

func shifted(r loops.Register, scale int) string {
	if scale == 1 {
		return name(r)
	}
	return fmt.Sprint(name(r), "<<", bits.TrailingZeros(uint(scale)))
}

// base returns a register that holds all of an address but its offset.
func (m *machine) base(at loops.Address) string {
	at.Offset = 0
	switch {
	case at.Data == "" && at.Base == 0:
		return "RSP"
	case at.Data == "" && at.Index == 0:
		return name(at.Base)
	}
	if known := slices.Index(m.formed[:], at); known >= 0 {
		m.addressTurn = known
		return addressTemporaries[known]
	}
	m.addressTurn = 1 - m.addressTurn
	m.formed[m.addressTurn] = at
	m.form(addressTemporaries[m.addressTurn], at)
	return addressTemporaries[m.addressTurn]
}

func (m *machine) form(to string, at loops.Address) {
	if at.Data != "" {
		m.emit("MOVD $%s<>(SB), %s", at.Data, to)
	} else {
		m.emit("ADD %s, %s, %s", shifted(at.Index, at.Scale), name(at.Base), to)
	}
}

func displaced(base string, offset int) string {
	if offset == 0 {
		return "(" + base + ")"
	}
	return fmt.Sprintf("%d(%s)", offset, base)
}

// address is for an access of the given bytes, by which an index may be scaled.
func (m *machine) address(at loops.Address, bytes int) string {
	if at.Index != 0 && at.Offset == 0 && bytes < vectorBytes && (at.Scale == 1 || at.Scale == bytes) {
		return "(" + name(at.Base) + ")(" + shifted(at.Index, at.Scale) + ")"
	}
	return displaced(m.base(at), at.Offset)
}

// bare is address for an instruction that takes no offset.
func (m *machine) bare(at loops.Address) string {
	base := m.base(at)
	if at.Offset != 0 {
		mnemonic := map[bool]string{true: "ADD", false: "SUB"}[at.Offset > 0]
		m.emit(mnemonic+" %s, %s, %s", immediate(max(at.Offset, -at.Offset)), base, integerTemporaries[0])
		base = integerTemporaries[0]
	}
	return displaced(base, 0)
}

// integer returns a register or an immediate. It loads an address into the given temporary.
func (m *machine) integer(o loops.Operand, temporary int) string {
	switch o := o.(type) {
	case loops.Register:
		return name(o)
	case loops.Immediate:
		return immediate(int(o))
	}
	m.emit("MOVD %s, %s", m.address(o.(loops.Address), 8), integerTemporaries[temporary])
	return integerTemporaries[temporary]
}

func (m *machine) Comment(text string) { m.emit("// %s", text) }

func (m *machine) Place(l loops.Label) {
	m.code = append(m.code, instruction{label: l})
	m.formed = [2]loops.Address{}
}

func (m *machine) branch(start string, to loops.Label) {
	m.code = append(m.code, instruction{text: start + " " + string(to), target: to})
}

func (m *machine) Jump(to loops.Label) { m.branch("B", to) }

var branches = [...]string{
	loops.Equal: "BEQ", loops.NotEqual: "BNE", loops.Less: "BLT", loops.LessOrEqual: "BLE",
	loops.Greater: "BGT", loops.GreaterOrEqual: "BGE",
}

func (m *machine) JumpIf(a loops.Operand, c loops.Condition, b loops.Operand, to loops.Label) {
	m.emit("CMP %s, %s", m.integer(b, 0), m.integer(a, 1))
	m.branch(branches[c], to)
}

func (m *machine) JumpIfBits(at loops.Address, bits int, wanted bool, to loops.Label) {
	m.emit("TST %s, %s", immediate(bits), m.integer(at, 0))
	if wanted {
		m.branch(branches[loops.NotEqual], to)
	} else {
		m.branch(branches[loops.Equal], to)
	}
}

func (m *machine) JumpIfAny(mask loops.Vector, to loops.Label) {
	m.word(0x6eb0a800, "umaxv s%d, v%d.4s", mask, mask)
	m.emit("FMOVS %s, %s", floatName(mask), integerTemporaries[0])
	m.branch("CBNZW "+integerTemporaries[0]+",", to)
}

func (m *machine) CountDown(counter loops.Register, step int, to loops.Label) {
	m.emit("SUBS %s, %s", immediate(step), m.written(counter))
	m.branch(branches[loops.Greater], to)
}

func (m *machine) Return() { m.emit("RET") }

func (m *machine) Mark() (rewind func()) {
	start := len(m.code)
	return func() {
		m.code = m.code[:start]
		m.formed = [2]loops.Address{}
	}
}

func (m *machine) Argument(to loops.Register) { m.emit("MOVD args+0(FP), %s", m.written(to)) }

func (m *machine) Move(to, from loops.Operand) {
	at, isLoad := from.(loops.Address)
	switch register, toRegister := to.(loops.Register); {
	case !toRegister:
		m.emit("MOVD %s, %s", m.integer(from, 0), m.address(to.(loops.Address), 8))
	case isLoad:
		m.emit("MOVD %s, %s", m.address(at, 8), m.written(register))
	default:
		m.emit("MOVD %s, %s", m.integer(from, 0), m.written(register))
	}
}

func (m *machine) Change(to loops.Register, op loops.IntegerOp, x loops.Operand) {
	mnemonic := [...]string{loops.Plus: "ADD", loops.Minus: "SUB", loops.Times: "MUL", loops.Masked: "AND"}[op]
	m.emit(mnemonic+" %s, %s", m.integer(x, 0), m.written(to))
}

func (m *machine) MultiplyAdd(to loops.Register, factor, term loops.Operand) {
	m.emit("MADD %s, %s, %s, %s", m.integer(factor, 0), m.integer(term, 1), name(to), m.written(to))
}

func (m *machine) Increment(r loops.Register) { m.Change(r, loops.Plus, loops.Immediate(1)) }

func (m *machine) Negate(r loops.Register) { m.emit("NEG %s, %s", name(r), m.written(r)) }

func (m *machine) Scale(to loops.Register, from loops.Address, factor int) {
	m.Move(to, loops.Immediate(factor))
	m.Change(to, loops.Times, from)
}

func (m *machine) Locate(to loops.Register, at loops.Address) {
	if at.Data == "" && at.Index == 0 {
		m.emit("ADD %s, %s, %s", immediate(at.Offset), m.base(at), m.written(to))
		return
	}
	m.form(m.written(to), at)
	if at.Offset != 0 {
		m.Change(to, loops.Plus, loops.Immediate(at.Offset))
	}
}

func (m *machine) LoadIndex(to loops.Register, at loops.Address, t dtype.Type) {
	if t == dtype.I32 {
		m.emit("MOVWU %s, %s", m.address(at, 4), m.written(to))
	} else {
		m.Move(to, at)
	}
}

// Prefetch rounds the offset down to what the instruction holds, which seldom changes the line.
func (m *machine) Prefetch(at loops.Address, level int) {
	operation := fmt.Sprintf("PLDL%dKEEP", level)
	if at.Offset < 0 {
		m.emit("PRFM %s, %s", m.bare(at), operation)
	} else {
		m.emit("PRFM %s, %s", displaced(m.base(at), at.Offset&^7), operation)
	}
}
