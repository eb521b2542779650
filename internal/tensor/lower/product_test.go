package lower_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/lower"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/internal/testutil/irtest"
)

// layer has inputs of 32 columns, from which a test builds a program around the product x @ w.
type layer struct {
	*irtest.Graph
	x, y, bias, product *tensor.Node
}

func newLayer() *layer {
	l := &layer{Graph: irtest.NewGraph()}
	l.x = l.Floats("x", l.Nodes, 32)
	l.y = l.Floats("y", l.Nodes, 32)
	l.bias = l.Floats("b", tensor.One, 32)
	l.product = l.Linear(l.x, "w", 32)
	return l
}

func leaky(gate, x *tensor.Node, slope float64) *tensor.Node {
	return tensor.Map(expr.Leaky(tensor.Arg(0), tensor.Arg(1), expr.Const(slope)), gate, x)
}

func TestAProductTakesTheMapsAfterIt(t *testing.T) {
	for _, c := range []struct {
		build func(l *layer) *tensor.Node
		want  string
	}{
		{
			func(l *layer) *tensor.Node { return l.y.Plus(irtest.ReLU(l.product.Plus(l.bias))) },
			"a7 = max(matmul(x, w) + b, 0) + y",
		},
		{
			func(l *layer) *tensor.Node { return irtest.ReLU(l.product.Plus(l.bias).Plus(l.Linear(l.y, "v", 32))) },
			"t2 = matmul(y, v); a8 = max(matmul(x, w) + b + t2, 0)",
		},
		{
			func(l *layer) *tensor.Node { return leaky(l.product, l.product, 0.25) },
			"a7 = leaky(matmul(x, w), 0.25)",
		},
		{
			func(l *layer) *tensor.Node { return leaky(l.y, l.product.Plus(l.x), 0) },
			"a7 = leaky(y, matmul(x, w) + x, 0)",
		},
		{ // A bias cannot follow an activation as a bias, but as a residual.
			func(l *layer) *tensor.Node { return irtest.ReLU(l.product).Plus(l.bias) },
			"a7 = max(matmul(x, w), 0) + b",
		},
		{ // The product has a second reader.
			func(l *layer) *tensor.Node { return irtest.ReLU(l.product).Times(l.product) },
			"t1 = matmul(x, w); t4 = max(t1, 0); a7 = t4 * t1",
		},
		{ // A gather needs the prefetching of a loop of its own, unless its rows are short.
			func(l *layer) *tensor.Node {
				return l.Sum(l.Linear(l.Floats("e", l.Edges, 3), "v", 32).Plus(l.bias).Plus(l.y.Take(l.Src)))
			},
			"t1 = matmul(e, v) + b; t6 = t1 + y[i1]; a9[i0] = sum of t6",
		},
		{ // A term that needs a stage anyway lets the product add the bias after it.
			func(l *layer) *tensor.Node { return l.x.Minus(l.y).Plus(l.product).Plus(l.bias) },
			"t2 = x - y; a7 = matmul(x, w) + b + t2",
		},
		{ // The library has one loop for a GELU.
			func(l *layer) *tensor.Node {
				return tensor.Map(expr.GELU(tensor.Arg(0)), l.product.Plus(l.bias)).Plus(l.y)
			},
			"t1 = matmul(x, w) + b; t6 = t1 * 0.5 * (erf(t1 * 0.7071067811865476) + 1); a7 = t6 + y",
		},
	} {
		l := newLayer()
		compiled := expect.Must(lower.Compile(l.Builder, nodes{c.build(l)}, lower.Options{}))
		if got := stagesOf(compiled); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func packingSteps(c *lower.Compiled) []flow.Step {
	return slices.DeleteFunc(slices.Clone(c.Steps), func(s flow.Step) bool { return s.Op != flow.Pack })
}

func TestProductsShareThePackingOfAMatrix(t *testing.T) {
	g := irtest.NewGraph()
	w := g.Freeze(g.Floats("w", tensor.Fixed(8), 8))
	out := g.Aggregate(g.Floats("x", g.Nodes, 8).MatMul(w)).MatMul(w)
	steps := packingSteps(expect.Must(lower.Compile(g.Builder, nodes{out}, lower.Options{})))
	if len(steps) != 1 || steps[0].DependsOn != flow.Once {
		t.Errorf("the steps that pack are %+v, want one that runs once", steps)
	}
}

func TestTheLibraryPacksOnlyTheUsedRowsOfALargeTable(t *testing.T) {
	for keys, wantSteps := range map[int]int{10: 1, 100_000: 0} {
		g := irtest.NewGraph()
		side := tensor.Fixed(16)
		table := g.Freeze(g.Floats("w", tensor.Fixed(keys), 16*16)).Reshape(tensor.Fixed(keys), tensor.One, side, side)
		out := g.Floats("x", g.Nodes, 16).Unsqueeze(1).Product(table, g.Integers("keys", g.Nodes).Entries)
		compiled := expect.Must(lower.Compile(g.Builder, nodes{out}, lower.Options{}))
		if got := len(packingSteps(compiled)); got != wantSteps {
			t.Errorf("%d steps pack a table of %d keys, want %d", got, keys, wantSteps)
		}
	}
}

// randomEpilogues applies random maps to products. It also lists each node on the way.
func randomEpilogues(rng *rand.Rand) (g *irtest.Graph, all nodes) {
	g = irtest.NewGraph()
	x := g.Floats("x", g.Nodes, width)
	w := g.Floats("w", tensor.Fixed(width), width)
	bias := w.Slice(0, tensor.One, tensor.One)
	rows := x
	onEdges := rng.IntN(2) == 0
	if onEdges {
		rows = x.Take(g.Src)
	}
	h := rows.MatMul(w)
	for range 8 {
		all = append(all, h)
		h = []*tensor.Node{
			h.Plus(bias), rows.Plus(h), h.Plus(rows.MatMul(w.Move(0, 1))), h.MatMul(w),
			irtest.ReLU(h), leaky(h, h, 0.25), leaky(rows, h, 0),
		}[rng.IntN(7)]
	}
	if onEdges {
		h = g.Sum(h)
	}
	return g, append(nodes{h}, all...)
}

func TestEpiloguesChangeOnlyTheRounding(t *testing.T) {
	for seed := range uint64(60) {
		g, all := randomEpilogues(rand.New(rand.NewPCG(seed, 2)))
		fused := run(t, expect.Must(lower.Compile(g.Builder, all[:1], lower.Options{})), seed)
		// A node that is an output has a second reader, and so is no part of an epilogue.
		separate := run(t, expect.Must(lower.Compile(g.Builder, all, lower.Options{})), seed)
		for i, got := range fused {
			if want := separate[i]; !(math.Abs(float64(got-want)) <= 1e-4*max(1, math.Abs(float64(want)))) {
				t.Fatalf("seed %d: element %d is %v, want %v", seed, i, got, want)
			}
		}
	}
}
