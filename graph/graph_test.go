package graph_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/graph"
)

func must(g *graph.Graph, err error) *graph.Graph {
	if err != nil {
		panic(err)
	}
	return g
}

func edges(g *graph.Graph) string {
	var pairs []string
	src, dst := g.Edges()
	for i := range src {
		pairs = append(pairs, fmt.Sprint(src[i], ">", dst[i]))
	}
	return strings.Join(pairs, " ")
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestConstructors(t *testing.T) {
	for _, options := range [][]graph.Option{nil, {graph.Int64Indices()}} {
		for want, g := range map[string]*graph.Graph{
			"2>0 0>1 2>0 3x3 false": must(graph.New(3, []int64{2, 0, 2}, []int64{0, 1, 0}, options...)),
			"1>0 2x2 true":          must(graph.NewBipartite(2, 2, []int32{1}, []int32{0}, options...)),
			"0>3 0>1 2>0 3x4 true":  must(graph.FromCSR(3, 4, []int64{0, 2, 2, 3}, []int32{3, 1, 0}, options...)),
			"2>0 1>0 0>2 3x3 false": must(graph.FromCSC(3, 3, []int{0, 2, 2, 3}, []int{2, 1, 0}, options...)),
			"0>0 1x1 true": must(graph.FromCSC(1, 1, []int{0, 1}, []int{0},
				append(options, graph.Bipartite())...)),
			"0>0 1>0 2>2 3x4 true": must(graph.FromLengths([]int{2, 0, 1, 0}, options...)),
			"0>1 1>0 2x2 true":     must(graph.FromGroups(2, []int{1, 0}, options...)),
			" 0x0 false":           must(graph.New[int](0, nil, nil, options...)),
		} {
			expect(t, "graph", fmt.Sprintf("%s %dx%d %v", edges(g), g.NumSrc(), g.NumDst(), g.IsBipartite()), want)
			expect(t, "index bits", g.IndexBits(), 32<<len(options))
			expect(t, "index bits with loops", g.AddSelfLoops().IndexBits(), 32<<len(options))
		}
	}
}

func TestIndicesAreCopied(t *testing.T) {
	src := []int32{0, 1}
	g := must(graph.New(2, src, src))
	src[0] = 99
	expect(t, "edges", edges(g), "0>0 1>1")
}

func TestBadIndicesAreNamed(t *testing.T) {
	only := func(_ *graph.Graph, err error) error { return err }
	for want, err := range map[string]error{
		"src[1] is 3, want at least 0 and less than 3": only(graph.New(3, []int{0, 3}, []int{0, 0})),
		"dst[0] is -1":                        only(graph.New(3, []int32{0}, []int32{-1})),
		"dst[0] is 4294967296":                only(graph.New(3, []int64{0}, []int64{1 << 32})),
		"dst[0] is 2":                         only(graph.NewBipartite(3, 2, []int{2}, []int{2})),
		"dst has 1 entries, want 2":           only(graph.New(3, []int{0, 1}, []int{0})),
		"the number of nodes is -1":           only(graph.New[int](-1, nil, nil)),
		"too large for this machine":          only(graph.New[int](math.MaxInt, nil, nil)),
		"the number of destinations is -2":    only(graph.NewBipartite[int](1, -2, nil, nil)),
		"offsets has 2 entries, want 3":       only(graph.FromCSR(2, 2, []int{0, 1}, []int{0})),
		"offsets has 0 entries, want 1":       only(graph.FromCSR[int, int](0, 0, nil, nil)),
		"offsets[0] is 1, want 0":             only(graph.FromCSR(1, 1, []int{1, 1}, []int{0})),
		"offsets[2] is 1, want at least":      only(graph.FromCSC(2, 2, []int{0, 2, 1}, []int{0})),
		"offsets[1] is 2, want the number of": only(graph.FromCSC(1, 1, []int{0, 2}, []int{0})),
		"src[0] is 5":                         only(graph.FromCSC(2, 1, []int{0, 1}, []int{5})),
		"groups[1] is 2":                      only(graph.FromGroups(2, []int{0, 2})),
		"lengths[1] is -1":                    only(graph.FromLengths([]int{1, -1})),
		"a total that fits":                   only(graph.FromLengths([]int{math.MaxInt, 1})),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got error %v, want one with %q", err, want)
		}
	}
}

func TestTransforms(t *testing.T) {
	g := must(graph.New(4, []int{2, 0, 1, 0, 0, 1}, []int{1, 0, 0, 1, 1, 3}))
	expect(t, "degrees", fmt.Sprint(g.InDegrees(), g.OutDegrees()), "[2 3 0 1] [3 2 1 0]")
	expect(t, "reverse", edges(g.Reverse()), "1>2 0>0 0>1 1>0 1>0 3>1")
	expect(t, "with loops", edges(g.AddSelfLoops()), edges(g)+" 1>1 2>2 3>3")

	sorted, order := g.SortByDst()
	expect(t, "sorted", fmt.Sprint(edges(sorted), order), "0>0 1>0 2>1 0>1 0>1 1>3[1 2 0 3 4 5]")
	loopless, kept := g.RemoveSelfLoops()
	expect(t, "without loops", fmt.Sprint(edges(loopless), kept), "2>1 1>0 0>1 0>1 1>3[0 2 3 4 5]")

	undirected, origin, err := g.Undirected()
	want := edges(g) + " 1>2 1>0 3>1[0 1 2 3 4 5 0 4 5] <nil>"
	expect(t, "undirected", fmt.Sprint(edges(undirected), origin, err), want)
	if again, _, _ := undirected.Undirected(); edges(again) != edges(undirected) {
		t.Errorf("an undirected graph gains edges: %s", edges(again))
	}
}

func TestSelfLoopsAreNotDoubled(t *testing.T) {
	expect(t, "edges", edges(must(graph.New(2, []int{0, 0}, []int{0, 1})).AddSelfLoops()), "0>0 0>1 1>1")
}

func TestBipartiteGraphsHaveNoLoops(t *testing.T) {
	g := must(graph.NewBipartite(2, 4, []int{0, 1}, []int{0, 3}))
	loopless, _ := g.RemoveSelfLoops()
	expect(t, "edges", edges(g.AddSelfLoops())+", "+edges(loopless), "0>0 1>3, 0>0 1>3")
	if _, _, err := g.Undirected(); err == nil {
		t.Error("Undirected accepted a bipartite graph")
	}
}

func TestNilAndZeroGraphsAreEmpty(t *testing.T) {
	for _, g := range []*graph.Graph{nil, {}} {
		sorted, _ := g.Reverse().AddSelfLoops().SortByDst()
		expect(t, "graph", sorted.String(), "graph with 0 nodes and 0 edges")
		expect(t, "degrees", len(slices.Concat(g.InDegrees(), g.OutDegrees())), 0)
	}
}

func Example() {
	g, err := graph.New(3, []int{2, 0, 1}, []int{1, 2, 1})
	if err != nil {
		panic(err)
	}
	_, order := g.SortByDst()
	fmt.Println(g, g.InDegrees(), order)
	// Output: graph with 3 nodes and 3 edges [0 2 1] [0 2 1]
}
