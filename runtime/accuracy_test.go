package runtime

import (
	"flag"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/edgewise/edgewise/generated"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/lower"
	"github.com/edgewise/edgewise/internal/testutil/exact"
)

var samples = flag.Int("samples", 150, "the number of random arguments from each range, in the tests of accuracy")

// floatFormat describes f32 or f64. Its positive numbers lie from 2^lowest to below 2^highest.
type floatFormat struct {
	dtype.Type
	digits, lowest, highest int
}

func inEachFormat(t *testing.T, test func(*testing.T, floatFormat)) {
	for _, f := range []floatFormat{{dtype.F32, 24, -149, 128}, {dtype.F64, 53, -1074, 1024}} {
		t.Run(f.String(), func(t *testing.T) { test(t, f) })
	}
}

func (f floatFormat) round(x float64) float64 {
	if f.Type == dtype.F32 {
		return float64(float32(x))
	}
	return x
}

// ulps returns the error of got, in units in the last place of want.
func (f floatFormat) ulps(got float64, want *big.Float) float64 {
	switch rounded := f.round(exact.Float64(want)); {
	case math.IsNaN(got) || math.Signbit(got) != math.Signbit(rounded):
		return math.Inf(1)
	case math.IsInf(got, 0) && got == rounded:
		return 0
	case math.IsInf(got, 0) || want.Sign() == 0 && got != 0:
		return math.Inf(1)
	}
	off := new(big.Float).Sub(want, exact.Number(got))
	return math.Abs(exact.Float64(off.SetMantExp(off, -max(want.MantExp(nil)-f.digits, f.lowest))))
}

// point holds a function's arguments. One of a single argument ignores y.
type point struct{ x, y float64 }

// supportedSets lists the portable code, and each set of vector instructions that the CPU has.
func supportedSets() (sets []abi.ISA) {
	for isa := range abi.NumISAs {
		if detect().ISA.Runs(isa) {
			sets = append(sets, isa)
		}
	}
	return sets
}

// evaluate runs the library's loop for a formula. Arrays share that loop with models, where they have the function.
func (f floatFormat) evaluate(formula *expr.Expr, isa abi.ISA, points []point) []float64 {
	loop := slices.IndexFunc(lower.Repertoire(), func(l lower.Loop) bool { return l.Formula.Same(formula) })
	code := generated.Loops[loop][0].Code(f.Type, dtype.I32, isa)
	if f.Type == dtype.F32 {
		return evaluateIn[float32](code, points)
	}
	return evaluateIn[float64](code, points)
}

func evaluateIn[T abi.Wide](code abi.Code, points []point) []float64 {
	const widestTile = 64
	if !code.IsVector() {
		code.Tiles = []abi.Tile{{Vectors: 1, Lanes: widestTile}}
	}
	n := len(points) + widestTile
	x, y, out := make([]T, n), make([]T, n), make([]T, n)
	for i, p := range points {
		x[i], y[i] = T(p.x), T(p.y)
	}
	inputs := map[abi.Role]unsafe.Pointer{flow.Role(0): unsafe.Pointer(&x[0]), flow.Role(1): unsafe.Pointer(&y[0])}
	runMap(code, unsafe.Pointer(&out[0]), n, inputs)
	results := make([]float64, len(points))
	for i := range results {
		results[i] = float64(out[i])
	}
	return results
}

// function is a row of the table of accuracy.
type function struct {
	formula *expr.Expr
	// special gives the result for a zero, an infinity or NaN among the arguments, and NaN outside the domain.
	special func(x, y float64) float64
	exact   func(x, y float64) *big.Float
	// hard adds the arguments that are hard for this function in particular.
	hard func(*sampler)
}

func unary(op func(*expr.Expr) *expr.Expr, special func(float64) float64, exact func(float64) *big.Float) function {
	return function{
		formula: op(tensor.Arg(0)),
		special: func(x, _ float64) float64 { return special(x) },
		exact:   func(x, _ float64) *big.Float { return exact(x) },
	}
}

