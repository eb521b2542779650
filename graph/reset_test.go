package graph_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/ndarray"
)

func randomEdges(random *rand.Rand, numSrc, numDst, count int, isSorted bool) (src, dst []int32) {
	for range count {
		src = append(src, random.Int32N(int32(numSrc)))
		dst = append(dst, random.Int32N(int32(numDst)))
	}
	if isSorted {
		slices.Sort(src)
		slices.Sort(dst)
	}
	return src, dst
}

// sortedLists returns the edges as given, by destination and by source.
func sortedLists(g *graph.Graph) (lists [8][]int32) {
	l, err := graph.ListsOf[int32](g)
	if err != nil {
		panic(err)
	}
	lists[0], lists[1] = l.COO()
	lists[2], lists[3], lists[4] = l.CSC()
	lists[5], lists[6], lists[7] = l.CSR()
	return lists
}

func TestAResetGraphEqualsANewOne(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, g := range []*graph.Graph{new(graph.Graph), must(graph.New(3, []int{2, 0}, []int{1, 0}))} {
		for range 200 {
			numSrc, numDst := 1+random.IntN(30), 1+random.IntN(30)
			src, dst := randomEdges(random, numSrc, numDst, random.IntN(4)*random.IntN(30), random.IntN(2) == 0)
			if err := graph.ResetBipartite(g, numSrc, numDst, src, dst); err != nil {
				t.Fatal(err)
			}
			fresh := must(graph.NewBipartite(numSrc, numDst, src, dst))
			expect(t, "the description", g.String(), fresh.String())
			if got, want := sortedLists(g), sortedLists(fresh); !slices.EqualFunc(got[:], want[:], slices.Equal) {
				t.Fatalf("the lists are %v, want %v", got, want)
			}
		}
	}
}

func TestResetAllocatesNothingAfterALargerGraph(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	var src, dst [3][]int32
	// The largest graph is sorted, and so needs fewer lists than the smaller ones.
	src[0], dst[0] = randomEdges(random, 50, 50, 200, true)
	src[1], dst[1] = randomEdges(random, 40, 40, 150, false)
	var graphs [2]graph.Graph
	use := func(g *graph.Graph, i int) {
		if err := graph.Reset(g, 50-10*i, src[i], dst[i]); err != nil {
			t.Fatal(err)
		}
		sortedLists(g)
	}
	use(&graphs[0], 0)
	use(&graphs[1], 0)
	// AllocsPerRun does not count its first call, so each call has a graph of its own.
	calls := 0
	allocations := testing.AllocsPerRun(1, func() {
		for _, i := range [...]int{1, 2, 0} {
			use(&graphs[calls], i)
		}
		calls++
	})
	expect(t, "the allocations", allocations, 0)
}

func TestASmallGraphTakesTwoAllocations(t *testing.T) {
	src, dst := randomEdges(rand.New(rand.NewPCG(5, 6)), 40, 40, 90, false)
	expect(t, "the allocations", testing.AllocsPerRun(10, func() { must(graph.New(40, src, dst)) }), 2)
}

func TestAFailedResetLeavesNoNodes(t *testing.T) {
	for want, reset := range map[string]func(*graph.Graph) error{
		"dst[1] is 3":        func(g *graph.Graph) error { return graph.Reset(g, 3, []int{0, 1}, []int{1, 3}) },
		"src[0] is -1":       func(g *graph.Graph) error { return graph.Reset(g, 3, []int{-1}, []int{1}) },
		"dst has 0 entries":  func(g *graph.Graph) error { return graph.Reset(g, 3, []int{0}, nil) },
		"of nodes is -1":     func(g *graph.Graph) error { return graph.Reset[int](g, -1, nil, nil) },
		"destinations is -2": func(g *graph.Graph) error { return graph.ResetBipartite[int](g, 1, -2, nil, nil) },
	} {
		var g graph.Graph
		if err := graph.Reset(&g, 3, []int{0, 1}, []int{1, 2}); err != nil {
			t.Fatal(err)
		}
		if err := reset(&g); !errors.Is(err, edgewise.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
		expect(t, "the graph", g.String(), "graph with 0 nodes and 0 edges")
	}
	if err := graph.Reset[int](nil, 0, nil, nil); err == nil {
		t.Error("a nil graph gives no error")
	}
}

func TestResettingAReverseLeavesItsOriginal(t *testing.T) {
	g := must(graph.New(3, []int{0, 1}, []int{1, 2}))
	reverse := g.Reverse()
	if err := graph.ResetBipartite(reverse, 1, 5, []int{0}, []int{4}); err != nil {
		t.Fatal(err)
	}
	expect(t, "the original", edges(g), "0>1 1>2")
	expect(t, "the reset graph", edges(reverse), "0>4")
	expect(t, "its destinations", reverse.NumDst(), 5)
}

func TestWhatWasMadeForTheOldEdgesFails(t *testing.T) {
	g := must(graph.New(3, []int{0, 1}, []int{1, 2}))
	x, err := ndarray.From([]float32{1, 2, 3}, 3, 1)
	if err != nil {
		t.Fatal(err)
	}
	plan, err := edgewise.PlanReduce(g, edgewise.Sum, edgewise.Src(x))
	if err != nil {
		t.Fatal(err)
	}
	out, err := plan.NewOutput()
	if err != nil {
		t.Fatal(err)
	}
	hetero, err := graph.NewHeteroSampler(graph.Relation{Src: "a", Dst: "a", Graph: g, Incoming: 1})
	if err != nil {
		t.Fatal(err)
	}
	links := graph.NewLinkSampler(g)
	uses := func() (errs [4]error) {
		errs[0] = plan.Forward(t.Context(), out)
		_, errs[1] = hetero.Clone().Sample(map[string][]int{"a": {2}}, []int{1}, 0)
		_, _, errs[2] = links.Clone().Negatives(1, 0)
		_, errs[3] = links.NegativesFor([]int{2}, 0)
		return errs
	}
	expect(t, "the errors before the reset", uses(), [4]error{})
	if err := graph.Reset(g, 3, []int{2, 2}, []int{0, 1}); err != nil {
		t.Fatal(err)
	}
	for i, err := range uses() {
		if err == nil || !strings.Contains(err.Error(), "reset") {
			t.Errorf("use %d gives %v, want an error about the reset", i, err)
		}
	}
}
