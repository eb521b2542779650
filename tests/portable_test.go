package tests

import (
	"fmt"
	"testing"
	"time"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/workload"
	"github.com/edgewise/edgewise/internal/workload/baseline"
	"github.com/edgewise/edgewise/internal/workload/synthetic"
	"github.com/edgewise/edgewise/ndarray"
)

// BenchmarkPortable lets the portable kernels, on one thread, take turns with plain loops.
func BenchmarkPortable(b *testing.B) {
	b.Setenv("EDGEWISE_ISA", abi.Generic.String())
	for _, spec := range []synthetic.Spec{synthetic.Small, synthetic.Citation} {
		for _, width := range []int{1, 4, 16, 64} {
			e := baseline.Edges{Width: width}
			e.Src, e.Dst = spec.Sorted()
			for _, k := range []struct {
				workload.Case
				loop func(out []float32, in [][]float32)
			}{
				{workload.Case{Kernel: "copy_u_sum"}, func(out []float32, in [][]float32) { e.CopySum(out, in[0]) }},
				{workload.Case{Kernel: "copy_u_max"}, func(out []float32, in [][]float32) { e.CopyMax(out, in[0]) }},
				{workload.Case{Kernel: "u_dot_v"}, func(out []float32, in [][]float32) { e.Dot(out, in[0], in[1]) }},
				{workload.Case{Kernel: "u_mul_e_sum", ScalarRHS: true}, func(out []float32, in [][]float32) {
					e.WeightedSum(out, in[0], in[1])
				}},
				{workload.Case{Kernel: workload.AdditiveAttention, Heads: 1}, func(out []float32, in [][]float32) {
					e.Attend(out, in[0], in[1], in[2], workload.Slope)
				}},
			} {
				k.Width = width
				b.Run(fmt.Sprintf("graph=%s/kernel=%s/width=%d", spec.Name, k.Kernel, width), func(b *testing.B) {
					raceLoop(b, must(k.Prepare(b.Context(), suite[spec](), edgewise.Threads(1))), k.loop)
				})
			}
		}
	}
}

func raceLoop(b *testing.B, run *workload.Run, loop func(out []float32, in [][]float32)) {
	var in [][]float32
	for _, operand := range run.Operands {
		in = append(in, must(ndarray.Data[float32](operand)))
	}
	out := must(ndarray.Data[float32](run.Out))
	var ours, plain []time.Duration
	for b.Loop() {
		ours = append(ours, must(workload.Repeat(1, 0, func() error { return run.Do(b.Context()) }))...)
		plain = append(plain, must(workload.Repeat(1, 0, func() error { loop(out, in); return nil }))...)
	}
	b.ReportMetric(workload.Median(plain).Seconds()/workload.Median(ours).Seconds(), "speed-up")
}
