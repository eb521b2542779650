package sim

import (
	"math"

	"github.com/edgewise/edgewise/internal/core/half"
)

var integerRoundings = map[string]func(float64) float64{
	".rni": math.RoundToEven,
	".rzi": math.Trunc,
	".rmi": math.Floor,
	".rpi": math.Ceil,
}

func (set instructionSet) defineConversions() {
	for _, to := range integerTypes {
		for _, from := range integerTypes {
			f := set.defineConversion("", to, from, func(a uint64) uint64 { return to.extend(from.extend(a)) })
			f.operands[1].special = true
		}
	}
	for _, float := range []dataType{f32, f64} {
		for _, whole := range integerTypes {
			set.defineConversion(".rn", float, whole, integerToFloat(float, whole))
		}
		for name, round := range integerRoundings {
			set.defineConversion(name, float, float, func(a uint64) uint64 {
				return fromFloat64(float, round(toFloat64(float, a)))
			})
			for _, whole := range integerTypes {
				set.defineConversion(name, whole, float, floatToInteger(whole, float, round))
			}
		}
	}
	set.defineConversion("", f64, f32, func(a uint64) uint64 { return doubleBits(toFloat64(f32, a)) })
	set.defineConversion(".rn", f32, f64, func(a uint64) uint64 { return fromFloat64(f32, double(a)) })

	set.defineConversion("", f32, f16, func(a uint64) uint64 { return uint64(singleBits(half.F16(a).Float32())) })
	set.defineConversion("", f64, f16, func(a uint64) uint64 { return doubleBits(float64(half.F16(a).Float32())) })
	set.defineConversion(".rn", f16, f32, func(a uint64) uint64 { return toF16(single(uint32(a))) })
	set.defineConversion(".rn", f16, f64, func(a uint64) uint64 { return toF16(half.RoundToOdd(double(a))) })
	set.define("cvt.rn.bf16.f32", map1(func(a uint32) uint64 { return toBF16(single(a)) }), b16, f32).target = 80
}

func (set instructionSet) defineConversion(rounding string, to, from dataType, convert func(uint64) uint64) *form {
	f := set.define("cvt"+rounding+to.name+from.name, map1(convert), to, from)
	f.operands[0].wider = true
	f.operands[1].wider = true
	return f
}

// toFloat64 reads a register of a float type exactly.
func toFloat64(t dataType, a uint64) float64 {
	if t.bits == 32 {
		return float64(single(uint32(a)))
	}
	return double(a)
}

// fromFloat64 rounds x to the nearest value of a float type.
func fromFloat64(t dataType, x float64) uint64 {
	if t.bits == 32 {
		return uint64(singleBits(float32(x)))
	}
	return doubleBits(x)
}

// integerToFloat converts directly, because a 64-bit integer would round twice on a way through float64.
func integerToFloat(to, from dataType) func(uint64) uint64 {
	switch {
	case to == f32 && from.kind == signedKind:
		return func(a uint64) uint64 { return uint64(singleBits(float32(int64(from.extend(a))))) }
	case to == f32:
		return func(a uint64) uint64 { return uint64(singleBits(float32(from.extend(a)))) }
	case from.kind == signedKind:
		return func(a uint64) uint64 { return doubleBits(float64(int64(from.extend(a)))) }
	}
	return func(a uint64) uint64 { return doubleBits(float64(from.extend(a))) }
}

// floatToInteger saturates. A NaN gives zero, or only the top bit if either type has 64 bits.
func floatToInteger(to, from dataType, round func(float64) float64) func(uint64) uint64 {
	var smallest int64
	largest := uint64(math.MaxUint64) >> (64 - to.bits)
	if to.kind == signedKind {
		largest >>= 1
		smallest = -1 << (to.bits - 1)
	}
	var forNaN uint64
	if to.bits == 64 || from.bits == 64 {
		forNaN = to.extend(1 << (to.bits - 1))
	}
	return func(a uint64) uint64 {
		x := round(toFloat64(from, a))
		switch {
		case math.IsNaN(x):
			return forNaN
		case x >= float64(largest):
			return largest
		case x <= float64(smallest):
			return uint64(smallest)
		case x < 0:
			return uint64(int64(x))
		}
		return uint64(x)
	}
}

func toF16(x float32) uint64 {
	if math.IsNaN(float64(x)) {
		return canonicalNaN16
	}
	return uint64(half.ToF16(x))
}

func toBF16(x float32) uint64 {
	if math.IsNaN(float64(x)) {
		return canonicalNaN16
	}
	return uint64(half.ToBF16(x))
}
