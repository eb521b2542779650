package nn_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/internal/workload/synthetic"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/nn"
)

// skewed has self-loops, parallel edges and nodes without edges, in no order.
func skewed() *graph.Graph {
	src, dst := synthetic.Spec{Nodes: 120, Edges: 300}.Unsorted()
	return expect.Must(graph.New(120, append(src, 5, 5, 9), append(dst, 5, 5, 9)))
}

func uniform(t ndarray.DType, seed uint64, dims ...int) *ndarray.Array {
	a := expect.Must(ndarray.Zeros(t, dims...))
	return expect.Must(a, a.FillUniform(seed, 0.1, 1))
}

// run applies a layer to a graph, features, and any edge data and degrees.
func run(ctx context.Context, layer forward, g *graph.Graph, arrays ...*ndarray.Array) (*autodiff.Session, *ndarray.Array, error) {
	args := []autodiff.Arg{autodiff.GraphArg(g)}
	for _, a := range arrays {
		args = append(args, autodiff.ArrayArg(a))
	}
	program, err := autodiff.Prepare(func(s *autodiff.Scope) autodiff.Value {
		in := nn.Input{Graph: s.Graph(0)}
		for i, value := range []*autodiff.Value{&in.Src, &in.Edge, &in.Degrees}[:len(arrays)] {
			*value = s.Arg(1 + i)
		}
		return layer(nn.Training(s), in)
	}, autodiff.Reverse, args)
	if err != nil {
		return nil, nil, err
	}
	session := program.NewSession()
	out, err := session.Gradient(ctx, args...)
	return session, out, err
}

func result(t *testing.T, layer forward, g *graph.Graph, arrays ...*ndarray.Array) *ndarray.Array {
	t.Helper()
	_, out, err := run(t.Context(), layer, g, arrays...)
	expect.NoError(t, err)
	return out
}

func TestPredictionsAreThoseOfTheWholeGraph(t *testing.T) {
	g, x := skewed(), uniform(ndarray.F32, 1, 120, 7)
	for _, s := range []nn.Settings{
		{Kind: nn.KindGCN, In: 7, Layers: []nn.LayerSize{{Out: 4}, {Out: 3}}},
		{Kind: nn.KindGCN, In: 7, Layers: []nn.LayerSize{{Out: 3}}},
		{Kind: nn.KindSAGE, In: 7, Layers: []nn.LayerSize{{Out: 9}, {Out: 4}, {Out: 3}}, Dropout: 0.5},
		{Kind: nn.KindSAGE, In: 7, Layers: []nn.LayerSize{{Out: 4}, {Out: 3}}, Aggregation: nn.Max},
		{Kind: nn.KindSAGE, In: 7, Layers: []nn.LayerSize{{Out: 3}}, Aggregation: nn.Sum},
		{Kind: nn.KindGAT, In: 7, Layers: []nn.LayerSize{{Out: 4, Heads: 2}, {Out: 3, Heads: 3, MeanHeads: true}}, Activation: nn.ELU},
	} {
		model := expect.Must(nn.NewModel(s, 3))
		whole, predictor := expect.Must(model.Infer(t.Context(), g, x, 0)), expect.Must(nn.NewPredictor(model, g, x, nn.PredictorConfig{}))
		var clients sync.WaitGroup
		for client := range 4 {
			clients.Go(func() {
				for node := client; node < 120; node += 4 {
					nodes := []int{node, 7 * node % 120, node}[:node%4]
					expect.Close(t, fmt.Sprint(s.Kind, nodes), expect.Must(predictor.Predict(t.Context(), nodes)), expect.Must(ndarray.Take(whole, nodes)), 1e-5)
				}
			})
		}
		clients.Wait()

		_, err := predictor.Predict(t.Context(), []int{3, 120})
		expect.Error(t, err, "nodes[1] is 120")
		_, err = expect.Must(nn.NewPredictor(model, g, x, nn.PredictorConfig{MaxEdges: 1})).Predict(t.Context(), []int{5})
		if !errors.Is(err, graph.ErrTooManyEdges) {
			t.Errorf("got error %v, want ErrTooManyEdges", err)
		}
	}
}

func TestEdgeDataOnABlock(t *testing.T) {
	g, x, weights, store := skewed(), uniform(ndarray.F64, 1, 120, 5), uniform(ndarray.F64, 2, 303), nn.NewStore(ndarray.F64, 0)
	targets := []int{9, 5, 77, 0}
	block := expect.Must(graph.NewSampler(g).Neighbourhood(targets, 1))[0]
	xs, ws := take(x, block.Nodes), take(weights, block.Edges)

	attention := nn.NewGAT(store.Sub("gat"), nn.GATConfig{In: 5, EdgeIn: 1, Out: 3, Heads: 2}).Forward
	expect.Close(t, "GAT", result(t, attention, block.Graph, xs, ws), take(result(t, attention, g, x, weights), targets), 1e-12)

	layer := nn.NewGCN(store, nn.GCNConfig{In: 5, Out: 3})
	degrees := take(expect.Must(layer.Degrees(t.Context(), g, weights)), block.Nodes)
	expect.Close(t, "GCN", result(t, layer.Forward, block.Graph, xs, ws, degrees), take(result(t, layer.Forward, g, x, weights), targets), 1e-12)
	_, _, err := run(t.Context(), layer.Forward, block.Graph, xs, ws)
	expect.Error(t, err, "Input.Degrees")
	checkGradients(t, layer.Forward, block.Graph, xs, ws, degrees)
}

