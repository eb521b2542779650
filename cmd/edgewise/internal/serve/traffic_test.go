package serve

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/internal/workload/synthetic"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/nn"
)

// These benchmarks go over TCP to a server with the command's defaults and a state on the disk.
// Their clients share the server's cores.

func listen(b *testing.B, p *nn.Predictor, naming Naming) (address string) {
	limits := Limits{Body: 4 << 20, Batch: 1024, Pending: 128, Memory: 8 << 30, Timeout: time.Second}
	limits.Cores = runtime.GOMAXPROCS(0)
	b.Cleanup(TuneRuntime(limits))
	s := start(b, p, Config{Naming: naming, Limits: limits, Access: Access{IsLocal: true}, State: b.TempDir()})
	listener := expect.Must(new(net.ListenConfig).Listen(b.Context(), "tcp", "127.0.0.1:0"))
	var serving sync.WaitGroup
	serving.Go(func() { expect.NoError(b, s.Serve(b.Context(), listener)) })
	b.Cleanup(serving.Wait)
	return listener.Addr().String()
}

// A connection takes less of the cores than an http.Client does.
type connection struct {
	net.Conn
	b       *testing.B
	answers *bufio.Reader
	random  *rand.Rand
	// sent counts the requests, and edge is the latest that has been added.
	sent int
	edge string
}

func dial(b *testing.B, address string, seed int) *connection {
	conn := expect.Must(new(net.Dialer).DialContext(b.Context(), "tcp", address))
	context.AfterFunc(b.Context(), func() { _ = conn.Close() }) // Nothing is left to send.
	return &connection{Conn: conn, b: b, answers: bufio.NewReader(conn), random: rand.New(rand.NewPCG(uint64(seed), 0))}
}

func (c *connection) post(path, body string) {
	const request = "POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n" +
		"Content-Length: %d\r\n\r\n%s"
	expect.Must(fmt.Fprintf(c, request, path, len(body), body))
	response := expect.Must(http.ReadResponse(c.answers, nil))
	answer, err := io.ReadAll(response.Body)
	if err := errors.Join(err, response.Body.Close()); err != nil || response.StatusCode != http.StatusOK {
		c.b.Errorf("%s gets %s %s: %v", path, response.Status, answer, err)
	}
	c.sent++
}

// underUpdates calls a function while clients send so many updates a second between them, or as many as they can.
// It returns the rate that they have reached.
func underUpdates(clients []*connection, perSecond int, update func(*connection), meanwhile func()) float64 {
	var isDone atomic.Bool
	var sent atomic.Int64
	var group sync.WaitGroup
	start := time.Now()
	for i, c := range clients {
		group.Go(func() {
			for due := i; !isDone.Load(); due += len(clients) {
				if perSecond > 0 {
					time.Sleep(time.Until(start.Add(time.Duration(due) * time.Second / time.Duration(perSecond))))
				}
				update(c)
				sent.Add(1)
			}
		})
	}
	meanwhile()
	rate := float64(sent.Load()) / time.Since(start).Seconds()
	isDone.Store(true)
	group.Wait()
	return rate
}

// A reader times one request again and again, with a pause before each.
type reader struct {
	ask   func()
	count int
	pause time.Duration
}

func (r reader) appendTimes(times []time.Duration) []time.Duration {
	for range r.count {
		time.Sleep(r.pause)
		start := time.Now()
		r.ask()
		times = append(times, time.Since(start))
	}
	return times
}

// compare alternates between an idle server, and one that gets so many updates a second.
func (r reader) compare(b *testing.B, clients []*connection, perSecond int, update func(*connection)) {
	var idle, busy []time.Duration
	var rates float64
	for b.Loop() {
		idle = r.appendTimes(idle)
		rates += underUpdates(clients, perSecond, update, func() { busy = r.appendTimes(busy) })
	}
	b.ReportMetric(rates/float64(b.N), "updates/s")
	for name, times := range map[string][]time.Duration{"idle": idle, "busy": busy} {
		slices.Sort(times)
		b.ReportMetric(times[len(times)/2].Seconds()*1e6, name+"-p50-µs")
		b.ReportMetric(times[len(times)*99/100].Seconds()*1e6, name+"-p99-µs")
	}
}

// BenchmarkDurableUpdates times predictions on an idle server, and while 64 clients send 10,000 updates a second.
// It also lets those clients send as fast as they can.
func BenchmarkDurableUpdates(b *testing.B) {
	w := newSageLoad(400_000, 5_000_000, 128)
	row := "[" + strings.Repeat("0.123456,", w.width-1) + "1]"
	addEdge := func(c *connection) {
		edge := c.random.IntN(len(w.src))
		c.edge = fmt.Sprintf(`{"src": [%d], "dst": [%d]}`, w.src[edge], w.dst[c.random.IntN(len(w.dst))])
		c.post("/edges", c.edge)
	}
	mixed := func(c *connection) {
		switch c.sent % 3 {
		case 0:
			addEdge(c)
		case 1:
			c.post("/features", fmt.Sprintf(`{"nodes": [%d], "features": [%s]}`, c.random.IntN(w.nodes), row))
		default:
			c.post("/edges/remove", c.edge)
		}
	}
	b.Run("edges", func(b *testing.B) { w.timeDurableUpdates(b, addEdge) })
	w = newSageLoad(w.nodes, len(w.src), w.width)
	b.Run("mixed", func(b *testing.B) { w.timeDurableUpdates(b, mixed) })
}

