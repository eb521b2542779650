package expr

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/internal/core/half"
)

var (
	x, y, grad = Var("x", false), Var("y", false), Var("g", false)
	weight     = Var("w", true)
	zero       = Const(0)
)

func near(got, want, tolerance float64) bool {
	bothNaN := math.IsNaN(got) && math.IsNaN(want)
	return got == want || bothNaN || math.Abs(got-want) <= tolerance*max(1, math.Abs(want))
}

// sample returns a node of an op, for the ops that compute a number from numbers.
func sample(op Op) *Expr {
	switch info := ops[op]; {
	case info.arity < 1 || op.IsCondition() || op.Contracts():
		return nil
	case op == OpSelect:
		return Select(Less(x, y), Mul(x, y), Sin(x))
	case op == OpELU:
		return ELU(x, Const(0.7))
	case op == OpLeaky:
		return Leaky(x, y, Const(0.2))
	default:
		return node(op, []*Expr{x, y, weight}[:info.arity]...)
	}
}

func TestEachOpHasItsRow(t *testing.T) {
	seen := map[string]bool{"": true}
	for op := range numOps {
		info := ops[op]
		if seen[info.name] {
			t.Errorf("op %d has the name %q, which is empty or taken", op, info.name)
		}
		seen[info.name] = true

		computes := map[int]bool{1: info.unary != nil, 2: info.binary != nil, 3: info.ternary != nil}
		if info.arity > 0 && !op.Contracts() && !computes[info.arity] {
			t.Errorf("%v has no function of %d numbers", op, info.arity)
		}
		if op.Commutes() && op.Apply(2, 3) != op.Apply(3, 2) {
			t.Errorf("%v does not commute", op)
		}
		if e := sample(op); e != nil && (info.cost == 0) == e.Lower().Same(e) {
			t.Errorf("%v has the cost %d, and is lowered to %v", op, info.cost, e.Lower())
		}
	}
}

func TestPrintingKeepsTheOrderOfEvaluation(t *testing.T) {
	for want, e := range map[string]*Expr{
		"x[i] - y[i] - w":                     Sub(Sub(x, y), weight),
		"x[i] - (y[i] - w)":                   Sub(x, Sub(y, weight)),
		"x[i] + (y[i] + w)":                   Add(x, Add(y, weight)),
		"(x[i] + 0.5) * w":                    Mul(Add(x, Const(0.5)), weight),
		"sum(x[i] * y[i]) / w":                Div(Sum(Mul(x, y)), weight),
		"select(w < 0 && x[i] == y[i], 1, 0)": Select(And(Less(weight, zero), Equal(x, y)), Const(1), zero),
	} {
		if e.String() != want {
			t.Errorf("got %v, want %s", e, want)
		}
	}
}

func TestSharedNodesDoNotGrowExponentially(t *testing.T) {
	const levels = 200
	doubling := func(e *Expr) *Expr {
		for range levels {
			e = Add(e, e)
		}
		return e
	}
	e := doubling(x)
	if !e.Same(doubling(x)) || e.Same(doubling(y)) || len(e.String()) > 1000 {
		t.Errorf("the formula is printed as %.100s", e)
	}
	if got := len(Nodes(e)); got != levels+1 {
		t.Errorf("it has %d distinct nodes, want %d", got, levels+1)
	}
	if renamed := e.Rename(strings.ToUpper); renamed.Reads("x") || !renamed.Reads("X") {
		t.Error("renaming leaves the old variable")
	}
	slope, err := Adjoint(e, x, grad)
	if err != nil || slope.Evaluate(map[string]float64{"g": 1}) != 1<<levels {
		t.Errorf("the derivative is %v, with the error %v", slope, err)
	}
}

func TestUsesCountsReaders(t *testing.T) {
	product := Mul(x, y)
	uses := Uses([]*Expr{Add(product, Exp(product)), Sum(x)}, func(e *Expr) bool { return !e.Contracts() })
	if uses[product.String()] != 2 || uses[x.String()] != 1 {
		t.Errorf("the uses are %v, want 2 of the product and 1 of x", uses)
	}
}

func TestUniformity(t *testing.T) {
	if Mul(x, weight).Uniform || !Exp(weight).Uniform || !Mul(Sum(x), weight).Uniform || !Peak(x).Uniform {
		t.Error("a node is uniform exactly if it contracts, or all its arguments are uniform")
	}
}

func TestFoldComputesOnlyNodesOfConstants(t *testing.T) {
	two, three := Const(2), Const(3)
	for e, want := range map[*Expr]string{
		Pow(two, three):                             "8",
		Polynomial(two, []float64{1, 0, 3}):         "13",
		Select(Less(two, three), x, y):              "x[i]",
		Select(Exceeds(two, three), x, y):           "y[i]",
		Select(Less(x, two), two, three):            "select(x[i] < 2, 2, 3)",
		Select(Equal(Const(math.NaN()), two), x, y): "y[i]",
		Add(x, two):      "x[i] + 2",
		Less(two, three): "2 < 3",
		Sum(two):         "sum(2)",
	} {
		if got := e.Fold(); got.String() != want {
			t.Errorf("%v folds to %v, want %s", e, got, want)
		}
	}
}

func TestLoweringKeepsTheValue(t *testing.T) {
	arguments := []float64{0, 1e-200, 0.3, -0.3, 2, -30, 800, -800, 1e200, math.Inf(1), math.Inf(-1), math.NaN()}
	for op := range numOps {
		e := sample(op)
		if e == nil || ops[op].cost > 0 {
			continue
		}
		for _, a := range arguments {
			for _, b := range arguments {
				at := map[string]float64{"x": a, "y": b}
				if got, want := e.Lower().Evaluate(at), e.Evaluate(at); !near(got, want, 1e-15) {
					t.Errorf("%v at %v is %v once lowered, want %v", e, at, got, want)
				}
			}
		}
	}
}

func TestRoundingTo16BitsMatchesTheConversions(t *testing.T) {
	// The formulas are meant for float32, so each node's result is rounded to that type.
	inFloat32 := func(e *Expr, a float32) float64 {
		return e.Rewrite(func(n *Expr) *Expr {
			if n.Op == OpVar {
				return Const(float64(a))
			}
			if n.Op == OpSelect {
				return Const(n.Evaluate(nil))
			}
			n = n.Fold()
			if n.Op == OpConst {
				return Const(float64(float32(n.Value)))
			}
			return n
		}).Value
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		// Most of the numbers lie on a tie of one of the types.
		a := math.Float32frombits(random.Uint32() &^ []uint32{0, 0xfff, 0x7fff}[random.IntN(3)])
		if got, want := inFloat32(RoundToF16(x), a), float64(half.ToF16(a).Float32()); !near(got, want, 0) {
			t.Fatalf("%x rounds to %x in f16, want %x", a, got, want)
		}
		if got, want := inFloat32(RoundToBF16(x), a), float64(half.ToBF16(a).Float32()); !near(got, want, 0) {
			t.Fatalf("%x rounds to %x in bf16, want %x", a, got, want)
		}
	}
}
