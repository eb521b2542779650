package nn_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/nn"
)

func open(path string) *formats.File {
	return expect.Must(formats.FromBytes(path, expect.Must(os.ReadFile(path)), formats.Options{}))
}

// fixtures is what testdata/make_layers.py wrote.
var fixtures = open("testdata/layers.safetensors")

func fixture(name string) *ndarray.Array { return expect.Must(fixtures.Array(name)) }

func fixtureGraph(name string, numDst int) *graph.Graph {
	edges := expect.Must(fixtures.Edges(formats.EdgeOptions{Member: name}))
	edges.NumSrc, edges.NumDst = 6, numDst
	return expect.Must(edges.Graph())
}

type forward = func(*nn.Scope, nn.Input) autodiff.Value

func onRows(f func(*nn.Scope, autodiff.Value) autodiff.Value) forward {
	return func(s *nn.Scope, in nn.Input) autodiff.Value { return f(s, in.Src) }
}

func network(store *nn.Store) func(*nn.Scope, autodiff.Value) autodiff.Value {
	first, second := nn.NewLinear(store.Sub("nn.0"), nn.LinearConfig{In: 5, Out: 4}), nn.NewLinear(store.Sub("nn.2"), nn.LinearConfig{In: 4, Out: 3})
	return func(s *nn.Scope, x autodiff.Value) autodiff.Value {
		return second.Forward(s, first.Forward(s, x).ReLU())
	}
}

// Every program takes these graphs first.
const plainArg, bipartiteArg, segmentsArg = 0, 1, 2

func readOut(a nn.Aggregation) func(*nn.Store) forward {
	return func(*nn.Store) forward {
		return func(s *nn.Scope, in nn.Input) autodiff.Value { return nn.ReadOut(s, s.Graph(segmentsArg), a, in.Src) }
	}
}

func relations(name func(nn.Relation) string) func(*nn.Store) forward {
	return func(store *nn.Store) forward {
		follows := nn.NewSAGE(store.Sub(name(nn.Relation{Src: "user", Name: "follows", Dst: "user"})), nn.SAGEConfig{In: 5, Out: 3})
		rates := nn.NewSAGE(store.Sub(name(nn.Relation{Src: "user", Name: "rates", Dst: "item"})), nn.SAGEConfig{In: 5, Out: 3})
		return func(s *nn.Scope, in nn.Input) autodiff.Value {
			return autodiff.Concat(0, follows.Forward(s, nn.Input{Graph: s.Graph(plainArg), Src: in.Src}), rates.Forward(s, in))
		}
	}
}

func batchNorm(s *nn.Store) forward {
	return onRows(nn.NewBatchNorm(s, nn.NormConfig{Width: 5}).Forward)
}

func gcn(c nn.GCNConfig) func(*nn.Store) forward {
	return func(s *nn.Store) forward { return nn.NewGCN(s, c).Forward }
}

func sage(c nn.SAGEConfig) func(*nn.Store) forward {
	return func(s *nn.Store) forward { return nn.NewSAGE(s, c).Forward }
}

func gat(c nn.GATConfig) func(*nn.Store) forward {
	return func(s *nn.Store) forward { return nn.NewGAT(s, c).Forward }
}

var layers = map[string]func(*nn.Store) forward{
	"linear":                func(s *nn.Store) forward { return onRows(nn.NewLinear(s, nn.LinearConfig{In: 5, Out: 3}).Forward) },
	"batch_norm":            batchNorm,
	"batch_norm_eval":       batchNorm,
	"layer_norm":            func(s *nn.Store) forward { return onRows(nn.NewLayerNorm(s, nn.NormConfig{Width: 5}).Forward) },
	"gcn":                   gcn(nn.GCNConfig{In: 5, Out: 3}),
	"gcn_wide":              gcn(nn.GCNConfig{In: 5, Out: 7, NoSelfLoops: true, NoBias: true}),
	"gcn_weighted":          gcn(nn.GCNConfig{In: 5, Out: 3}),
	"gcn_weighted_loopless": gcn(nn.GCNConfig{In: 5, Out: 3, NoSelfLoops: true}),
	"sage":                  sage(nn.SAGEConfig{In: 5, Out: 3}),
	"sage_max":              sage(nn.SAGEConfig{In: 5, DstIn: 2, Out: 7, Aggregation: nn.Max}),
	"gat":                   gat(nn.GATConfig{In: 5, Out: 3, Heads: 2}),
	"gat_edges":             gat(nn.GATConfig{In: 5, EdgeIn: 3, Out: 3, Heads: 4, MeanHeads: true}),
	// PyG was told to add no loops here. We add none to a bipartite graph unasked.
	"gat_pair": gat(nn.GATConfig{In: 5, DstIn: 2, EdgeIn: 3, Out: 3, Heads: 2, Slope: 0.1}),
	"gin":      func(s *nn.Store) forward { return nn.NewGIN(s, nn.GINConfig{Network: network(s)}).Forward },
	"gine": func(s *nn.Store) forward {
		return nn.NewGINE(s, nn.GINConfig{Network: network(s), TrainEps: true, In: 5, EdgeIn: 3}).Forward
	},
	"read_out_mean": readOut(nn.Mean),
	"read_out_max":  readOut(nn.Max),
	"read_out_add":  readOut(nn.Sum),
	"cross_entropy": func(*nn.Store) forward {
		labels := expect.Must(nn.MaskLabels(expect.Must(ndarray.From([]int32{4, 1, 0, 2, 1, 2})), []int{5, 0, 2, 3}))
		return func(s *nn.Scope, in nn.Input) autodiff.Value { return nn.CrossEntropy(in.Src, s.Param(labels)) }
	},
	"hetero_conv": relations(nn.Relation.HeteroConv),
	"to_hetero":   relations(func(r nn.Relation) string { return "conv." + r.ToHetero() }),
}

