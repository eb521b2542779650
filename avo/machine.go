package avo

import (
	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/cpu/loops"
)

// The widths of vectors, in bytes.
const (
	xmm = 16
	ymm = 32
	zmm = 64
)

// general leaves BP to the profiler.
var general = []reg.GPPhysical{
	reg.RAX, reg.RCX, reg.RDX, reg.RBX, reg.RSI, reg.RDI,
	reg.R8, reg.R9, reg.R10, reg.R11, reg.R12, reg.R13, reg.R14, reg.R15,
}

// machine is a loops.Machine for AVX2.
// In Go's assembly, and so in the calls of x, the destination comes last.
type machine struct {
	x        *build.Context
	function *ir.Function
	// declared holds the names of the file's data.
	declared map[string]bool

	float   dtype.Type
	bytes   int
	vectors []reg.VecPhysical
	ops     map[loops.VectorOp]instruction
}

func (m *machine) Registers() (int, int) { return len(general), len(m.vectors) }

func (m *machine) VectorBytes() int { return m.bytes }

func (m *machine) Local(bytes int) loops.Address {
	// The linker allows only a small frame without a check of the stack.
	const unchecked = 512
	at := m.x.AllocLocal(bytes)
	if m.function.LocalSize > unchecked {
		m.function.Attributes = 0
	}
	return loops.Address{Offset: at.Disp}
}

func (m *machine) Data(name string, words []uint64) loops.Address {
	if !m.declared[name] {
		m.declared[name] = true
		m.x.StaticGlobal(name)
		m.x.DataAttributes(attr.RODATA | attr.NOPTR)
		for _, word := range words {
			m.x.AppendDatum(operand.U64(word))
		}
	}
	return loops.Address{Data: name}
}

// op returns avo's form of an operand.
func (m *machine) op(o loops.Operand) operand.Op {
	switch o := o.(type) {
	case loops.Register:
		return general[o-1]
	case loops.Vector:
		return m.vectors[o-1]
	case loops.Immediate:
		if o < zmm {
			return operand.U8(o)
		}
		return operand.U32(o)
	default:
		return address(o.(loops.Address))
	}
}

func address(a loops.Address) operand.Mem {
	switch {
	case a.Data != "":
		return operand.NewDataAddr(operand.NewStaticSymbol(a.Data), a.Offset)
	case a.Base == 0:
		return operand.NewStackAddr(a.Offset)
	case a.Index == 0:
		return operand.Mem{Base: general[a.Base-1], Disp: a.Offset}
	}
	return operand.Mem{Base: general[a.Base-1], Index: general[a.Index-1], Scale: uint8(a.Scale), Disp: a.Offset}
}

func (m *machine) Comment(text string) { m.x.Comment(text) }

func (m *machine) Place(l loops.Label) { m.x.Label(string(l)) }

func (m *machine) Jump(to loops.Label) { m.x.JMP(operand.LabelRef(to)) }

func (m *machine) branch(c loops.Condition, to loops.Label) {
	jumps := [...]func(operand.Op){
		loops.Equal: m.x.JEQ, loops.NotEqual: m.x.JNE,
		loops.Less: m.x.JLT, loops.LessOrEqual: m.x.JLE,
		loops.Greater: m.x.JGT, loops.GreaterOrEqual: m.x.JGE,
	}
	jumps[c](operand.LabelRef(to))
}

func (m *machine) JumpIf(a loops.Operand, c loops.Condition, b loops.Operand, to loops.Label) {
	m.x.CMPQ(m.op(a), m.op(b))
	m.branch(c, to)
}

func (m *machine) JumpIfBits(at loops.Address, bits int, wanted bool, to loops.Label) {
	m.x.TESTB(operand.U8(bits), address(at))
	if wanted {
		m.branch(loops.NotEqual, to)
	} else {
		m.branch(loops.Equal, to)
	}
}

func (m *machine) JumpIfAny(mask loops.Vector, to loops.Label) {
	m.x.VTESTPS(m.op(mask), m.op(mask))
	m.branch(loops.NotEqual, to)
}

func (m *machine) CountDown(counter loops.Register, step int, to loops.Label) {
	m.Change(counter, loops.Minus, loops.Immediate(step))
	m.branch(loops.Greater, to)
}

func (m *machine) Return() {
	m.x.VZEROUPPER()
	m.x.RET()
}

func (m *machine) Mark() (rewind func()) {
	start := len(m.function.Nodes)
	return func() { m.function.Nodes = m.function.Nodes[:start] }
}

func (m *machine) Argument(to loops.Register) { m.x.MOVQ(operand.NewParamAddr("args", 0), m.op(to)) }

func (m *machine) Move(to, from loops.Operand) {
	source := m.op(from)
	number, isNumber := from.(loops.Immediate)
	if isNumber {
		source = operand.U32(number) // The instruction has no form for one byte.
	}
	m.x.MOVQ(source, m.op(to))
}

func (m *machine) Change(to loops.Register, op loops.IntegerOp, x loops.Operand) {
	switch op {
	case loops.Plus:
		m.x.ADDQ(m.op(x), m.op(to))
	case loops.Minus:
		m.x.SUBQ(m.op(x), m.op(to))
	case loops.Times:
		m.x.IMULQ(m.op(x), m.op(to))
	case loops.Masked:
		m.x.ANDQ(m.op(x), m.op(to))
	}
}

func (m *machine) MultiplyAdd(to loops.Register, factor, term loops.Operand) {
	m.Change(to, loops.Times, factor)
	m.Change(to, loops.Plus, term)
}

func (m *machine) Increment(r loops.Register) { m.x.INCQ(m.op(r)) }

func (m *machine) Negate(r loops.Register) { m.x.NEGQ(m.op(r)) }

func (m *machine) Scale(to loops.Register, from loops.Address, factor int) {
	m.x.IMUL3Q(operand.U32(factor), address(from), m.op(to))
}

func (m *machine) Locate(to loops.Register, at loops.Address) { m.x.LEAQ(address(at), m.op(to)) }

func (m *machine) LoadIndex(to loops.Register, at loops.Address, t dtype.Type) {
	if t == dtype.I32 {
		m.x.MOVL(address(at), general[to-1].As32())
	} else {
		m.Move(to, at)
	}
}

func (m *machine) Prefetch(at loops.Address, level int) {
	if level == 1 {
		m.x.PREFETCHT0(address(at))
	} else {
		m.x.PREFETCHT1(address(at))
	}
}
