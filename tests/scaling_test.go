package tests

import (
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"testing"
	"time"
	"unsafe"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/workload"
	"github.com/edgewise/edgewise/internal/workload/synthetic"
	"github.com/edgewise/edgewise/ndarray"
	kernels "github.com/edgewise/edgewise/runtime"
	"github.com/edgewise/edgewise/tests/conformance"
)

// alternate lets the calls take turns, so that a drifting machine slows them alike, and returns each one's median seconds.
func alternate(b *testing.B, calls ...func()) []float64 {
	times := make([][]time.Duration, len(calls))
	for b.Loop() {
		for i, call := range calls {
			start := time.Now()
			call()
			times[i] = append(times[i], time.Since(start))
		}
	}
	var seconds []float64
	for _, all := range times {
		seconds = append(seconds, workload.Median(all).Seconds())
	}
	b.ReportMetric(0, "ns/op")
	return seconds
}

func caller(b *testing.B, g *graph.Graph, c workload.Case, options ...edgewise.Option) func() {
	run := must(c.Prepare(b.Context(), g, options...))
	return func() { check(b, run.Do(b.Context())) }
}

var copySum64 = workload.Case{Kernel: "copy_u_sum", Width: 64}

func BenchmarkTwoThreads(b *testing.B) {
	g := suite[synthetic.Social]()
	seconds := alternate(b, caller(b, g, copySum64, edgewise.Threads(1)), caller(b, g, copySum64, edgewise.Threads(2)))
	b.ReportMetric(seconds[0]/seconds[1], "speed-up")
}

