package half

import (
	"math"
	"testing"
)

// decode applies the definition of a binary format to 16 bits.
func decode(bits uint16, mantissaBits int) float64 {
	exponentBits := 15 - mantissaBits
	mantissa, exponent := int(bits)&(1<<mantissaBits-1), int(bits&0x7fff)>>mantissaBits
	sign, bias := 1-2*float64(bits>>15), 1<<(exponentBits-1)-1
	switch {
	case exponent == 1<<exponentBits-1 && mantissa != 0:
		return math.NaN()
	case exponent == 1<<exponentBits-1:
		return sign * math.Inf(1)
	case exponent == 0:
		return sign * math.Ldexp(float64(mantissa), 1-bias-mantissaBits)
	}
	return sign * math.Ldexp(float64(1<<mantissaBits+mantissa), exponent-bias-mantissaBits)
}

func TestAllValuesAndMidpoints(t *testing.T) {
	for _, format := range []struct {
		mantissaBits int
		widen        func(uint16) float32
		narrow       func(float32) uint16
	}{
		{10, func(h uint16) float32 { return F16(h).Float32() }, func(x float32) uint16 { return uint16(ToF16(x)) }},
		{7, func(h uint16) float32 { return BF16(h).Float32() }, func(x float32) uint16 { return uint16(ToBF16(x)) }},
	} {
		for i := range 1 << 16 {
			bits := uint16(i)
			want, got := decode(bits, format.mantissaBits), format.widen(bits)
			if math.IsNaN(want) {
				if !math.IsNaN(float64(got)) || !math.IsNaN(float64(format.widen(format.narrow(got)))) {
					t.Fatalf("%#04x does not stay a NaN", bits)
				}
				continue
			}
			if math.Float64bits(float64(got)) != math.Float64bits(want) || format.narrow(got) != bits {
				t.Fatalf("%#04x widens to %v and back to %#04x, want %v", bits, got, format.narrow(got), want)
			}
			if math.IsInf(want, 0) {
				continue
			}
			next := decode(bits+1, format.mantissaBits)
			if math.IsInf(next, 0) {
				next = 2*want - decode(bits-1, format.mantissaBits)
			}
			// A hair off the midpoint is lost in a float32, so this also tests RoundToOdd.
			midpoint := (want + next) / 2
			for x, nearest := range map[float64]uint16{
				math.Nextafter(midpoint, want): bits, midpoint: bits + bits&1, math.Nextafter(midpoint, next): bits + 1,
			} {
				if got := format.narrow(RoundToOdd(x)); got != nearest {
					t.Fatalf("%x rounds to %#04x, want %#04x", x, got, nearest)
				}
			}
		}
	}
}
