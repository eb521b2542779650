package serve

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/serving"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/nn"
)

var usual = Limits{Body: 1 << 20, Batch: 4, Pending: 2, Cores: 2, Memory: 1 << 30, Timeout: time.Minute}

// weightedSum adds to each node's features those of its sources, times the weights, and then its kind's row of a table.
func weightedSum(g *graph.Live, shift float32, c nn.PredictorConfig) *nn.Predictor {
	table := expect.Must(ndarray.From([]float32{shift, shift, 1000, 1000}, 2, 2))
	return expect.Must(nn.NewLivePredictor(func(s *nn.Scope) autodiff.Value {
		sum := autodiff.Reduce(s.Graph(0), edgewise.Sum, autodiff.Mul(autodiff.Src(s.Arg(1)), autodiff.Edge(s.Arg(2))))
		return s.Arg(1).Add(sum).Add(s.Param(table).Gather(s.Arg(3)))
	}, g, []string{"edges", "x", "w", "type"}, c))
}

// smallGraph has the edges 0 → 1 and 2 → 1.
func smallGraph() *graph.Live {
	nodes := graph.NodeSet{Kind: "user", Count: 3, Features: []graph.Features{
		graph.FeaturesOf("x", []float32{1, 2, 10, 20, 100, 200}, 2), graph.FeaturesOf("type", []int64{0, 0, 0}),
	}}
	edges := graph.EdgeSet{Name: "edges", Edges: expect.Must(graph.New(3, []int{0, 2}, []int{1, 1}))}
	edges.Features = []graph.Features{graph.FeaturesOf("w", []float32{1, 0.5})}
	return expect.Must(graph.NewLive([]graph.NodeSet{nodes}, []graph.EdgeSet{edges}))
}

// start returns a server that the test's end closes.
func start(t testing.TB, p *nn.Predictor, c Config) *Server {
	t.Helper()
	s, err := New(t.Context(), p, c)
	expect.NoError(t, err)
	t.Cleanup(func() { expect.NoError(t, s.Close()) })
	return s
}

func withIDs(ids ...string) Naming { return Naming{Kinds: map[string]KindNaming{"user": {IDs: ids}}} }

func fixture(t *testing.T, ids []string, limits Limits, c nn.PredictorConfig) *Server {
	return start(t, weightedSum(smallGraph(), 0, c), Config{Naming: withIDs(ids...), Limits: limits})
}

// send takes further headers as names and values in turn.
func send(
	ctx context.Context, s *Server, route, contentType, body string, headers ...string,
) *httptest.ResponseRecorder {
	method, path, _ := strings.Cut(route, " ")
	r, w := httptest.NewRequestWithContext(ctx, method, path, strings.NewReader(body)), httptest.NewRecorder()
	r.Header.Set("Content-Type", contentType)
	for header := range slices.Chunk(headers, 2) {
		r.Header.Add(header[0], header[1])
	}
	r.Host = cmp.Or(r.Header.Get("Host"), "localhost:8080")
	s.ServeHTTP(w, r)
	return w
}

// An exchange has the whole answer if it succeeds, and otherwise a part of the error.
type exchange struct {
	route, body string
	status      int
	answer      string
}

func check(t *testing.T, s *Server, exchanges ...exchange) {
	t.Helper()
	checkWith(t, s, nil, exchanges...)
}

func checkWith(t *testing.T, s *Server, headers []string, exchanges ...exchange) {
	t.Helper()
	for _, e := range exchanges {
		w := send(t.Context(), s, e.route, "application/json; charset=utf-8", e.body, headers...)
		var failure struct{ Error string }
		got := strings.TrimSpace(w.Body.String())
		expect.NoError(t, json.Unmarshal([]byte(got), &failure))
		isRight := got == e.answer || e.status != http.StatusOK && strings.Contains(failure.Error, e.answer)
		if w.Code != e.status || !isRight {
			t.Errorf("%s %.80s gets %d %s, want %d %s", e.route, e.body, w.Code, got, e.status, e.answer)
		}
	}
}

