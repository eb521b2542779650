package ptx

import (
	"math"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/exec"
)

// This file has the two kernels that work on integers. Their first parameter counts the elements, and each thread
// takes one element.

func forEachElement(entry string, parameters int, body func(b *builder, element operand)) Module {
	const threads, blocks = 256, 4
	b := new(builder)
	thread := b.compute(b64, "cvt.u64.u32", b.copyOf(b32, "%tid.x"))
	element := b.compute(b64, "mad.wide.u32", b.copyOf(b32, "%ctaid.x"), integer(threads), thread)
	b.when(b.compute(predicate, "setp.lt.u64", element, b.wideParameter(0)), func() { body(b, element) })
	return b.module(entry, parameters, threads, 0, blocks)
}

func (b *builder) elementOf(parameter int, element operand, t dtype.Type) operand {
	return "[" + b.compute(b64, "mad.lo.u64", element, integer(t.Size()), b.addressParameter(parameter)) + "]"
}

// EdgeCode returns the bits of the float that stands for an edge in a sweep, which computes only with floats.
// The codes ascend with the edges' numbers, and 0 stands for no edge.
func EdgeCode(edge int) uint32 { return uint32(edge + 1) }

// MostCodedEdges keeps the codes below the bits of a float32's infinity.
const MostCodedEdges = 0x7f800000 - 1

// DecodeEdges turns codes of the type into the edges' numbers, or -1. Its parameters are count, numbers and codes.
func DecodeEdges(t dtype.Type) Module {
	return forEachElement("decode_edges_"+t.String(), 3, func(b *builder, element operand) {
		// The code is in the low word of either type.
		code := b.compute(b64, "cvt.u64.u32", b.compute(b32, "ld.global.nc.u32", b.elementOf(2, element, t)))
		b.emit("st.global.u64", b.elementOf(1, element, dtype.I64), b.compute(b64, "sub.s64", code, "1"))
	})
}

// DropoutMask writes the factors of exec.DropoutMask. Its parameters are count, factors and the seed.
func DropoutMask(t dtype.Type, heads int, rate float64) Module {
	return forEachElement("dropout_mask_"+t.String(), 3, func(b *builder, element operand) {
		word := func(instruction string, sources ...operand) operand { return b.compute(b64, instruction, sources...) }
		xorShift := func(x operand, bits int) operand { return word("xor.b64", x, word("shr.u64", x, integer(bits))) }
		mix := func(x operand) operand {
			x = word("mul.lo.u64", xorShift(x, 30), hexadecimal(exec.SplitMixFirstFactor))
			x = word("mul.lo.u64", xorShift(x, 27), hexadecimal(exec.SplitMixSecondFactor))
			return xorShift(x, 31)
		}

		// Each draw of 64 bits serves two heads.
		edge := word("div.u64", element, integer(heads))
		head := word("sub.u64", element, word("mul.lo.u64", edge, integer(heads)))
		counter := word("mad.lo.u64", edge, integer((heads+1)/2), word("add.u64", word("shr.u64", head, "1"), "1"))
		draws := mix(word("mad.lo.u64", counter, hexadecimal(exec.SplitMixIncrement), mix(b.wideParameter(2))))
		shift := b.multiply(b.compute(b32, "cvt.u32.u64", word("and.b64", head, "1")), 32)
		draw := word("and.b64", word("shr.u64", draws, shift), hexadecimal(math.MaxUint32))

		threshold, gain := exec.DropoutRule(rate)
		isKept := b.compute(predicate, "setp.ge.u64", draw, hexadecimal(threshold))
		c := floatClass(t)
		factor := b.compute(c, "selp"+c.suffix(), floatConstant(c, gain), floatConstant(c, 0), isKept)
		b.emit("st.global"+c.suffix(), b.elementOf(1, element, t), factor)
	})
}
