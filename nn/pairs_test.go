package nn_test

import (
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/nn"
)

// twoHopProducts gives each node the sum over its paths of two edges, and each pair the product of its ends' sums.
func twoHopProducts(g *graph.Live) *nn.Predictor {
	return expect.Must(nn.NewLivePredictor(func(s *nn.Scope) autodiff.Value {
		h := s.Arg(0)
		for range 2 {
			h = autodiff.Reduce(s.Graph(1), edgewise.Sum, autodiff.Src(h))
		}
		return autodiff.Apply(s.Graph(2), autodiff.Dot(autodiff.Src(h), autodiff.Dst(h)))
	}, g, []string{"x", "edges", "pairs"}, nn.PredictorConfig{Threads: 1, Pairs: nn.PairSet{Name: "pairs"}}))
}

// In a ring whose nodes all have one value, each score is the square of that value.
// A ranking that mixed kept embeddings of different states would have others.
func TestARankingSeesOneState(t *testing.T) {
	const nodes, rounds = 3000, 40
	all, next := make([]int, nodes), make([]int, nodes)
	for node := range nodes {
		all[node], next[node] = node, (node+1)%nodes
	}
	filled := func(value int) graph.Features {
		return graph.FeaturesOf("x", slices.Repeat([]float32{float32(value)}, nodes), 1)
	}
	g := expect.Must(graph.NewLive(
		[]graph.NodeSet{{Count: nodes, Features: []graph.Features{filled(0)}}},
		[]graph.EdgeSet{{Name: "edges", Edges: expect.Must(graph.New(nodes, all, next))}}))
	p := twoHopProducts(g)

	var clients sync.WaitGroup
	for client := range uint64(3) {
		clients.Go(func() {
			random := rand.New(rand.NewPCG(client, 0))
			for latest := 0.0; latest < rounds*rounds && !t.Failed(); {
				_, ranked, err := p.Rank(t.Context(), nn.Query{Src: random.IntN(nodes), K: nodes})
				scored := expect.Floats(expect.Must(p.Score(t.Context(), all[:50], next[100:150])))
				for _, scores := range [][]float64{ranked, scored} {
					least, most := slices.Min(scores), slices.Max(scores)
					if err != nil || least != most || least < latest {
						t.Errorf("after %v, the scores are from %v to %v: %v", latest, least, most, err)
					}
					latest = scores[0]
				}
			}
		})
	}
	for round := 1; round <= rounds; round++ {
		expect.NoError(t, g.SetFeatures("", all, filled(round)))
		if got := expect.Floats(expect.Must(p.Score(t.Context(), all[:1], all[:1]))); got[0] != float64(round*round) {
			t.Errorf("the score is %v after the update to %d", got, round)
		}
	}
	clients.Wait()
}

func twoNodes(x graph.Features) *graph.Live {
	nodes := graph.NodeSet{Count: 2, Features: []graph.Features{x}}
	return expect.Must(graph.NewLive([]graph.NodeSet{nodes}, []graph.EdgeSet{{Name: "edges"}}))
}

func TestBadPairsGetAnError(t *testing.T) {
	x := graph.FeaturesOf("x", []float32{1, 2}, 1)
	p := twoHopProducts(twoNodes(x))
	rank := func(p *nn.Predictor, q nn.Query) error {
		_, _, err := p.Rank(t.Context(), q)
		return err
	}
	score := func(src, dst []int, features ...graph.Features) error {
		_, err := p.Score(t.Context(), src, dst, features...)
		return err
	}
	for want, err := range map[string]error{
		"src is 2":           rank(p, nn.Query{Src: 2, K: 1}),
		"k is -1":            rank(p, nn.Query{K: -1}),
		`no relation "buys"`: rank(p, nn.Query{K: 1, Except: "buys"}),
		"is nil":             rank(nil, nn.Query{}),
		"dst[0] is -1":       score([]int{0}, []int{-1}),
		"dst has 0":          score([]int{0}, nil),
		`no features "x"`:    score([]int{0, 1}, []int{0, 1}, x),
	} {
		expect.Error(t, err, want)
	}
}

// Allocations stand for the work, since they do not depend on the machine.
func TestAStartTakesWorkInProportionToTheLayers(t *testing.T) {
	g := twoNodes(graph.FeaturesOf("x", make([]float32, 8), 4))
	config := nn.PredictorConfig{Pairs: nn.PairSet{Name: "pairs"}}
	allocations := func(layers int) float64 {
		layer := nn.NewSAGE(nn.NewStore(ndarray.F32, 0), nn.SAGEConfig{In: 4, Out: 4})
		forward := func(s *nn.Scope) autodiff.Value {
			h := s.Arg(0)
			for range layers {
				h = h.Add(layer.Forward(s, nn.Input{Graph: s.Graph(1), Src: h}).ReLU())
			}
			return autodiff.Apply(s.Graph(2), autodiff.Dot(autodiff.Src(h), autodiff.Dst(h)))
		}
		return testing.AllocsPerRun(1, func() {
			expect.Must(nn.NewLivePredictor(forward, g, []string{"x", "edges", "pairs"}, config))
		})
	}
	if few, many := allocations(12), allocations(48); many > 5*few {
		t.Errorf("four times the layers take %.1f times the allocations", many/few)
	}
}