func binary(op func(a, b *expr.Expr) *expr.Expr, special func(x, y float64) float64,
	exact func(x, y float64) *big.Float) function {
	return function{formula: op(tensor.Arg(0), tensor.Arg(1)), special: special, exact: exact}
}

func (f function) with(hard func(*sampler)) function {
	f.hard = hard
	return f
}

func isSpecial(x float64) bool { return x == 0 || math.IsInf(x, 0) || math.IsNaN(x) }

// judge returns a function that gives the error of a result at the point, in units in the last place.
func (f function) judge(format floatFormat, p point) func(got float64) float64 {
	special := f.special(p.x, p.y)
	isPole := math.IsInf(special, 0) && p.x == -1
	switch {
	case math.IsNaN(special):
		return func(got float64) float64 { return abi.Select(math.IsNaN(got), 0, math.Inf(1)) }
	case isSpecial(p.x) || isSpecial(p.y) || isPole:
		return func(got float64) float64 { return format.ulps(got, exact.Number(special)) }
	}
	want := f.exact(p.x, p.y)
	return func(got float64) float64 { return format.ulps(got, want) }
}

// sampler collects the arguments of one function.
type sampler struct {
	*rand.Rand
	floatFormat
	points []point
}

func (s *sampler) add(x, y float64) { s.points = append(s.points, point{s.round(x), s.round(y)}) }

func (s *sampler) between(low, high float64) float64 { return low + (high-low)*s.Float64() }

// withExponent returns a number of either sign, whose exponent is at least low and below high.
func (s *sampler) withExponent(low, high int) float64 {
	return math.Copysign(math.Ldexp(s.between(1, 2), low+s.IntN(high-low)), s.between(-1, 1))
}

func (s *sampler) anyNumber() float64 { return s.withExponent(s.lowest, s.highest) }

func (s *sampler) nearOne() float64 { return 1 + s.withExponent(-s.digits, -1) }

func (s *sampler) addRange(low, high float64) {
	for range *samples {
		s.add(s.between(low, high), 1)
	}
}

// addCommon adds every pair of special values, and a spread over all exponents.
func (s *sampler) addCommon(isBinary bool) {
	largest := math.Ldexp(2-math.Ldexp(1, 1-s.digits), s.highest-1)
	special := []float64{math.NaN()}
	for _, x := range []float64{0, math.Ldexp(1, s.lowest), 0.5, 1, 1.5, 2, 3, largest, math.Inf(1)} {
		special = append(special, x, -x)
	}
	for _, x := range special {
		for _, y := range special {
			s.add(x, y)
		}
	}
	for range *samples {
		s.add(s.anyNumber(), s.anyNumber())
		s.add(s.withExponent(-30, 30), s.withExponent(-30, 30))
		s.add(s.between(-20, 20), s.between(-20, 20))
		s.add(s.between(-2, 2), s.between(-2, 2))
		s.add(s.nearOne(), s.nearOne())
		s.add(-s.nearOne(), s.nearOne())
		s.add(s.withExponent(s.highest-3, s.highest), s.withExponent(s.highest-3, s.highest))
		s.add(s.withExponent(s.lowest, s.lowest+s.digits), s.withExponent(s.lowest, s.lowest+s.digits))
	}
	for i := 0; i < len(s.points) && !isBinary; i++ {
		s.points[i].y = 1
	}
}

// exponents returns arguments for an exponential that grows by so many bits for each unit, up to both ends.
func exponents(rate float64) func(*sampler) {
	return func(s *sampler) {
		low, high := float64(s.lowest)/rate, float64(s.highest)/rate
		s.addRange(low, high)
		s.addRange(low-2, low+float64(s.digits))
		s.addRange(high-1, high+0.1)
	}
}

