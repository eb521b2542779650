package live_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/internal/workload/synthetic"
)

// The predictors' tests check what a live graph holds after its updates.

func errorOf[T any](_ T, err error) error { return err }

func TestALiveGraphRefusesBadInput(t *testing.T) {
	x, w := graph.FeaturesOf("x", []float32{1, 2, 3, 4}, 2), graph.FeaturesOf("w", []float64{1})
	users := graph.NodeSet{Kind: "user", Count: 2, Features: []graph.Features{x}}
	items := graph.NodeSet{Kind: "item", Count: 1}
	shapeless := graph.FeaturesOf[int64]("z", nil, -1)
	buys := graph.EdgeSet{Name: "buys", Src: "user", Dst: "item", Features: []graph.Features{w}}
	buys.Edges = expect.Must(graph.New(2, []int{1}, []int{0}))
	build := func(relation graph.EdgeSet, nodes ...graph.NodeSet) error {
		return errorOf(graph.NewLive(nodes, []graph.EdgeSet{relation}))
	}
	g := expect.Must(graph.NewLive([]graph.NodeSet{users, items}, []graph.EdgeSet{buys}))
	zero := []int{0}
	one := []int{1}

	for want, err := range map[string]error{
		`two kinds of node are called "user"`: build(buys, users, users),
		`no kind of node "item"`:              build(buys, users),
		"only 2 sources and 0 destinations":   build(buys, users, graph.NodeSet{Kind: "item"}),
		`are called "x"`:                      build(graph.EdgeSet{Name: "x"}, users),
		"want 3 rows of 2":                    build(buys, graph.NodeSet{Count: 3, Features: users.Features}),
		"have no name":                        build(buys, graph.NodeSet{Features: []graph.Features{{}}}),
		"the shape [-1]":                      build(buys, graph.NodeSet{Features: []graph.Features{shapeless}}),
		"name the kind of node":               errorOf(g.AddNodes("", 2, x)),
		"is -1":                               errorOf(g.AddNodes("item", -1)),
		"x is given twice":                    errorOf(g.AddNodes("user", 2, x, x)),
		"want f32":                            g.SetFeatures("user", zero, graph.FeaturesOf("x", []float64{1, 2})),
		`no features "w"`:                     g.SetFeatures("user", zero, w),
		"dst[0] is 1":                         g.AddEdges("", zero, one, w),
		"from 0 to 0":                         g.RemoveEdges("buys", []int{1, 0}, []int{0, 0}),
		"no features are given":               g.SetEdgeFeatures("buys", one, zero),
		"is nil":                              (*graph.Live)(nil).AddEdges("", nil, nil),
		"name the relation":                   new(graph.Live).RemoveEdges("", nil, nil),
	} {
		expect.Error(t, err, want)
		if !errors.Is(err, edgewise.ErrInvalid) {
			t.Errorf("%v does not match ErrInvalid", err)
		}
	}
	if _, err := g.AddNodes("item", 1<<31-1); !errors.Is(err, edgewise.ErrTooLarge) {
		t.Errorf("got %v for too many nodes", err)
	}
	if got := []int{g.NumNodes("user"), g.NumNodes("item"), g.NumEdges("")}; !slices.Equal(got, []int{2, 1, 1}) {
		t.Errorf("the sizes have become %v", got)
	}
}

// BenchmarkLiveUpdate times single updates of a skewed graph with 5 million weighted edges, and 128 features.
func BenchmarkLiveUpdate(b *testing.B) {
	const nodes, edges, width = 400_000, 5_000_000, 128
	src, dst := synthetic.Spec{Nodes: nodes, Edges: edges}.Unsorted()
	g := expect.Must(graph.NewLive(
		[]graph.NodeSet{{
			Count:    nodes,
			Features: []graph.Features{graph.FeaturesOf("x", make([]float32, nodes*width), width)},
		}},
		[]graph.EdgeSet{{
			Edges:    expect.Must(graph.New(nodes, src, dst)),
			Features: []graph.Features{graph.FeaturesOf("w", make([]float32, edges))},
		}}))
	x, w := graph.FeaturesOf("x", make([]float32, width)), graph.FeaturesOf("w", []float32{1})

	// The ends are those of the graph's own edges, so hubs get their share. What is removed has been added before.
	for _, c := range []struct {
		name   string
		update func(u, v []int) error
	}{
		{"AddEdges", func(u, v []int) error { return g.AddEdges("", u, v, w) }},
		{"RemoveEdges", func(u, v []int) error { return g.RemoveEdges("", u, v) }},
		{"SetFeatures", func(u, _ []int) error { return g.SetFeatures("", u, x) }},
		{"AddNodes", func(_, _ []int) error { return errorOf(g.AddNodes("", 1, x)) }},
	} {
		b.Run(c.name, func(b *testing.B) {
			random := rand.New(rand.NewPCG(0, 0))
			u := []int{0}
			v := []int{0}
			var times []time.Duration
			for b.Loop() {
				edge := random.IntN(edges)
				u[0], v[0] = int(src[edge]), int(dst[edge])
				start := time.Now()
				expect.NoError(b, c.update(u, v))
				times = append(times, time.Since(start))
			}
			slices.Sort(times)
			b.ReportMetric(float64(times[len(times)*99/100]), "p99-ns")
			b.ReportMetric(float64(times[len(times)-1]), "max-ns")
		})
	}
}
