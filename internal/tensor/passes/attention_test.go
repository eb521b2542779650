package passes

import (
	"testing"

	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/tensor"
)

// wantGradient compares the gradient of some leaves, after the passes that come before a gradient.
func wantGradient(t *testing.T, m *model, out *node, leaves []*node, want string) {
	t.Helper()
	seed := m.Input("g", out.Types, out.Dims...)
	gradients := tensor.Gradient(BeforeGradient([]*node{out}, Options{}), []*node{seed}, leaves)
	wantText(t, finalProgram(Options{}, Rewrite(gradients, Options{})...), "after", want)
}

func TestTheGradientOfASoftmaxReadsOnlyItsWeights(t *testing.T) {
	m := newModel()
	scores := m.floats("s", m.edges, 2)
	powers := tensor.Map(expr.Exp(tensor.Arg(0)), scores)
	weights := powers.Over(m.sum(powers).Plus(powers.Number(0.5)).Take(m.dst))
	wantGradient(t, m, weights, []*node{scores}, `
		%0: f32[E, 2] = exp(s)
		%1: f32[N, 2] = fold(%0, dst) add
		%2: f32[E, 2] = take(%1, dst)
		%3: f32[E, 2] = %2 + 0.5
		%4: f32[E, 2] = %0 / %3
		%5: f32[E, 2] = neg(g)
		%6: f32[E, 2] = %5 * %4
		%7: f32[N, 2] = fold(%6, dst) add
		%8: f32[E, 2] = take(%7, dst)
		%9: f32[E, 2] = g + %8
		%10: f32[E, 2] = %9 * %4
		return %10`)
}

func TestTheVectorOfALeakyScoreGetsItsGradientOnTheNodes(t *testing.T) {
	m := newModel()
	x := m.features(4)
	ends := m.linear(x, "u", 8).Take(m.src).Plus(m.linear(x, "w", 8).Take(m.dst))
	vector := m.floats("v", tensor.One, 8)
	leaky := expr.Leaky(tensor.Arg(0), tensor.Arg(0), expr.Const(0.25))
	scores := tensor.Map(leaky, ends).Times(vector).Sum(1)

	before := BeforeGradient([]*node{m.sum(scores)}, Options{})
	gradient := tensor.Gradient(before, []*node{m.floats("g", m.nodes, 1)}, []*node{vector})
	for _, n := range tensor.Needed(gradient, (*node).ValueArgs) {
		if n.Op == tensor.OpReduce && n.Axis == 0 && !n.Args[0].Rows().Equal(m.nodes) {
			t.Errorf("the gradient adds up edges:\n%s", tensor.Print(gradient...))
		}
	}
}