const (
	predict  = "POST /predict"
	score    = "POST /score"
	rank     = "POST /rank"
	addEdges = "POST /edges"
	remove   = "POST /edges/remove"
	addNodes = "POST /nodes"
	set      = "POST /features"
)

var unchanged = exchange{predict, `{"nodes": [1, 0]}`, 200, `{"outputs":[[61,122],[1,2]]}`}

func TestUpdatesReachPredictions(t *testing.T) {
	check(t, fixture(t, nil, usual, nn.PredictorConfig{}),
		unchanged,
		exchange{predict, "\ufeff" + `{"nodes": []}`, 200, `{"outputs":[]}`},
		exchange{addNodes, `{"features": {"x": [[3, 4]], "type": [1]}}`, 200, `{"nodes":[3]}`},
		exchange{addEdges, `{"src": [3, 3], "dst": [0, 0], "features": [1, 2]}`, 200, `{"edges":4}`},
		exchange{predict, `{"nodes": [0, 3]}`, 200, `{"outputs":[[10,14],[1003,1004]]}`},
		exchange{remove, `{"src": [3], "dst": [0]}`, 200, `{"edges":3}`},
		exchange{"DELETE /edges", `{"relation": "edges", "src": [2], "dst": [1]}`, 200, `{"edges":2}`},
		exchange{set, `{"kind": "user", "nodes": [0], "features": {"x": [[-1, 0.5]]}}`, 200, `{"changed":1}`},
		exchange{set, `{"src": [0], "dst": [1], "features": {"w": [4]}}`, 200, `{"edges":2}`},
		exchange{predict, `{"nodes": [0, 1]}`, 200, `{"outputs":[[5,8.5],[6,22]]}`},
		exchange{"GET /healthz", "", 200, `{"status":"ok","hops":1,"nodes":{"user":4},"edges":{"edges":2}}`},
	)
}

func TestNodesMayHaveIDs(t *testing.T) {
	const row = `"features": {"x": [[3, 4]], "type": [false]}}`
	check(t, fixture(t, []string{"007", "7", "ü\"<"}, usual, nn.PredictorConfig{}),
		exchange{predict, `{"nodes": ["007", 7, "ü\"<"]}`, 200, `{"outputs":[[1,2],[61,122],[100,200]]}`},
		exchange{predict, `{"nodes": [0]}`, 400, "nodes[0] is 0, which is the id of no node"},
		exchange{addNodes, `{"ids": [7], ` + row, 409, "another node"},
		exchange{addNodes, `{"ids": ["a", "a"], ` + row, 409, "ids[1]"},
		exchange{addNodes, `{"ids": ["a", "b"], ` + row, 400, "want 2 rows"},
		exchange{addNodes, `{` + row, 400, `"ids"`},
		exchange{addNodes, `{"ids": [9007199254740993], ` + row, 200, `{"nodes":[9007199254740993]}`},
		exchange{addEdges, `{"src": ["007"], "dst": ["9007199254740993"], "features": [1]}`, 200, `{"edges":3}`},
		exchange{predict, `{"nodes": [9007199254740993]}`, 200, `{"outputs":[[4,6]]}`},
		exchange{remove, `{"src": ["7"], "dst": ["007"]}`, 404, `from "7" to "007"`},
	)
}

