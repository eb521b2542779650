package tests

import (
	"fmt"
	"hash/crc32"
	"testing"
	"time"

	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/workload"
	"github.com/edgewise/edgewise/internal/workload/synthetic"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/runtime"
)

// One machine cannot run every set, so each is compared with the checksums of what AVX2 computes.
func TestVectorSetsGiveTheSameBits(t *testing.T) {
	onBothPaths(t, func(t *testing.T) {
		if must(runtime.CPU()).ISA == abi.Generic {
			t.Skip("the portable code rounds a product before it adds")
		}
		g := must(synthetic.Spec{Nodes: 300, Edges: 4000}.Graph())
		for _, c := range []struct {
			workload.Case
			want uint32
		}{
			{workload.Case{Kernel: "copy_u_mean", Width: 100, DType: ndarray.BF16}, 0xa9e56efa},
			{workload.Case{Kernel: "copy_u_max", Width: 41, DType: ndarray.F64}, 0x01c4fb97},
			{workload.Case{Kernel: "u_mul_e_sum", Heads: 4, Width: 16, ScalarRHS: true, DType: ndarray.F16}, 0x29f5d072},
			{workload.Case{Kernel: "u_div_v_min", Width: 19, Pass: abi.GradBoth}, 0x4757258c},
			{workload.Case{Kernel: workload.Softmax, Width: 20}, 0xf8783a5a},
			{workload.Case{Kernel: workload.AdditiveAttention, Heads: 16, Width: 8}, 0x802787b5},
		} {
			run := must(c.Prepare(t.Context(), g))
			check(t, run.Do(t.Context()))
			if got := checksum(append(run.Grads, run.Out)...); got != c.want {
				t.Errorf("%s has the checksum %#08x, want %#08x", c.Kernel, got, c.want)
			}
		}
		a, b := must(synthetic.Features(ndarray.F32, 1, 50, 300)), must(synthetic.Features(ndarray.F32, 2, 300, 70))
		product := must(a.MatMul(b))
		if got, want := checksum(product, must(product.Tanh()), must(must(a.Exp()).Log())), uint32(0xd54ea69e); got != want {
			t.Errorf("the dense operations have the checksum %#08x, want %#08x", got, want)
		}
	})
}

func checksum(arrays ...*ndarray.Array) (sum uint32) {
	for _, a := range arrays {
		sum = crc32.Update(sum, crc32.IEEETable, raw(a).Bytes())
	}
	return sum
}

// BenchmarkAVX512 lets plans for the two sets take turns, and reports how many times as fast the wider one is.
func BenchmarkAVX512(b *testing.B) {
	if !must(runtime.CPU()).ISA.Runs(abi.AVX512) {
		b.Skip("the CPU has no AVX-512")
	}
	for _, spec := range []synthetic.Spec{synthetic.Small, synthetic.Social} {
		for _, c := range []workload.Case{
			{Kernel: "copy_u_sum", Width: 64, DType: ndarray.BF16},
			{Kernel: "copy_u_max", Width: 64, DType: ndarray.BF16},
			{Kernel: workload.AdditiveAttention, Heads: 8, Width: 16, DType: ndarray.BF16},
			{Kernel: "copy_u_max", Width: 64},
			{Kernel: workload.Softmax, Width: 16},
		} {
			b.Run(fmt.Sprintf("graph=%s/kernel=%s/dtype=%v", spec.Name, c.Kernel, c.DType), func(b *testing.B) {
				raceSets(b, suite[spec](), c)
			})
		}
	}
}

func raceSets(b *testing.B, g *graph.Graph, c workload.Case) {
	var runs []*workload.Run
	for _, isa := range []abi.ISA{abi.AVX2, abi.AVX512} {
		b.Setenv("EDGEWISE_ISA", isa.String())
		runs = append(runs, must(c.Prepare(b.Context(), g)))
	}
	var times [2][]time.Duration
	for b.Loop() {
		for i, run := range runs {
			// A turn is long enough for the CPU's clock to settle.
			turn := must(workload.Repeat(1, 30*time.Millisecond, func() error { return run.Do(b.Context()) }))
			times[i] = append(times[i], workload.Median(turn))
		}
	}
	b.ReportMetric(workload.Median(times[0]).Seconds()/workload.Median(times[1]).Seconds(), "speed-up")
}
