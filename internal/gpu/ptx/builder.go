package ptx

import (
	"fmt"
	"math"
	"math/bits"
	"strconv"
	"strings"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
)

// operand is a register, a constant, a label or an address, as PTX writes it.
type operand string

// class is a kind of register.
type class uint8

const (
	predicate class = iota
	b16
	b32
	b64
	f32
	f64
	numClasses
)

var classes = [numClasses]struct{ prefix, suffix string }{
	predicate: {"%p", ".pred"},
	b16:       {"%h", ".b16"},
	b32:       {"%r", ".b32"},
	b64:       {"%d", ".b64"},
	f32:       {"%f", ".f32"},
	f64:       {"%g", ".f64"},
}

func (c class) suffix() string { return classes[c].suffix }

// floatClass returns the registers in which a type is computed.
func floatClass(t dtype.Type) class {
	if t == dtype.F64 {
		return f64
	}
	return f32
}

// always is the guard of an instruction without a condition.
const always operand = ""

// builder collects the instructions of one kernel. The driver allots the real registers.
type builder struct {
	body      strings.Builder
	registers [numClasses]int
	labels    int
	// readsDigits is true if a sine needs the digits of 1/(2π).
	readsDigits bool
}

func integer(n int) operand { return operand(strconv.Itoa(n)) }

func hexadecimal(n uint64) operand { return operand(fmt.Sprintf("0x%x", n)) }

func floatConstant(c class, value float64) operand {
	if c == f64 {
		return operand(fmt.Sprintf("0d%016X", math.Float64bits(value)))
	}
	return operand(fmt.Sprintf("0f%08X", math.Float32bits(float32(value))))
}

// vector is the operand of a load or a store of several registers.
func vector(registers []operand) operand {
	if len(registers) == 1 {
		return registers[0]
	}
	return "{" + join(registers) + "}"
}

func join(operands []operand) operand {
	words := make([]string, len(operands))
	for i, o := range operands {
		words[i] = string(o)
	}
	return operand(strings.Join(words, ", "))
}

func (b *builder) register(c class) operand {
	b.registers[c]++
	return operand(classes[c].prefix + strconv.Itoa(b.registers[c]-1))
}

func (b *builder) newRegisters(c class, count int) []operand {
	registers := make([]operand, count)
	for i := range registers {
		registers[i] = b.register(c)
	}
	return registers
}

func (b *builder) comment(text string) { b.body.WriteString("\n\t// " + text + "\n") }

func (b *builder) emit(instruction string, operands ...operand) {
	b.emitIf(always, instruction, operands...)
}

func (b *builder) emitIf(guard operand, instruction string, operands ...operand) {
	b.body.WriteByte('\t')
	if guard != always {
		b.body.WriteString("@" + string(guard) + " ")
	}
	b.body.WriteString(instruction)
	if len(operands) > 0 {
		b.body.WriteString(" " + string(join(operands)))
	}
	b.body.WriteString(";\n")
}

// compute emits an instruction whose result goes to a new register.
func (b *builder) compute(c class, instruction string, sources ...operand) operand {
	result := b.register(c)
	b.emit(instruction, append([]operand{result}, sources...)...)
	return result
}

func (b *builder) copyOf(c class, source operand) operand {
	return b.compute(c, "mov"+c.suffix(), source)
}

func (b *builder) float(c class, value float64) operand { return b.copyOf(c, floatConstant(c, value)) }

// floats returns so many registers that each start with the value.
func (b *builder) floats(c class, value float64, count int) []operand {
	registers := make([]operand, count)
	for i := range registers {
		registers[i] = b.float(c, value)
	}
	return registers
}

// The following work on unsigned integers of 32 bits.

func (b *builder) add(x, y operand) operand {
	if y == "0" {
		return x
	}
	return b.compute(b32, "add.u32", x, y)
}

func (b *builder) subtract(x, y operand) operand { return b.compute(b32, "sub.u32", x, y) }
func (b *builder) minimum(x, y operand) operand  { return b.compute(b32, "min.u32", x, y) }
func (b *builder) less(x, y operand) operand     { return b.compute(predicate, "setp.lt.u32", x, y) }

func (b *builder) multiply(x operand, n int) operand {
	if n == 1 {
		return x
	}
	return b.compute(b32, "mul.lo.u32", x, integer(n))
}

