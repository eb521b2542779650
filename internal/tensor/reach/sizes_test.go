package reach_test

import (
	"testing"

	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/reach"
	"github.com/edgewise/edgewise/internal/testutil/irtest"
)

func sizesOf(roots ...*tensor.Node) *reach.Sizes { return reach.SizesOf(roots) }

func wantPlace(t *testing.T, s *reach.Sizes, what string, size tensor.Size, want reach.Place) {
	t.Helper()
	if got := s.Place(size); got != want {
		t.Errorf("the place of %s is %d, want %d", what, got, want)
	}
}

func TestSizesOfAPooledModelAndOfItsGradient(t *testing.T) {
	g := irtest.NewGraph()
	graphs := g.Symbol("G")
	x := g.Floats("x", g.Nodes, 4)
	out := g.Aggregate(x).Fold(flow.Add, g.Integers("batch", g.Nodes), graphs, 0)
	gradient := tensor.Gradient([]*tensor.Node{out}, []*tensor.Node{g.Floats("seed", graphs, 4)}, []*tensor.Node{x})
	for _, s := range []*reach.Sizes{sizesOf(out), reach.SizesOf(gradient)} {
		wantPlace(t, s, "the nodes", g.Nodes, reach.Nodes)
		wantPlace(t, s, "the edges", g.Edges, reach.Edges)
		wantPlace(t, s, "a width", tensor.Fixed(4), reach.Shared)
	}
}

// The gradient of a selection folds into the edges, which does not make them nodes.
func TestSelectedEdgesAndSelfLoopsAreEdges(t *testing.T) {
	g := irtest.NewGraph()
	attributes := g.Floats("attributes", g.Edges, 3)
	others := tensor.Index{Entries: g.Integer(1).Minus(g.Src.Entries.Compute(flow.Equal, g.Dst.Entries)).Nonzero()}
	dst := tensor.Index{Entries: tensor.Concat(0, g.Dst.Entries.Take(others), g.Iota(g.Nodes))}
	messages := tensor.Concat(0, attributes.Take(others), g.Floats("loops", g.Nodes, 3))
	out := messages.Fold(flow.Add, dst, g.Nodes, 0)
	gradient := tensor.Gradient([]*tensor.Node{out}, []*tensor.Node{out}, []*tensor.Node{attributes})[0]

	s := sizesOf(out, gradient)
	wantPlace(t, s, "the nodes", g.Nodes, reach.Nodes)
	wantPlace(t, s, "the edges with self-loops", dst.Length(), reach.Edges)
	wantPlace(t, s, "the selected edges", others.Length(), reach.Edges)
	wantPlace(t, s, "all edges", g.Edges, reach.Edges)
	if s.IsGather(attributes.Take(others)) {
		t.Error("a selection counts as a gather")
	}
}

func TestPairsAreGatheredAndTargetsAreNot(t *testing.T) {
	g := irtest.NewGraph()
	h := g.Aggregate(g.Floats("x", g.Nodes, 4))
	_, sources, _ := g.NewList("pairs", g.Symbol("P"))
	ofPairs := h.Take(sources)
	ofTargets := h.Take(g.Integers("targets", g.Symbol("T")))
	embedded := g.Floats("table", tensor.Fixed(50), 4).Take(g.Integers("kinds", g.Nodes))

	s := sizesOf(ofPairs, ofTargets, embedded)
	wantPlace(t, s, "the pairs", sources.Length(), reach.Pairs)
	if !s.IsGather(ofPairs) || s.IsGather(ofTargets) || s.IsGather(embedded) || s.IsGather(h) {
		t.Error("of the ends of pairs, targets, an embedding and a fold, only the first should be a gather")
	}
}

func TestSizesNeedNeitherAListNorSymbols(t *testing.T) {
	g := irtest.NewGraph()
	nodes, edges, width := tensor.Fixed(10), tensor.Fixed(70), g.Symbol("W")
	x := g.Input("x", g.Floats("like", nodes, 1).Types, nodes, width)
	messages := x.Take(g.Integers("src", edges))
	s := sizesOf(messages.Fold(flow.Max, g.Integers("dst", edges), nodes, 0))

	wantPlace(t, s, "the nodes", nodes, reach.Nodes)
	wantPlace(t, s, "the edges", edges, reach.Edges)
	if !s.IsGather(messages) || s.Estimate(edges) != 70 {
		t.Errorf("70 fixed edges are estimated as %v, or their take is no gather", s.Estimate(edges))
	}
}

func TestEstimatesOrderWidthsNodesAndEdges(t *testing.T) {
	g := irtest.NewGraph()
	width := g.Symbol("W")
	s := sizesOf(g.Aggregate(g.Input("x", g.Floats("like", g.Nodes, 1).Types, g.Nodes, width)))
	if s.Estimate(width) >= s.Estimate(g.Nodes) || s.Estimate(g.Nodes) >= s.Estimate(g.Edges) {
		t.Errorf("the estimates are %v, %v and %v", s.Estimate(width), s.Estimate(g.Nodes), s.Estimate(g.Edges))
	}
	if got := s.Estimate(g.Edges.Plus(g.Nodes)); got != s.Estimate(g.Edges)+s.Estimate(g.Nodes) {
		t.Errorf("the estimate of a sum is %v", got)
	}
}

func TestTotalsAreOverAllRows(t *testing.T) {
	g := irtest.NewGraph()
	h := g.Aggregate(g.Floats("x", g.Nodes, 4))
	total := h.Sum(0)
	if got := reach.Totals([]*tensor.Node{h.Minus(total).Sum(1)}); len(got) != 1 || got[0] != total {
		t.Errorf("the totals are\n%s", tensor.Print(got...))
	}
}
