package nn_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/internal/app/synthetic"
	"github.com/edgewise/edgewise/internal/app/train"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/nn"
)

// BenchmarkOneNode has the models and the nodes of the comparison with PyG.
func BenchmarkOneNode(b *testing.B) {
	for _, name := range []string{"Cora", "citation"} {
		b.Run(name, func(b *testing.B) {
			d, classes := new(train.Dataset), 40
			if name == "Cora" {
				d, classes = expect.Must(train.Load(expect.Shared(b, "data/cora"), formats.Options{})), 7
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
				b.Run(fmt.Sprint(kind), func(b *testing.B) {
					p := expect.Must(nn.NewPredictor(model, d.Graph, d.Features, nn.PredictorConfig{}))
					nodes := rand.New(rand.NewPCG(0, 0)).Perm(d.Graph.NumSrc())[:100]
					out := expect.Must(ndarray.Zeros(ndarray.F32, 1, classes))
					b.ReportAllocs()
					for i := 0; b.Loop(); i++ {
						expect.Must(p.PredictInto(b.Context(), out, nodes[i%len(nodes):][:1]))
					}
				})
			}
		})
	}
}
