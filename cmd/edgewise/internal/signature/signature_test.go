package signature_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/cmd/edgewise/internal/signature"
	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/model"
)

// zoo leads from this package's fixtures to the fixtures of package model.
const zoo = "../../../../../model/testdata/"

func load(name string) (*model.Model, *signature.Signature) {
	m := expect.Must(model.Load("testdata/" + name + ".pt2"))
	return m, expect.Must(signature.Of(m))
}

// The notation is that of describe. A relation a:0>1=7[2 3] goes from kind 0 to kind 1, has 7 edges, and is followed
// for 2 hops outwards and 3 inwards. Pairs have ? for >.
const (
	plain  = "x:nodes0 edge_index:list/edges0"
	cinema = "x_dict[user]:nodes0 x_dict[movie]:nodes1 edge_index_dict[user,rates,movie]:list/edges0 " +
		"edge_index_dict[movie,rev_rates,user]:list/edges1"
	oneHop  = `"" | edge_index:0>0[0 1]`
	twoHops = `"" | edge_index:0>0[0 2]`
)

var signatures = map[string]string{
	"sage":     plain + " -> nodes0 | " + twoHops + " layers=2",
	"gcn":      plain + ` -> nodes0 | "" | edge_index:0>0[0 3] layers=2`,
	"outward":  plain + ` -> nodes0 | "" | edge_index:0>0[2 0] layers=2`,
	"masked":   plain + " -> nodes0 | " + oneHop + " layers=1",
	"weighted": plain + " weight:edges0 -> nodes0 | " + oneHop + " layers=1",
	"payments": plain + " amount:edges0 hour:edges0 -> nodes0 | " + oneHop + " layers=1",
	"apart":    `x:nodes0 receivers:dst/edges0 senders:src/edges0 w:edges0 -> nodes0 | "" | senders:0>0[0 1] layers=1`,

	// Fixed sizes. The first has as many edges as nodes and as features.
	"square":      plain + ` w:edges0 -> nodes0 | ""=9 | edge_index:0>0=9[0 3] layers=2`,
	"fixed_nodes": plain + ` w:edges0 -> nodes0 | ""=9 | edge_index:0>0[0 3] layers=2`,
	"equal_kinds": cinema + ` -> nodes0 nodes1 | "user"=9 "movie"=9 | ` +
		`rates:0>1=21[0 1] rev_rates:1>0=23[0 1] layers=1`,
	"factorised": `wanted:list/pairs0 -> pairs0 | ""=9 ""=9 | wanted:0?1 layers=0`,
	"whole_weight": `edge_index:list/edges0 wanted:list/pairs0 -> pairs0 | ` +
		`""=9 | edge_index:0>0[0 1] wanted:0?0 layers=1`,

	// Pairs.
	"decoder": plain + " edge_label_index:list/pairs0 -> pairs0 | " + oneHop + " edge_label_index:0?0 layers=1",
	"embedding": "n_id:nodes0<1000 edge_index:list/edges0 edge_label_index:list/pairs0 -> pairs0 | " + oneHop +
		" edge_label_index:0?0 layers=1",
	"two_vectors": plain + " a:src/pairs0 b:dst/pairs0 age:pairs0 -> pairs0 | " + oneHop + " a:0?0 layers=1",
	"triples": plain + " user:src/pairs0 liked:dst/pairs0 other:dst/pairs0 -> pairs0 | " + oneHop +
		" user:0?0 layers=1",
	"picked":       plain + " wanted:src/pairs0 -> pairs0 | " + oneHop + " wanted:0?0 layers=1",
	"both_ends":    plain + " wanted:list/pairs0 -> pairs0 | " + oneHop + " wanted:0?0 layers=1",
	"edge_classes": plain + " amount:edges0 -> edges0 | " + oneHop + " layers=1",
	"misnamed": "edge_attr:nodes0 edge_index:list/pairs0 pairs:list/edges0 x:edges0 batch:pairs0 -> pairs0 | " +
		`"" | pairs:0>0[0 1] edge_index:0?0 layers=1`,

	// Several kinds.
	"hetero_encoder": cinema + ` -> nodes0 nodes1 | "user" "movie" | rates:0>1[0 2] rev_rates:1>0[0 2] layers=2`,
	"recommender": cinema + ` edge_label_index:list/pairs0 -> pairs0 | "user" "movie" | ` +
		"rates:0>1[0 2] rev_rates:1>0[0 2] edge_label_index:0?1 layers=2",
	"shop": "x:nodes0 items:nodes1 buys:list/edges0 rev_buys:list/edges1 edge_label_index:list/pairs0 -> pairs0 | " +
		`"" "" | buys:0>1[0 1] rev_buys:1>0[0 1] edge_label_index:0?1 layers=1`,
	"named_by_outputs": "x:nodes0 items:nodes1 lists[buys]:list/edges0 -> nodes0 nodes1 | " +
		`"user" "item" | buys:0>1[1 1] layers=1`,

	// Graphs.
	"pooled": plain + " member:owners/nodes0 u:graphs how_many:count/graphs -> graphs | " + oneHop +
		" layers=1 global",
	"segments":  plain + " starts:offsets/nodes0 -> graphs | " + oneHop + " layers=1 global",
	"roots":     plain + " starts:offsets/nodes0 -> graphs | " + oneHop + " layers=1 global",
	"sets":      `x:nodes0 member:owners/nodes0 -> graphs | "" graphs=3 | layers=0 global`,
	"one_graph": plain + ` -> graphs | "" graphs=1 | edge_index:0>0[0 1] layers=1 global`,

	// Models that need the whole graph.
	"counted":      plain + " n:count/nodes0 scale:count/shared -> nodes0 | " + oneHop + " layers=1 global",
	"by_type":      plain + " node_type:nodes0 colour:nodes0 -> nodes0 | " + oneHop + " layers=1 global",
	"sorted_edges": plain + " -> nodes0 | " + twoHops + " layers=2 global",
	"attention":    plain + " -> nodes0 | " + twoHops + " layers=2 global",
	"top_k":        plain + " -> shared | " + oneHop + " layers=1 global",
	"han":          cinema + ` -> nodes0 nodes1 | "user" "movie" | rates:0>1[0 1] rev_rates:1>0[0 1] layers=1 global`,

	// Inputs that the program says nothing about.
	"movies_only": cinema + "(unused) edge_attr_dict[movie,rev_rates,user]:edges1(unused) " +
		`edge_attr_dict[user,rates,movie]:edges0(unused) -> nodes1 | "user" "movie" | ` +
		"rates:0>1[0 1] rev_rates:1>0[0 0] layers=1",
	"unused": plain + "(unused) edge_attr:edges0(unused) batch:owners/nodes0(unused) ptr:offsets/nodes0(unused) " +
		`edge_label_index:list/pairs0(unused) y:nodes0(unused) -> nodes0 | "" | ` +
		"edge_index:0>0[0 0] edge_label_index:0?0 layers=0",

	// Containers.
	"record":  plain + " amount:edges0 -> nodes0 nodes0 | " + oneHop + " layers=1",
	"tupled":  `features:nodes0 roads:list/edges0 -> nodes0 | "" | roads:0>0[0 1] layers=1`,
	"columns": "age:nodes0 income:nodes0 edge_index:list/edges0 -> nodes0 | " + oneHop + " layers=1",
	"nested": "x[Ünï.code]:nodes0 x[a b]:nodes1 edge_index[Ünï.code,is-in,a b]:list/edges0 " +
		`extra:nodes0 extra:nodes1 extra:edges0 -> nodes1 | "Ünï.code" "a b" | is-in:0>1[0 1] layers=1`,

	zoo + "torch2.8/rgcn":        plain + " edge_type:edges0<4 -> nodes0 | " + twoHops + " layers=2",
	zoo + "torch2.8/chebyshev":   plain + ` -> nodes0 | "" | edge_index:0>0[5 4] layers=4`,
	zoo + "training/scaled_eval": `x:nodes0 -> nodes0 | "" | layers=0`,
	zoo + "serving/embedded":     `edge_index:list/edges0 -> nodes0 | ""=23 | edge_index:0>0[0 3] layers=2`,
	zoo + "torch2.8/molecule": "z:nodes0<50 edge_index:list/edges0 edge_attr:edges0 batch:owners/nodes0 -> graphs | " +
		`"" graphs=5 | edge_index:0>0[0 2] layers=2 global`,
}

