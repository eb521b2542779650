package tests

import (
	"fmt"
	"sync"
	"testing"

	"gonum.org/v1/gonum/blas/blas32"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/workload"
	"github.com/edgewise/edgewise/internal/workload/baseline"
	"github.com/edgewise/edgewise/internal/workload/synthetic"
	"github.com/edgewise/edgewise/ndarray"
)

// suite holds each benchmark graph, built when it is first used.
var suite = func() map[synthetic.Spec]func() *graph.Graph {
	graphs := map[synthetic.Spec]func() *graph.Graph{}
	for _, spec := range synthetic.Specs {
		graphs[spec] = sync.OnceValue(func() *graph.Graph { return must(spec.Graph()) })
	}
	return graphs
}()

func timeCase(b *testing.B, g *graph.Graph, c workload.Case, options ...edgewise.Option) {
	run := must(c.Prepare(b.Context(), g, options...))
	check(b, run.Do(b.Context()))
	b.SetBytes(int64(g.NumEdges()) * int64(run.EdgeBytes))
	for b.Loop() {
		check(b, run.Do(b.Context()))
	}
}

// BenchmarkGo compares with what Go offers otherwise. Read it with benchstat -col /impl.
func BenchmarkGo(b *testing.B) {
	const width = 64
	for _, spec := range synthetic.Specs {
		b.Run("graph="+spec.Name, func(b *testing.B) {
			e := baseline.Edges{Width: width}
			e.Src, e.Dst = spec.Sorted()
			features := func(dims ...int) []float32 {
				return must(ndarray.Data[float32](must(synthetic.Features(ndarray.F32, 1, dims...))))
			}
			x, out, weights := features(spec.Nodes, width), features(spec.Nodes, width), features(spec.Edges)
			axpy := func(weight func(edge int) float32) {
				clear(out)
				for edge, u := range e.Src {
					blas32.Implementation().Saxpy(width, weight(edge), e.Row(x, u), 1, e.Row(out, e.Dst[edge]), 1)
				}
			}
			for _, k := range []struct {
				name        string
				loop, gonum func()
			}{
				{"copy_u_sum", func() { e.CopySum(out, x) }, func() { axpy(func(int) float32 { return 1 }) }},
				{"u_mul_e_sum", func() { e.WeightedSum(out, x, weights) }, func() { axpy(func(edge int) float32 { return weights[edge] }) }},
			} {
				repeat := func(f func()) func(*testing.B) {
					return func(b *testing.B) {
						for b.Loop() {
							f()
						}
					}
				}
				b.Run("kernel="+k.name+"/impl=loop", repeat(k.loop))
				b.Run("kernel="+k.name+"/impl=gonum", repeat(k.gonum))
				b.Run("kernel="+k.name+"/impl=edgewise", func(b *testing.B) {
					timeCase(b, suite[spec](), workload.Case{Kernel: k.name, Width: width, ScalarRHS: true})
				})
			}
		})
	}
}

func BenchmarkKernels(b *testing.B) {
	for _, spec := range synthetic.Specs {
		for _, c := range []workload.Case{
			{Kernel: "copy_u_sum", Width: 16},
			{Kernel: "copy_u_sum", Width: 64},
			{Kernel: "copy_u_sum", Width: 100},
			{Kernel: "copy_u_sum", Width: 64, DType: ndarray.BF16},
			{Kernel: "copy_u_max", Width: 64},
			{Kernel: "copy_u_max", Width: 64, Pass: abi.GradLHS},
			{Kernel: "u_mul_e_sum", Width: 1, ScalarRHS: true},
			{Kernel: "u_mul_e_sum", Width: 64, ScalarRHS: true},
			{Kernel: "u_mul_e_sum", Width: 64, ScalarRHS: true, Pass: abi.GradBoth},
			{Kernel: "u_dot_v", Width: 64},
			{Kernel: workload.Softmax, Width: 8},
			{Kernel: workload.AdditiveAttention, Heads: 8, Width: 16},
			{Kernel: workload.AdditiveAttention, Heads: 8, Width: 16, Pass: abi.GradBoth},
			{Kernel: workload.DotAttention, Heads: 8, Width: 16},
		} {
			name := fmt.Sprintf("graph=%s/kernel=%s/width=%d/dtype=%v/pass=%v", spec.Name, c.Kernel, max(c.Heads, 1)*c.Width, c.DType, c.Pass)
			b.Run(name, func(b *testing.B) { timeCase(b, suite[spec](), c) })
		}
	}
}
