package reach_test

import (
	"maps"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/frontend/aten"
	"github.com/edgewise/edgewise/internal/sys/opened"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/reach"
	"github.com/edgewise/edgewise/internal/tensor/unroll"
	"github.com/edgewise/edgewise/internal/testutil/expect"
)

func analyze(t *testing.T, path string) (*aten.Model, *reach.Analysis) {
	file := expect.Must(formats.Open("../../../model/testdata/"+path+".pt2", formats.Options{}))
	defer func() { expect.Must(0, file.Close()) }()
	_, tensors := opened.Tensors(file)
	m := expect.Must(aten.Lower(tensors))
	a, err := reach.Analyze(m.Builder, aten.Nodes(m.Results))
	if err != nil {
		t.Fatal(path, err)
	}
	return m, a
}

var incoming = reach.End{Side: reach.Destination}

func TestHopsOfModels(t *testing.T) {
	for hops, names := range map[int]string{
		1: "equivariant",
		2: "sage sage_max_normalised gcn_unnormalised gat gat_edges gatv2 transformer gin graph_conv res_gated " +
			"edge_conv crystal nn_conv deeper_gcn pna film rgcn links",
		3: "gcn gcn_weighted light_gcn", 4: "gcn_jumping gated", 5: "sgc arma", 7: "tag", 11: "appnp",
	} {
		for name := range strings.FieldsSeq(names) {
			for _, folder := range []string{"torch2.8/", "torch2.13/"} {
				m, a := analyze(t, folder+name)
				got, err := a.Hops(m.Results[0].Node)
				if err != nil || !maps.Equal(got, reach.Hops{incoming: hops}) {
					t.Errorf("%s%s needs %v (%v), want %d hops", folder, name, got, err, hops)
				}
			}
		}
	}
}

func TestSeveralKindsAndLists(t *testing.T) {
	m, a := analyze(t, "torch2.8/shop")
	users, items := a.Of(m.Arguments[0].Node).Rows.Symbol, a.Of(m.Arguments[1].Node).Rows.Symbol
	knows := [2]*tensor.Node{users, users}
	buys := [2]*tensor.Node{users, items}
	if users == items || a.Lists[0].Kinds != knows || a.Lists[1].Kinds != buys {
		t.Errorf("the lists are %v", a.Lists)
	}
	want := reach.Hops{incoming: 3, {List: 1, Side: reach.Source}: 2, {List: 1, Side: reach.Destination}: 2}
	if got := expect.Must(a.Hops(m.Results[0].Node)); !maps.Equal(got, want) {
		t.Errorf("the hops are %v, want %v", got, want)
	}

	m, a = analyze(t, "torch2.8/links")
	if out := a.Of(m.Results[0].Node); out.Place() != reach.Edges || out.Rows != a.Of(a.Lists[1].Input).Rows {
		t.Errorf("the scores of pairs lie on %+v", out.Rows)
	}
	if a.Of(m.Weights[0].Node).Place() != reach.Shared {
		t.Error("a weight is not shared")
	}
}

func TestWholeGraphNamesItsModule(t *testing.T) {
	modules := map[string]string{"sage_layer_norm": "norms.0", "chebyshev": "convs.0", "molecule": "the model"}
	for name, module := range modules {
		m, a := analyze(t, "torch2.8/"+name)
		_, err := a.Hops(m.Results[0].Node)
		if err == nil || !strings.Contains(err.Error(), module) || !strings.Contains(err.Error(), "whole graph") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestRefusesWhatDependsOnTheNumbering(t *testing.T) {
	b := tensor.NewBuilder()
	floats, integers := tensor.TypesOf(dtype.F32), tensor.TypesOf(dtype.I64)
	nodes := b.Symbol("N")
	edges := b.Symbol("E")
	width := tensor.Fixed(4)
	x := b.Input("x", floats, nodes, width)
	list := b.Input("edges", integers, tensor.Fixed(2), edges)
	src, dst := list.Select(0, nil), list.Select(0, tensor.One)
	b.Module = "layer"
	for name, out := range map[string]*tensor.Node{
		"position":    x.Plus(b.Iota(nodes).Unsqueeze(1)),
		"order":       src.Compute(flow.Less, dst),
		"next node":   x.Take(tensor.Index{Entries: src.Plus(b.Integer(1))}),
		"embedding":   b.Input("table", floats, tensor.Fixed(9), width).Take(tensor.Index{Entries: src}),
		"parents":     x.Take(tensor.Index{Entries: b.Input("parent", integers, nodes)}),
		"running sum": x.Scan(0),
		"reversed":    x.Flip(0),
		"first":       x.Slice(0, nil, tensor.One),
		"all pairs":   x.MatMul(x.Move(0, 1)),
		"scrambled":   x.Reshape(width, nodes).Move(0, 1),
	} {
		if _, err := reach.Analyze(b, []*tensor.Node{out}); err == nil || !strings.Contains(err.Error(), "in layer") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestSymbolsThatCountTheSameRowsAreUnified(t *testing.T) {
	b := tensor.NewBuilder()
	floats := tensor.TypesOf(dtype.F32)
	width := tensor.Fixed(4)
	x := b.Input("x", floats, b.Symbol("N"), width)
	pos := b.Input("pos", floats, b.Symbol("N2"), width)
	list := b.Input("edges", tensor.TypesOf(dtype.I64), tensor.Fixed(2), b.Symbol("E"))
	weight := b.Input("weight", floats, b.Symbol("N3"), width)
	src := tensor.Index{Entries: list.Select(0, nil)}
	dst := tensor.Index{Entries: list.Select(0, tensor.One)}
	out := x.Take(src).Plus(pos.Take(src)).Times(weight).Fold(flow.Add, dst, x.Rows(), 0)

	s := expect.Must(unroll.Describe([]*tensor.Node{out},
		[]reach.Argument{{Node: x}, {Node: pos}, {Node: list, IsList: true}, {Node: weight}}))
	onEdges := map[string]bool{}
	for _, table := range s.Tables {
		onEdges[table.Input.Name] = table.OnEdges
	}
	want := map[string]bool{"x": false, "pos": false, "weight": true}
	if len(s.Kinds) != 1 || len(s.Tables) != len(want) || !maps.Equal(onEdges, want) {
		t.Errorf("there are %d kinds and the tables %v, want 1 and %v", len(s.Kinds), onEdges, want)
	}
}
