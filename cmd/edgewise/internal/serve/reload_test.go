package serve

import (
	"math"
	"net/http"
	"sync"
	"testing"

	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/nn"
)

// oneType has an embedding with a row for the type 0 alone.
func oneType(g *graph.Live) *nn.Predictor {
	table := expect.Must(ndarray.From([]float32{7}, 1, 1))
	return expect.Must(nn.NewLivePredictor(func(s *nn.Scope) autodiff.Value {
		return s.Param(table).Gather(s.Arg(0))
	}, g, []string{"type"}, nn.PredictorConfig{}))
}

func reload(t *testing.T, s *Server, p *nn.Predictor) error {
	return s.Reload(t.Context(), func() (*nn.Predictor, error) { return p, nil })
}

func TestAReloadKeepsTheModelThatCanAnswer(t *testing.T) {
	s := fixture(t, nil, usual, nn.PredictorConfig{})
	check(t, s, exchange{set, `{"nodes": [2], "features": {"type": [1]}}`, 200, `{"changed":1}`})
	expect.Error(t, reload(t, s, oneType(s.Graph())), "cannot take a value of type")
	expect.Error(t, reload(t, s, weightedSum(s.Graph(), float32(math.Inf(1)), nn.PredictorConfig{})), "not finite")
	check(t, s, unchanged)

	pairs := start(t, products(smallGraph()), Config{Limits: usual})
	expect.Error(t, reload(t, pairs, weightedSum(pairs.Graph(), 0, nn.PredictorConfig{})), "the same pairs")
	expect.NoError(t, reload(t, pairs, products(pairs.Graph())))
	check(t, pairs, exchange{score, `{"src": [0], "dst": [1]}`, 200, `{"outputs":[[555]]}`})
}

// Either the update or the reload may win, but never both.
func TestAnUpdateDuringAReloadSuitsTheModelThatStays(t *testing.T) {
	for range 50 {
		s := fixture(t, nil, usual, nn.PredictorConfig{})
		candidate := oneType(s.Graph())
		var status int
		var update sync.WaitGroup
		update.Go(func() {
			status = send(t.Context(), s, set, "application/json", `{"nodes": [2], "features": {"type": [1]}}`).Code
		})
		err := reload(t, s, candidate)
		update.Wait()

		answer := send(t.Context(), s, predict, "application/json", `{"nodes": [2]}`)
		if err == nil && status == http.StatusOK || answer.Code != http.StatusOK {
			t.Fatalf("the reload gives %v, the update %d, and a prediction %s", err, status, answer.Body)
		}
	}
}
