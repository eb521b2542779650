package model_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/exported"
	"github.com/edgewise/edgewise/internal/frontend/aten"
	"github.com/edgewise/edgewise/internal/tensor/reach"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/internal/testutil/race"
	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/nn"
)

const stackIn, stackOut = 6, 3

// allStacks has each option of nn.Settings, with layers that widen and layers that narrow.
func allStacks() (all []nn.Settings) {
	add := func(s nn.Settings) {
		s.In = stackIn
		if s.Layers == nil {
			s.Layers = []nn.LayerSize{{Out: 8}, {Out: stackOut}}
		}
		all = append(all, s)
	}
	for _, kind := range []nn.Kind{nn.KindGCN, nn.KindSAGE, nn.KindGAT} {
		add(nn.Settings{Kind: kind})
		add(nn.Settings{Kind: kind, NoBias: true, Activation: nn.ELU, Layers: []nn.LayerSize{{Out: stackOut}}})
		add(nn.Settings{Kind: kind, Activation: nn.Tanh, Layers: []nn.LayerSize{{Out: 4}, {Out: 5}, {Out: stackOut}}})
	}
	add(nn.Settings{Kind: nn.KindGCN, SelfLoops: nn.Off, Activation: nn.Sigmoid})
	add(nn.Settings{Kind: nn.KindGCN, Normalize: nn.Off, Activation: nn.Identity})
	add(nn.Settings{Kind: nn.KindSAGE, Aggregation: nn.Sum, NoRoot: true, Activation: nn.LeakyReLU})
	add(nn.Settings{Kind: nn.KindSAGE, Aggregation: nn.Max})
	add(nn.Settings{Kind: nn.KindSAGE, Aggregation: nn.Min, Activation: nn.LeakyReLU, ActivationSlope: new(0.3)})
	add(nn.Settings{Kind: nn.KindSAGE, Normalize: nn.On})
	heads := []nn.LayerSize{{Out: 4, Heads: 3}, {Out: stackOut, Heads: 2, MeanHeads: true}}
	add(nn.Settings{Kind: nn.KindGAT, Layers: heads, Activation: nn.ELU})
	add(nn.Settings{Kind: nn.KindGAT, Layers: heads, SelfLoops: nn.Off, Slope: new(0.5)})
	add(nn.Settings{Kind: nn.KindGAT, Layers: []nn.LayerSize{{Out: 1, Heads: stackOut}}, Slope: new(0.0)})
	return all
}

// newStack also draws the biases, which start at 0.
func newStack(s nn.Settings) *nn.Model {
	stack := expect.Must(nn.NewModel(s, 1))
	for i, name := range stack.Store().Names() {
		tensor := stack.Store().Tensor(name)
		expect.Must(tensor, tensor.FillUniform(uint64(i), -0.7, 0.7))
	}
	return stack
}

func uniform(seed uint64, dims ...int) *ndarray.Array {
	a := expect.Must(ndarray.Zeros(ndarray.F32, dims...))
	return expect.Must(a, a.FillUniform(seed, -1, 1))
}

// untidyGraph has self-loops, repeated edges, and nodes with one edge or none.
func untidyGraph(nodes int, isSorted bool) *graph.Graph {
	random := rand.New(rand.NewPCG(3, 4))
	src := []int{0, 0, 2, 2}
	dst := []int{0, 0, 1, 1}
	for range 2 * nodes {
		src = append(src, random.IntN(nodes))
		dst = append(dst, random.IntN(nodes))
	}
	if isSorted {
		slices.Sort(dst)
	}
	return expect.Must(graph.New(nodes, src, dst))
}

func TestAStackHasTheOutputAndTheGradientsOfItsLayers(t *testing.T) {
	const nodes = 40
	x := uniform(1, nodes, stackIn)
	rows := array([]int64{0, 1, 2, 3, 4, 5, 7}, 7)
	targets := uniform(2, 7, stackOut)
	for i, settings := range allStacks() {
		if race.Enabled && i%4 != 0 {
			continue
		}
		t.Run(fmt.Sprint(i, settings.Kind), func(t *testing.T) {
			stack := newStack(settings)
			m := expect.Must(model.NewTrainable(stack, false))
			g := untidyGraph(nodes, i%2 == 0)
			edges := model.Graph("edge_index", g)
			want := expect.Must(stack.Infer(t.Context(), g, x, 1))
			expect.Close(t, "the output", expect.Must(m.Run(t.Context(), model.Array("x", x), edges)), want, 1e-5)

			args := []autodiff.Arg{
				autodiff.GraphArg(g), autodiff.ArrayArg(x), autodiff.ArrayArg(rows), autodiff.ArrayArg(targets),
			}
			session := expect.Must(autodiff.Prepare(func(s *autodiff.Scope) autodiff.Value {
				return nn.MSE(stack.Forward(nn.Training(s), s.Arg(1), s.Graph(0)).Gather(s.Arg(2)), s.Arg(3))
			}, autodiff.Reverse, args)).NewSession()
			expect.Must(session.Gradient(t.Context(), args...))

			batches := []model.Batch{{Inputs: []model.Input{model.Array("x", x), edges}}}
			isLinear := settings.Aggregation != nn.Max && settings.Aggregation != nn.Min
			if m.TakesSparse("x") != isLinear {
				t.Fatalf("TakesSparse is %v", !isLinear)
			}
			if isLinear {
				batches = append(batches, model.Batch{Inputs: []model.Input{edges}, Sparse: entriesOf(x)})
			}
			for _, config := range []model.TrainerConfig{{}, {Trim: true}, {Trim: true, Varies: true}} {
				config.Loss = model.MSE
				trainer := expect.Must(m.NewTrainer(config))
				for _, batch := range batches {
					batch.Rows = rows
					batch.Targets = targets
					expect.Must(trainer.Gradient(t.Context(), batch))
					for _, name := range stack.Store().Names() {
						p := stack.Store().Tensor(name)
						expect.Close(t, fmt.Sprintf("%+v: %s", config, name), trainer.Grad(p), session.Grad(p), 1e-5)
					}
				}
			}
		})
	}
}