// checkGradients is for what PyG has no counterpart of.
func checkGradients(t *testing.T, layer forward, g *graph.Graph, arrays ...*ndarray.Array) {
	session, _, err := run(t.Context(), layer, g, arrays...)
	expect.NoError(t, err)
	for i, a := range arrays {
		const step = 1e-6
		values, slopes := expect.Must(ndarray.Data[float64](a)), make([]float64, a.Size())
		for j, x := range values {
			for _, sign := range []float64{1, -1} {
				values[j] = x + sign*step
				for _, y := range expect.Floats(result(t, layer, g, arrays...)) {
					slopes[j] += sign * y / (2 * step)
				}
			}
			values[j] = x
		}
		expect.Close(t, fmt.Sprint("gradient ", i), session.Shadow(1+i), expect.Must(ndarray.From(slopes, a.Shape()...)), 1e-7)
	}
}

func identityGCN() forward {
	store := nn.NewStore(ndarray.F64, 0)
	layer := nn.NewGCN(store, nn.GCNConfig{In: 1, Out: 1})
	return expect.Must(layer.Forward, store.Tensor("lin.weight").Fill(1))
}

func column(values ...float64) *ndarray.Array {
	return expect.Must(ndarray.From(values, len(values), 1))
}

func TestGCNOnABipartiteGraphHasNoLoops(t *testing.T) {
	g := expect.Must(graph.NewBipartite(2, 4, []int{0, 0, 0, 0, 1}, []int{0, 1, 1, 2, 2}))
	weights := column(1, 0.5, 0.5, 2, 14)
	expect.Close(t, "the result", result(t, identityGCN(), g, column(8, 0), weights), column(4, 4, 2, 0), 1e-12)
	checkGradients(t, identityGCN(), g, column(8, 3), weights)
}

func TestGCNScalesASampleUp(t *testing.T) {
	// Any two of the star's eight leaves stand for all of them.
	star := expect.Must(graph.New(9, []int{1, 2, 3, 4, 5, 6, 7, 8}, make([]int, 8)))
	block := expect.Must(graph.NewSampler(star).Sample([]int{0}, []int{2}, 1))[0]
	expect.Close(t, "the result", result(t, identityGCN(), block.Graph, column(9, 3, 3)), column(9), 1e-12)
}

func TestGCNRefusesWhatItCannotNormalise(t *testing.T) {
	_, _, err := run(t.Context(), identityGCN(), expect.Must(graph.New(2, []int{0}, []int{1})), column(1, 1), column(-2))
	expect.Error(t, err, "node 1 has the negative degree -1")

	var b graph.Builder
	b.AddNode(42)
	_, _, err = run(t.Context(), identityGCN(), expect.Must(b.Block(1)).Graph, column(1))
	expect.Error(t, err, "degree of node 42 is not known")
}

func TestMisuseIsReportedAtTheCallersLine(t *testing.T) {
	g, pair, x := fixtureGraph("edges", 6), fixtureGraph("bipartite", 4), uniform(ndarray.F32, 0, 6, 5)
	for _, c := range []struct {
		layer  func(*nn.Store) forward
		graph  *graph.Graph
		arrays []*ndarray.Array
		want   string
	}{
		{sage(nn.SAGEConfig{In: 4, Out: 3}), g, []*ndarray.Array{x}, "MatMul"},
		{sage(nn.SAGEConfig{In: 5}), g, []*ndarray.Array{x}, "lin_l.weight: the sizes are [0 5]"},
		{sage(nn.SAGEConfig{In: 5, Out: 3, Aggregation: "median"}), g, []*ndarray.Array{x}, `"median"`},
		{sage(nn.SAGEConfig{In: 5, Out: 3}), pair, []*ndarray.Array{x}, "features of their own"},
		{sage(nn.SAGEConfig{In: 5, Out: 3}), g, []*ndarray.Array{x, x}, "takes no edge features"},
		{gat(nn.GATConfig{In: 5, EdgeIn: 2, Out: 3}), g, []*ndarray.Array{x}, "needs edge features"},
		{gat(nn.GATConfig{In: 5, EdgeIn: 5, Out: 3}), g, []*ndarray.Array{x, x}, "each of the 10 edges"},
		{gcn(nn.GCNConfig{In: 5, Out: 3, NoSelfLoops: true}), g, []*ndarray.Array{x, x}, "30 weights"},
		{batchNorm, g, []*ndarray.Array{uniform(ndarray.F32, 0, 1, 5)}, "two rows or more"},
		{layers["cross_entropy"], g, []*ndarray.Array{uniform(ndarray.F32, 0, 6, 3)}, "row 0 has the label 4"},
		{func(*nn.Store) forward { return nn.GAT{}.Forward }, g, []*ndarray.Array{x}, "the store is nil"},
		{func(s *nn.Store) forward { batchNorm(s); return batchNorm(s) }, g, []*ndarray.Array{x}, "two layers have this name"},
	} {
		_, _, err := run(t.Context(), c.layer(nn.NewStore(ndarray.F32, 0)), c.graph, c.arrays...)
		expect.Error(t, err, c.want, "_test.go:")
	}
}
