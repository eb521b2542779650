package elementwise_test

import (
	"math"
	"math/rand/v2"
	"testing"
	"unsafe"

	"github.com/edgewise/edgewise/internal/compute/engine"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/elementwise"
	"github.com/edgewise/edgewise/internal/tensor/passes"
	"github.com/edgewise/edgewise/internal/testutil/expect"
)

// reference is a function as the textbook has it, with the interval from which its first argument is drawn.
type reference struct {
	value func(x, y float64) float64
	domain
}

type domain struct{ least, most float64 }

var (
	reals     = domain{-5, 5}
	positives = domain{0.1, 5}
	unit      = domain{-0.9, 0.9}
)

func unary(f func(float64) float64, d domain) reference {
	return reference{func(x, _ float64) float64 { return f(x) }, d}
}

func sigmoid(x float64) float64     { return 1 / (1 + math.Exp(-x)) }
func softplus(x float64) float64    { return math.Log(1 + math.Exp(x)) }
func elu(x, alpha float64) float64  { return max(x, 0) + alpha*math.Expm1(min(x, 0)) }
func hardSigmoid(x float64) float64 { return min(max(x/6+0.5, 0), 1) }

func tanhGELU(x float64) float64 {
	return x / 2 * (1 + math.Tanh(math.Sqrt(2/math.Pi)*(x+0.044715*x*x*x)))
}

func hardShrink(x, limit float64) float64 {
	if math.Abs(x) > limit {
		return x
	}
	return 0
}

// references has an entry for each row of the table.
var references = map[string]reference{
	"Add":        {func(x, y float64) float64 { return x + y }, reals},
	"Sub":        {func(x, y float64) float64 { return x - y }, reals},
	"Mul":        {func(x, y float64) float64 { return x * y }, reals},
	"Div":        {func(x, y float64) float64 { return x / y }, reals},
	"Mod":        {func(x, y float64) float64 { return x - y*math.Floor(x/y) }, reals},
	"FMod":       {math.Mod, reals},
	"FloorDiv":   {func(x, y float64) float64 { return math.Floor(x / y) }, reals},
	"Minimum":    {math.Min, reals},
	"Maximum":    {math.Max, reals},
	"Neg":        unary(func(x float64) float64 { return -x }, reals),
	"Abs":        unary(math.Abs, reals),
	"CopySign":   {math.Copysign, reals},
	"Reciprocal": unary(func(x float64) float64 { return 1 / x }, positives),

	"Floor":       unary(math.Floor, reals),
	"Ceil":        unary(math.Ceil, reals),
	"Trunc":       unary(math.Trunc, reals),
	"Round":       unary(math.Round, reals),
	"RoundToEven": unary(math.RoundToEven, reals),
	"Frac":        unary(func(x float64) float64 { return x - math.Trunc(x) }, reals),

	"Sqrt":      unary(math.Sqrt, positives),
	"Rsqrt":     unary(func(x float64) float64 { return 1 / math.Sqrt(x) }, positives),
	"Hypot":     {math.Hypot, reals},
	"Pow":       {math.Pow, positives},
	"Exp":       unary(math.Exp, reals),
	"Exp2":      unary(math.Exp2, reals),
	"Expm1":     unary(math.Expm1, reals),
	"Log":       unary(math.Log, positives),
	"Log2":      unary(math.Log2, positives),
	"Log10":     unary(math.Log10, positives),
	"Log1p":     unary(math.Log1p, unit),
	"XLogY":     {func(x, y float64) float64 { return x * math.Log(y) }, reals},
	"LogAddExp": {func(x, y float64) float64 { return math.Log(math.Exp(x) + math.Exp(y)) }, reals},

	"Sin":     unary(math.Sin, reals),
	"Cos":     unary(math.Cos, reals),
	"Tan":     unary(math.Tan, unit),
	"Sinc":    unary(func(x float64) float64 { return math.Sin(math.Pi*x) / (math.Pi * x) }, positives),
	"Asin":    unary(math.Asin, unit),
	"Acos":    unary(math.Acos, unit),
	"Atan":    unary(math.Atan, reals),
	"Atan2":   {math.Atan2, reals},
	"Radians": unary(func(x float64) float64 { return x / 180 * math.Pi }, reals),
	"Degrees": unary(func(x float64) float64 { return x / math.Pi * 180 }, reals),

	"Sinh":  unary(math.Sinh, domain{-50, 50}),
	"Cosh":  unary(math.Cosh, domain{-50, 50}),
	"Tanh":  unary(math.Tanh, reals),
	"Asinh": unary(math.Asinh, reals),
	"Acosh": unary(math.Acosh, domain{1.1, 5}),
	"Atanh": unary(math.Atanh, unit),
	"Erf":   unary(math.Erf, reals),
	"Erfc":  unary(math.Erfc, reals),

	"ReLU":        unary(func(x float64) float64 { return max(x, 0) }, reals),
	"LeakyReLU":   {func(x, slope float64) float64 { return max(x, 0) + slope*min(x, 0) }, reals},
	"ELU":         {elu, reals},
	"CELU":        {func(x, alpha float64) float64 { return max(x, 0) + elu(min(x, 0)/alpha, alpha) }, reals},
	"SELU":        unary(func(x float64) float64 { return 1.0507009873554805 * elu(x, 1.6732632423543772) }, reals),
	"GELU":        unary(func(x float64) float64 { return x * math.Erfc(-x/math.Sqrt2) / 2 }, reals),
	"TanhGELU":    unary(tanhGELU, reals),
	"Sigmoid":     unary(sigmoid, reals),
	"LogSigmoid":  unary(func(x float64) float64 { return math.Log(sigmoid(x)) }, reals),
	"Softplus":    unary(softplus, reals),
	"SiLU":        unary(func(x float64) float64 { return x * sigmoid(x) }, reals),
	"Mish":        unary(func(x float64) float64 { return x * math.Tanh(softplus(x)) }, reals),
	"HardSigmoid": unary(hardSigmoid, reals),
	"HardSwish":   unary(func(x float64) float64 { return x * hardSigmoid(x) }, reals),
	"HardShrink":  {hardShrink, reals},
	"SoftShrink":  {func(x, limit float64) float64 { return x - min(max(x, -limit), limit) }, reals},
}

