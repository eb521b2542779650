package graph_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/workload/synthetic"
	"github.com/edgewise/edgewise/ndarray"
)

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want one with %q", err, want)
	}
}

func skewed() *graph.Graph {
	src, dst := synthetic.Spec{Nodes: 300, Edges: 1500}.Unsorted()
	return must(graph.New(300, src, dst))
}

func TestBlocksHoldTheirDestinationsEdges(t *testing.T) {
	g := skewed()
	targets := []int{17, 3, 250}
	src, dst := g.Edges()
	degrees := g.InDegrees()
	sampler := graph.NewSampler(g)
	for _, fanouts := range [][]int{{graph.AllEdges, graph.AllEdges, graph.AllEdges}, {3, 2}, {0}} {
		blocks, err := sampler.Sample(targets, fanouts, 7)
		if err != nil || len(blocks) != len(fanouts) {
			t.Fatalf("got %d blocks and error %v", len(blocks), err)
		}
		destinations := targets
		limits := []int(nil)
		for hop, fanout := range fanouts {
			b := blocks[len(blocks)-1-hop]
			ends := fmt.Sprint(b.Nodes[:b.Graph.NumDst()], b.Graph.IsBlock())
			expect(t, "the destinations", ends, fmt.Sprint(destinations, true))
			from, to := b.Graph.Edges()
			for i, edge := range b.Edges {
				expect(t, "an edge's ends", [2]int{b.Nodes[from[i]], b.Nodes[to[i]]}, [2]int{src[edge], dst[edge]})
			}
			distinct := slices.Compact(slices.Sorted(slices.Values(b.Edges)))
			expect(t, "the distinct edges", len(distinct), b.Graph.NumEdges())
			for v, drawn := range b.Graph.InDegrees() {
				limits = append(limits, fanout)[:max(len(limits), v+1)]
				if limits[v] == graph.AllEdges {
					limits[v] = math.MaxInt
				}
				expect(t, "a node's edges", drawn, min(limits[v], degrees[b.Nodes[v]]))
			}
			for u, node := range b.Nodes {
				expect(t, "a degree", b.Degrees[u], degrees[node])
			}
			destinations = b.Nodes
		}
		clear(blocks[0].Nodes) // What a caller does to a block must not harm the next.
	}
}

func TestSamplesAreSeededAndEven(t *testing.T) {
	const leaves, draws = 10, 5000
	sampler := graph.NewSampler(must(graph.New(2, slices.Repeat([]int{1}, leaves), make([]int, leaves))))
	draw := func(seed uint64) []int {
		blocks, _ := sampler.Sample([]int{0}, []int{3}, seed)
		return slices.Clone(blocks[0].Edges)
	}
	counts := make([]int, leaves)
	for seed := range uint64(draws) {
		for _, edge := range draw(seed) {
			counts[edge]++
		}
	}
	// The mean is 1500, and the deviation 32.
	if slices.Min(counts) < 1370 || slices.Max(counts) > 1630 || !slices.Equal(draw(5), draw(5)) {
		t.Errorf("the edges were drawn %v times", counts)
	}
}

func TestBuildingAgainAllocatesNothing(t *testing.T) {
	sampler := graph.NewSampler(skewed())
	targets := []int{0}
	fanouts := []int{5, 5}
	var b graph.Builder
	expect(t, "allocations", testing.AllocsPerRun(3, func() {
		for targets[0] = 0; targets[0] < 300; targets[0]++ {
			_, _ = sampler.Neighbourhood(targets, 2)
			_, _ = sampler.Sample(targets, fanouts, 1)
			b.Reset()
			for id := range targets[0] {
				u, _ := b.AddNode(id << 20)
				b.AddEdge(u, u/2, id)
			}
			must(b.Graph())
		}
	}), 0)
}

func TestAResetEndsTheBuildersGraphs(t *testing.T) {
	var b graph.Builder
	u, _ := b.AddNode(-5)
	v, _ := b.AddNode(1 << 30)
	again, added := b.AddNode(-5)
	b.AddEdge(v, again, 0)
	g := must(b.Graph())
	expect(t, "the graph", fmt.Sprint(u, added, b.Nodes(), edges(g), g.IsBlock()), "0 false [-5 1073741824]1>0false")

	x, _ := ndarray.Ones(ndarray.F32, 2)
	plan, _ := edgewise.PlanReduce(g.Reverse(), edgewise.Sum, edgewise.Src(x))
	out, _ := plan.NewOutput()
	b.Reset()
	expect(t, "the edges after a reset", g.NumEdges(), 0)
	expectError(t, plan.Forward(t.Context(), out), "builder was reset")
}

