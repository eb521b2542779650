package sim

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"testing"
)

// evaluate runs one instruction for one lane.
func evaluate(t *testing.T, opcode string, sources ...uint64) uint64 {
	t.Helper()
	f := knownInstructions()[opcode]
	if f == nil || len(f.operands) != 1+len(sources) {
		t.Fatalf("%s is unknown, or does not have %d sources", opcode, len(sources))
	}
	w := warp{registerFile: registerFile{values: make([]vector, 4), predicates: make([]uint32, 1)}}
	for i, x := range sources {
		// The bits above an operand's width must not matter.
		width := f.operands[1+i].dataType.bits
		w.values[1+i][0] = x&(1<<width-1) | uint64(garbageValue)<<width
	}
	if failed := f.execute(&w, &instruction{operands: [6]slot{0, 1, 2, 3}}, 1); failed != nil {
		t.Fatal(failed.text)
	}
	result := f.operands[0].dataType
	if result == pred {
		return uint64(w.predicates[0])
	}
	return w.values[0][0] & (1<<result.bits - 1)
}

// exactFMA returns a*b+c for finite values, rounded once by math/big.
func exactFMA(a, b, c float32) float32 {
	exact := new(big.Float).SetPrec(1000).SetFloat64(float64(a))
	exact.Mul(exact, big.NewFloat(float64(b)))
	exact.Add(exact, big.NewFloat(float64(c)))
	rounded, _ := exact.Float32()
	return rounded
}

func bits32(x float32) uint64 { return uint64(math.Float32bits(x)) }

func TestFMARoundsOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	scaled := func(mantissa float64, exponent int) float32 {
		return float32(math.Ldexp(mantissa, exponent)) * float32(1-2*random.IntN(2))
	}
	roundedTwice := 0
	for i := range 60_000 {
		exponent := random.IntN(270) - 145
		c := scaled(1+random.Float64(), exponent)
		a := scaled(1+random.Float64(), exponent/2)
		b := scaled(1+random.Float64(), exponent/2-random.IntN(30))
		if i%2 == 0 {
			// The product (1+d)(1-d) falls just short of half a unit in the last place of c.
			d := math.Ldexp(float64(1+random.IntN(100)), -23)
			halfUnit := max(exponent-24, -150)
			a, b = scaled(1+d, halfUnit/2), scaled(1-d, halfUnit-halfUnit/2)
		}
		want := exactFMA(a, b, c)
		if got := evaluate(t, "fma.rn.f32", bits32(a), bits32(b), bits32(c)); got != bits32(want) {
			t.Fatalf("fma(%x, %x, %x) = %x, want %x", a, b, c, single(uint32(got)), want)
		}
		if float32(math.FMA(float64(a), float64(b), float64(c))) != want {
			roundedTwice++
		}
	}
	if roundedTwice < 1000 {
		t.Errorf("only %d cases tell one rounding from two", roundedTwice)
	}
}

// awkwardInteger favours runs of equal bits, which lie near powers of two and near ties.
func awkwardInteger(random *rand.Rand) uint64 {
	if random.IntN(4) == 0 {
		return random.Uint64() >> random.IntN(64)
	}
	var x uint64
	for range random.IntN(5) {
		x ^= math.MaxUint64 << random.IntN(64)
	}
	return x
}

// valueOf returns the number that the low bits of x stand for in an integer type.
func valueOf(t dataType, x uint64) *big.Int {
	value := new(big.Int).SetUint64(x & (1<<t.bits - 1))
	if t.kind == signedKind && value.Bit(int(t.bits)-1) == 1 {
		value.Sub(value, new(big.Int).Lsh(big.NewInt(1), uint(t.bits)))
	}
	return value
}

// wrap returns the low bits of x in two's complement.
func wrap(x *big.Int, width uint64) uint64 {
	return new(big.Int).And(x, new(big.Int).SetUint64(1<<width-1)).Uint64()
}