func TestABadRequestChangesNothing(t *testing.T) {
	s := fixture(t, nil, usual, nn.PredictorConfig{})
	for _, e := range []exchange{
		{predict, "", 400, "not JSON"},
		{predict, `{"nodes": [1]} more`, 400, "not JSON"},
		{predict, "{\"nodes\": [\"\xe9\"]}", 400, "UTF-8"},
		{predict, `[1]`, 400, "object"},
		{predict, `{}`, 400, "list of nodes"},
		{predict, `{"nodes": null}`, 400, "list of nodes"},
		{predict, `{"nodes": [1, null]}`, 400, "nodes[1]"},
		{predict, `{"nodes": [1.5]}`, 400, "a node's number"},
		{predict, `{"nodes": ["al"]}`, 400, "no ids"},
		{predict, `{"nodes": [3]}`, 400, "nodes[0] is 3"},
		{predict, `{"nodes": [4294967296]}`, 400, "nodes[0]"},
		{predict, `{"nodes": [1], "hops": 3}`, 400, `"hops" is unknown`},
		{predict, `{"nodes": [1], "nodes": [2]}`, 400, "twice"},
		{predict, `{"nodes": [0, 0, 0, 0, 0]}`, 413, "--max-batch"},
		{predict, strings.Repeat(" ", 1<<20) + "{}", 413, "--max-body"},
		{addEdges, `{"src": [0], "dst": [1]}`, 400, "w are missing"},
		{addEdges, `{"src": [0, 0], "dst": [1], "features": [1]}`, 400, "dst has 1"},
		{addEdges, `{"src": [0, 0], "dst": [1, -1], "features": [1, 1]}`, 400, "dst[1] is -1"},
		{addEdges, `{"src": [0], "dst": [1], "features": [[1]]}`, 400, "one number"},
		{addEdges, `{"relation": "buys", "src": [0], "dst": [1]}`, 400, `no relation "buys"`},
		{remove, `{"src": [0, 0], "dst": [1, 1]}`, 404, "pair 1"},
		{addNodes, `{"ids": ["a"], "features": {"x": [[1, 2]], "type": [0]}}`, 400, "no ids"},
		{addNodes, `{"features": {"x": [[1, 2]], "type": [0, 0]}}`, 400, "type has 2"},
		{addNodes, `{"features": {"x": [[1, 2]]}}`, 400, "type are missing"},
		{set, `{"nodes": [0]}`, 400, "no features"},
		{set, `{"nodes": [0], "features": {"y": [[1, 2]]}}`, 400, `"y" is unknown`},
		{set, `{"nodes": [0, 1], "features": {"x": [[1], [2, 3, 4]]}}`, 400, "x[0] must be"},
		{set, `{"nodes": [0], "features": {"x": [[1, null]]}}`, 400, "x[0] must be"},
		{set, `{"nodes": [0], "features": {"x": [[1, 1e39]]}}`, 400, "too large for f32"},
		{set, `{"nodes": [0], "features": {"x": [[5, 5]], "type": [2]}}`, 400, "2 is out of range"},
		{set, `{"nodes": [0], "features": {"type": [0.5]}}`, 400, "no integer"},
		{set, `{"nodes": [0], "src": [0], "dst": [1], "features": [1]}`, 400, "either"},
	} {
		check(t, s, e, unchanged)
	}
	for _, contentType := range []string{"", "text/plain", "application/x-www-form-urlencoded"} {
		if w := send(t.Context(), s, remove, contentType, `{"src": [0], "dst": [1]}`); w.Code != 415 {
			t.Errorf("the type %q gets %d", contentType, w.Code)
		}
	}
	check(t, s, unchanged,
		exchange{set, `{"nodes": [0, 1], "features": {"x": [[3e38, 0], [3e38, 0]]}}`, 200, `{"changed":2}`},
		exchange{predict, `{"nodes": [2, 1]}`, 422, "the node 1 is not finite"})
}

