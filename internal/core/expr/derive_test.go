package expr

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// derive returns the derivative by a variable in reverse mode and in forward mode.
func derive(t *testing.T, e, v *Expr) (reverse, forward *Expr) {
	t.Helper()
	reverse, err := Adjoint(e, v, grad)
	if err != nil {
		t.Fatal(err)
	}
	forward, err = Tangent(e, map[string]*Expr{v.Name: grad})
	if err != nil {
		t.Fatal(err)
	}
	if reverse == nil {
		reverse = zero
	}
	if forward == nil {
		forward = zero
	}
	return reverse, forward
}

// checkSlopes compares both modes with central differences. It returns false if the formula is not finite at the point.
func checkSlopes(t *testing.T, e *Expr, at map[string]float64) bool {
	t.Helper()
	const step, seed = 1e-6, 1.5
	at["g"] = seed
	for _, v := range []*Expr{x, y} {
		beside := func(distance float64) float64 {
			moved := maps.Clone(at)
			moved[v.Name] += distance
			return e.Evaluate(moved)
		}
		want := seed * (beside(step) - beside(-step)) / (2 * step)
		if math.IsNaN(want) {
			return false
		}
		reverse, forward := derive(t, e, v)
		if !near(reverse.Evaluate(at), want, 1e-6) || !near(forward.Evaluate(at), want, 1e-6) {
			t.Fatalf("%v by %v at %v is %v in reverse and %v forwards, want %v",
				e, v, at, reverse.Evaluate(at), forward.Evaluate(at), want)
		}
	}
	return true
}

// withoutDerivative lists the ops that only lowering and the expansions of series make.
var withoutDerivative = []Op{OpExpm1, OpSmallLog1p, OpCopySign, OpAddProduct, OpMantissa, OpExponent, OpLdexp}

func TestEachOpHasItsFirstAndSecondDerivative(t *testing.T) {
	for op := range numOps {
		e := sample(op)
		if e == nil {
			continue
		}
		if slices.Contains(withoutDerivative, op) {
			if _, err := Adjoint(e, x, grad); err == nil {
				t.Errorf("%v has a derivative", op)
			}
			continue
		}
		slope, _ := derive(t, e, x)
		checked := 0
		for _, point := range [][2]float64{{1.3, 0.4}, {0.6, 1.9}, {-0.7, 2.2}, {2.4, -1.1}} {
			at := map[string]float64{"x": point[0], "y": point[1]}
			if checkSlopes(t, e, at) && checkSlopes(t, slope, at) {
				checked++
			}
		}
		if checked < 2 {
			t.Errorf("%v is finite at only %d points", op, checked)
		}
	}
}

func TestRandomFormulasHaveTheirDerivatives(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		parts := []*Expr{x, y}
		for range 8 {
			a, b := parts[len(parts)-1], parts[random.IntN(len(parts))]
			choices := []*Expr{
				Add(a, b), Sub(b, a), Tanh(Mul(a, b)), Div(a, Add(Abs(b), Const(1))),
				Max(a, Sin(b)), Min(b, Const(0.3)),
				Softplus(a), ELU(a, Const(1)),
				Select(Less(x, y), a, b), Select(Less(zero, x), Mul(a, Log(x)), b),
			}
			parts = append(parts, choices[random.IntN(len(choices))])
		}
		at := map[string]float64{"x": random.NormFloat64(), "y": random.NormFloat64()}
		if e := parts[len(parts)-1]; !checkSlopes(t, e, at) {
			t.Fatalf("%v is not finite at %v", e, at)
		}
	}
}

func TestSlopesAtKinksAndInBranchesNotTaken(t *testing.T) {
	for _, c := range []struct {
		name       string
		e          *Expr
		x, y, want float64
	}{
		{"ReLU at 0", Max(x, zero), 0, 0, 0},
		{"the first of a tie", Max(x, y), 2, 2, 1},
		{"the second of a tie", Min(y, x), 2, 2, 0},
		{"Abs at 0", Abs(x), 0, 0, 0},
		{"a norm at 0", FlatSqrt(Mul(x, x)), 0, 0, 0},
		{"a plain root at 0", Sqrt(x), 0, 0, math.Inf(1)},
		{"a guarded logarithm", Select(Less(zero, x), Log(x), x), 0, 0, 1},
		{"a guarded quotient", Select(Equal(y, zero), zero, Div(x, y)), 3, 0, 0},
		{"the exponent 0", Pow(x, y), 0, 0, 0},
		{"the base 0", Pow(y, x), 2, 0, 0},
		{"a divisor whose square overflows", Div(y, x), 0x1p600, 0x1p700, -0x1p-500},
	} {
		reverse, forward := derive(t, c.e, x)
		at := map[string]float64{"x": c.x, "y": c.y, "g": 1}
		if reverse.Evaluate(at) != c.want || forward.Evaluate(at) != c.want {
			t.Errorf("%s has the slopes %v and %v, want %v", c.name, reverse.Evaluate(at), forward.Evaluate(at), c.want)
		}
	}
}

func TestAUniformVariableSumsItsColumns(t *testing.T) {
	for _, c := range []struct {
		e, v, grad *Expr
		want       string
	}{
		{Mul(x, weight), weight, grad, "sum(g[i] * x[i])"},
		{Mul(x, weight), x, grad, "g[i] * w"},
		{Sum(Mul(x, y)), x, Var("g", true), "g * y[i]"},
		{Mul(Sum(x), weight), weight, Var("g", true), "g * sum(x[i])"},
	} {
		if got, err := Adjoint(c.e, c.v, c.grad); err != nil || got.String() != c.want {
			t.Errorf("%v by %v is %v with the error %v, want %s", c.e, c.v, got, err, c.want)
		}
	}
}