// samples is odd, so that the vector code has a tail.
const samples = 101

// parameter is given to each function that takes one.
const parameter = 0.75

// arguments draws numbers that are exact in f32. The second argument has either sign, and keeps away from 0.
func arguments(f *elementwise.Function, d domain) (xs, ys []float64) {
	random := rand.New(rand.NewPCG(1, 2))
	for i := range samples {
		x := d.least + (d.most-d.least)*random.Float64()
		y := (0.5 + 2*random.Float64()) * float64(i%2*2-1)
		if f.Parameter.Name != "" {
			y = parameter
		}
		xs = append(xs, float64(float32(x)))
		ys = append(ys, float64(float32(y)))
	}
	return xs, ys
}

// run compiles a function, and returns its values and its derivatives by x and by y.
func run[T float32 | float64](t *testing.T, f *elementwise.Function, floats dtype.Type, inputs ...[]float64) [3][]T {
	b := tensor.NewBuilder()
	x := b.Input("x", tensor.TypesOf(floats), tensor.Fixed(samples))
	y := b.Input("y", tensor.TypesOf(floats), tensor.Fixed(samples))
	second := y
	if f.Parameter.Name != "" {
		second = x.Number(parameter)
	}
	out := tensor.Map(f.Of(tensor.Arg(0), tensor.Arg(1)), x, second)
	gradients := tensor.Gradient([]*tensor.Node{out}, []*tensor.Node{out.Filled(1, out.Dims...)}, []*tensor.Node{x, y})
	compiled := expect.Must(passes.Compile(b, append([]*tensor.Node{out}, gradients...), passes.Options{}))

	runner := expect.Must(engine.NewRunner(compiled.Program))
	for input, numbers := range inputs {
		converted := make([]T, samples)
		for i, number := range numbers {
			converted[i] = T(number)
		}
		runner.SetFloats(input, unsafe.Pointer(&converted[0]), []int{samples})
	}
	expect.NoError(t, runner.Run(t.Context(), 1))
	var results [3][]T
	for i := range results {
		results[i] = flow.AppendOutput[T](nil, runner, i)
	}
	return results
}

// slope is a central difference of the fourth order.
func slope(f func(step float64) float64) float64 {
	const h = 0x1p-15
	return (8*(f(h)-f(-h)) - (f(2*h) - f(-2*h))) / (12 * h)
}

// check takes a tolerance for the value, and another for the derivatives.
func check[T float32 | float64](t *testing.T, f *elementwise.Function, floats dtype.Type, ofValue, ofSlope float64) {
	ref := references[f.Name]
	xs, ys := arguments(f, ref.domain)
	results := run[T](t, f, floats, xs, ys)
	for i, x := range xs {
		y := ys[i]
		compare := func(what string, got T, want, tolerance float64) {
			isNear := math.Abs(float64(got)-want) <= tolerance*(1+math.Abs(want))
			bothNaN := math.IsNaN(float64(got)) && math.IsNaN(want)
			if !isNear && !bothNaN {
				t.Fatalf("%v: the %s at (%v, %v) is %v, want %v", floats, what, x, y, got, want)
			}
		}
		value := ref.value(x, y)
		compare("value", results[0][i], value, ofValue)
		if math.IsNaN(value) {
			continue
		}
		compare("slope by x", results[1][i], slope(func(h float64) float64 { return ref.value(x+h, y) }), ofSlope)
		if f.Parameter.Name == "" {
			compare("slope by y", results[2][i], slope(func(h float64) float64 { return ref.value(x, y+h) }), ofSlope)
		}
	}
}

func TestEachFunctionMatchesItsReference(t *testing.T) {
	for _, f := range elementwise.Functions {
		t.Run(f.Name, func(t *testing.T) {
			if references[f.Name].value == nil {
				t.Fatal("the function has no reference")
			}
			for _, isa := range []string{"", "generic"} {
				t.Setenv("EDGEWISE_ISA", isa)
				check[float32](t, &f, dtype.F32, 1e-6, 1e-5)
				check[float64](t, &f, dtype.F64, 1e-14, 1e-8)
			}
		})
	}
	if len(references) != len(elementwise.Functions) {
		t.Errorf("there are %d references for %d functions", len(references), len(elementwise.Functions))
	}
}

func TestRowsAreFoundByTheirNames(t *testing.T) {
	for i := range elementwise.Functions {
		f := &elementwise.Functions[i]
		if (f.Unary == nil) == (f.Binary == nil) {
			t.Errorf("%s needs exactly one formula", f.Name)
		}
		if elementwise.Named(f.Name) != f || f.Math != "" && elementwise.InMath(f.Math) != f {
			t.Errorf("%s shares a name with an earlier row", f.Name)
		}
	}
	if elementwise.InMath("Gamma") != nil || elementwise.InMath("") != nil {
		t.Error("InMath finds a function that no row names")
	}
}
