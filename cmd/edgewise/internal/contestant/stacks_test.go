package main

import (
	"fmt"
	"testing"

	"github.com/edgewise/edgewise/cmd/edgewise/internal/train"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/nn"
)

// BenchmarkOneNode has the models and the nodes of the comparison with PyG.
func BenchmarkOneNode(b *testing.B) {
	for _, name := range []string{"Cora", "citation"} {
		b.Run(name, func(b *testing.B) {
			cora := ""
			if name == "Cora" {
				cora = expect.Shared(b, "data/cora")
			}
			for _, kind := range []nn.Kind{nn.KindGCN, nn.KindSAGE, nn.KindGAT} {
				model, d, err := twoLayers(kind, cora)
				expect.NoError(b, err)
				b.Run(fmt.Sprint(kind, "/fixed"), func(b *testing.B) {
					p := expect.Must(nn.NewPredictor(model, d.Graph, d.Features, nn.PredictorConfig{}))
					timePredictions(b, p, d)
				})
				b.Run(fmt.Sprint(kind, "/live"), func(b *testing.B) {
					timePredictions(b, expect.Must(livePredictor(model, d, 0)), d)
				})
			}
		})
	}
}

func timePredictions(b *testing.B, p *nn.Predictor, d *train.NodeData) {
	nodes := targetsOf(d)
	out := expect.Must(p.Predict(b.Context(), nodes[:1]))
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		expect.Must(p.PredictInto(b.Context(), out, nodes[i%len(nodes):][:1]))
	}
}