func TestEveryLayerMatchesPyG(t *testing.T) {
	for _, member := range fixtures.Members() {
		name, isCase := strings.CutSuffix(member, ".seed")
		for dtype, tolerance := range map[ndarray.DType]float64{ndarray.F64: 1e-12, ndarray.F32: 2e-5} {
			if isCase {
				t.Run(name+"/"+dtype.String(), func(t *testing.T) { checkLayer(t, name, dtype, tolerance) })
			}
		}
	}
}

func checkLayer(t *testing.T, name string, dtype ndarray.DType, tolerance float64) {
	store := nn.NewStore(dtype, 0).Sub(name + ".before")
	layer := layers[name](store)
	expect.NoError(t, store.LoadFrom(fixtures))

	_, segments, err := graph.Batch(expect.Must(graph.New[int](2, nil, nil)), expect.Must(graph.New[int](4, nil, nil)))
	expect.NoError(t, err)
	args := []autodiff.Arg{autodiff.GraphArg(fixtureGraph("edges", 6)), autodiff.GraphArg(fixtureGraph("bipartite", 4)), autodiff.GraphArg(segments)}
	places := map[string]int{}
	for _, input := range []string{"x", "dst", "edge"} {
		if slices.Contains(fixtures.Members(), name+".in."+input) {
			places[input], args = len(args), append(args, autodiff.ArrayArg(expect.Must(fixture(name+".in."+input).Convert(dtype))))
		}
	}
	session := expect.Must(autodiff.Prepare(func(s *autodiff.Scope) autodiff.Value {
		in, scope := nn.Input{Graph: s.Graph(plainArg), Src: s.Arg(places["x"])}, nn.Training(s)
		if i, has := places["dst"]; has {
			in.Graph, in.Dst = s.Graph(bipartiteArg), s.Arg(i)
		}
		if i, has := places["edge"]; has {
			in.Edge = s.Arg(i)
		}
		if strings.HasSuffix(name, "_eval") {
			scope = nn.Inference(s)
		}
		return layer(scope, in)
	}, autodiff.Reverse, args)).NewSession()

	expect.Close(t, "the result", expect.Must(session.Run(t.Context(), args...)), fixture(name+".out"), tolerance)
	expect.NoError(t, session.Pullback(t.Context(), expect.Must(fixture(name+".seed").Convert(dtype))))
	for _, member := range fixtures.Members() {
		if input, is := strings.CutPrefix(member, name+".grad.in."); is {
			expect.Close(t, member, session.Shadow(places[input]), fixture(member), tolerance)
		} else if parameter, is := strings.CutPrefix(member, name+".grad."); is {
			expect.Close(t, member, session.Grad(store.Tensor(parameter)), fixture(member), tolerance)
		} else if buffer, is := strings.CutPrefix(member, name+".after."); is {
			expect.Close(t, member, store.Tensor(buffer), fixture(member), tolerance)
		}
	}
}

func TestOptimisersMatchPyTorch(t *testing.T) {
	for name, create := range map[string]func(*nn.Store) (*nn.Optimiser, error){
		"sgd": func(s *nn.Store) (*nn.Optimiser, error) {
			return nn.NewSGD(s, nn.SGDConfig{Rate: 0.05, Momentum: 0.8, WeightDecay: 0.01})
		},
		"adam": func(s *nn.Store) (*nn.Optimiser, error) {
			return nn.NewAdam(s, nn.AdamConfig{Rate: 0.05, WeightDecay: 0.01})
		},
	} {
		store := nn.NewStore(ndarray.F64, 0).Sub(name + ".before")
		layer, args := nn.NewLinear(store, nn.LinearConfig{In: 5, Out: 3}), []autodiff.Arg{autodiff.ArrayArg(fixture(name + ".x"))}
		expect.NoError(t, store.LoadFrom(fixtures))
		session := expect.Must(autodiff.Prepare(func(s *autodiff.Scope) autodiff.Value {
			return layer.Forward(nn.Training(s), s.Arg(0)).Tanh()
		}, autodiff.Reverse, args)).NewSession()
		optimiser := expect.Must(create(store))
		expect.Error(t, optimiser.Step(session), "no gradient")
		for range 5 {
			expect.Must(session.Gradient(t.Context(), args...))
			expect.NoError(t, optimiser.Step(session))
		}
		for _, tensor := range []string{"weight", "bias"} {
			expect.Close(t, name+" "+tensor, store.Tensor(tensor), fixture(name+".after."+tensor), 1e-12)
		}
	}
}