// angles adds the numbers that lie closest to a root or a peak, with exponents from the whole range.
func angles(s *sampler) {
	s.add(0x1.6ac5b262ca1ffp849, 1) // No float64 is closer to a multiple of π/2.
	s.add(0x1.f37c8ap95, 1)         // No float32 is.
	s.addRange(1.6e9, 1.9e9)        // These are Unix times.
	for exponent := 1 - s.digits; exponent <= s.highest-s.digits; exponent++ {
		if exponent < 16 || s.IntN(s.highest*10) < *samples {
			near := exact.NearQuarterTurns(exponent, s.digits)
			s.add(near[len(near)-1], 1)
			s.add(-near[max(len(near)-2, 0)], 1)
		}
	}
	for range *samples {
		s.add(s.withExponent(0, s.digits), 1)
		s.add(math.Round(s.withExponent(0, s.digits))*math.Pi/2, 1)
	}
}

// powers adds pairs whose results spread over the whole range, where the error of the logarithm weighs most.
func powers(s *sampler) {
	for range *samples {
		// The logarithm's series is longest around √½ and √2.
		bases := []float64{math.Abs(s.anyNumber()), s.nearOne(), s.between(0.68, 0.73), s.between(1.38, 1.45)}
		for _, base := range bases {
			base = s.round(base)
			exponent := s.between(float64(s.lowest), float64(s.highest)) / abi.Log2(base)
			s.add(base, exponent)
			s.add(-base, math.Round(exponent))
		}
	}
}

func erfcTail(s *sampler) {
	s.addRange(0, math.Sqrt(float64(-s.lowest)*math.Ln2)+0.5)
	s.addRange(0, 6)
}

func functions() []function {
	natural := exponents(math.Log2E)
	sigmoid := func(x float64) float64 { return 1 / (1 + math.Exp(-x)) }
	softplus := func(x float64) float64 { return math.Log1p(math.Exp(x)) }
	exactly := func(f func(float64) float64) func(float64) *big.Float {
		return func(x float64) *big.Float { return exact.Number(f(x)) }
	}
	return []function{
		unary(expr.Sin, math.Sin, exact.Sin).with(angles),
		unary(expr.Cos, math.Cos, exact.Cos).with(angles),
		unary(expr.Exp, math.Exp, exact.Exp).with(natural),
		unary(expr.Exp2, math.Exp2, exact.Exp2).with(exponents(1)),
		unary(expr.FullExpm1, math.Expm1, exact.Expm1).with(natural),
		unary(expr.Sigmoid, sigmoid, exact.Sigmoid).with(natural),
		unary(expr.Softplus, softplus, exact.Softplus).with(natural),
		unary(expr.Tanh, math.Tanh, exact.Tanh),
		unary(expr.Log, math.Log, exact.Log),
		unary(expr.Log2, math.Log2, exact.Log2),
		unary(expr.Log10, math.Log10, exact.Log10),
		unary(expr.Log1p, math.Log1p, exact.Log1p),
		unary(expr.Acosh, math.Acosh, exact.Acosh),
		unary(expr.Erf, math.Erf, exact.Erf),
		unary(expr.Erfc, math.Erfc, exact.Erfc).with(erfcTail),
		unary(expr.Floor, math.Floor, exactly(math.Floor)),
		unary(expr.Round, math.Round, exactly(math.Round)),
		binary(expr.Pow, math.Pow, exact.Pow).with(powers),
		binary(expr.Atan2, math.Atan2, exact.Atan2),
		binary(expr.Hypot, math.Hypot, exact.Hypot),
		binary(expr.Mod, abi.Mod[float64], exact.Mod),
	}
}

func TestFunctionsHoldOverTheirWholeRange(t *testing.T) {
	for _, f := range functions() {
		t.Run(f.formula.String(), func(t *testing.T) { inEachFormat(t, f.checkAccuracy) })
	}
}

