package papers_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/edgewise/edgewise"
	messages "github.com/edgewise/edgewise/examples/messages/kernels"
	"github.com/edgewise/edgewise/examples/papers/kernels"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/internal/workload"
	"github.com/edgewise/edgewise/internal/workload/synthetic"
	"github.com/edgewise/edgewise/ndarray"
)

func features(seed uint64, dims ...int) []float32 {
	return expect.Must(ndarray.Data[float32](expect.Must(synthetic.Features(ndarray.F32, seed, dims...))))
}

// BenchmarkGATv2 lets it take turns with the library's additive attention, whose scores need no sum over the columns.
func BenchmarkGATv2(b *testing.B) {
	const heads, width = 8, 16
	for _, spec := range []synthetic.Spec{synthetic.Small, synthetic.Citation, synthetic.Social} {
		b.Run(spec.Name, func(b *testing.B) {
			src, dst := spec.Sorted()
			g := expect.Must(kernels.NewGraph(spec.Nodes, src, dst))
			a := features(0, heads, width)
			xu := features(1, spec.Nodes, heads*width)
			xv := features(2, spec.Nodes, heads*width)
			out := features(3, spec.Nodes, heads*width)
			builtIn := workload.Case{Kernel: workload.AdditiveAttention, Heads: heads, Width: width, Pass: abi.Forward}
			additive := expect.Must(builtIn.Prepare(b.Context(), expect.Must(graph.New(spec.Nodes, src, dst)),
				edgewise.Threads(0)))
			var times [2][]time.Duration
			for b.Loop() {
				for i, call := range []func() error{
					func() error {
						return kernels.GATv2(g, out, xu, xv, a, width, kernels.Heads(heads), kernels.Threads(0))
					},
					func() error { return additive.Do(b.Context()) },
				} {
					times[i] = append(times[i], expect.Must(workload.Repeat(1, 0, call))...)
				}
			}
			b.ReportMetric(workload.Median(times[0]).Seconds()*1e3, "GATv2-ms")
			b.ReportMetric(workload.Median(times[0]).Seconds()/workload.Median(times[1]).Seconds(), "ratio")
		})
	}
}

// BenchmarkForce2Vec shows that a sum inside a message costs no more for each column as the rows grow.
func BenchmarkForce2Vec(b *testing.B) {
	src, dst := synthetic.Small.Sorted()
	g := expect.Must(messages.NewGraph(synthetic.Small.Nodes, src, dst))
	for _, width := range []int{64, 256, 1024, 4096} {
		x, out := features(1, g.NumSrc(), width), features(2, g.NumDst(), width)
		b.Run(fmt.Sprint(width), func(b *testing.B) {
			for b.Loop() {
				expect.NoError(b, messages.Force2Vec(g, out, x, x, width, messages.Threads(0)))
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(src)*width), "ns/element")
		})
	}
}
