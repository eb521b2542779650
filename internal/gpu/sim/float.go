package sim

import "math"

// Arithmetic gives these NaNs, so that no result depends on how the host propagates payloads.
const (
	canonicalNaN16 = 0x7fff
	canonicalNaN32 = 0x7fff_ffff
	canonicalNaN64 = 0xfff8_0000_0000_0000
)

func single(bits uint32) float32 { return math.Float32frombits(bits) }
func double(bits uint64) float64 { return math.Float64frombits(bits) }

func singleBits(x float32) uint32 {
	if math.IsNaN(float64(x)) {
		return canonicalNaN32
	}
	return math.Float32bits(x)
}

func doubleBits(x float64) uint64 {
	if math.IsNaN(x) {
		return canonicalNaN64
	}
	return math.Float64bits(x)
}

// defineFloats gives each operation a function of its own, which leaves the Go compiler nothing to fuse.
func (set instructionSet) defineFloats() {
	for opcode, f := range map[string]func(a, b uint32) uint32{
		"add.rn.f32":  func(a, b uint32) uint32 { return singleBits(single(a) + single(b)) },
		"sub.rn.f32":  func(a, b uint32) uint32 { return singleBits(single(a) - single(b)) },
		"mul.rn.f32":  func(a, b uint32) uint32 { return singleBits(single(a) * single(b)) },
		"div.rn.f32":  func(a, b uint32) uint32 { return singleBits(single(a) / single(b)) },
		"min.f32":     func(a, b uint32) uint32 { return singleBits(minNumber(single(a), single(b))) },
		"max.f32":     func(a, b uint32) uint32 { return singleBits(maxNumber(single(a), single(b))) },
		"min.NaN.f32": func(a, b uint32) uint32 { return singleBits(min(single(a), single(b))) },
		"max.NaN.f32": func(a, b uint32) uint32 { return singleBits(max(single(a), single(b))) },
	} {
		set.define(opcode, map2(f), f32, f32, f32)
	}
	set["min.NaN.f32"].target = 80
	set["max.NaN.f32"].target = 80

	for opcode, f := range map[string]func(a, b uint64) uint64{
		"add.rn.f64": func(a, b uint64) uint64 { return doubleBits(double(a) + double(b)) },
		"sub.rn.f64": func(a, b uint64) uint64 { return doubleBits(double(a) - double(b)) },
		"mul.rn.f64": func(a, b uint64) uint64 { return doubleBits(double(a) * double(b)) },
		"div.rn.f64": func(a, b uint64) uint64 { return doubleBits(double(a) / double(b)) },
		"min.f64":    func(a, b uint64) uint64 { return doubleBits(minNumber(double(a), double(b))) },
		"max.f64":    func(a, b uint64) uint64 { return doubleBits(maxNumber(double(a), double(b))) },
	} {
		set.define(opcode, map2(f), f64, f64, f64)
	}

	set.define("rcp.rn.f32", map1(func(a uint32) uint32 { return singleBits(1 / single(a)) }), f32, f32)
	set.define("rcp.rn.f64", map1(func(a uint64) uint64 { return doubleBits(1 / double(a)) }), f64, f64)
	set.define("sqrt.rn.f32", map1(sqrt32), f32, f32)
	set.define("sqrt.rn.f64", map1(func(a uint64) uint64 { return doubleBits(math.Sqrt(double(a))) }), f64, f64)
	set.define("fma.rn.f32", map3(fma32), f32, f32, f32, f32)
	set.define("fma.rn.f64", map3(fma64), f64, f64, f64, f64)

	for _, t := range []dataType{f32, f64} {
		sign := uint64(1) << (t.bits - 1)
		set.define("neg"+t.name, map1(func(a uint64) uint64 { return a ^ sign }), t, t)
		set.define("abs"+t.name, map1(func(a uint64) uint64 { return a &^ sign }), t, t)
		// PTX takes the sign from the first source, where C takes it from the second.
		set.define("copysign"+t.name, map2(func(a, b uint64) uint64 { return a&sign | b&^sign }), t, t, t)
	}
}

// minNumber ignores a NaN unless both values are NaNs. Like Go's min, it orders -0 before +0.
func minNumber[F float32 | float64](a, b F) F {
	switch {
	case math.IsNaN(float64(a)):
		return b
	case math.IsNaN(float64(b)):
		return a
	}
	return min(a, b)
}

func maxNumber[F float32 | float64](a, b F) F {
	return -minNumber(-a, -b)
}

// sqrt32 may round twice, because a float64 has more than twice the digits of a float32.
func sqrt32(a uint32) uint32 {
	return singleBits(float32(math.Sqrt(float64(single(a)))))
}

func fma64(a, b, c uint64) uint64 {
	return doubleBits(math.FMA(double(a), double(b), double(c)))
}

// fma32 returns a*b+c, rounded once.
//
// The product is exact in float64, so it does not matter whether the compiler fuses it with a sum. The sum is rounded,
// and may land on a tie between two float32s that the exact sum misses. It then moves one step towards the exact sum.
func fma32(a, b, c uint32) uint32 {
	product := float64(single(a)) * float64(single(b))
	addend := float64(single(c))
	sum := product + addend

	const belowTie = 1<<28 - 1
	if math.Float64bits(sum)&belowTie == 0 {
		// Knuth's TwoSum gives the rounding error exactly. The error is a NaN if the sum is not finite.
		part := sum - product
		lost := (product - (sum - part)) + (addend - part)
		if lost > 0 || lost < 0 {
			sum = math.Nextafter(sum, math.Copysign(math.MaxFloat64, lost))
		}
	}
	return singleBits(float32(sum))
}
