package nn_test

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/nn"
)

// market has users who know each other and buy items, as a live graph and as the arguments of a whole run.
type market struct {
	live  *graph.Live
	names []string
	args  []autodiff.Arg
}

// The places of its arguments.
const (
	knowsArg = iota
	buysArg
	xArg
	itemsArg
	weightsArg
	attributesArg
	keysArg
	wordsArg
)

func featuresOf[T float32 | int64](name string, a *ndarray.Array) graph.Features {
	return graph.FeaturesOf(name, expect.Must(ndarray.Data[T](a)), a.Shape()[1:]...)
}

func newMarket(knows *graph.Graph) market {
	const items, words = 9, 300
	users := knows.NumSrc()
	buys := expect.Must(graph.NewBipartite(users, items, []int{0, 5, 5, 9, 77, 9}, []int{1, 1, 2, 2, 8, 2}))
	x, goods := uniform(ndarray.F32, 1, users, 6), uniform(ndarray.F32, 2, items, 4)
	weights, attributes := uniform(ndarray.F32, 3, knows.NumEdges()), uniform(ndarray.F32, 4, knows.NumEdges(), 2)
	ids, bags := make([]int64, users), make([]float32, users*words)
	for user := range users {
		ids[user], bags[user*words+user*7%words], bags[user*words+words-1-user%3] = int64(user%5), 1.5, float32(user%2)
	}
	keys, bagsOfWords := expect.Must(ndarray.From(ids)), expect.Must(ndarray.From(bags, users, words))

	m := market{names: []string{"knows", "buys", "x", "items", "weights", "attributes", "keys", "words"}}
	m.args = []autodiff.Arg{autodiff.GraphArg(knows), autodiff.GraphArg(buys)}
	for _, a := range []*ndarray.Array{x, goods, weights, attributes, keys, bagsOfWords} {
		m.args = append(m.args, autodiff.ArrayArg(a))
	}
	m.live = expect.Must(graph.NewLive([]graph.NodeSet{
		{Kind: "user", Count: users, Features: []graph.Features{
			featuresOf[float32]("x", x), featuresOf[int64]("keys", keys), featuresOf[float32]("words", bagsOfWords),
		}},
		{Kind: "item", Count: items, Features: []graph.Features{featuresOf[float32]("items", goods)}},
	}, []graph.EdgeSet{
		{Name: "buys", Src: "user", Dst: "item", Edges: buys},
		{Name: "knows", Src: "user", Dst: "user", Edges: knows, Features: []graph.Features{
			featuresOf[float32]("weights", weights), featuresOf[float32]("attributes", attributes),
		}},
	}))
	return m
}

type function = func(*nn.Scope) autodiff.Value

func (m market) whole(t *testing.T, f function) *ndarray.Array {
	inference := func(s *autodiff.Scope) autodiff.Value { return f(nn.Inference(s)) }
	program := expect.Must(autodiff.Prepare(inference, autodiff.Primal, m.args))
	return expect.Must(program.NewSession().Run(t.Context(), m.args...))
}

// twice applies a layer of width 6 to some features, and then to its own result. The edge data may be left out.
func twice(layer nn.Layer, edgeArg ...int) function {
	return func(s *nn.Scope) autodiff.Value {
		in := nn.Input{Graph: s.Graph(knowsArg), Src: s.Arg(xArg)}
		for _, arg := range edgeArg {
			in.Edge = s.Arg(arg)
		}
		in.Src = layer.Forward(s, in).Tanh()
		return layer.Forward(s, in)
	}
}

