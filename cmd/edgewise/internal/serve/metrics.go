package serve

import (
	"net/http"
	runtimemetrics "runtime/metrics"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

type metrics struct {
	handler                         http.Handler
	requests                        *prometheus.CounterVec
	durations                       *prometheus.HistogramVec
	commits                         prometheus.Histogram
	sampled, reloads, failedReloads prometheus.Counter
}

// bounds are the upper ones of the histograms' buckets, in seconds.
var bounds = []float64{0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5}

func (s *Server) newMetrics() *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector())
	registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	own := promauto.With(prometheus.WrapRegistererWithPrefix("edgewise_", registry))
	s.addGauges(own)

	reloads := own.NewCounterVec(prometheus.CounterOpts{
		Name: "reloads_total", Help: "Attempts to load the model again.",
	}, []string{"result"})
	return &metrics{
		handler: promhttp.HandlerFor(registry, promhttp.HandlerOpts{}),
		requests: own.NewCounterVec(prometheus.CounterOpts{
			Name: "requests_total", Help: "Requests that have been answered.",
		}, []string{"method", "route", "code"}),
		durations: own.NewHistogramVec(prometheus.HistogramOpts{
			Name: "request_seconds", Help: "Time from a request's headers to its answer.", Buckets: bounds,
		}, []string{"method", "route"}),
		commits: own.NewHistogram(prometheus.HistogramOpts{
			Name: "commit_seconds", Help: "Time to store one group of updates.", Buckets: bounds,
		}),
		sampled: own.NewCounter(prometheus.CounterOpts{
			Name: "sampled_nodes_total", Help: "Outputs that rested on a sample of a hub's edges.",
		}),
		reloads:       reloads.WithLabelValues("ok"),
		failedReloads: reloads.WithLabelValues("failed"),
	}
}

func (s *Server) addGauges(own promauto.Factory) {
	add := func(name, help string, labels prometheus.Labels, value func() int64) {
		own.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help, ConstLabels: labels}, func() float64 {
			return float64(value())
		})
	}
	for work, g := range map[string]*gate{"predictions": s.predicting, "updates": s.updating} {
		add("pending_requests", "Requests that are waiting or at work.", prometheus.Labels{"work": work},
			func() int64 { return int64(len(g.pending)) })
	}
	kinds, relations := s.namedSets()
	for name, set := range kinds {
		add("nodes", "Nodes in the graph.", prometheus.Labels{"kind": name},
			func() int64 { return int64(s.graph.Size(set)) })
	}
	for name, set := range relations {
		add("edges", "Edges in the graph.", prometheus.Labels{"relation": name},
			func() int64 { return int64(s.graph.Size(set)) })
	}
	add("graph_bytes", "Estimated memory of the graph, its features, its ids and the model.", nil, s.graphBytes)
	add("heap_bytes", "Live heap after the latest collection.", nil, liveHeap)
}

func liveHeap() int64 {
	heap := []runtimemetrics.Sample{{Name: "/gc/heap/live:bytes"}}
	runtimemetrics.Read(heap)
	return int64(heap[0].Value.Uint64())
}

// observer returns a function that counts a route's answers.
func (m *metrics) observer(pattern string) func(status int, start time.Time) {
	method, path, _ := strings.Cut(pattern, " ")
	durations := m.durations.WithLabelValues(method, path)
	return func(status int, start time.Time) {
		m.requests.WithLabelValues(method, path, strconv.Itoa(status)).Inc()
		durations.Observe(time.Since(start).Seconds())
	}
}
