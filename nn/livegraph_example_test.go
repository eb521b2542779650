package nn_test

import (
	"context"
	"fmt"

	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/nn"
)

func ExampleNewLivePredictor() {
	balances := graph.FeaturesOf("balance", []float32{10, 20, 30}, 1)
	g, _ := graph.NewLive(
		[]graph.NodeSet{{Kind: "account", Count: 3, Features: []graph.Features{balances}}},
		[]graph.EdgeSet{{Name: "pays", Src: "account", Dst: "account"}})

	store := nn.NewStore(ndarray.F32, 0)
	layer := nn.NewSAGE(store, nn.SAGEConfig{In: 1, Out: 1, NoBias: true, NoRoot: true})
	_ = store.Tensor("lin_l.weight").Fill(1)
	predictor, _ := nn.NewLivePredictor(func(s *nn.Scope) autodiff.Value {
		return layer.Forward(s, nn.Input{Graph: s.Graph(0), Src: s.Arg(1)})
	}, g, []string{"pays", "balance"}, nn.PredictorConfig{})

	_ = g.AddEdges("pays", []int{1, 2}, []int{0, 0})
	_ = g.SetFeatures("account", []int{2}, graph.FeaturesOf("balance", []float32{80}))
	mean, _ := predictor.Predict(context.Background(), []int{0})
	fmt.Println(ndarray.Data[float32](mean))
	// Output: [50] <nil>
}
