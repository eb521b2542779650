package sim

import "math/bits"

func (set instructionSet) defineIntegers() {
	defineArithmetic[int16](set, s16)
	defineArithmetic[int32](set, s32)
	defineArithmetic[int64](set, s64)
	defineArithmetic[uint16](set, u16)
	defineArithmetic[uint32](set, u32)
	defineArithmetic[uint64](set, u64)

	defineWide[int16](set, s16, s32)
	defineWide[int32](set, s32, s64)
	defineWide[uint16](set, u16, u32)
	defineWide[uint32](set, u32, u64)
	set.define("mul.hi.u64", map2(highProduct), u64, u64, u64)
	set.define("mul.hi.s64", map2(signedHighProduct), s64, s64, s64)

	defineLogic[uint16](set, b16)
	defineLogic[uint32](set, b32)
	defineLogic[uint64](set, b64)
	set.define("clz.b32", map1(func(a uint32) uint32 { return uint32(bits.LeadingZeros32(a)) }), u32, b32)
	set.define("clz.b64", map1(func(a uint64) uint32 { return uint32(bits.LeadingZeros64(a)) }), u32, b64)
	set.define("popc.b32", map1(func(a uint32) uint32 { return uint32(bits.OnesCount32(a)) }), u32, b32)
	set.define("popc.b64", map1(func(a uint64) uint32 { return uint32(bits.OnesCount64(a)) }), u32, b64)
	set.define("bfi.b32", insertField, b32, b32, b32, u32, u32)
	set.define("bfi.b64", insertField, b64, b64, b64, u32, u32)
}

func defineArithmetic[T integer](set instructionSet, t dataType) {
	set.define("add"+t.name, map2(func(a, b T) T { return a + b }), t, t, t)
	set.define("sub"+t.name, map2(func(a, b T) T { return a - b }), t, t, t)
	set.define("mul.lo"+t.name, map2(func(a, b T) T { return a * b }), t, t, t)
	set.define("mad.lo"+t.name, map3(func(a, b, c T) T { return a*b + c }), t, t, t, t)
	set.define("div"+t.name, map2(quotient[T]), t, t, t)
	set.define("rem"+t.name, map2(remainder[T]), t, t, t)
	set.define("min"+t.name, map2(func(a, b T) T { return min(a, b) }), t, t, t)
	set.define("max"+t.name, map2(func(a, b T) T { return max(a, b) }), t, t, t)
	// PTX clamps a shift's count to the width, which gives the same result as Go's shifts.
	set.define("shr"+t.name, map2(func(a T, count uint32) T { return a >> count }), t, t, u32)
	if t.kind == signedKind {
		set.define("neg"+t.name, map1(func(a T) T { return -a }), t, t)
		set.define("abs"+t.name, map1(func(a T) T { return max(a, -a) }), t, t)
	}
}

// defineWide adds the products of a type whose full product fits 64 bits.
func defineWide[T integer](set instructionSet, t, wide dataType) {
	set.define("mul.wide"+t.name, map2(func(a, b T) uint64 { return uint64(a) * uint64(b) }), wide, t, t)
	set.define("mul.hi"+t.name, map2(func(a, b T) uint64 { return uint64(a) * uint64(b) >> t.bits }), t, t, t)
	multiplyAdd := func(a T, b, c uint64) uint64 { return uint64(a)*uint64(T(b)) + c }
	set.define("mad.wide"+t.name, map3(multiplyAdd), wide, t, t, wide)
}

func defineLogic[T integer](set instructionSet, t dataType) {
	set.define("and"+t.name, map2(func(a, b T) T { return a & b }), t, t, t)
	set.define("or"+t.name, map2(func(a, b T) T { return a | b }), t, t, t)
	set.define("xor"+t.name, map2(func(a, b T) T { return a ^ b }), t, t, t)
	set.define("not"+t.name, map1(func(a T) T { return ^a }), t, t)
	set.define("shl"+t.name, map2(func(a T, count uint32) T { return a << count }), t, t, u32)
	set.define("shr"+t.name, map2(func(a T, count uint32) T { return a >> count }), t, t, u32)
}

// quotient sets all bits when it divides by zero. PTX leaves the value unspecified, but does not fault.
func quotient[T integer](a, b T) T {
	if b == 0 {
		return ^T(0)
	}
	return a / b
}

// remainder treats a zero divisor as quotient does.
func remainder[T integer](a, b T) T {
	if b == 0 {
		return ^T(0)
	}
	return a % b
}

func highProduct(a, b uint64) uint64 {
	high, _ := bits.Mul64(a, b)
	return high
}

// signedHighProduct corrects the unsigned product, in which a negative factor counts as 2^64 too much.
func signedHighProduct(a, b int64) int64 {
	return int64(highProduct(uint64(a), uint64(b))) - (a>>63)&b - (b>>63)&a
}

// insertField executes "bfi result, field, base, position, length".
func insertField(w *warp, in *instruction, active uint32) *failure {
	result := w.operand(in, 0)
	field := w.operand(in, 1)
	base := w.operand(in, 2)
	position, length := w.operand(in, 3), w.operand(in, 4)
	for ; active != 0; active &= active - 1 {
		lane := firstLane(active)
		shift := uint8(position[lane])
		mask := (uint64(1)<<uint8(length[lane]) - 1) << shift
		result[lane] = base[lane]&^mask | field[lane]<<shift&mask
	}
	return nil
}