// divide returns the quotient and the remainder.
func (b *builder) divide(x operand, n int) (quotient, remainder operand) {
	switch {
	case n == 1:
		return x, b.copyOf(b32, "0")
	case n&(n-1) == 0:
		quotient = b.compute(b32, "shr.u32", x, integer(bits.TrailingZeros(uint(n))))
	default:
		quotient = b.compute(b32, "div.u32", x, integer(n))
	}
	return quotient, b.subtract(x, b.multiply(quotient, n))
}

// both is the conjunction of two guards.
func (b *builder) both(p, q operand) operand {
	switch {
	case p == always:
		return q
	case q == always:
		return p
	}
	return b.compute(predicate, "and.pred", p, q)
}

func not(p operand) operand { return "!" + p }

func (b *builder) newLabel() operand {
	b.labels++
	return operand("L" + strconv.Itoa(b.labels))
}

func (b *builder) mark(label operand) { b.body.WriteString(string(label) + ":\n") }

// unless emits code that the threads skip for which the predicate holds.
func (b *builder) unless(p operand, body func()) {
	end := b.newLabel()
	b.emitIf(p, "bra", end)
	body()
	b.mark(end)
}

func (b *builder) when(p operand, body func()) { b.unless(not(p), body) }

// while emits a loop. The stages unroll their loops themselves, so the driver must not do it again.
func (b *builder) while(condition func() operand, body func()) {
	start := b.newLabel()
	b.mark(start)
	b.emit(`.pragma "nounroll"`)
	b.when(condition(), func() {
		body()
		b.emit("bra", start)
	})
}

// forRange is the loop: for i := first; i < end; i += step.
func (b *builder) forRange(first, end, step operand, body func(i operand)) {
	i := b.copyOf(b32, first)
	b.while(func() operand { return b.less(i, end) }, func() {
		body(i)
		b.emit("add.u32", i, i, step)
	})
}

func parameterName(number int) operand { return operand("p" + strconv.Itoa(number)) }

func (b *builder) wideParameter(number int) operand {
	return b.compute(b64, "ld.param.u64", "["+parameterName(number)+"]")
}

func (b *builder) countParameter(number int) operand {
	return b.compute(b32, "cvt.u32.u64", b.wideParameter(number))
}

func (b *builder) addressParameter(number int) operand {
	return b.compute(b64, "cvta.to.global.u64", b.wideParameter(number))
}

// Module is the text of one kernel, with what a launch needs to know of it.
type Module struct {
	Text, Entry string
	Threads     int
	SharedBytes int
}

// The oldest devices that convert to bfloat16 are those of sm_80.
const header = ".version 7.1\n.target sm_80\n.address_size 64\n\n"

// module puts the declarations before the instructions. All parameters have 64 bits.
// So many blocks are to share a multiprocessor.
func (b *builder) module(entry string, parameters, threads, sharedBytes, blocks int) Module {
	var text strings.Builder
	text.WriteString(header)
	if sharedBytes > 0 {
		text.WriteString(".extern .shared .align 16 .b8 scratch[];\n")
	}
	if b.readsDigits {
		var words []operand
		for _, word := range abi.TurnsPerRadian {
			words = append(words, hexadecimal(word))
		}
		fmt.Fprintf(&text, ".const .align 8 .b64 %s[%d] = {%s};\n", digitsName, len(words), join(words))
	}

	declarations := make([]operand, parameters)
	for i := range declarations {
		declarations[i] = ".param .u64 " + parameterName(i)
	}
	fmt.Fprintf(&text, ".visible .entry %s(%s)\n", entry, join(declarations))
	// Without a number of blocks to aim for, the driver spills registers and puts off loads to fit as many as it can.
	fmt.Fprintf(&text, ".maxntid %d, 1, 1\n.minnctapersm %d\n{\n", threads, blocks)
	for c, count := range b.registers {
		if count > 0 {
			fmt.Fprintf(&text, "\t.reg %s %s<%d>;\n", classes[c].suffix, classes[c].prefix, count)
		}
	}
	text.WriteString(b.body.String())
	text.WriteString("\tret;\n}\n")
	return Module{Text: text.String(), Entry: entry, Threads: threads, SharedBytes: sharedBytes}
}
