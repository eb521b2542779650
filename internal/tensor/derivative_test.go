package tensor_test

import (
	"testing"

	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/internal/testutil/irtest"
)

// aggregation is fold(take(x) * w), with plain lists for its indices.
func aggregation() (g *irtest.Graph, x, w, out *tensor.Node) {
	g = irtest.NewGraph()
	g.Src, g.Dst = g.Integers("src", g.Edges), g.Integers("dst", g.Edges)
	x, w = g.Floats("x", g.Nodes, 4), g.Floats("w", g.Edges, 4)
	return g, x, w, g.Sum(x.Take(g.Src).Times(w))
}

type nodes = []*tensor.Node

func TestTheGradientOfAFoldGoesBackAlongTheEdges(t *testing.T) {
	g, x, w, out := aggregation()
	wantText(t, tensor.Print(tensor.Gradient(nodes{out}, nodes{g.Floats("seed", g.Nodes, 4)}, nodes{x, w})...), `
		src: int64[E] = input
		dst: int64[E] = input
		x: f32[N, 4] = input
		w: f32[E, 4] = input
		seed: f32[N, 4] = input
		%0: f32[E, 4] = take(seed, dst)
		%1: f32[E, 4] = %0 * w
		%2: f32[N, 4] = fold(%1, src) add
		%3: f32[E, 4] = take(x, src)
		%4: f32[E, 4] = %0 * %3
		return %2, %4`)
}

func TestATangentLeavesOutTheTermsOfConstants(t *testing.T) {
	g, x, w, out := aggregation()
	wantText(t, tensor.Print(tensor.Tangent(nodes{out}, nodes{x, w}, nodes{g.Floats("dx", g.Nodes, 4), nil})...), `
		src: int64[E] = input
		dst: int64[E] = input
		w: f32[E, 4] = input
		dx: f32[N, 4] = input
		%0: f32[E, 4] = take(dx, src)
		%1: f32[E, 4] = %0 * w
		%2: f32[N, 4] = fold(%1, dst) add
		return %2`)
}

func TestOnlyWhatDependsOnASeedBelongsToTheDerivative(t *testing.T) {
	g, x, _, out := aggregation()
	gradient := tensor.Gradient(nodes{out}, nodes{g.SeedInput("seed", out.Types, out.Dims...)}, nodes{x})[0]
	if out.DependsOn != flow.Always || gradient.DependsOn != flow.Seeded || g.Degrees().DependsOn.IsEachRun() {
		t.Errorf("they depend on %b, %b and %b", out.DependsOn, gradient.DependsOn, g.Degrees().DependsOn)
	}
}

func TestAFirstOrderProxyDoesNotReachASecondDerivative(t *testing.T) {
	g := irtest.NewGraph()
	x, change := g.Floats("x", g.Nodes, 1), g.Floats("dx", g.Nodes, 1)
	power := tensor.Map(expr.Exp(tensor.Arg(0)), x)
	out := nodes{power.FirstOrderSurrogate(x.Times(power.Detach()))}
	second := func(out nodes) *tensor.Node {
		gradient := tensor.Gradient(out, nodes{x.Filled(1, x.Dims...)}, nodes{x})
		return tensor.Tangent(gradient, nodes{x}, nodes{change})[0]
	}

	if value, isConstant := second(out).Constant(); !isConstant || value != 0 {
		t.Errorf("through the proxy it is\n%s", tensor.Print(second(out)))
	}
	wantText(t, tensor.Print(second(tensor.ForHigherOrder(out))), `
		x: f32[N, 1] = input
		dx: f32[N, 1] = input
		%0: f32[N, 1] = exp(x)
		%1: f32[N, 1] = dx * %0
		return %1`)
}

func TestAProductOfRowsHasNoDerivativeOfItsOwn(t *testing.T) {
	g, _, w, _ := aggregation()
	differentiate := func() (err error) {
		defer tensor.Catch(&err)
		tensor.Tangent(nodes{w.Fold(flow.Mul, g.Dst, g.Nodes, 1)}, nodes{w}, nodes{w})
		return nil
	}
	expect.Error(t, differentiate(), "it has no tangent")
}