func TestIntegerArithmetic(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for _, operands := range []dataType{u16, u32, u64, s16, s32, s64} {
		for range 1000 {
			x := awkwardInteger(random)
			y := awkwardInteger(random)
			count := uint64(random.IntN(80))
			a, b := valueOf(operands, x), valueOf(operands, y)
			check := func(name string, want *big.Int, width uint64, sources ...uint64) {
				if got := evaluate(t, name, sources...); got != wrap(want, width) {
					t.Fatalf("%s of %#x is %#x, want %#x", name, sources, got, wrap(want, width))
				}
			}
			suffix, width := operands.name, operands.bits
			product := new(big.Int).Mul(a, b)
			check("add"+suffix, new(big.Int).Add(a, b), width, x, y)
			check("sub"+suffix, new(big.Int).Sub(a, b), width, x, y)
			check("mul.lo"+suffix, product, width, x, y)
			check("mul.hi"+suffix, new(big.Int).Rsh(product, uint(width)), width, x, y)
			check("mad.lo"+suffix, new(big.Int).Add(product, a), width, x, y, x)
			check("shr"+suffix, new(big.Int).Rsh(a, uint(count)), width, x, count)
			check(fmt.Sprint("shl.b", width), new(big.Int).Lsh(a, uint(count)), width, x, count)
			check("min"+suffix, pick(a.Cmp(b) < 0, a, b), width, x, y)
			check("max"+suffix, pick(a.Cmp(b) > 0, a, b), width, x, y)
			check("setp.le"+suffix, big.NewInt(pick[int64](a.Cmp(b) <= 0, 1, 0)), 1, x, y)
			if width < 64 {
				check("mul.wide"+suffix, product, 2*width, x, y)
				check("mad.wide"+suffix, new(big.Int).Add(product, valueOf(u64, y)), 2*width, x, y, y)
			}
			if b.Sign() != 0 {
				check("div"+suffix, new(big.Int).Quo(a, b), width, x, y)
				check("rem"+suffix, new(big.Int).Rem(a, b), width, x, y)
			}
			for _, to := range integerTypes {
				check("cvt"+to.name+suffix, a, to.bits, x)
			}
		}
	}
}

func TestIntegersConvertToTheNearestFloat(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	for _, from := range integerTypes {
		for range 5000 {
			x := awkwardInteger(random)
			exact := new(big.Float).SetInt(valueOf(from, x))
			want32, _ := exact.Float32()
			want64, _ := exact.Float64()
			got32, got64 := evaluate(t, "cvt.rn.f32"+from.name, x), evaluate(t, "cvt.rn.f64"+from.name, x)
			if got32 != bits32(want32) || got64 != math.Float64bits(want64) {
				t.Fatalf("%s %#x gives %#x and %#x, want %x and %x", from.name, x, got32, got64, want32, want64)
			}
		}
	}
}

func TestFloatsConvertToIntegersWithSaturation(t *testing.T) {
	random := rand.New(rand.NewPCG(9, 10))
	for _, to := range integerTypes {
		top := uint64(1) << (to.bits - 1)
		smallest := valueOf(to, pick(to.kind == signedKind, top, 0))
		largest := valueOf(to, pick(to.kind == signedKind, top-1, math.MaxUint64))
		for range 5000 {
			x := math.Ldexp(float64(int64(awkwardInteger(random))), random.IntN(5)-2)
			for from, value := range map[dataType]float64{f32: float64(float32(x)), f64: x} {
				want, _ := big.NewFloat(value).Int(nil)
				want = pick(want.Cmp(smallest) < 0, smallest, pick(want.Cmp(largest) > 0, largest, want))
				opcode := "cvt.rzi" + to.name + from.name
				if got := evaluate(t, opcode, fromFloat64(from, value)); got != wrap(want, to.bits) {
					t.Fatalf("%s of %v is %#x, want %v", opcode, value, got, want)
				}
			}
		}
	}
}

