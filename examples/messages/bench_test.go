package messages_test

import (
	"testing"
	"time"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/examples/messages/kernels"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/expect"
	"github.com/edgewise/edgewise/internal/synthetic"
	"github.com/edgewise/edgewise/internal/workload"
	"github.com/edgewise/edgewise/ndarray"
)

// BenchmarkWeighted lets u * e as a custom kernel take turns with the built-in one, vendored and in the library.
func BenchmarkWeighted(b *testing.B) {
	const width = 64
	spec := synthetic.Citation
	src, dst := spec.Sorted()
	array := func(dims ...int) (*ndarray.Array, []float32) {
		a := expect.Must(synthetic.Features(ndarray.F32, 0, dims...))
		return a, expect.Must(ndarray.Data[float32](a))
	}
	x, xs := array(spec.Nodes, width)
	w, ws := array(spec.Edges)
	out, outs := array(spec.Nodes, width)
	g := expect.Must(kernels.NewGraph(spec.Nodes, src, dst))
	plan := expect.Must(edgewise.PlanReduce(expect.Must(graph.New(spec.Nodes, src, dst)), edgewise.Sum, edgewise.Mul(edgewise.Src(x), edgewise.Edge(w))))
	calls := map[string]func() error{
		"custom":   func() error { return kernels.Weighted(g, outs, xs, ws, width, kernels.Threads(0)) },
		"vendored": func() error { return kernels.UMulESum(g, outs, xs, ws, width, kernels.Threads(0)) },
		"library":  func() error { return plan.Forward(b.Context(), out) },
	}
	times := map[string][]time.Duration{}
	for b.Loop() {
		for name, call := range calls {
			times[name] = append(times[name], expect.Must(workload.Repeat(1, 0, call))...)
		}
	}
	for name := range calls {
		b.ReportMetric(workload.Median(times[name]).Seconds()*1e3, name+"-ms")
	}
}
