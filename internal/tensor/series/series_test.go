package series

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/expr"
)

// TestExpansionsKeepTheValue evaluates the formulas for float64. Package runtime measures the machines' errors.
func TestExpansionsKeepTheValue(t *testing.T) {
	x, y := expr.Var("x", false), expr.Var("y", false)
	special := []float64{
		0, math.Copysign(0, -1), 1, -1, 2, 0.5, -2.5, 1e-300, 700, math.Inf(1), math.Inf(-1), math.NaN(),
	}
	var points []map[string]float64
	for _, a := range special {
		for _, b := range special {
			points = append(points, map[string]float64{"x": a, "y": b})
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		points = append(points, map[string]float64{"x": 3 * random.NormFloat64(), "y": 3 * random.NormFloat64()})
	}

	positive := expr.Add(expr.Max(x, zero), expr.Const(1e-7))
	for _, e := range []*expr.Expr{
		expr.Exp(x), expr.Exp2(x), expr.FullExpm1(x), expr.Log(x), expr.Log2(x), expr.Log10(x), expr.Log1p(x),
		expr.Erf(x), expr.Erfc(x), expr.Acosh(x), expr.Round(x), expr.Softplus(x), expr.Atan2(x, y), expr.Pow(x, y),
		// The first two bases are known to be positive, and the others only look so.
		expr.Pow(positive, y),
		expr.Pow(expr.Add(one, expr.Abs(x)), y),
		expr.Pow(expr.Add(x, one), y),
		expr.Pow(expr.Max(x, zero), y),
		expr.Pow(expr.Add(expr.Abs(x), expr.Const(-1)), y),
		// These take their logarithms from the power's series, but for the last.
		expr.Mul(expr.Pow(x, y), expr.Log(x)),
		expr.Mul(expr.Log(positive), expr.Pow(positive, y)),
		expr.Mul(expr.Pow(x, y), expr.Log(y)),
	} {
		expanded := ExpandElementary(Expand(e.Lower(), dtype.F64), dtype.F64)
		if expanded.Contains(expr.Op.IsSeries) {
			t.Errorf("the expansion of %v still has a series", e)
		}
		for _, at := range points {
			got, want := expanded.Evaluate(at), e.Evaluate(at)
			isSame := math.Float64bits(got) == math.Float64bits(want) || math.IsNaN(got) && math.IsNaN(want)
			if isNear := math.Abs(got-want) < 0x1p-49*math.Abs(want); !isSame && !isNear {
				t.Errorf("%v at %v is %v, want %v", e, at, got, want)
			}
		}
	}
}

func TestTheSlopeOfAPowerNeedsNoSecondLogarithm(t *testing.T) {
	x, y := expr.Var("x", false), expr.Var("y", false)
	slope := Expand(expr.Mul(expr.Pow(x, y), expr.Log(x)), dtype.F32)
	if logarithms := slope.Find(expr.OpLog); len(logarithms) > 0 {
		t.Errorf("the expansion still has %v", logarithms)
	}
	if series := slope.Find(expr.OpMantissa); len(series) != 1 {
		t.Errorf("the expansion splits its base %d times, want once", len(series))
	}
}
