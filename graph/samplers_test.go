package graph_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/edgewise/edgewise/graph"
	check "github.com/edgewise/edgewise/internal/testutil/expect"
)

func seededGraph(numSrc, numDst, numEdges int) *graph.Graph {
	random := rand.New(rand.NewPCG(uint64(numSrc), uint64(numEdges)))
	src, dst := make([]int, numEdges), make([]int, numEdges)
	for i := range src {
		src[i], dst[i] = random.IntN(numSrc), random.IntN(numDst)
	}
	if numSrc == numDst {
		return check.Must(graph.New(numSrc, src, dst))
	}
	return check.Must(graph.NewBipartite(numSrc, numDst, src, dst))
}

func pairsOf(src, dst []int) map[[2]int]int {
	counts := map[[2]int]int{}
	for i := range src {
		counts[[2]int{src[i], dst[i]}]++
	}
	return counts
}

func TestNegativesAreEvenOverAllOtherPairs(t *testing.T) {
	for _, g := range []*graph.Graph{seededGraph(6, 6, 0), seededGraph(6, 6, 70), seededGraph(4, 7, 15)} {
		free := freePairs(g)
		src, dst, err := graph.NewLinkSampler(g).Negatives(1000*len(free), 1)
		check.NoError(t, err)
		drawn := pairsOf(src, dst)
		isUneven := func(pair [2]int) bool { return drawn[pair] < 850 || drawn[pair] > 1150 }
		if len(drawn) != len(free) || slices.ContainsFunc(free, isUneven) {
			t.Errorf("%v: got %v, want about 1000 of each of %v", g, drawn, free)
		}
	}
	_, _, err := graph.NewLinkSampler(seededGraph(3, 3, 200)).Negatives(1, 0)
	check.Error(t, err, "no negatives")
	_, _, err = new(graph.LinkSampler).Negatives(1, 0)
	check.Error(t, err, "needs a graph")
}

func TestLinksLeadIntoTheirBlocks(t *testing.T) {
	g := seededGraph(30, 30, 200)
	src, dst := g.Edges()
	edges := pairsOf(src, dst)
	sampler := graph.NewLinkSampler(g)
	for _, sampler.HideLinks = range []bool{true, false} {
		links := check.Must(sampler.Sample(src[:5], dst[:5], 7, []int{graph.AllEdges, 2}, 3))
		last := links.Blocks[1]
		for i, label := range links.Labels {
			pair := [2]int{last.Nodes[links.Src[i]], last.Nodes[links.Dst[i]]}
			isRight := label == 1 && pair == [2]int{src[i], dst[i]} || i >= 5 && label == 0 && edges[pair] == 0
			if !isRight || max(links.Src[i], links.Dst[i]) >= last.Graph.NumDst() {
				t.Errorf("pair %d is %v, with the label %v", i, pair, label)
			}
		}
		isLink := func(edge int) bool { return edge < 5 }
		isShown := slices.ContainsFunc(links.Blocks[0].Edges, isLink)
		if isShown == sampler.HideLinks || len(links.Labels) != 12 {
			t.Errorf("HideLinks is %v, and %d pairs have the edges %v",
				sampler.HideLinks, len(links.Labels), last.Edges)
		}
	}
	_, err := sampler.Sample([]int{30}, []int{0}, 1, []int{1}, 0)
	check.Error(t, err, "src[0] is 30")
}

func TestHeteroBlocksHoldEachRelationsDraw(t *testing.T) {
	rates := seededGraph(20, 9, 90)
	relations := []graph.Relation{
		{Src: "user", Dst: "item", Graph: rates},
		{Src: "item", Dst: "user", Graph: rates.Reverse(), Fanouts: []int{graph.AllEdges, graph.AllEdges}},
		{Src: "user", Dst: "user", Graph: seededGraph(20, 20, 80)},
	}
	sampler := check.Must(graph.NewHeteroSampler(relations...))
	for _, targets := range []map[string][]int{{"item": {4, 2}}, {"user": {7}, "item": {0}}} {
		blocks := check.Must(sampler.Sample(targets, []int{2, 2}, 1))
		for kind, last := range blocks[1].Kinds {
			first := blocks[0].Kinds[kind]
			if !slices.Equal(last.Nodes[:last.Graph.NumDst()], targets[kind]) ||
				!slices.Equal(first.Nodes[:first.Graph.NumDst()], last.Nodes) {
				t.Errorf("the blocks of %s have the nodes %v and %v", kind, first.Nodes, last.Nodes)
			}
		}
		for _, block := range blocks {
			for i, r := range relations {
				checkRelation(t, r, block.Relations[i], block.Kinds[r.Dst])
			}
		}
	}

	_, err := sampler.Sample(map[string][]int{"shop": {0}}, []int{1, 1}, 0)
	check.Error(t, err, `"shop"`)
	_, err = graph.NewHeteroSampler(relations[0], graph.Relation{Src: "user", Dst: "item", Graph: rates.Reverse()})
	check.Error(t, err, `9 nodes of the kind "user"`)
}

func checkRelation(t *testing.T, r graph.Relation, got, destinations graph.Block) {
	allSrc, allDst := r.Graph.Edges()
	src, dst := got.Graph.Edges()
	for i, edge := range got.Edges {
		if got.Nodes[src[i]] != allSrc[edge] || destinations.Nodes[dst[i]] != allDst[edge] {
			t.Errorf("%s to %s: edge %d is not the graph's edge %d", r.Src, r.Dst, i, edge)
		}
	}
	var want []int
	for _, node := range destinations.Nodes[:destinations.Graph.NumDst()] {
		degree := r.Graph.InDegrees()[node]
		if r.Fanouts == nil {
			degree = min(degree, 2)
		}
		want = append(want, degree)
	}
	if !slices.Equal(got.Graph.InDegrees(), want) || got.Graph.IsBlock() != (r.Src == r.Dst) {
		t.Errorf("%s to %s: the degrees are %v, want %v", r.Src, r.Dst, got.Graph.InDegrees(), want)
	}
}
