package ptx

import (
	"fmt"
	"math"
	"slices"

	"github.com/edgewise/edgewise/internal/core/dtype"
)

// vectorBytes is the most that one load or store moves for a thread.
const vectorBytes = 16

// space is a state space of PTX, as a load names it.
type space string

const (
	global space = ".global"
	// readOnly is global memory that no thread of the launch writes, so loads may move ahead of stores.
	readOnly     space = ".global.nc"
	sharedMemory space = ".shared"
)

// pointer is the address of an element.
type pointer struct {
	space space
	typ   dtype.Type
	base  operand
	// offset counts bytes.
	offset int
	// alignment is a number of elements that divides the address.
	alignment int
}

// anyAlignment suits the widest vector of the narrowest type.
const anyAlignment = vectorBytes / 2

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// plus moves on by a constant number of elements.
func (p pointer) plus(elements int) pointer {
	p.offset += elements * p.typ.Size()
	p.alignment = gcd(p.alignment, elements)
	return p
}

// advance moves on by index times stride elements.
func (b *builder) advance(p pointer, index operand, stride int) pointer {
	bytes := stride * p.typ.Size()
	switch {
	case stride == 0:
		return p
	case p.space == sharedMemory:
		p.base = b.compute(b32, "mad.lo.u32", index, integer(bytes), p.base)
	case bytes <= math.MaxInt32:
		p.base = b.compute(b64, "mad.wide.u32", index, integer(bytes), p.base)
	default:
		p.base = b.compute(b64, "mad.lo.u64", b.compute(b64, "cvt.u64.u32", index), integer(bytes), p.base)
	}
	p.alignment = gcd(p.alignment, stride)
	return p
}

// movable returns the same address in a register of its own, which moveOn may change by multiples of the stride.
func (b *builder) movable(p pointer, stride int) pointer {
	p.base = b.copyOf(p.class(), p.base)
	p.alignment = gcd(p.alignment, stride)
	return p
}

func (b *builder) moveOn(guard operand, p pointer, stride int) {
	instruction := "add.u64"
	if p.space == sharedMemory {
		instruction = "add.u32"
	}
	b.emitIf(guard, instruction, p.base, p.base, integer(stride*p.typ.Size()))
}

func (p pointer) class() class {
	if p.space == sharedMemory {
		return b32
	}
	return b64
}

func (b *builder) address(p pointer) operand {
	if p.offset > math.MaxInt32 {
		return "[" + b.compute(b64, "add.u64", p.base, integer(p.offset)) + "]"
	}
	return operand(fmt.Sprintf("[%s+%d]", p.base, p.offset))
}

// accessWidth returns how many of so many elements one instruction can move.
func (p pointer) accessWidth(stride, count int) int {
	if stride != 1 {
		return 1
	}
	return gcd(gcd(count, p.alignment), vectorBytes/p.typ.Size())
}

// memoryClass returns the registers of an access of so many elements. Pairs of 16-bit elements share a register.
func (p pointer) memoryClass(width int) (c class, registers int) {
	switch {
	case p.typ == dtype.I32:
		return b32, width
	case p.typ.Size() > 2:
		return floatClass(p.typ), width
	case width == 1:
		return b16, 1
	}
	return b32, width / 2
}

func accessSuffix(c class, registers int) string {
	if registers == 1 {
		return c.suffix()
	}
	return fmt.Sprintf(".v%d%s", registers, c.suffix())
}

// loadRaw returns the registers of one access.
func (b *builder) loadRaw(p pointer, width int) []operand {
	c, count := p.memoryClass(width)
	registers := b.newRegisters(c, count)
	b.emit("ld"+string(p.space)+accessSuffix(c, count), vector(registers), b.address(p))
	return registers
}

// load returns so many floats, a stride apart, in registers of the class.
func (b *builder) load(p pointer, stride, count int, to class) (elements []operand) {
	if stride == 0 && count > 1 {
		return slices.Repeat(b.load(p, 0, 1, to), count)
	}
	width := p.accessWidth(stride, count)
	for first := 0; first < count; first += width {
		registers := b.loadRaw(p.plus(first*stride), width)
		for _, x := range b.widen(p.typ, registers, width) {
			elements = append(elements, b.convert(x, floatClass(p.typ), to))
		}
	}
	return elements
}

// store writes floats of the class, a stride apart, and rounds them to the pointer's type.
func (b *builder) store(guard operand, p pointer, stride int, elements []operand, from class) {
	width := p.accessWidth(stride, len(elements))
	for first := 0; first < len(elements); first += width {
		var converted []operand
		for _, x := range elements[first : first+width] {
			converted = append(converted, b.convert(x, from, floatClass(p.typ)))
		}
		registers := b.narrow(p.typ, converted)
		instruction := "st" + string(p.space) + accessSuffix(p.memoryClass(width))
		b.emitIf(guard, instruction, b.address(p.plus(first*stride)), vector(registers))
	}
}

func (b *builder) convert(x operand, from, to class) operand {
	switch {
	case from == to:
		return x
	case to == f64:
		return b.compute(f64, "cvt.f64.f32", x)
	}
	return b.compute(f32, "cvt.rn.f32.f64", x)
}

// widen turns the registers of an access into a float for each of its elements.
func (b *builder) widen(t dtype.Type, registers []operand, width int) (elements []operand) {
	if t.Size() > 2 {
		return registers
	}
	halves := registers
	if width > 1 {
		halves = b.newRegisters(b16, width)
		for i, pair := range registers {
			b.emit("mov.b32", vector(halves[2*i:2*i+2]), pair)
		}
	}
	for _, half := range halves {
		if t == dtype.F16 {
			elements = append(elements, b.compute(f32, "cvt.f32.f16", half))
			continue
		}
		// A bfloat16 is the upper half of a float32.
		word := b.compute(b32, "shl.b32", b.compute(b32, "cvt.u32.u16", half), "16")
		elements = append(elements, b.compute(f32, "mov.b32", word))
	}
	return elements
}

// narrow is the reverse of widen. It rounds to nearest even.
func (b *builder) narrow(t dtype.Type, elements []operand) (registers []operand) {
	if t.Size() > 2 {
		return elements
	}
	var halves []operand
	for _, x := range elements {
		halves = append(halves, b.compute(b16, "cvt.rn."+t.String()+".f32", x))
	}
	if len(halves) == 1 {
		return halves
	}
	for pair := range slices.Chunk(halves, 2) {
		registers = append(registers, b.compute(b32, "mov.b32", vector(pair)))
	}
	return registers
}