func TestSignatures(t *testing.T) {
	for name, want := range signatures {
		_, s := load(name)
		if got := describe(s); got != want {
			t.Errorf("%s has\n%s, want\n%s", name, got, want)
		}
	}
}

func TestAnyNumberOfRelations(t *testing.T) {
	const layers = 40
	_, s := load("chain")
	r := s.Reach(0)
	if len(s.Relations) != layers || r.Layers != layers || !r.IsLocal {
		t.Fatalf("the signature is %s", describe(s))
	}
	for i, hops := range r.Hops {
		if hops != [2]int{0, layers - i} {
			t.Errorf("%s needs %v hops, want %d inwards", s.Relations[i].Name, hops, layers-i)
		}
	}
}

func TestEachOutputHasItsOwnReach(t *testing.T) {
	_, s := load("hetero_encoder")
	for output, want := range [][][2]int{{{0, 2}, {0, 1}}, {{0, 1}, {0, 2}}} {
		if got := s.Reach(output).Hops; !reflect.DeepEqual(got, want) {
			t.Errorf("%s needs %v, want %v", s.Outputs[output].Name, got, want)
		}
	}
	if !reflect.DeepEqual(s.Reach(0, 1), s.Reach()) {
		t.Errorf("both outputs need %v, and all %v", s.Reach(0, 1), s.Reach())
	}
	expect.Error(t, s.Reach(2).Cause, "no output")
}

func TestTheCauseNamesTheModule(t *testing.T) {
	for name, want := range map[string]string{"pooled": "GraphNorm", "han": "HANConv", "sorted_edges": "sorts"} {
		_, s := load(name)
		expect.Error(t, s.Reach().Cause, want, "whole graph")
	}
}

func TestAnExportForTrainingHasTheSameSignature(t *testing.T) {
	file := expect.Must(formats.Open("testdata/"+zoo+"training/normed_train.pt2", formats.Options{}))
	defer func() { expect.NoError(t, file.Close()) }()
	got := describe(expect.Must(signature.Of(expect.Must(model.LoadTrainable(file)).Model)))
	if !strings.HasPrefix(got, plain+" -> nodes0 | "+oneHop) {
		t.Errorf("the signature is %s", got)
	}
}

func TestNoModel(t *testing.T) {
	for _, m := range []*model.Model{nil, {}} {
		_, err := signature.Of(m)
		expect.Error(t, err, "nil")
	}
}

func BenchmarkOf(b *testing.B) {
	for _, name := range []string{"recommender", "chain"} {
		m, _ := load(name)
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				expect.Must(signature.Of(m))
			}
		})
	}
}