// The two engines draw other masks, so only the mean of many losses can agree.
func TestAStackDropsWhereItsLayersDo(t *testing.T) {
	const nodes, draws = 300, 150
	g := untidyGraph(nodes, false)
	x := uniform(1, nodes, stackIn)
	zeros := expect.Must(ndarray.Zeros(ndarray.F32, nodes, stackOut))
	batch := model.Batch{Inputs: []model.Input{model.Array("x", x), model.Graph("edge_index", g)}, Targets: zeros}
	for _, settings := range allStacks()[:9] {
		settings.Dropout = 0.5
		stack := newStack(settings)
		m := expect.Must(model.NewTrainable(stack, false))
		trainer := expect.Must(m.NewTrainer(model.TrainerConfig{Loss: model.MSE}))
		args := []autodiff.Arg{autodiff.GraphArg(g), autodiff.ArrayArg(x), autodiff.ArrayArg(zeros)}
		session := expect.Must(autodiff.Prepare(func(s *autodiff.Scope) autodiff.Value {
			return nn.MSE(stack.Forward(nn.Training(s), s.Arg(1), s.Graph(0)), s.Arg(2))
		}, autodiff.Primal, args)).NewSession()

		var sum, squares float64
		for seed := range uint64(draws) {
			trainer.SetSeed(seed)
			session.SetSeed(seed)
			want := expect.Floats(expect.Must(session.Run(t.Context(), args...)))[0]
			miss := math.Log(expect.Must(trainer.Gradient(t.Context(), batch)) / want)
			sum += miss
			squares += miss * miss
		}
		const standardErrors, rounding = 4, 1e-5
		if math.Abs(sum) > standardErrors*math.Sqrt(squares)+rounding*draws {
			t.Errorf("%s with %d layers: the losses are off by %v", settings.Kind, len(settings.Layers), sum/draws)
		}
		logits := expect.Must(stack.Infer(t.Context(), g, x, 1))
		expect.Close(t, "the scores", expect.Must(trainer.Scores(t.Context(), batch)), logits, 1e-5)
	}
}

func TestAPooledStackGivesTheMeanOfEachGraph(t *testing.T) {
	const nodes = 6
	stack := newStack(allStacks()[0])
	m := expect.Must(model.NewTrainable(stack, true))
	g := untidyGraph(nodes, false)
	x := uniform(1, nodes, stackIn)
	inputs := []model.Input{
		model.Array("x", x), model.Graph("edge_index", g),
		model.Array("batch", array([]int64{0, 0, 2, 2, 2, 2}, nodes)),
		model.Array("num_graphs", expect.Must(ndarray.Full(ndarray.I64, 3))),
	}
	shares := array([]float32{0.5, 0.5, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0.25, 0.25, 0.25, 0.25}, 3, nodes)
	want := expect.Must(shares.MatMul(expect.Must(stack.Infer(t.Context(), g, x, 1))))
	expect.Close(t, "the means", expect.Must(m.Run(t.Context(), inputs...)), want, 1e-5)

	trainer := expect.Must(m.NewTrainer(model.TrainerConfig{Loss: model.CrossEntropy, Varies: true}))
	adam := expect.Must(nn.NewAdam(m.Store(), nn.AdamConfig{Rate: 0.05}))
	batch := model.Batch{Inputs: inputs, Targets: array([]int64{2, -1, 1}, 3)}
	var loss float64
	for range 100 {
		loss = expect.Must(trainer.Gradient(t.Context(), batch))
		expect.NoError(t, adam.StepFrom(trainer))
	}
	if m.Store() != stack.Store() || loss > 0.1 {
		t.Errorf("the loss is %v after training, or the store is not the stack's", loss)
	}
}

func TestAStackShowsHowManyHopsItReads(t *testing.T) {
	for _, settings := range allStacks() {
		m := expect.Must(model.NewTrainable(newStack(settings), false))
		g := exported.Open(m).Graph
		hops := expect.Must(expect.Must(reach.Analyze(g.Builder, aten.Nodes(g.Results))).Hops(g.Results[0].Node))
		want := len(settings.Layers)
		if settings.Kind == nn.KindGCN && settings.Normalize != nn.Off {
			want++
		}
		if len(hops) != 1 || hops[reach.End{Side: reach.Destination}] != want || m.MixesRows() {
			t.Errorf("%+v reads %v, want %d hops, and MixesRows is %v", settings, hops, want, m.MixesRows())
		}
	}
	_, err := model.NewTrainable(nil, false)
	expect.Error(t, err, "the stack is nil")
}
