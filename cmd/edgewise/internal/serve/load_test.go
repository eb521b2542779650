package serve

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/internal/workload/synthetic"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/nn"
)

// sageLoad is two layers of GraphSAGE on a skewed graph.
type sageLoad struct {
	*nn.Predictor
	nodes, width int
	src, dst     []int32
}

func newSageLoad(nodes, edges, width int) *sageLoad {
	w := &sageLoad{nodes: nodes, width: width}
	w.src, w.dst = synthetic.Spec{Nodes: nodes, Edges: edges}.Unsorted()
	x := expect.Must(ndarray.Data[float32](expect.Must(synthetic.Features(ndarray.F32, 0, nodes, width))))
	g := expect.Must(graph.NewLive(
		[]graph.NodeSet{{Count: nodes, Features: []graph.Features{graph.FeaturesOf("x", x, width)}}},
		[]graph.EdgeSet{{Name: "edges", Edges: expect.Must(graph.New(nodes, w.src, w.dst))}}))

	layers := []nn.LayerSize{{Out: width}, {Out: 8}}
	model := expect.Must(nn.NewModel(nn.Settings{Kind: nn.KindSAGE, In: width, Layers: layers}, 0))
	forward := func(s *nn.Scope) autodiff.Value { return model.Forward(s, s.Arg(0), s.Graph(1)) }
	w.Predictor = expect.Must(nn.NewLivePredictor(forward, g, []string{"x", "edges"}, nn.PredictorConfig{Threads: 1}))
	return w
}

// mixed sends good and bad requests of all kinds but new nodes, which must take memory.
func (w *sageLoad) mixed(b *testing.B, s *Server, random *rand.Rand, count int) {
	row := "[" + strings.Repeat("0.5,", w.width-1) + "1]"
	for sent := 0; sent < count; {
		u, v := random.IntN(w.nodes), random.IntN(w.nodes)
		edge := fmt.Sprintf(`{"src": [%d], "dst": [%d]}`, u, v)
		for _, e := range []exchange{
			{addEdges, edge, http.StatusOK, ""},
			{predict, fmt.Sprintf(`{"nodes": [%d]}`, v), http.StatusOK, ""},
			{set, fmt.Sprintf(`{"nodes": [%d], "features": [%s]}`, u, row), http.StatusOK, ""},
			{remove, edge, http.StatusOK, ""},
			{predict, fmt.Sprintf(`{"nodes": [%d, -1]}`, u), http.StatusBadRequest, ""},
		} {
			if got := send(b.Context(), s, e.route, "application/json", e.body); got.Code != e.status {
				b.Errorf("%s %s gets %d %s", e.route, e.body, got.Code, got.Body)
			}
			sent++
		}
	}
}

// BenchmarkHeapUnderLoad reports the live heap after each quarter of a million requests from 50 clients.
func BenchmarkHeapUnderLoad(b *testing.B) {
	const clients, quarter = 50, 250_000
	w := newSageLoad(synthetic.Small.Nodes, synthetic.Small.Edges, 16)
	limits := Limits{
		Body: 1 << 20, Batch: 16, Pending: clients, Cores: runtime.GOMAXPROCS(0), Memory: 1 << 30, Timeout: time.Minute,
	}
	s := start(b, w.Predictor, Config{Limits: limits, State: b.TempDir()})
	for b.Loop() {
		for round := range uint64(4) {
			var group sync.WaitGroup
			for client := range uint64(clients) {
				group.Go(func() { w.mixed(b, s, rand.New(rand.NewPCG(round, client)), quarter/clients) })
			}
			group.Wait()

			var stats runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&stats)
			b.ReportMetric(float64(stats.HeapAlloc)/1e6, fmt.Sprint("MB-after-", round+1, "/4"))
		}
	}
}
