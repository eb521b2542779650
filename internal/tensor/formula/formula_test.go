package formula_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/formula"
	"github.com/edgewise/edgewise/internal/testutil/expect"
)

var a, b, c = tensor.Arg(0), tensor.Arg(1), tensor.Arg(2)

type kernel struct {
	*tensor.Builder
	formula.Graph
}

func newKernel() kernel {
	k := kernel{Builder: tensor.NewBuilder()}
	k.Destinations = k.Symbol("N")
	k.Heads = k.Symbol("H")
	edges := k.Symbol("E")
	k.Src.Entries = k.Input("src", tensor.TypesOf(dtype.I64), edges)
	k.Dst.Entries = k.Input("dst", tensor.TypesOf(dtype.I64), edges)
	return k
}

func (k kernel) floats(name string, rows tensor.Size, width int) *tensor.Node {
	return k.Input(name, tensor.TypesOf(dtype.F32), rows, k.Heads, tensor.Fixed(width))
}

// check compares the printed outputs, without the lines of the inputs.
func check(t *testing.T, outputs []*tensor.Node, want string) {
	t.Helper()
	expect.NoError(t, tensor.Verify(outputs...))
	lines := strings.SplitAfter(tensor.Print(outputs...), "\n")
	got := strings.Join(slices.DeleteFunc(lines, func(l string) bool { return strings.HasSuffix(l, "input\n") }), "")
	if !slices.Equal(strings.Fields(got), strings.Fields(want)) {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestOnlyAnExpensivePartIsShared(t *testing.T) {
	k := newKernel()
	x, y := k.floats("x", k.Edges(), 8), k.floats("y", k.Edges(), 8)
	sum := x.Plus(y)
	first := tensor.Map(expr.Mul(expr.Exp(a), b), x, sum)
	second := tensor.Map(expr.Sub(expr.Exp(a), b), x, sum)
	check(t, formula.Regroup([]*tensor.Node{first, second}, k.Graph), `
		%0: f32[E, H, 8] = exp(x)
		%1: f32[E, H, 8] = %0 * (x + y)
		%2: f32[E, H, 8] = %0 - (x + y)
		return %1, %2`)
}

func TestAnExpensivePartOfOneEndMovesToTheNodes(t *testing.T) {
	k := newKernel()
	x, y := k.floats("x", k.Destinations, 8), k.floats("y", k.Destinations, 8)
	message := tensor.Map(expr.Mul(expr.Sin(a), expr.Neg(b)), x.Take(k.Src), y.Take(k.Dst))
	check(t, formula.Regroup([]*tensor.Node{message}, k.Graph), `
		%0: f32[N, H, 8] = sin(x)
		%1: f32[E, H, 8] = take(%0, src)
		%2: f32[E, H, 8] = take(y, dst)
		%3: f32[E, H, 8] = %1 * neg(%2)
		return %3`)
}

func TestAShortSumIsWrittenOut(t *testing.T) {
	k := newKernel()
	x := k.floats("x", k.Edges(), 2)
	check(t, formula.UnrollSums([]*tensor.Node{x.Times(x).Sum(2)}), `
		%0: f32[E, H, 1] = slice(x) axis 2 from 0
		%1: f32[E, H] = reshape(%0)
		%2: f32[E, H] = %1 * %1
		%3: f32[E, H, 1] = slice(x) axis 2 from 1
		%4: f32[E, H] = reshape(%3)
		%5: f32[E, H] = %4 * %4
		%6: f32[E, H] = %2 + %5
		%7: f32[E, H, 1] = reshape(%6)
		return %7`)
}

func TestOuterProductsOfOppositeGradientsJoin(t *testing.T) {
	k := newKernel()
	g := k.floats("g", k.Edges(), 6)
	x := k.floats("x", k.Edges(), 16)
	y := k.floats("y", k.Edges(), 16)
	outer := func(g, x *tensor.Node) *tensor.Node { return g.Outer(x, nil, tensor.One, k.Heads) }
	sum := outer(g, x).Plus(outer(tensor.Map(expr.Neg(a), g), y))
	check(t, formula.JoinOuters([]*tensor.Node{sum}), `
		%0: f32[E, H, 16] = x - y
		%1: f32[1, H, 6, 16] = outer(g, %0)
		return %1`)
}

func TestWhatWinnersGetIsSummedByDestinationAndScattered(t *testing.T) {
	k := newKernel()
	x := k.floats("x", k.Edges(), 8)
	winners := x.Fold(flow.ArgMax, k.Dst, k.Destinations, 0).Take(k.Dst)
	ranks := k.Dst.Ranks(k.Destinations, dtype.F32).Unsqueeze(1).Unsqueeze(2)
	terms := tensor.Map(expr.Select(expr.Equal(a, b), c, expr.Const(0)), winners, ranks, x)
	before := terms.Fold(flow.Add, k.Src, k.Destinations, 0)
	after := formula.SumWinners([]*tensor.Node{before})
	check(t, after, `
		%0: f32[N, H, 8] = fold(x, dst) argmax
		%1: f32[E, H, 8] = take(%0, dst)
		%2: f32[E] = rank(dst) N
		%3: f32[E, 1, 1] = reshape(%2)
		%4: f32[E, H, 8] = broadcast(%3)
		%5: f32[E, H, 8] = select(%1 == %4, x, 0)
		%6: f32[N, H, 8] = fold(%5, dst) add
		%7: f32[E, H, 8] = take(%6, dst)
		%8: f32[E, H, 8] = select(%1 == %4, %7, 0)
		%9: f32[N, H, 8] = fold(%8, src) add
		return %9`)
	if formula.IsScatter(before) || !formula.IsScatter(after[0]) {
		t.Error("the fold is a scatter before the pass, or is none after it")
	}
}
