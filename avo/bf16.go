package avo

import (
	"encoding/binary"
	"fmt"

	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/operand"

	"github.com/edgewise/edgewise/internal/cpu/loops"
)

// Go's assembler lacks the instructions of AVX512_BF16. They are bytes, with their name in Intel's syntax as a comment.

// The opcodes of both follow the prefixes F3 0F 38.
const (
	opcodeVDPBF16PS     = 0x52
	opcodeVCVTNEPS2BF16 = 0x72
)

func (w wide) AddPairProducts(sum, a, b loops.Vector) {
	comment := fmt.Sprintf("vdpbf16ps zmm%d, zmm%d, zmm%d", w.number(sum), w.number(a), w.number(b))
	w.raw(evex(opcodeVDPBF16PS, w.number(sum), w.number(a), w.number(b)), comment)
}

func (w wide) RoundToBF16(v loops.Vector) {
	n := w.number(v)
	w.raw(evex(opcodeVCVTNEPS2BF16, n, 0, n), fmt.Sprintf("vcvtneps2bf16 ymm%d, zmm%d", n, n))
}

func (w wide) number(v loops.Vector) byte { return byte(w.vectors[v-1].PhysicalIndex()) }

// evex encodes an instruction on three registers of 512 bits, without a mask. An unused first source is 0.
// The prefix holds the high bits of each register's number, and all bits of the first source's, inverted.
func evex(opcode, to, first, second byte) [6]byte {
	const escape, map0F38, prefixF3, length512, betweenRegisters = 0x62, 0b010, 0b110, 0b10 << 5, 0b11 << 6
	inverted := func(register byte, bit int) byte { return ^register >> bit & 1 }
	return [...]byte{
		escape,
		inverted(to, 3)<<7 | inverted(second, 4)<<6 | inverted(second, 3)<<5 | inverted(to, 4)<<4 | map0F38,
		^first&0xf<<3 | prefixF3,
		length512 | inverted(first, 4)<<3,
		opcode,
		betweenRegisters | to&7<<3 | second&7,
	}
}

// text is an operand that is printed as it is.
type text string

func (t text) Asm() string { return string(t) }

func (w wide) raw(code [6]byte, comment string) {
	order := binary.LittleEndian
	line := fmt.Sprintf("$0x%08x; WORD $0x%04x // %s", order.Uint32(code[:]), order.Uint16(code[4:]), comment)
	w.x.Instruction(&ir.Instruction{Opcode: "LONG", Operands: []operand.Op{text(line)}})
}