func (w *sageLoad) timeDurableUpdates(b *testing.B, update func(*connection)) {
	const predictions, pause = 2000, 500 * time.Microsecond
	address := listen(b, w.Predictor, Naming{})
	clients := make([]*connection, 64)
	for i := range clients {
		clients[i] = dial(b, address, i)
	}
	asking := dial(b, address, -1)
	ask := func() { asking.post("/predict", fmt.Sprintf(`{"nodes": [%d]}`, asking.random.IntN(w.nodes))) }

	reader{ask, predictions, pause}.compare(b, clients, 10_100, update)
	b.ReportMetric(underUpdates(clients, 0, update, func() { time.Sleep(3 * time.Second) }), "most-updates/s")
}

// recommender is two layers of GraphSAGE on each of two kinds, and a dot product.
func recommender(nodes, width int, src, dst []int32) *nn.Predictor {
	var kinds []graph.NodeSet
	for i, name := range []string{"user", "movie"} {
		x := expect.Must(ndarray.Data[float32](expect.Must(synthetic.Features(ndarray.F32, uint64(i), nodes, width))))
		features := []graph.Features{graph.FeaturesOf(name, x, width)}
		kinds = append(kinds, graph.NodeSet{Kind: name, Count: nodes, Features: features})
	}
	g := expect.Must(graph.NewLive(kinds, []graph.EdgeSet{
		{Name: "rates", Src: "user", Dst: "movie", Edges: expect.Must(graph.New(nodes, src, dst))},
		{Name: "rev_rates", Src: "movie", Dst: "user", Edges: expect.Must(graph.New(nodes, dst, src))},
	}))

	store := nn.NewStore(ndarray.F32, 0)
	var layers []nn.SAGE
	for i := range 4 {
		layers = append(layers, nn.NewSAGE(store.Sub(fmt.Sprint(i)), nn.SAGEConfig{In: width, Out: width}))
	}
	forward := func(s *nn.Scope) autodiff.Value {
		pass := func(layers []nn.SAGE, users, movies autodiff.Value) (_, _ autodiff.Value) {
			return layers[0].Forward(s, nn.Input{Graph: s.Graph(3), Src: movies, Dst: users}),
				layers[1].Forward(s, nn.Input{Graph: s.Graph(2), Src: users, Dst: movies})
		}
		users, movies := pass(layers[:2], s.Arg(0), s.Arg(1))
		users, movies = pass(layers[2:], users.ReLU(), movies.ReLU())
		return autodiff.Apply(s.Graph(4), autodiff.Dot(autodiff.Src(users), autodiff.Dst(movies)))
	}
	config := nn.PredictorConfig{Threads: 1, Pairs: nn.PairSet{Name: "pairs", Src: "user", Dst: "movie"}}
	arguments := []string{"user", "movie", "rates", "rev_rates", "pairs"}
	return expect.Must(nn.NewLivePredictor(forward, g, arguments, config))
}

// BenchmarkRank times the best 10 of 100,000 movies, on an idle server and under 100 new ratings a second.
func BenchmarkRank(b *testing.B) {
	const nodes, edges, width = 100_000, 2_000_000, 64
	src, dst := synthetic.Spec{Nodes: nodes, Edges: edges}.Unsorted()
	b.Run("skewed", func(b *testing.B) { timeRankings(b, nodes, width, src, dst) })

	random := rand.New(rand.NewPCG(0, 0))
	for i := range src {
		src[i], dst[i] = random.Int32N(nodes), random.Int32N(nodes)
	}
	b.Run("even", func(b *testing.B) { timeRankings(b, nodes, width, src, dst) })

	// The movies follow Zipf's law with the exponent 0.8, so that the first has 1.7 % of all ratings.
	for i := range dst {
		dst[i] = int32(math.Pow(1+random.Float64()*(math.Pow(nodes, 0.2)-1), 5)) - 1
	}
	b.Run("zipf", func(b *testing.B) { timeRankings(b, nodes, width, src, dst) })
}

func timeRankings(b *testing.B, nodes, width int, src, dst []int32) {
	const rankings, pause = 500, 5 * time.Millisecond
	naming := Naming{Relations: map[string]RelationNaming{"rev_rates": {IsDerived: true, Forward: "rates"}}}
	address := listen(b, recommender(nodes, width, src, dst), naming)
	asking, writers := dial(b, address, 0), []*connection{dial(b, address, 1), dial(b, address, 2)}
	ask := func() { asking.post("/rank", fmt.Sprintf(`{"src": %d, "except": "rates"}`, asking.random.IntN(nodes))) }
	// Each end is as popular as it has been.
	rate := func(c *connection) {
		user, movie := src[c.random.IntN(len(src))], dst[c.random.IntN(len(dst))]
		c.post("/edges", fmt.Sprintf(`{"src": [%d], "dst": [%d]}`, user, movie))
	}

	reader{ask, rankings, pause}.compare(b, writers, 100, rate)
}
