package model_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/nn"
)

func randomGraph(sources, destinations, edges int) *graph.Graph {
	random := rand.New(rand.NewPCG(5, 6))
	src := make([]int, edges)
	dst := make([]int, edges)
	for i := range edges {
		src[i] = random.IntN(sources)
		dst[i] = random.IntN(destinations)
	}
	if sources == destinations {
		return expect.Must(graph.New(sources, src, dst))
	}
	return expect.Must(graph.NewBipartite(sources, destinations, src, dst))
}

// spoilt returns features whose rows from the given one on are NaN.
func spoilt(t *testing.T, x *ndarray.Array, from int) *ndarray.Array {
	if from >= x.Shape()[0] {
		t.Fatalf("the sample has only %d nodes", x.Shape()[0])
	}
	x = expect.Must(x.Clone())
	expect.NoError(t, expect.Must(x.Slice(0, from, x.Shape()[0])).Fill(math.NaN()))
	return x
}

// checkTrimmed compares the gradients of a whole batch with those of a trimmed one, whose farthest nodes hold NaN.
// A layer that computed any of their rows would pass that on to its weights' gradients.
func checkTrimmed(t *testing.T, m *model.Trainable, config model.TrainerConfig, clean, withNaN model.Batch) {
	whole := expect.Must(m.NewTrainer(config))
	expect.Must(whole.Gradient(t.Context(), clean))
	config.Trim = true
	config.Varies = true
	trimmed := expect.Must(m.NewTrainer(config))
	expect.Must(trimmed.Gradient(t.Context(), withNaN))
	for _, name := range m.Store().Names() {
		p := m.Store().Tensor(name)
		expect.Close(t, name, trimmed.Grad(p), whole.Grad(p), 1e-5)
	}
}

func TestTrimmingLeavesOutTheFarNodesOfEveryKind(t *testing.T) {
	rates := randomGraph(500, 400, 3000)
	sampler := expect.Must(graph.NewHeteroSampler(
		graph.Relation{Src: "user", Dst: "movie", Graph: rates, Incoming: 3},
		graph.Relation{Src: "movie", Dst: "user", Graph: rates.Reverse(), Incoming: 3}))
	targets := []graph.Targets{{Kind: "user", Nodes: []int{7, 8}}, {Kind: "movie", Nodes: []int{9, 3}}}
	near := expect.Must(sampler.Clone().Subgraph(targets, []int{3, 3}, 1))
	sample := expect.Must(sampler.Subgraph(targets, []int{3, 3, 3}, 1))
	batchOf := func(users, movies *ndarray.Array) model.Batch {
		return model.Batch{Pairs: array([]int64{0, 1, 0, 1}, 2, 2), Targets: ones(2, 1), Inputs: []model.Input{
			model.Array("users", users), model.Array("movies", movies),
			model.Graph("rates", sample.Graphs[0]), model.Graph("rated", sample.Graphs[1]),
		}}
	}
	users := uniform(1, len(sample.Nodes["user"]), 4)
	movies := uniform(2, len(sample.Nodes["movie"]), 4)
	withNaN := batchOf(spoilt(t, users, len(near.Nodes["user"])), spoilt(t, movies, len(near.Nodes["movie"])))
	config := model.TrainerConfig{Loss: model.BCEWithLogits, Output: "user", DstOutput: "movie"}
	checkTrimmed(t, objective("encoder"), config, batchOf(users, movies), withNaN)
}

func TestTrimmingLeavesOutTheFarNodesDespiteSelfLoops(t *testing.T) {
	blocks := expect.Must(graph.NewSampler(randomGraph(500, 500, 1500)).Neighbourhood([]int{4, 2}, 3))
	batchOf := func(x *ndarray.Array) model.Batch {
		inputs := []model.Input{model.Array("x", x), model.Graph("edge_index", blocks[0].Graph)}
		return model.Batch{Inputs: inputs, Rows: array([]int64{0, 1}, 2), Targets: ones(2, stackOut)}
	}
	x := uniform(1, len(blocks[0].Nodes), stackIn)
	for _, kind := range []nn.Kind{nn.KindGCN, nn.KindSAGE, nn.KindGAT} {
		// The hidden layer is wide enough for tensor.GatherPadding.
		stack := newStack(nn.Settings{Kind: kind, In: stackIn, Layers: []nn.LayerSize{{Out: 16}, {Out: stackOut}}})
		m := expect.Must(model.NewTrainable(stack, false))
		checkTrimmed(t, m, model.TrainerConfig{Loss: model.MSE}, batchOf(x),
			batchOf(spoilt(t, x, len(blocks[1].Nodes))))
	}
}

func BenchmarkSampledStep(b *testing.B) {
	const width, targets = 64, 1024
	sampler := graph.NewSampler(randomGraph(70_000, 70_000, 1_000_000))
	random := rand.New(rand.NewPCG(1, 2))
	rows := make([]int64, targets)
	for i := range rows {
		rows[i] = int64(i)
	}
	for _, kind := range []nn.Kind{nn.KindGCN, nn.KindSAGE, nn.KindGAT} {
		b.Run(string(kind), func(b *testing.B) {
			stack := newStack(nn.Settings{Kind: kind, In: width, Layers: []nn.LayerSize{{Out: width}, {Out: 8}}})
			m := expect.Must(model.NewTrainable(stack, false))
			trainer := expect.Must(m.NewTrainer(model.TrainerConfig{Loss: model.MSE, Trim: true, Varies: true}))
			adam := expect.Must(nn.NewAdam(m.Store(), nn.AdamConfig{}))
			x := uniform(1, 70_000, width)
			batch := model.Batch{Rows: array(rows, targets), Targets: uniform(2, targets, 8)}
			for b.Loop() {
				b.StopTimer()
				block := expect.Must(sampler.Sample(random.Perm(70_000)[:targets], []int{10, 5}, random.Uint64()))[0]
				features := expect.Must(x.Slice(0, 0, len(block.Nodes)))
				batch.Inputs = []model.Input{model.Array("x", features), model.Graph("edge_index", block.Graph)}
				b.StartTimer()
				expect.Must(trainer.Gradient(b.Context(), batch))
				expect.NoError(b, adam.StepFrom(trainer))
			}
		})
	}
}
