package community_test

import (
	"runtime"
	"slices"
	"testing"

	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/core/community"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/topology"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/internal/workload/synthetic"
)

func order(g *graph.Graph) index.List { return community.Order((*topology.Graph)(g)) }

// shareWithin returns that of the edges whose ends are less than so many places apart.
func shareWithin(t *testing.T, g *graph.Graph, nodes index.List, distance int) float64 {
	sorted := slices.Sorted(slices.Values(nodes.Ints()))
	if !slices.Equal(sorted, index.Iota(g.NumSrc(), false).Ints()) {
		t.Fatalf("the order has %d entries, and is no permutation of %d nodes", len(sorted), g.NumSrc())
	}
	places := make([]int, nodes.Len())
	near := 0
	for place, node := range nodes.Ints() {
		places[node] = place
	}
	src, dst := g.Edges()
	for edge := range src {
		if apart := places[src[edge]] - places[dst[edge]]; max(apart, -apart) < distance {
			near++
		}
	}
	return float64(near) / float64(len(src))
}

func TestPlantedCommunitiesOfAnySizeComeTogether(t *testing.T) {
	for size, options := range map[int][]graph.Option{20: nil, 300: {graph.Int64Indices()}, 2000: nil} {
		g := expect.Must(synthetic.Spec{Nodes: 40_000, Edges: 480_000, Community: size}.Graph(options...))
		// 85 in 100 edges lie within a community.
		if share := shareWithin(t, g, order(g), 2*size); share < 0.8 {
			t.Errorf("with communities of %d, only %.2f of the edges are short", size, share)
		}
	}
}

func TestAMeshComesTogether(t *testing.T) {
	const side, nodes, scramble = 200, 200 * 200, 7919
	var src, dst []int
	for v := range nodes {
		for _, step := range []int{1, nodes - 1, side, nodes - side} {
			src = append(src, (v+step)*scramble%nodes)
			dst = append(dst, v*scramble%nodes)
		}
	}
	g := expect.Must(graph.New(nodes, src, dst))
	if share := shareWithin(t, g, order(g), side/2); share < 0.75 {
		t.Errorf("only %.2f of the edges are short", share)
	}
}

func TestThreadsChangeNoOrder(t *testing.T) {
	g := expect.Must(synthetic.Spec{Nodes: 30_000, Edges: 200_000, Community: 100}.Graph())
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	alone := order(g).Ints()
	runtime.GOMAXPROCS(5)
	if len(alone) == 0 || !slices.Equal(order(g).Ints(), alone) {
		t.Error("there is no order, or five threads find another than one")
	}
}

func TestNoOrderIsKeptThatGainsNothing(t *testing.T) {
	for name, spec := range map[string]synthetic.Spec{
		"random":  {Nodes: 20_000, Edges: 400_000},
		"ordered": {Nodes: 20_000, Edges: 200_000, Community: 100, IsPlanted: true},
		"bare":    {Nodes: 9},
		"empty":   {},
	} {
		if !order(expect.Must(spec.Graph())).Absent() {
			t.Errorf("the %s graph gets an order", name)
		}
	}
}

func TestTheOptionReachesDerivedGraphs(t *testing.T) {
	spec := synthetic.Spec{Nodes: 5000, Edges: 40_000, Community: 50}
	g := expect.Must(spec.Graph(graph.Reorder()))
	looped, _ := (*topology.Graph)(g).Looped()
	graphs := map[string]*graph.Graph{
		"itself": g, "reversed": g.Reverse(), "with loops": g.AddSelfLoops(), "of a layer": (*graph.Graph)(looped),
	}
	for name, derived := range graphs {
		if (*topology.Graph)(derived).Schedule().Len() != spec.Nodes {
			t.Errorf("the graph %s has no schedule", name)
		}
	}
	bipartite := expect.Must(spec.Graph(graph.Reorder(), graph.Bipartite()))
	if !(*topology.Graph)(bipartite).Schedule().Absent() {
		t.Error("a bipartite graph has a schedule")
	}
}
