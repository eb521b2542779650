package reach_test

import (
	"maps"
	"testing"

	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/reach"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/internal/testutil/irtest"
)

func TestSurveyFindsRolesWithoutNames(t *testing.T) {
	g := irtest.NewGraph()
	x := g.Floats("a", g.Nodes, 4)
	// Each input has a symbol of its own, as in a careless export.
	src := g.Integers("b", g.Symbol("B"))
	dst := g.Integers("c", g.Symbol("C"))
	weights := g.Floats("d", g.Symbol("D"), 1)
	owners := g.Integers("e", g.Symbol("F"))
	h := x.Take(src).Times(weights).Fold(flow.Add, dst, g.Nodes, 0)
	pooled := h.Fold(flow.Add, owners, g.Symbol("G"), 0)

	var arguments []reach.Argument
	for _, n := range []*tensor.Node{x, src.Entries, dst.Entries, weights, owners.Entries} {
		arguments = append(arguments, reach.Argument{Node: n})
	}
	layout := expect.Must(reach.Survey(g.Builder, arguments, []*tensor.Node{h, pooled}))
	if len(layout.Kinds) != 1 || len(layout.Relations) != 1 {
		t.Fatalf("there are %d kinds and %d relations, want one of each", len(layout.Kinds), len(layout.Relations))
	}

	nodes, edges := layout.Kinds[0], layout.Relations[0]
	for i, want := range []reach.Use{
		{Role: reach.Column, Rows: nodes},
		{Role: reach.Sources, Rows: edges},
		{Role: reach.Destinations, Rows: edges},
		{Role: reach.Column, Rows: edges},
		{Role: reach.Owners, Rows: nodes},
	} {
		if got := layout.Uses[i]; got.Role != want.Role || got.Rows != want.Rows {
			t.Errorf("%s is used as %+v, want %+v", arguments[i].Node.Name, got, want)
		}
	}
	if first := layout.Results[0]; first.Rows != nodes || !maps.Equal(first.Hops, reach.Hops{incoming: 1}) {
		t.Errorf("the layer's result is %+v", first)
	}
	if layout.Results[1].Rows != layout.Graphs {
		t.Errorf("the pooled result lies on %+v", layout.Results[1].Rows)
	}
}

func TestTheDegreeOfASourceIsOneMoreHop(t *testing.T) {
	g := irtest.NewGraph()
	x := g.Floats("x", g.Nodes, 4)
	for want, out := range map[int]*tensor.Node{
		1: g.Aggregate(x).Over(g.Degrees()),
		2: g.Aggregate(x.Over(g.Degrees())),
	} {
		a := expect.Must(reach.Analyze(g.Builder, []*tensor.Node{out}))
		if got := expect.Must(a.Hops(out)); !maps.Equal(got, reach.Hops{incoming: want}) {
			t.Errorf("the hops are %v, want %d", got, want)
		}
	}
}

func TestCensusOfEdgesWhoseSelfLoopsAreReplaced(t *testing.T) {
	g := irtest.NewGraph()
	others := tensor.Index{Entries: g.Integer(1).Minus(g.Src.Entries.Compute(flow.Equal, g.Dst.Entries)).Nonzero()}
	dst := tensor.Concat(0, g.Dst.Entries.Take(others), g.Iota(g.Nodes))
	a := expect.Must(reach.Analyze(g.Builder, []*tensor.Node{dst}))
	if got, isKnown := a.Census(a.Of(dst).Rows); !isKnown || got != (reach.Census{Others: 1, Nodes: 1}) {
		t.Errorf("the census is %+v, want one for each other edge and one for each node", got)
	}
}