// BenchmarkPlannedCall compares a call on 100 edges at width 16 with its kernel alone.
func BenchmarkPlannedCall(b *testing.B) {
	const width, batch = 16, 1000
	spec := synthetic.Spec{Nodes: 25, Edges: 100}
	src, dst := spec.Sorted()
	run := must(workload.Case{Kernel: "copy_u_sum", Width: width}.Prepare(b.Context(), must(spec.Graph())))

	ends := make([]int32, spec.Nodes)
	for v := range ends {
		end, _ := slices.BinarySearch(dst, int32(v+1))
		ends[v] = int32(end)
	}
	code := must(kernels.Catalog()).Lookup(abi.Key{Index: dtype.I32}, abi.Compute, abi.VectorVector)[0]
	args := &abi.Args{Rows: spec.Nodes, Ends: unsafe.Pointer(&ends[0]), Length: width, Width: width}
	if code.IsVector() {
		args.Tile, _ = code.NextTile(width)
	}
	args.In[0] = abi.Operand{Base: raw(run.Operands[0]).Base(), Stride: 4 * width, Stream: unsafe.Pointer(&src[0])}
	args.Out[0] = abi.Operand{Base: raw(run.Out).Base(), Stride: 4 * width}
	if code.Name() != run.Kernel() {
		b.Fatalf("the plan runs %s, not %s", run.Kernel(), code.Name())
	}

	ctx := b.Context()
	seconds := alternate(b, func() {
		for range batch {
			code.Call(args)
		}
	}, func() {
		for range batch {
			if err := run.Forward(ctx, run.Out, run.Operands...); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.ReportMetric(seconds[0]*1e9/batch, "bare-ns")
	b.ReportMetric(seconds[1]*1e9/batch, "planned-ns")
	b.ReportMetric(seconds[1]/seconds[0], "ratio")
}

// allocated returns the bytes that f allocates.
func allocated(f func()) float64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return float64(after.TotalAlloc - before.TotalAlloc)
}

// BenchmarkTenTimesTheEdges keeps the cache's part the same: the features always fit, and the edges never do.
func BenchmarkTenTimesTheEdges(b *testing.B) {
	var builds, sums []func()
	for _, edges := range []int{4_000_000, 40_000_000} {
		spec := synthetic.Spec{Nodes: 10_000, Edges: edges}
		src, dst := spec.Unsorted()
		builds = append(builds, func() { must(graph.New(spec.Nodes, src, dst)) })
		sums = append(sums, caller(b, must(graph.New(spec.Nodes, src, dst)), copySum64))
	}
	seconds := alternate(b, append(builds, sums...)...)
	b.ReportMetric(seconds[1]/seconds[0], "build-time-ratio")
	b.ReportMetric(allocated(builds[1])/allocated(builds[0]), "build-memory-ratio")
	b.ReportMetric(seconds[3]/seconds[2], "sum-time-ratio")
}

// BenchmarkExtraMemory reports all that planning and running allocate beyond
// the caller's arrays, the graph's reverse direction included.
func BenchmarkExtraMemory(b *testing.B) {
	const nodes, heads = 20_000, 4
	for _, c := range []workload.Case{
		{Kernel: "u_mul_e_sum", ScalarRHS: true, Pass: abi.GradBoth},
		{Kernel: "u_mul_v_max", Pass: abi.GradBoth},
		{Kernel: "u_add_v_prod", Pass: abi.GradBoth},
		{Kernel: workload.AdditiveAttention},
		{Kernel: workload.AdditiveAttention, Pass: abi.GradBoth},
		{Kernel: workload.DotAttention, Pass: abi.GradBoth},
	} {
		for _, edges := range []int{200_000, 2_000_000} {
			for _, c.Width = range []int{8, 64} {
				c.Heads = heads
				b.Run(fmt.Sprintf("kernel=%s/pass=%v/edges=%d/width=%d", c.Kernel, c.Pass, edges, heads*c.Width), func(b *testing.B) {
					var extra float64
					for b.Loop() {
						g, arrays := must(synthetic.Spec{Nodes: nodes, Edges: edges}.Graph()), 0.0
						extra = allocated(func() {
							run := must(c.PrepareWith(b.Context(), g, func(t ndarray.DType, _ uint64, dims ...int) (*ndarray.Array, error) {
								a := must(ndarray.Zeros(t, dims...))
								arrays += float64(a.Size() * t.Size())
								return a, nil
							}))
							check(b, run.Do(b.Context()))
						}) - arrays
					}
					b.ReportMetric(0, "ns/op")
					b.ReportMetric(extra/1e6, "extra-MB")
					b.ReportMetric(float64(edges*heads*c.Width*4)/1e6, "edges×width-MB")
				})
			}
		}
	}
}

// BenchmarkPauses collects garbage, and cancels, while kernels run on a hub with a million edges.
func BenchmarkPauses(b *testing.B) {
	g := conformance.ToGraph(conformance.HubGraph(1_000_000), false)
	for _, c := range []workload.Case{
		{Kernel: "copy_u_sum", Width: 1024},
		{Kernel: "u_dot_v_max", Width: 1024, Pass: abi.GradBoth},
		{Kernel: workload.DotAttention, Heads: 8, Width: 64, Pass: abi.GradBoth},
	} {
		b.Run(fmt.Sprintf("kernel=%s/pass=%v", c.Kernel, c.Pass), func(b *testing.B) {
			run := must(c.Prepare(b.Context(), g))
			check(b, run.Do(b.Context()))
			var pauses, stops []time.Duration
			for b.Loop() {
				ctx, cancel := context.WithCancel(b.Context())
				stopped := make(chan time.Time)
				go func() {
					for run.Do(ctx) == nil {
						continue
					}
					stopped <- time.Now()
				}()
				time.Sleep(5 * time.Millisecond)
				runtime.GC()
				var stats debug.GCStats
				debug.ReadGCStats(&stats)
				asked := time.Now()
				cancel()
				pauses, stops = append(pauses, stats.Pause[0]), append(stops, (<-stopped).Sub(asked))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(workload.Median(pauses).Seconds()*1e3, "median-GC-pause-ms")
			b.ReportMetric(slices.Max(pauses).Seconds()*1e3, "longest-GC-pause-ms")
			b.ReportMetric(workload.Median(stops).Seconds()*1e3, "median-cancel-ms")
		})
	}
}
