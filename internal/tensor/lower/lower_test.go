package lower_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/edgewise/edgewise/internal/compute/engine"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/lower"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/internal/testutil/irtest"
)

type nodes = []*tensor.Node

func stagesOf(c *lower.Compiled) string {
	var lines []string
	for i, step := range c.Steps {
		if step.DependsOn.IsEachRun() {
			lines = append(lines, c.Notes[i]...)
		}
	}
	return strings.Join(lines, "; ")
}

func TestEachTargetCutsAFormulaItsOwnWay(t *testing.T) {
	for target, want := range map[lower.Target]string{
		lower.Library:   "t4 = x[i1] - e; t3 = tanh(t4); a5[i0] = sum of t3",
		lower.Generator: "a5[i0] = sum of tanh(x[i1] - e)",
		lower.GPU:       "a5[i0] = sum of tanh(x[i1] - e)",
	} {
		g := irtest.NewGraph()
		difference := g.Floats("x", g.Nodes, 64).Take(g.Src).Minus(g.Floats("e", g.Edges, 64))
		out := g.Sum(tensor.Map(expr.Tanh(tensor.Arg(0)), difference))
		c := expect.Must(lower.Compile(g.Builder, nodes{out}, lower.Options{Target: target}))
		if got := stagesOf(c); got != want {
			t.Errorf("target %d: got %s, want %s", target, got, want)
		}
	}
}

// propagation has so many layers of a fold and a map.
func propagation(layers int) (*irtest.Graph, *tensor.Node) {
	g := irtest.NewGraph()
	h := g.Floats("x", g.Nodes, 8)
	for range layers {
		h = irtest.ReLU(g.Aggregate(h))
	}
	return g, h
}

func TestLayersTakeTurnsInTwoBuffers(t *testing.T) {
	for _, c := range []struct {
		options lower.Options
		want    int
	}{
		{lower.Options{}, 2},
		{lower.Options{OwnBuffers: true}, 12},
	} {
		g, out := propagation(6)
		compiled := expect.Must(lower.Compile(g.Builder, nodes{out}, c.options))
		slots := map[int]bool{}
		for i, n := range compiled.Nodes[len(compiled.Inputs):] {
			if n.Rank() == 2 {
				slots[compiled.Arrays[len(compiled.Inputs)+i].Slot] = true
			}
		}
		if len(slots) != c.want {
			t.Errorf("with %+v the rows take %d buffers, want %d", c.options, len(slots), c.want)
		}
	}
}

func TestTheDerivativeRunsLast(t *testing.T) {
	g, out := propagation(2)
	x := g.Inputs[len(g.Inputs)-1]
	gradient := tensor.Gradient(nodes{out}, nodes{g.SeedInput("seed", out.Types, out.Dims...)}, nodes{x})[0]
	c := expect.Must(lower.Compile(g.Builder, nodes{gradient, irtest.ReLU(x)}, lower.Options{}))
	isDerivative := func(s flow.Step) bool { return s.DependsOn == flow.Seeded }
	first := slices.IndexFunc(c.Steps, isDerivative)
	if first < 0 || slices.ContainsFunc(c.Steps[first:], func(s flow.Step) bool { return !isDerivative(s) }) {
		t.Errorf("got\n%s", c.Describe())
	}
}

const numNodes, numEdges, width = 37, 150, 20

// randomProgram combines earlier values with a row for each node, so that many are read twice, or through views.
func randomProgram(rng *rand.Rand) (*irtest.Graph, nodes) {
	g := irtest.NewGraph()
	pool := nodes{g.Floats("x", g.Nodes, width)}
	matrix := g.Floats("w", tensor.Fixed(width), width)
	pick := func() *tensor.Node { return pool[max(0, len(pool)-1-int(2*rng.ExpFloat64()))] }
	half := tensor.Fixed(width / 2)
	for range 3 + rng.IntN(12) {
		a, b := pick(), pick()
		next := nodes{
			a.Plus(b),
			a.Times(b.Sum(1)),
			a.Times(b.Slice(1, half, tensor.One)),
			a.Minus(b.Sum(0)),
			tensor.Concat(1, a.Slice(1, half, half), b.Slice(1, nil, half)),
			a.MatMul(matrix).Plus(b),
			g.Aggregate(a).Plus(b),
			g.Sum(a.Take(g.Src).Times(b.Take(g.Dst))),
		}[rng.IntN(8)]
		pool = append(pool, tensor.Map(expr.Tanh(tensor.Arg(0)), next))
	}
	return g, nodes{pool[len(pool)-1], pick()}
}

func run(t *testing.T, c *lower.Compiled, seed uint64) (results []float32) {
	rng := rand.New(rand.NewPCG(seed, 1))
	r := expect.Must(engine.NewRunner(c.Program))
	for i, in := range c.Inputs {
		switch in.Name {
		case "edges":
			list := make([]int64, 2*numEdges)
			for k := range list {
				list[k] = rng.Int64N(numNodes)
			}
			flow.SetIntegers(r, i, list, []int{2, numEdges})
		case "x", "w":
			dims := map[string][]int{"x": {numNodes, width}, "w": {width, width}}[in.Name]
			values := make([]float32, dims[0]*dims[1])
			for k := range values {
				values[k] = rng.Float32() - 0.5
			}
			r.SetFloats(i, unsafe.Pointer(&values[0]), dims)
		}
	}
	expect.NoError(t, r.Run(t.Context(), 1))
	for i := range c.Outputs {
		results = flow.AppendOutput(results, r, i)
	}
	return results
}

func TestSharingBuffersChangesNoBits(t *testing.T) {
	saved := 0
	for seed := range uint64(150) {
		g, outputs := randomProgram(rand.New(rand.NewPCG(seed, 0)))
		shared := expect.Must(lower.Compile(g.Builder, outputs, lower.Options{}))
		own := expect.Must(lower.Compile(g.Builder, outputs, lower.Options{OwnBuffers: true}))
		if !slices.Equal(run(t, shared, seed), run(t, own, seed)) {
			t.Fatalf("program %d gives other results:\n%s", seed, shared.Describe())
		}
		saved += own.Slots - shared.Slots
	}
	if saved < 100 {
		t.Errorf("planning saved only %d buffers", saved)
	}
}
