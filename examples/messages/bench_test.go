package messages_test

import (
	"testing"
	"time"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/examples/messages/kernels"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/internal/workload"
	"github.com/edgewise/edgewise/internal/workload/synthetic"
	"github.com/edgewise/edgewise/ndarray"
)

const benchmarkWidth = 64

// contest holds a graph and its arrays, for the vendored package and for the library.
type contest struct {
	vendored *kernels.Graph
	library  *graph.Graph

	x, w, out, gradX, gradW      *ndarray.Array
	xs, ws, outs, gradXs, gradWs []float32
}

func newContest(spec synthetic.Spec) *contest {
	array := func(dims ...int) (*ndarray.Array, []float32) {
		a := expect.Must(synthetic.Features(ndarray.F32, 0, dims...))
		return a, expect.Must(ndarray.Data[float32](a))
	}
	src, dst := spec.Sorted()
	c := &contest{vendored: expect.Must(kernels.NewGraph(spec.Nodes, src, dst))}
	c.library = expect.Must(graph.New(spec.Nodes, src, dst))
	c.x, c.xs = array(spec.Nodes, benchmarkWidth)
	c.out, c.outs = array(spec.Nodes, benchmarkWidth)
	c.gradX, c.gradXs = array(spec.Nodes, benchmarkWidth)
	c.w, c.ws = array(spec.Edges)
	c.gradW, c.gradWs = array(spec.Edges)
	return c
}

// BenchmarkVendored lets generated functions take turns with the library's plans, on the same arrays.
func BenchmarkVendored(b *testing.B) {
	for _, spec := range []synthetic.Spec{synthetic.Small, synthetic.Citation, synthetic.Social, synthetic.Retail} {
		b.Run(spec.Name, func(b *testing.B) { newContest(spec).run(b) })
	}
}

func (c *contest) run(b *testing.B) {
	const width = benchmarkWidth
	ctx := b.Context()
	g := c.vendored
	all := kernels.Threads(0)
	weighted := expect.Must(edgewise.PlanReduce(c.library, edgewise.Sum,
		edgewise.Mul(edgewise.Src(c.x), edgewise.Edge(c.w))))
	maximum := expect.Must(edgewise.PlanReduce(c.library, edgewise.Max, edgewise.Src(c.x)))
	takeTurns(b, "u_mul_e_sum",
		func() error { return kernels.UMulESum(g, c.outs, c.xs, c.ws, width, all) },
		func() error { return weighted.Forward(ctx, c.out) })
	takeTurns(b, "custom",
		func() error { return kernels.Weighted(g, c.outs, c.xs, c.ws, width, all) },
		func() error { return weighted.Forward(ctx, c.out) })
	takeTurns(b, "u_mul_e_sum_grad",
		func() error { return kernels.UMulESumGrad(g, c.gradXs, c.gradWs, c.outs, c.xs, c.ws, width, all) },
		func() error { return weighted.Backward(ctx, c.out, c.gradX, c.gradW) })
	takeTurns(b, "copy_u_max",
		func() error { return kernels.CopyUMax(g, c.outs, c.xs, width, all) },
		func() error { return maximum.Forward(ctx, c.out) })
	// Neither has saved the winners, so both find them again.
	takeTurns(b, "copy_u_max_grad",
		func() error { return kernels.CopyUMaxGrad(g, c.gradXs, c.outs, c.xs, width, all) },
		func() error { return maximum.Backward(ctx, c.out, c.gradX) })
}

func takeTurns(b *testing.B, name string, vendored, library func() error) {
	b.Run(name, func(b *testing.B) {
		var times [2][]time.Duration
		for b.Loop() {
			for i, call := range []func() error{vendored, library} {
				times[i] = append(times[i], expect.Must(workload.Repeat(1, 0, call))...)
			}
		}
		b.ReportMetric(workload.Median(times[0]).Seconds()*1e3, "vendored-ms")
		b.ReportMetric(workload.Median(times[1]).Seconds()*1e3, "library-ms")
		b.ReportMetric(workload.Median(times[0]).Seconds()/workload.Median(times[1]).Seconds(), "ratio")
	})
}
