package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/internal/workload/synthetic"
)

// A history is a graph that has been sent to a server as files and updates.
type history struct {
	x        []float32
	src, dst []int64
}

const historyNodes, historyWidth = 400_000, 4

func (h *history) write(b *testing.B, folder string) (flags string) {
	expect.Files(b, map[string]string{
		folder + "/x.npy":          npy(h.x, historyNodes, historyWidth),
		folder + "/edge_index.npy": npy(slices.Concat(h.src, h.dst), 2, len(h.src)),
	})
	return "m.pt2 --data " + folder
}

// update sends one request of a thousand. Of five in a row, three add edges, one removes the oldest, and one sets features.
func (h *history) update(s *server, random *rand.Rand, step int) {
	const count = 1000
	nodes := make([]int64, 2*count)
	for i := range nodes {
		nodes[i] = random.Int64N(historyNodes)
	}
	src, dst := nodes[:count], nodes[count:]
	switch step % 5 {
	case 0:
		var rows [][]float32
		for _, node := range src {
			h.x[node*historyWidth] = float32(step % 7)
			rows = append(rows, h.x[node*historyWidth:][:historyWidth])
		}
		s.ask("POST /features", fmt.Sprintf(`{"nodes": %s, "features": %s}`, asJSON(src), asJSON(rows)))
	case 4:
		s.ask("POST /edges/remove", fmt.Sprintf(`{"src": %s, "dst": %s}`, asJSON(h.src[:count]), asJSON(h.dst[:count])))
		h.src, h.dst = h.src[count:], h.dst[count:]
	default:
		s.ask("POST /edges", fmt.Sprintf(`{"src": %s, "dst": %s}`, asJSON(src), asJSON(dst)))
		h.src, h.dst = append(h.src, src...), append(h.dst, dst...)
	}
}

// BenchmarkRestart compares a start that continues 10 million updates with one from npy files of the same graph.
func BenchmarkRestart(b *testing.B) {
	model := read("internal/signature/testdata/sage.pt2")
	for _, edges := range []int{1000, 5_000_000} {
		b.Run(fmt.Sprint("from-", edges, "-edges"), func(b *testing.B) {
			b.Chdir(b.TempDir())
			expect.Files(b, map[string]string{"m.pt2": model})
			timeRestarts(b, edges)
		})
	}
}

func timeRestarts(b *testing.B, edges int) {
	h := &history{x: make([]float32, historyNodes*historyWidth)}
	src, dst := synthetic.Spec{Nodes: historyNodes, Edges: edges}.Unsorted()
	for edge := range src {
		h.src, h.dst = append(h.src, int64(src[edge])), append(h.dst, int64(dst[edge]))
	}
	restart := h.write(b, "before")
	s, random := startServer(b, restart), rand.New(rand.NewPCG(0, 0))
	for step := range 10_000 {
		h.update(s, random, step)
	}
	s.kill()
	fresh := h.write(b, "after") + " --state none"

	var seconds [2]float64
	for b.Loop() {
		var outputs [2][]float64
		for i, flags := range []string{fresh, restart} {
			start := time.Now()
			s := startServer(b, flags)
			seconds[i] += time.Since(start).Seconds()
			outputs[i] = s.numbers("POST /predict", `{"nodes": [0, 1, 2, 3]}`)
			s.kill()
		}
		if !areClose(outputs[0], outputs[1]) {
			b.Fatalf("the two servers give %v", outputs)
		}
	}
	b.ReportMetric(seconds[0]/float64(b.N), "fresh-s")
	b.ReportMetric(seconds[1]/float64(b.N), "restart-s")
	b.ReportMetric(float64(expect.Must(os.Stat("m.pt2.state/state.db")).Size())/1e6, "state-MB")
}