func functions() map[string]function {
	store, count := nn.NewStore(ndarray.F32, 1), 0
	sub := func() *nn.Store {
		count++
		return store.Sub(fmt.Sprint(count))
	}
	norm, layerNorm := nn.NewBatchNorm(sub(), nn.NormConfig{Width: 6}), nn.NewLayerNorm(sub(), nn.NormConfig{Width: 6})
	network := func(s *nn.Scope, x autodiff.Value) autodiff.Value { return layerNorm.Forward(s, norm.Forward(s, x)) }
	gine := nn.NewGINE(sub(), nn.GINConfig{Network: network, In: 6, EdgeIn: 2, Eps: 0.5})
	embedding := nn.NewEmbedding(sub(), nn.EmbeddingConfig{Rows: 5, Width: 6})
	gcn := nn.NewGCN(sub(), nn.GCNConfig{In: 6, Out: 6})
	toItems := nn.NewGCN(sub(), nn.GCNConfig{In: 6, Out: 4})
	toUsers := nn.NewGAT(sub(), nn.GATConfig{In: 4, DstIn: 6, Out: 3, Heads: 2})
	onWords := nn.NewGAT(sub(), nn.GATConfig{In: 300, Out: 3, Heads: 2})
	wide := nn.NewGAT(sub(), nn.GATConfig{In: 6, Out: 32, Heads: 2, MeanHeads: true})

	return map[string]function{
		"GCN":                twice(gcn),
		"GCN with weights":   twice(gcn, weightsArg),
		"GCN without loops":  twice(nn.NewGCN(sub(), nn.GCNConfig{In: 6, Out: 6, NoSelfLoops: true}), weightsArg),
		"SAGE":               twice(nn.NewSAGE(sub(), nn.SAGEConfig{In: 6, Out: 6, Aggregation: nn.Min, Normalize: true})),
		"GAT with edge data": twice(nn.NewGAT(sub(), nn.GATConfig{In: 6, EdgeIn: 2, Out: 3, Heads: 2}), attributesArg),
		"GINE with norms":    twice(gine, attributesArg),
		"GAT that sums first": func(s *nn.Scope) autodiff.Value {
			return wide.Forward(s, nn.Input{Graph: s.Graph(knowsArg), Src: s.Arg(xArg)})
		},
		"GAT on a bag of words": func(s *nn.Scope) autodiff.Value {
			return onWords.Forward(s, nn.Input{Graph: s.Graph(knowsArg), Src: s.Arg(wordsArg)})
		},
		"two kinds of node": func(s *nn.Scope) autodiff.Value {
			users := gcn.Forward(s, nn.Input{Graph: s.Graph(knowsArg).Reverse(), Src: embedding.Forward(s, s.Arg(keysArg))})
			items := toItems.Forward(s, nn.Input{Graph: s.Graph(buysArg), Src: users}).Add(s.Arg(itemsArg))
			return toUsers.Forward(s, nn.Input{Graph: s.Graph(buysArg).Reverse(), Src: items, Dst: users}).LogSoftmax(-1)
		},
		"a transformer's class": func(s *nn.Scope) autodiff.Value {
			g, x := s.Graph(knowsArg), s.Arg(xArg)
			attended := autodiff.Attend(g, autodiff.ScaledDot(x, x.Sin()).WithBias(s.Arg(weightsArg)), x)
			weights := autodiff.Softmax(g, autodiff.Apply(g, autodiff.Dot(autodiff.Src(x), autodiff.Dst(attended))))
			sums := autodiff.Reduce(g, edgewise.Sum, autodiff.Mul(autodiff.Src(attended), autodiff.Edge(weights)))
			return autodiff.Concat(1, sums, x.Slice(1, 0, 2)).ArgMax(1)
		},
	}
}

func TestAnyLayersAreServed(t *testing.T) {
	m := newMarket(skewed())
	for name, f := range functions() {
		p, err := nn.NewLivePredictor(f, m.live, m.names, nn.PredictorConfig{})
		if err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		whole := m.whole(t, f)
		for node := range 120 {
			nodes := []int{node, 7 * node % 120}[:1+node%2]
			expect.Close(t, fmt.Sprint(name, nodes), expect.Must(p.Predict(t.Context(), nodes)), take(whole, nodes), 2e-5)
		}
	}
}

