package nn_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/app/train"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/internal/workload/synthetic"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/nn"
)

// BenchmarkOneNode has the models and the nodes of the comparison with PyG.
func BenchmarkOneNode(b *testing.B) {
	for _, name := range []string{"Cora", "citation"} {
		b.Run(name, func(b *testing.B) {
			d, classes := new(train.NodeData), 40
			if name == "Cora" {
				d, classes = expect.Must(train.LoadNodeData(expect.Shared(b, "data/cora"))), 7
			} else {
				d.Graph = expect.Must(synthetic.Citation.Graph())
				d.Features = expect.Must(synthetic.Features(ndarray.F32, 0, synthetic.Citation.Nodes, 128))
			}
			for _, kind := range []nn.Kind{nn.KindGCN, nn.KindSAGE, nn.KindGAT} {
				recipe := train.Usual(kind)
				if name != "Cora" {
					recipe.Hidden = 128 / recipe.Heads
				}
				model := expect.Must(nn.NewModel(recipe.Settings(d.Features.Shape()[1], classes), 0))
				b.Run(fmt.Sprint(kind, "/fixed"), func(b *testing.B) {
					timePredictions(b, expect.Must(nn.NewPredictor(model, d.Graph, d.Features, nn.PredictorConfig{})), d)
				})
				b.Run(fmt.Sprint(kind, "/live"), func(b *testing.B) { timePredictions(b, livePredictor(model, d), d) })
			}
		})
	}
}

func livePredictor(model *nn.Model, d *train.NodeData) *nn.Predictor {
	g := expect.Must(graph.NewLive(
		[]graph.NodeSet{{Count: d.Graph.NumSrc(), Features: []graph.Features{featuresOf[float32]("x", d.Features)}}},
		[]graph.EdgeSet{{Name: "edges", Edges: d.Graph}}))
	forward := func(s *nn.Scope) autodiff.Value { return model.Forward(s, s.Arg(0), s.Graph(1)) }
	return expect.Must(nn.NewLivePredictor(forward, g, []string{"x", "edges"}, nn.PredictorConfig{}))
}

func timePredictions(b *testing.B, p *nn.Predictor, d *train.NodeData) {
	nodes := rand.New(rand.NewPCG(0, 0)).Perm(d.Graph.NumSrc())[:100]
	out := expect.Must(p.Predict(b.Context(), nodes[:1]))
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		expect.Must(p.PredictInto(b.Context(), out, nodes[i%len(nodes):][:1]))
	}
}
