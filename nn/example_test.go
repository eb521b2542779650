package nn_test

import (
	"context"
	"fmt"

	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/nn"
)

// Two labelled nodes teach a GCN the classes of their two chains.
func Example() {
	g, _ := graph.New(6, []int{0, 1, 3, 4}, []int{1, 2, 4, 5})
	x, _ := ndarray.From([]float32{1, 0, 1, 0, 0, 0, 0, 1, 0, 1, 0, 0}, 6, 2)
	labels, _ := ndarray.From([]int64{0, -1, -1, 1, -1, -1})

	store := nn.NewStore(ndarray.F32, 1)
	conv := nn.NewGCN(store.Sub("conv"), nn.GCNConfig{In: 2, Out: 2})
	logits := func(s *nn.Scope) autodiff.Value { return conv.Forward(s, nn.Input{Graph: s.Graph(0), Src: s.Arg(1)}) }

	args := []autodiff.Arg{autodiff.GraphArg(g), autodiff.ArrayArg(x).Constant(), autodiff.ArrayArg(labels)}
	training, err := autodiff.Prepare(func(s *autodiff.Scope) autodiff.Value {
		return nn.CrossEntropy(logits(nn.Training(s)), s.Arg(2))
	}, autodiff.Reverse, args)
	if err != nil {
		panic(err)
	}
	session := training.NewSession()
	adam, _ := nn.NewAdam(store, nn.AdamConfig{Rate: 0.1})
	for range 50 {
		if _, err := session.Gradient(context.Background(), args...); err != nil {
			panic(err)
		}
		if err := adam.Step(session); err != nil {
			panic(err)
		}
	}

	inference, _ := autodiff.Prepare(func(s *autodiff.Scope) autodiff.Value { return logits(nn.Inference(s)).ArgMax(1) }, autodiff.Primal, args)
	classes, _ := inference.NewSession().Run(context.Background(), args...)
	fmt.Println(store.Names(), classes)
	// Output: [conv.bias conv.lin.weight] int64(6) [0 0 0 1 1 1]
}

func ExamplePredictor() {
	g, _ := graph.New(4, []int{0, 1, 2}, []int{1, 2, 3})
	x, _ := ndarray.Ones(ndarray.F32, 4, 8)
	// A trained model comes from nn.LoadModel.
	model, _ := nn.NewModel(nn.Settings{Kind: nn.KindSAGE, In: 8, Layers: []nn.LayerSize{{Out: 16}, {Out: 3}}}, 0)

	predictor, _ := nn.NewPredictor(model, g, x, nn.PredictorConfig{MaxEdges: 10_000})
	logits, err := predictor.Predict(context.Background(), []int{3, 0})
	fmt.Println(logits.Shape(), err)
	// Output: (2, 3) <nil>
}