// withHub gives node 0 more edges than one task takes.
func withHub() *graph.Graph {
	src, dst := skewed().Edges()
	for edge := range 9000 {
		src, dst = append(src, 20+edge%100), append(dst, 0)
	}
	return expect.Must(graph.New(121, src, dst))
}

func TestPlansFollowFromSmallNeighbourhoodsToHubsAndBack(t *testing.T) {
	m, all := newMarket(withHub()), functions()
	for _, name := range []string{"GAT with edge data", "GCN with weights", "SAGE"} {
		whole := m.whole(t, all[name])
		p := expect.Must(nn.NewLivePredictor(all[name], m.live, m.names, nn.PredictorConfig{Threads: 3}))
		for _, nodes := range [][]int{{120}, {0}, {5}, nil, {9, 0, 77}, {120, 3}, {0}} {
			expect.Close(t, fmt.Sprint(name, nodes), expect.Must(p.Predict(t.Context(), nodes)), take(whole, nodes), 1e-4)
		}
	}
}

func TestASampledHubLeavesTheOthersExact(t *testing.T) {
	m, all := newMarket(withHub()), functions()
	nodes := make([]int, 121)
	for node := range nodes {
		nodes[node] = node
	}
	for _, name := range []string{"GCN", "GAT with edge data"} {
		whole, out := m.whole(t, all[name]), expect.Must(ndarray.Zeros(ndarray.F32, len(nodes), 6))
		config := nn.PredictorConfig{MaxEdges: 2000, SampleHubs: true}
		p := expect.Must(nn.NewLivePredictor(all[name], m.live, m.names, config))
		sampled := expect.Must(p.PredictInto(t.Context(), out, nodes))
		exact := slices.DeleteFunc(slices.Clone(nodes), func(node int) bool { return slices.Contains(sampled, node) })
		if len(exact) < len(nodes)/2 || !slices.Contains(sampled, 0) {
			t.Errorf("%s has sampled %v, want the hub and what is near it", name, sampled)
		}
		expect.Close(t, name, take(out, exact), take(whole, exact), 1e-4)
		if name != "GCN" { // Attention is a mean, which a sample estimates.
			expect.Close(t, name, out, whole, 0.02)
		}
	}
}

func TestWhatNeedsTheWholeGraphIsRefused(t *testing.T) {
	m := newMarket(skewed())
	own := autodiff.Op{Name: "Mine", Forward: func(*autodiff.Call) error { return nil }}
	for want, f := range map[string]function{
		"reduces over all nodes": func(s *nn.Scope) autodiff.Value { return s.Arg(xArg).Sub(s.Arg(xArg).Max(0)) },
		"in no edge list":        func(s *nn.Scope) autodiff.Value { return s.Arg(xArg).Gather(s.Arg(keysArg)) },
		"mixes the rows":         func(s *nn.Scope) autodiff.Value { return s.Arg(xArg).Sum(1).Add(s.Arg(weightsArg)) },
		"a row for each edge":    func(s *nn.Scope) autodiff.Value { return s.Arg(weightsArg).Exp() },
		"Mine":                   func(s *nn.Scope) autodiff.Value { return own.Apply(s.Arg(xArg)) },
		"is nil":                 nil,
	} {
		_, err := nn.NewLivePredictor(f, m.live, m.names, nn.PredictorConfig{})
		if expect.Error(t, err, want); !errors.Is(err, edgewise.ErrInvalid) {
			t.Errorf("%v does not match ErrInvalid", err)
		}
	}
}

