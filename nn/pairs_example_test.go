package nn_test

import (
	"context"
	"fmt"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/nn"
)

// A user's taste is the mean of the movies that they like. A movie scores its product with that taste.
func ExamplePredictor_Rank() {
	genres := graph.FeaturesOf("genres", []float32{1, 0, 0, 1, 0.75, 0.25, 0.25, 0.5}, 2)
	g, _ := graph.NewLive(
		[]graph.NodeSet{{Kind: "user", Count: 1}, {Kind: "movie", Count: 4, Features: []graph.Features{genres}}},
		[]graph.EdgeSet{{Name: "liked_by", Src: "movie", Dst: "user"}})

	recommend := func(s *nn.Scope) autodiff.Value {
		movies := s.Arg(0)
		tastes := autodiff.Reduce(s.Graph(1), edgewise.Mean, autodiff.Src(movies))
		return autodiff.Apply(s.Graph(2), autodiff.Dot(autodiff.Src(tastes), autodiff.Dst(movies)))
	}
	config := nn.PredictorConfig{Pairs: nn.PairSet{Name: "pairs", Src: "user", Dst: "movie"}}
	predictor, _ := nn.NewLivePredictor(recommend, g, []string{"genres", "liked_by", "pairs"}, config)

	_ = g.AddEdges("liked_by", []int{0}, []int{0})
	fmt.Println(predictor.Rank(context.Background(), nn.Query{Src: 0, K: 2, Except: "liked_by"}))
	// Output: [2 3] [0.75 0.25] <nil>
}