func TestBadBlocks(t *testing.T) {
	build := func(f func(*graph.Builder)) error {
		var b graph.Builder
		b.AddNode(10)
		b.AddNode(11)
		f(&b)
		_, err := b.Block(1)
		return err
	}
	sample := func(g *graph.Graph, targets []int, fanouts ...int) error {
		_, err := graph.NewSampler(g).Sample(targets, fanouts, 0)
		return err
	}
	for want, err := range map[string]error{
		"AddEdge got the node 2":    build(func(b *graph.Builder) { b.AddEdge(2, 0, 0) }),
		"dst[0] is 1":               build(func(b *graph.Builder) { b.AddEdge(0, 1, 0) }),
		"id 10 has 1 incoming":      build(func(b *graph.Builder) { b.AddEdge(1, 0, 0); b.SetDegree(0, 0, 0) }),
		"degree 1 with 2 self":      build(func(b *graph.Builder) { b.SetDegree(0, 1, 2) }),
		"destinations is 1":         build((*graph.Builder).Reset),
		"targets[1] is 300":         sample(skewed(), []int{0, 300}, 1),
		"targets[0] and targets[1]": sample(skewed(), []int{4, 4}, 1),
		"fanouts[0] is -2":          sample(skewed(), nil, -2),
		"hops is 0":                 sample(skewed(), nil),
		"not bipartite":             sample(nil, nil, 1),
	} {
		expectError(t, err, want)
	}
}

func ExampleBatch() {
	pair, _ := graph.New(2, []int{0}, []int{1})
	triangle, _ := graph.New(3, []int{0, 1, 2}, []int{1, 2, 0})
	batch, segments, _ := graph.Batch(pair, triangle)
	fmt.Println(batch.Edges())
	fmt.Println(segments.InDegrees())
	// Output:
	// [0 2 3 4] [1 3 4 2]
	// [2 3]
}

func ExampleSampler_Neighbourhood() {
	chain, _ := graph.New(5, []int{0, 1, 2, 3}, []int{1, 2, 3, 4})
	blocks, _ := graph.NewSampler(chain).Neighbourhood([]int{4}, 2)
	for _, block := range blocks {
		fmt.Println(block.Nodes, block.Edges, block.Graph)
	}
	// Output:
	// [4 3 2] [3 2] bipartite graph with 3 sources, 2 destinations and 2 edges
	// [4 3] [3] bipartite graph with 2 sources, 1 destinations and 1 edges
}

// A service makes each request's block from a store of its own.
func ExampleBuilder() {
	followers := map[int][]int{1001: {1002, 1003}, 1002: {1003}}
	var b graph.Builder
	target, _ := b.AddNode(1001)
	for i, id := range followers[1001] {
		source, _ := b.AddNode(id)
		b.AddEdge(source, target, i)
	}
	for node, id := range b.Nodes() {
		b.SetDegree(node, len(followers[id]), 0)
	}
	block, err := b.Block(1)
	fmt.Println(block.Nodes, block.Degrees, err)
	// Output: [1001 1002 1003] [2 1 0] <nil>
}

func TestALargeFanoutDrawsEachEdgeOnce(t *testing.T) {
	const edges, fanout = 400_000, 200_000
	sources := make([]int, edges)
	for i := range sources {
		sources[i] = i + 1
	}
	sampler := graph.NewSampler(must(graph.New(edges+1, sources, make([]int, edges))))
	for seed := range uint64(2) {
		blocks, err := sampler.Sample([]int{0}, []int{fanout}, seed)
		if err != nil {
			t.Fatal(err)
		}
		block := blocks[0]
		if len(block.Edges) != fanout || len(block.Nodes) != fanout+1 || !slices.IsSorted(block.Edges) {
			t.Errorf("got %d edges from %d nodes, want %d distinct ones in order",
				len(block.Edges), len(block.Nodes)-1, fanout)
		}
	}
}