func TestEdgeCases(t *testing.T) {
	const (
		one, minusOne, minusZero = 0x3f800000, 0xbf800000, 0x80000000
		infinity, nan, largest   = 0x7f800000, 0x7fc00001, 0x7f7fffff
	)
	for _, test := range []struct {
		opcode  string
		sources []uint64
		want    uint64
	}{
		{"add.rn.f32", []uint64{1, 1}, 2},
		{"add.rn.f32", []uint64{nan, one}, 0x7fffffff},
		{"mul.rn.f32", []uint64{3, bits32(0.5)}, 2},
		{"fma.rn.f32", []uint64{minusOne, 0, minusZero}, minusZero},
		{"fma.rn.f32", []uint64{largest, bits32(2), largest | minusZero}, largest},
		{"fma.rn.f32", []uint64{infinity, one, one}, infinity},
		{"fma.rn.f32", []uint64{infinity, 0, one}, 0x7fffffff},
		{"rcp.rn.f32", []uint64{minusZero}, infinity | minusZero},
		{"min.f32", []uint64{0, minusZero}, minusZero},
		{"max.f32", []uint64{minusZero, 0}, 0},
		{"max.f32", []uint64{nan, minusOne}, minusOne},
		{"max.NaN.f32", []uint64{infinity, nan}, 0x7fffffff},
		{"copysign.f32", []uint64{minusZero, one}, minusOne},
		{"setp.ne.f32", []uint64{nan, one}, 0},
		{"setp.neu.f32", []uint64{nan, one}, 1},
		{"setp.geu.f32", []uint64{0, one}, 0},
		{"setp.eq.f32", []uint64{0, minusZero}, 1},
		{"setp.num.f32", []uint64{one, nan}, 0},
		{"setp.nan.f32", []uint64{one, nan}, 1},
		{"setp.hi.u32", []uint64{minusZero, 1}, 1},
		{"cvt.rni.s32.f32", []uint64{bits32(2.5)}, 2},
		{"cvt.rni.s32.f32", []uint64{bits32(3.5)}, 4},
		{"cvt.rmi.s32.f32", []uint64{bits32(-0.5)}, 0xffffffff},
		{"cvt.rni.f32.f32", []uint64{bits32(-0.5)}, minusZero},
		{"cvt.rzi.s32.f32", []uint64{infinity}, 0x7fffffff},
		{"cvt.rzi.s32.f32", []uint64{nan}, 0},
		{"cvt.rzi.s64.f32", []uint64{nan}, 1 << 63},
		{"cvt.rn.f16.f32", []uint64{bits32(65519)}, 0x7bff},
		{"cvt.rn.f16.f32", []uint64{bits32(65520)}, 0x7c00},
		{"cvt.rn.f16.f64", []uint64{math.Float64bits(1 + 0x1p-11 + 0x1p-40)}, 0x3c01},
		{"cvt.f32.f16", []uint64{1}, bits32(0x1p-24)},
		{"cvt.f64.f16", []uint64{0xc000}, math.Float64bits(-2)},
		{"cvt.rn.bf16.f32", []uint64{0x3f818000}, 0x3f82},
		{"div.u32", []uint64{7, 0}, 0xffffffff},
		{"rem.s32", []uint64{7, 0}, 0xffffffff},
		{"abs.s32", []uint64{0x80000000}, 0x80000000},
		{"neg.s64", []uint64{1}, math.MaxUint64},
		{"shr.s32", []uint64{0x80000000, 0xffffffff}, 0xffffffff},
		{"shr.b32", []uint64{0x80000000, 31}, 1},
		{"clz.b32", []uint64{0}, 32},
		{"popc.b64", []uint64{math.MaxUint64}, 64},
	} {
		if got := evaluate(t, test.opcode, test.sources...); got != test.want {
			t.Errorf("%s of %#x is %#x, want %#x", test.opcode, test.sources, got, test.want)
		}
	}
}