func TestLimits(t *testing.T) {
	check(t, fixture(t, nil, usual, nn.PredictorConfig{MaxEdges: 1}),
		exchange{predict, `{"nodes": [1]}`, 413, "--sample-hubs"})
	short := fixture(t, nil, usual, nn.PredictorConfig{})
	short.predictor.Store((*serving.Predictor)(weightedSum(short.Graph(), 0, nn.PredictorConfig{MaxBytes: 10})))
	check(t, short, exchange{predict, `{"nodes": [1]}`, 413, "--max-memory"})
	check(t, fixture(t, nil, usual, nn.PredictorConfig{MaxEdges: 1, SampleHubs: true}),
		exchange{set, `{"nodes": [2], "features": {"x": [[2, 4]]}}`, 200, `{"changed":1}`},
		exchange{predict, `{"nodes": [0, 1]}`, 200, `{"outputs":[[1,2],[11,22]],"sampled":[1]}`})

	s := fixture(t, nil, usual, nn.PredictorConfig{})
	for s.limits.Memory = 0; s.limits.graphShare() <= s.graphBytes(); {
		s.limits.Memory++
	}
	const edge = `{"src": [1], "dst": [2], "features": [1]}`
	check(t, s, exchange{addEdges, edge, 200, `{"edges":3}`}, exchange{addEdges, edge, 507, "--max-memory"},
		exchange{remove, `{"src": [1], "dst": [2]}`, 200, `{"edges":2}`}, unchanged)
	s.limits.Timeout = 0
	check(t, s, exchange{predict, `{"nodes": [1]}`, 504, "--timeout"})
}

func TestOverloadGets503(t *testing.T) {
	s := fixture(t, nil, usual, nn.PredictorConfig{})
	for range cap(s.predicting.workers) {
		expect.NoError(t, s.predicting.acquire(t.Context()))
	}
	ctx, cancel := context.WithCancel(t.Context())
	waiting := make(chan int)
	for range usual.Pending {
		go func() { waiting <- send(ctx, s, predict, "application/json", unchanged.body).Code }()
	}
	for len(s.predicting.pending) < usual.Pending {
		time.Sleep(time.Millisecond)
	}

	// No worker ever comes free, so these answers have not waited for one.
	w := send(t.Context(), s, predict, "application/json", unchanged.body)
	if w.Code != 503 || w.Header().Get("Retry-After") == "" {
		t.Errorf("a further request gets %d and %v", w.Code, w.Header())
	}
	check(t, s, exchange{set, `{"nodes": [0], "features": {"type": [0]}}`, 200, `{"changed":1}`})

	cancel()
	for range usual.Pending {
		if status := <-waiting; status != 503 {
			t.Errorf("a request that never had a worker gets %d", status)
		}
	}
	s.predicting.release()
	check(t, s, unchanged)
}

func TestAReloadKeepsTheGraphAndShowsInTheMetrics(t *testing.T) {
	s := fixture(t, nil, usual, nn.PredictorConfig{})
	check(t, s, exchange{remove, `{"src": [2], "dst": [1]}`, 200, `{"edges":1}`}, exchange{predict, "{", 400, "JSON"})
	shifted := weightedSum(s.Graph(), 0.5, nn.PredictorConfig{})
	expect.NoError(t, s.Reload(t.Context(), func() (*nn.Predictor, error) { return shifted, nil }))
	fail := func() (*nn.Predictor, error) { return nil, errors.New("no file") }
	expect.Error(t, s.Reload(t.Context(), fail), "no file")
	check(t, s, exchange{predict, `{"nodes": [1]}`, 200, `{"outputs":[[11.5,22.5]]}`})

	const route = `method="POST",route="/predict"`
	report := send(t.Context(), s, "GET /metrics", "", "").Body.String()
	for _, line := range []string{
		`requests_total{code="200",` + route + `} 1`, `requests_total{code="400",` + route + `} 1`,
		`request_seconds_bucket{` + route + `,le="+Inf"} 2`,
		`reloads_total{result="ok"} 1`, `reloads_total{result="failed"} 1`,
		`edges{relation="edges"} 1`, `nodes{kind="user"} 3`,
	} {
		if !strings.Contains(report, fmt.Sprintf("\nedgewise_%s\n", line)) {
			t.Errorf("the metrics lack %s:\n%s", line, report)
		}
	}
}
