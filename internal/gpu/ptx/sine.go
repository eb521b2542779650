package ptx

import (
	"math"

	"github.com/edgewise/edgewise/internal/core/dtype"
)

// This file emits what abi.Sin computes, in float64 for both types.

const digitsName = "turns_per_radian"

// sine returns the sine of x plus so many quarter turns.
func (v *evaluator) sine(x operand, quarters int) operand {
	w := v.newEvaluator(f64)
	quadrant, r := w.reduceAngle(v.convert(x, v.class, f64))
	quadrant = v.add(quadrant, integer(quarters))
	hasBit := func(bit int) operand {
		return v.compute(predicate, "setp.ne.u32", v.compute(b32, "and.b32", quadrant, integer(bit)), "0")
	}

	// Taylor's series: sin r = r + r³ S(r²) and cos r = 1 + r² C(r²).
	const terms = 8
	var sines, cosines []operand
	coefficient := 1.0
	for n := 1; n <= terms; n++ {
		coefficient /= -float64(2 * n)
		cosines = append(cosines, w.constant(coefficient))
		coefficient /= float64(2*n + 1)
		sines = append(sines, w.constant(coefficient))
	}
	square := w.arithmetic("mul.rn", r, r)
	sin := w.arithmetic("fma.rn", w.arithmetic("mul.rn", r, square), w.polynomial(square, sines), r)
	cos := w.arithmetic("fma.rn", square, w.polynomial(square, cosines), w.constant(1))

	result := w.choose(hasBit(1), cos, sin)
	return v.convert(w.choose(hasBit(2), w.arithmetic("neg", result), result), f64, v.class)
}

// reduceAngle writes x as quadrant * π/2 + rest, but for whole turns. It uses Cody and Waite's method where it can.
func (v *evaluator) reduceAngle(x operand) (quadrant, rest operand) {
	const high, middle, low = 0x1.921fb544p0, 0x1.0b4611a6p-34, math.Pi/2 - 0x1.921fb544p0 - 0x1.0b4611a6p-34
	n := v.arithmetic("cvt.rni.f64", v.arithmetic("mul.rn", x, v.constant(2/math.Pi)))
	reduced := x
	for _, part := range []float64{high, middle, low} {
		reduced = v.arithmetic("fma.rn", n, v.constant(-part), reduced)
	}
	rest = v.copyOf(f64, reduced)
	quadrant = v.compute(b32, "cvt.rzi.s32.f64", n)

	// An infinity has left NaN in the rest.
	count := v.arithmetic("abs", n)
	isLarge := v.compare("ge", count, v.constant(0x1p20))
	isNearRoot := v.compare("le", v.arithmetic("abs", reduced), v.constant(0x1p-30))
	isHard := v.once(predicate, "or.pred", isLarge, v.both(isNearRoot, v.compare("gt", count, v.constant(0))))
	isFinite := v.compare("lt", count, v.constant(math.Inf(1)))
	isNegative := v.compare("lt", x, v.constant(0))
	size := v.arithmetic("abs", x)
	v.when(v.both(isHard, isFinite), func() {
		v.payneHanek(size, quadrant, rest)
		v.emitIf(isNegative, "neg.s32", quadrant, quadrant)
		v.emitIf(isNegative, "neg.f64", rest, rest)
	})
	return quadrant, rest
}

// payneHanek sets the quadrant and the rest of any finite x >= 1, in integer arithmetic.
func (b *builder) payneHanek(x, quadrant, rest operand) {
	const mantissaBits, bias = 52, 1023
	word := func(instruction string, sources ...operand) operand { return b.compute(b64, instruction, sources...) }
	// funnel is high<<shift | low>>(64-shift).
	funnel := func(high, low, shift operand) operand {
		return word("or.b64", word("shl.b64", high, shift), word("shr.u64", low, b.subtract("64", shift)))
	}
	bits := word("mov.b64", x)
	mantissa := word("or.b64", word("and.b64", bits, hexadecimal(1<<mantissaBits-1)), hexadecimal(1<<mantissaBits))
	exponent := b.compute(b32, "cvt.u32.u64", word("shr.u64", bits, integer(mantissaBits)))

	// The digits before these three words give whole turns, and those after them are negligible.
	b.readsDigits = true
	first, shift := b.divide(b.subtract(exponent, integer(bias+mantissaBits-64)), 64)
	table := b.advance(pointer{typ: dtype.I64, base: word("mov.u64", digitsName)}, first, 1)
	var words [4]operand
	for i := range words {
		words[i] = word("ld.const.u64", b.address(table.plus(i)))
	}
	var digits [3]operand
	for i := range digits {
		digits[i] = funnel(words[i], words[i+1], shift)
	}
	least := word("mul.hi.u64", mantissa, digits[2])
	low := word("mad.lo.u64", mantissa, digits[1], least)
	carry := word("selp.u64", "1", "0", b.compute(predicate, "setp.lt.u64", low, least))
	high := word("add.u64", word("mul.hi.u64", mantissa, digits[1]), word("mad.lo.u64", mantissa, digits[0], carry))

	// The top two bits count quarter turns. The others are a fraction of one, in two's complement.
	b.emit("cvt.u32.u64", quadrant, word("shr.u64", word("add.u64", high, hexadecimal(1<<61)), "62"))
	high = funnel(high, low, b.copyOf(b32, "2"))
	low = word("shl.b64", low, "2")
	sign := word("shr.s64", high, "63")
	high = word("xor.b64", high, sign)
	low = word("xor.b64", low, sign)

	const halfPi = 0xc90fdaa22168c235 // The point lies after the first bit.
	zeros := b.compute(b32, "clz.b64", high)
	product := b.compute(f64, "cvt.rn.f64.u64", word("mul.hi.u64", funnel(high, low, zeros), hexadecimal(halfPi)))
	scale := word("shl.b64", word("cvt.u64.u32", b.subtract(integer(bias-63), zeros)), integer(mantissaBits))
	b.emit("mul.rn.f64", rest, product, b.compute(f64, "mov.b64", scale))
	b.emitIf(b.compute(predicate, "setp.lt.s64", sign, "0"), "neg.f64", rest, rest)
}