func (f function) checkAccuracy(t *testing.T, format floatFormat) {
	const bound = 4
	s := &sampler{Rand: rand.New(rand.NewPCG(1, 2)), floatFormat: format}
	s.addCommon(len(f.formula.Args) == 2)
	if f.hard != nil {
		f.hard(s)
	}
	judges := make([]func(float64) float64, len(s.points))
	for i, p := range s.points {
		judges[i] = f.judge(format, p)
	}
	for _, isa := range supportedSets() {
		worst, where := 0.0, "everywhere"
		for i, got := range format.evaluate(f.formula, isa, s.points) {
			off := judges[i](got)
			if off > worst {
				worst, where = off, fmt.Sprintf("at %v, with the result %v", s.points[i], got)
			}
		}
		t.Logf("%v: %.2f ulp %s", isa, worst, where)
		if worst > bound {
			t.Errorf("%v: the error exceeds %d ulp", isa, bound)
		}
	}
}

func TestRepresentableResultsAreExact(t *testing.T) { inEachFormat(t, checkExactResults) }

func checkExactResults(t *testing.T, format floatFormat) {
	a, b := tensor.Arg(0), tensor.Arg(1)
	formulas := []*expr.Expr{expr.Exp2(a), expr.Log2(a), expr.Log10(a), expr.Pow(a, b), expr.Cos(a), expr.Erfc(a)}
	points, wanted := map[expr.Op][]point{}, map[expr.Op][]float64{}
	expect := func(op expr.Op, x, y, want float64) {
		points[op] = append(points[op], point{x, y})
		wanted[op] = append(wanted[op], want)
	}
	expect(expr.OpCos, 0, 0, 1)
	expect(expr.OpErfc, 0, 0, 1)
	for k := format.lowest; k < format.highest; k++ {
		n, power := float64(k), math.Ldexp(1, k)
		expect(expr.OpExp2, n, 0, power)
		expect(expr.OpLog2, power, 0, n)
		expect(expr.OpPow, 2, n, power)
		expect(expr.OpPow, 0.25, -n/2, power)
		expect(expr.OpPow, power, 1, power)
	}
	for n, power := 0.0, 1.0; power/math.Exp2(n) < math.Ldexp(1, format.digits); n, power = n+1, power*10 {
		expect(expr.OpLog10, power, 0, n)
		expect(expr.OpPow, 10, n, power)
	}
	for base := 3.0; base < 2000; base++ {
		expect(expr.OpPow, base*base, 0.5, base)
		for n, power := 1.0, base; power < math.Ldexp(1, format.digits); n, power = n+1, power*base {
			expect(expr.OpPow, base, n, power)
			expect(expr.OpPow, -base/8, n, math.Pow(-0.125, n)*power)
		}
	}
	for _, isa := range supportedSets() {
		for _, f := range formulas {
			for i, got := range format.evaluate(f, isa, points[f.Op]) {
				if got != wanted[f.Op][i] {
					t.Fatalf("%v: %v at %v is %v, want %v", isa, f, points[f.Op][i], got, wanted[f.Op][i])
				}
			}
		}
	}
}

// A large angle sends its whole vector down another path, for as many rounds as the largest needs.
func TestASineDoesNotDependOnItsNeighbours(t *testing.T) { inEachFormat(t, checkNeighbours) }

func checkNeighbours(t *testing.T, format floatFormat) {
	const widestVector = 16
	s := &sampler{Rand: rand.New(rand.NewPCG(3, 4)), floatFormat: format}
	s.addCommon(false)
	angles(s)
	s.Shuffle(len(s.points), func(i, j int) { s.points[i], s.points[j] = s.points[j], s.points[i] })
	var repeated []point
	for _, p := range s.points {
		repeated = append(repeated, slices.Repeat([]point{p}, widestVector)...)
	}
	for _, isa := range supportedSets() {
		for _, f := range []*expr.Expr{expr.Sin(tensor.Arg(0)), expr.Cos(tensor.Arg(0))} {
			alone := format.evaluate(f, isa, repeated)
			for i, got := range format.evaluate(f, isa, s.points) {
				want := alone[i*widestVector]
				if math.Float64bits(got) != math.Float64bits(want) {
					t.Fatalf("%v: %v at %v is %v among others, and %v alone", isa, f, s.points[i].x, got, want)
				}
			}
		}
	}
}
