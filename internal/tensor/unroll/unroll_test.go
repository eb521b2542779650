package unroll_test

import (
	"slices"
	"testing"

	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/passes"
	"github.com/edgewise/edgewise/internal/tensor/reach"
	"github.com/edgewise/edgewise/internal/tensor/unroll"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/internal/testutil/irtest"
)

func describe(outputs ...*tensor.Node) *unroll.Schema {
	return expect.Must(unroll.Describe(outputs, nil))
}

// unrolled returns the neighbourhood's model, and its outputs after the passes.
func unrolled(s *unroll.Schema) (*unroll.Model, []*tensor.Node) {
	m := s.NewModel()
	return m, passes.Rewrite(s.Outputs, passes.Options{Neighbourhood: m})
}

// levels lists those of the feeds of one kind, in ascending order.
func levels(m *unroll.Model, what unroll.What) (found []int) {
	for _, f := range m.Feeds {
		if f.What == what {
			found = append(found, f.Level)
		}
	}
	slices.Sort(found)
	return found
}

// productLevels lists the level of each product that has a row for each node of a level.
func productLevels(m *unroll.Model, outputs []*tensor.Node) (found []int) {
	for _, n := range tensor.Needed(outputs, reach.Operands) {
		if n.Op == tensor.OpProduct && n.Rows().IsOpen() {
			found = append(found, m.Feeds[n.Rows().Atoms()[0].Position].Level)
		}
	}
	return found
}

func wantLevels(t *testing.T, what string, got []int, want ...int) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s are at the levels %v, want %v", what, got, want)
	}
}

func TestEachLayerIsComputedForItsOwnLevel(t *testing.T) {
	g := irtest.NewGraph()
	h := irtest.ReLU(g.Linear(g.Aggregate(g.Floats("x", g.Nodes, 32)), "v", 32))
	m, outputs := unrolled(describe(g.Linear(g.Aggregate(h), "w", 4)))
	wantLevels(t, "the features", levels(m, unroll.Rows), 2)
	wantLevels(t, "the edges", levels(m, unroll.Far), 0, 1)
	wantLevels(t, "the products", productLevels(m, outputs), 1, 0)
}

func TestAProductOfSourcesMovesToTheirDestinations(t *testing.T) {
	g := irtest.NewGraph()
	h := irtest.ReLU(g.Linear(g.Floats("x", g.Nodes, 32), "v", 64))
	m, outputs := unrolled(describe(g.Aggregate(g.Linear(h, "w", 16))))
	wantLevels(t, "the products", productLevels(m, outputs), 1, 0)
}

func TestDegreesComeFromTheGraphAndNeedNoEdges(t *testing.T) {
	g := irtest.NewGraph()
	m, _ := unrolled(describe(g.Aggregate(g.Floats("x", g.Nodes, 4).Over(g.Degrees()))))
	wantLevels(t, "the degrees", levels(m, unroll.Degrees), 1)
	wantLevels(t, "the edges", levels(m, unroll.Far), 0)
}

func TestSparseFeaturesAreReadByTheirEntries(t *testing.T) {
	g := irtest.NewGraph()
	s := describe(g.Aggregate(irtest.ReLU(g.Linear(g.Floats("x", g.Nodes, 500), "w", 16))))
	s.Tables[0].IsSparse = true
	m := s.NewModel()
	compiled := expect.Must(passes.Compile(m.Builder, s.Outputs, passes.Options{MayRestart: true, Neighbourhood: m}))
	wantLevels(t, "the entries", levels(m, unroll.EntryValues), 1)
	if slices.ContainsFunc(compiled.Nodes, func(n *tensor.Node) bool { return n.Op == tensor.OpProduct }) {
		t.Errorf("a dense product remains:\n%s", compiled.Describe())
	}
}

func TestSchemaOfTwoKindsWithFeaturesOnEdges(t *testing.T) {
	g := irtest.NewGraph()
	users := g.Floats("users", g.Symbol("U"), 4)
	ratings := g.Floats("ratings", g.Edges, 1)
	s := describe(g.Sum(users.Take(g.Src).Times(ratings)))

	if len(s.Kinds) != 2 || s.Lists[0].Kinds != [2]int{1, 0} || !s.Lists[0].IsUsed {
		t.Errorf("there are %d kinds, and the list is %+v", len(s.Kinds), s.Lists[0])
	}
	want := []unroll.Table{{Input: users, Of: 1}, {Input: ratings, OnEdges: true}}
	if !slices.Equal(s.Tables, want) {
		t.Errorf("the tables are %+v, want %+v", s.Tables, want)
	}
}

func TestPairsSplitIntoLayersAndADecoder(t *testing.T) {
	g := irtest.NewGraph()
	h := g.Aggregate(irtest.ReLU(g.Aggregate(g.Floats("x", g.Nodes, 4))))
	_, src, dst := g.NewList("pairs", g.Symbol("P"))
	age := g.Floats("age", src.Length(), 1)
	s := describe(h.Take(src).Times(h.Take(dst)).Sum(1).Plus(age))

	d := s.Decoder
	if !s.IsForPairs || len(d.Layers) != 2 || len(d.Lookups) != 2 || !slices.Equal(d.Columns, []*tensor.Node{age}) {
		t.Fatalf("the decoder is %+v, want two layers, two lookups and the column age", d)
	}
	if d.Lookups[0].Kept != d.Layers[1].Kept[0] || d.Lookups[1].Kept != d.Lookups[0].Kept {
		t.Error("both ends should read the last layer's table")
	}
}

func TestWhatNoNeighbourhoodComputesIsRefused(t *testing.T) {
	for want, build := range map[string]func(g *irtest.Graph, x *tensor.Node) *tensor.Node{
		"reduces over all nodes": func(g *irtest.Graph, x *tensor.Node) *tensor.Node {
			return g.Aggregate(x).Minus(x.Sum(0))
		},
		"holds the numbers of nodes": func(g *irtest.Graph, _ *tensor.Node) *tensor.Node { return g.Iota(g.Nodes) },
		"which also passes messages": func(g *irtest.Graph, x *tensor.Node) *tensor.Node {
			return g.Aggregate(x).Take(g.Src).Times(x.Take(g.Dst))
		},
	} {
		g := irtest.NewGraph()
		_, err := unroll.Describe([]*tensor.Node{build(g, g.Floats("x", g.Nodes, 4))}, nil)
		expect.Error(t, err, want)
	}
}

func TestAKnownMaximumDoesNotDependOnTheGraph(t *testing.T) {
	g := irtest.NewGraph()
	x := g.Floats("x", g.Nodes, 1)
	laplacian := tensor.Concat(0, x.Filled(-1, g.Edges), x.Filled(2, g.Nodes))
	got := expect.Must(unroll.Localize([]*tensor.Node{laplacian.Reduce(flow.Max, 0)}))[0]
	if value, isConstant := got.Constant(); !isConstant || value != 2 {
		t.Errorf("the maximum is\n%s", tensor.Print(got))
	}

	// A graph may have no edges, so their constant proves nothing.
	onEdges := tensor.Concat(0, x.Filled(2, g.Edges), x.Filled(-1, g.Nodes)).Reduce(flow.Max, 0)
	if got := expect.Must(unroll.Localize([]*tensor.Node{onEdges}))[0]; got != onEdges {
		t.Errorf("the maximum over edges has become\n%s", tensor.Print(got))
	}
}
