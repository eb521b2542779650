package serve

import (
	"fmt"
	"maps"
	"net/http"
	runtimemetrics "runtime/metrics"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

type metrics struct {
	routes                          []*routeCounts
	sampled, reloads, failedReloads atomic.Int64
}

// bounds are the upper ones of the histogram's buckets, in seconds.
var bounds = [...]float64{0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5}

type routeCounts struct {
	labels string

	lock     sync.Mutex
	byStatus map[int]int64
	buckets  [len(bounds) + 1]int64
	seconds  float64
}

func (m *metrics) add(pattern string) *routeCounts {
	method, path, _ := strings.Cut(pattern, " ")
	c := &routeCounts{labels: fmt.Sprintf("method=%q,route=%q", method, path), byStatus: map[int]int64{}}
	m.routes = append(m.routes, c)
	return c
}

func (c *routeCounts) note(status int, took time.Duration) {
	bucket, _ := slices.BinarySearch(bounds[:], took.Seconds())
	c.lock.Lock()
	defer c.lock.Unlock()
	c.byStatus[status]++
	c.buckets[bucket]++
	c.seconds += took.Seconds()
}

// exposition is text in the format of Prometheus.
type exposition struct {
	text   []byte
	family string
}

func (e *exposition) begin(name, kind, help string) {
	e.family = "edgewise_" + name
	e.text = fmt.Appendf(e.text, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", e.family, help, kind)
}

// add takes what follows the family's name.
func (e *exposition) add(value int64, format string, args ...any) {
	e.text = fmt.Appendf(e.text, "%s%s %d\n", e.family, fmt.Sprintf(format, args...), value)
}

func (c *routeCounts) addStatuses(e *exposition) {
	c.lock.Lock()
	defer c.lock.Unlock()
	for _, status := range slices.Sorted(maps.Keys(c.byStatus)) {
		e.add(c.byStatus[status], `{%s,code="%d"}`, c.labels, status)
	}
}

func (c *routeCounts) addTimes(e *exposition) {
	c.lock.Lock()
	defer c.lock.Unlock()
	var count int64
	for i, bound := range bounds {
		count += c.buckets[i]
		e.add(count, `_bucket{%s,le="%g"}`, c.labels, bound)
	}
	count += c.buckets[len(bounds)]
	e.add(count, `_bucket{%s,le="+Inf"}`, c.labels)
	e.add(count, `_count{%s}`, c.labels)
	e.text = fmt.Appendf(e.text, "%s_sum{%s} %g\n", e.family, c.labels, c.seconds)
}

func (s *Server) report(w http.ResponseWriter, _ *http.Request) {
	var e exposition
	e.begin("requests_total", "counter", "Requests that have been answered.")
	for _, c := range s.metrics.routes {
		c.addStatuses(&e)
	}
	e.begin("request_seconds", "histogram", "Time from a request's headers to its answer.")
	for _, c := range s.metrics.routes {
		c.addTimes(&e)
	}
	e.begin("pending_requests", "gauge", "Requests that are waiting or at work.")
	e.add(int64(len(s.predicting.places)), `{work="predictions"}`)
	e.add(int64(len(s.updating.places)), `{work="updates"}`)
	e.begin("sampled_nodes_total", "counter", "Outputs that rested on a sample of a hub's edges.")
	e.add(s.metrics.sampled.Load(), "")
	e.begin("reloads_total", "counter", "Attempts to load the model again.")
	e.add(s.metrics.reloads.Load(), `{result="ok"}`)
	e.add(s.metrics.failedReloads.Load(), `{result="failed"}`)

	e.begin("nodes", "gauge", "Nodes in the graph.")
	for _, k := range s.graph.Kinds() {
		e.add(int64(s.graph.Size(&k.Set)), "{kind=%q}", k.Name)
	}
	e.begin("edges", "gauge", "Edges in the graph.")
	for _, r := range s.graph.Relations() {
		e.add(int64(s.graph.Size(&r.Set)), "{relation=%q}", r.Name)
	}
	e.begin("graph_bytes", "gauge", "Estimated memory of the graph, its features and its ids.")
	e.add(s.graphBytes(), "")

	heap := []runtimemetrics.Sample{{Name: "/gc/heap/live:bytes"}}
	runtimemetrics.Read(heap)
	e.begin("heap_bytes", "gauge", "Live heap after the latest collection.")
	e.add(int64(heap[0].Value.Uint64()), "")

	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	_, _ = w.Write(e.text) // The client may have gone.
}
