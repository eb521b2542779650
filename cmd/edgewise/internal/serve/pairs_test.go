package serve

import (
	"testing"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/nn"
)

// products scores a pair by the product of its ends' sums: of their own features, and of their sources'.
func products(g *graph.Live) *nn.Predictor {
	return expect.Must(nn.NewLivePredictor(func(s *nn.Scope) autodiff.Value {
		h := s.Arg(0).Add(autodiff.Reduce(s.Graph(1), edgewise.Sum, autodiff.Src(s.Arg(0))))
		return autodiff.Apply(s.Graph(2), autodiff.Dot(autodiff.Src(h), autodiff.Dst(h)))
	}, g, []string{"x", "edges", "pairs"}, nn.PredictorConfig{Pairs: nn.PairSet{Name: "pairs"}}))
}

func TestPairsAreScoredAndRanked(t *testing.T) {
	s := start(t, products(smallGraph()), Config{Naming: withIDs("al", "7", "cy"), Limits: usual})
	check(t, s,
		exchange{score, `{"src": ["al", "al"], "dst": [7, "al"]}`, 200, `{"outputs":[[555],[5]]}`},
		exchange{score, `{"src": [], "dst": []}`, 200, `{"outputs":[]}`},
		exchange{rank, `{"src": "al"}`, 200, `{"nodes":["7","cy","al"],"scores":[555,500,5]}`},
		exchange{rank, `{"src": "al", "k": 1, "except": "edges"}`, 200, `{"nodes":["cy"],"scores":[500]}`},
		exchange{rank, `{"src": 7, "k": 0}`, 200, `{"nodes":[],"scores":[]}`},
		exchange{addNodes, `{"ids": ["di"], "features": {"x": [[1000, 0]], "type": [0]}}`, 200, `{"nodes":["di"]}`},
		exchange{remove, `{"src": ["cy"], "dst": [7]}`, 200, `{"edges":1}`},
		exchange{rank, `{"src": "al", "k": 3}`, 200, `{"nodes":["di","cy","7"],"scores":[1000,500,55]}`},

		exchange{score, `{"src": ["al"], "dst": []}`, 400, "dst has 0"},
		exchange{score, `{"src": ["al"], "dst": ["ed"]}`, 400, `dst[0] is "ed"`},
		exchange{score, `{"src": ["al"], "dst": ["al"], "features": [1]}`, 400, "no features for the pairs"},
		exchange{rank, `{"src": ["al"]}`, 400, "one node"},
		exchange{rank, `{"k": 1}`, 400, "one node"},
		exchange{rank, `{"src": "ed"}`, 400, `src is "ed"`},
		exchange{rank, `{"src": "al", "k": -1}`, 400, "whole number"},
		exchange{rank, `{"src": "al", "k": 1.5}`, 400, "whole number"},
		exchange{rank, `{"src": "al", "k": 5}`, 413, "--max-batch"},
		exchange{rank, `{"src": "al", "except": "buys"}`, 400, `no relation "buys"`},

		exchange{set, `{"nodes": ["di"], "features": {"x": [[3e38, 3e38]]}}`, 200, `{"changed":1}`},
		exchange{score, `{"src": ["al"], "dst": ["di"]}`, 422, `"al" with "di"`},
		exchange{rank, `{"src": "al"}`, 422, `"di"`})
	check(t, fixture(t, nil, usual, nn.PredictorConfig{}), exchange{rank, `{"src": 0}`, 400, "scores no pairs"})
}

// The model takes only the reverse of the data's relation, and requests still name the relation itself.
func TestARelationMayBeHeldOnlyAsItsReverse(t *testing.T) {
	naming := Naming{Relations: map[string]RelationNaming{
		"edges": {Names: []string{"rev_knows"}, Table: "knows", IsDerived: true},
	}}
	check(t, start(t, products(smallGraph()), Config{Naming: naming, Limits: usual}),
		exchange{rank, `{"src": 1, "except": "knows"}`, 200, `{"nodes":[1],"scores":[61605]}`},
		exchange{addEdges, `{"relation": "knows", "src": [0], "dst": [2], "features": [1]}`, 200, `{"edges":3}`},
		exchange{predict, `{"nodes": [0, 2]}`, 200, `{"outputs":[[101,202],[100,200]]}`},
		exchange{remove, `{"relation": "rev_knows", "src": [2], "dst": [0]}`, 400, "follows knows"},
		exchange{remove, `{"src": [2], "dst": [0]}`, 404, "from 2 to 0"})
}