func TestOnlyAFixedGraphsPredictorFollowsItsWeights(t *testing.T) {
	m, x := newMarket(skewed()), uniform(ndarray.F32, 1, 120, 6)
	layers := []nn.LayerSize{{Out: 32, Heads: 2}, {Out: 3}}
	model := expect.Must(nn.NewModel(nn.Settings{Kind: nn.KindGAT, In: 6, Layers: layers}, 0))
	forward := func(s *nn.Scope) autodiff.Value { return model.Forward(s, s.Arg(xArg), s.Graph(knowsArg)) }
	copied := expect.Must(nn.NewLivePredictor(forward, m.live, m.names, nn.PredictorConfig{}))
	follower := expect.Must(nn.NewPredictor(model, skewed(), x, nn.PredictorConfig{}))

	nodes, first := []int{5, 9}, m.whole(t, forward)
	for _, name := range model.Store().Names() {
		present := take(m.whole(t, forward), nodes)
		expect.Close(t, "the follower", expect.Must(follower.Predict(t.Context(), nodes)), present, 1e-5)
		expect.Close(t, "the copy", expect.Must(copied.Predict(t.Context(), nodes)), take(first, nodes), 1e-5)
		expect.NoError(t, model.Store().Tensor(name).FillUniform(7, -0.3, 0.3))
	}
}

// Each update leaves the sum over the sources of node 0 at zero, and so must each state that a prediction sees.
func TestAPredictionSeesOneState(t *testing.T) {
	const width = 512
	pair := func(value float32) graph.Features {
		values := slices.Concat(slices.Repeat([]float32{value}, width), slices.Repeat([]float32{-value}, width))
		return graph.FeaturesOf("x", values, width)
	}
	first, zero := graph.NodeSet{Count: 2, Features: []graph.Features{pair(0)}}, expect.Must(ndarray.From([]float32{0}))
	g := expect.Must(graph.NewLive([]graph.NodeSet{first}, []graph.EdgeSet{{Name: "edges"}}))
	p := expect.Must(nn.NewLivePredictor(func(s *nn.Scope) autodiff.Value {
		return autodiff.Reduce(s.Graph(0), edgewise.Sum, autodiff.Src(s.Arg(1))).Abs().Sum(1)
	}, g, []string{"edges", "x"}, nn.PredictorConfig{}))

	var predictions atomic.Int64
	var readers sync.WaitGroup
	for range 3 {
		readers.Go(func() {
			for predictions.Add(1) < 5000 && !t.Failed() {
				expect.Close(t, "the sum", expect.Must(p.Predict(t.Context(), []int{0})), zero, 0)
			}
		})
	}
	const mostPairs = 40
	for step := 0; predictions.Load() < 5000 && !t.Failed(); step++ {
		if step < mostPairs {
			expect.Must(g.AddNodes("", 2, pair(1)))
		}
		first, hub := 2+step%mostPairs*2, []int{0, 0}
		nodes := []int{first, first + 1}
		expect.NoError(t, errors.Join(g.AddEdges("", nodes, hub), g.SetFeatures("", nodes, pair(float32(step%1000)))))
		if step >= mostPairs {
			expect.NoError(t, g.RemoveEdges("", nodes, hub))
		}
	}
	readers.Wait()
}

// A value with a row for each of the graph's nodes would not fit, and nor would a hop too many.
func TestAPredictionComputesOnlyItsNeighbourhood(t *testing.T) {
	const nodes, width = 20_000, 32
	src, dst := make([]int, nodes), make([]int, nodes)
	for node := range nodes {
		src[node], dst[node] = node, min(node, 2)+1 // All lead to node 3, but for the path 0, 1, 2.
	}
	src, dst = append(src, 3, 4), append(dst, 4, 5)
	g, x := expect.Must(graph.New(nodes, src, dst)), uniform(ndarray.F32, 1, nodes, width)
	for _, kind := range []nn.Kind{nn.KindGCN, nn.KindSAGE, nn.KindGAT} {
		model := expect.Must(nn.NewModel(nn.Settings{Kind: kind, In: width, Layers: []nn.LayerSize{{Out: 8}, {Out: 2}}}, 0))
		p := expect.Must(nn.NewPredictor(model, g, x, nn.PredictorConfig{MaxEdges: 10, MaxBytes: nodes * 4}))
		whole := expect.Must(model.Infer(t.Context(), g, x, 0))
		expect.Close(t, string(kind), expect.Must(p.Predict(t.Context(), []int{5, 2})), take(whole, []int{5, 2}), 1e-5)
	}
}
