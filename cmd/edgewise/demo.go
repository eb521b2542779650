package main

import (
	"context"
	"fmt"
	"io"
	"math"
	goruntime "runtime"
	"time"

	"github.com/spf13/cobra"

	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/workload"
	"github.com/edgewise/edgewise/internal/workload/baseline"
	"github.com/edgewise/edgewise/internal/workload/synthetic"
	"github.com/edgewise/edgewise/ndarray"
)

const demoWidth = 64

var demoGraph = synthetic.Spec{Nodes: 50_000, Edges: 700_000}

// demoKernel pairs a kernel with a plain loop over the same operands.
type demoKernel struct {
	workload.Case
	loop func(e baseline.Edges, out []float32, x [][]float32)
}

var demoKernels = []demoKernel{
	{workload.Case{Kernel: "copy_u_sum"}, func(e baseline.Edges, out []float32, x [][]float32) { e.CopySum(out, x[0]) }},
	{workload.Case{Kernel: "copy_u_max"}, func(e baseline.Edges, out []float32, x [][]float32) { e.CopyMax(out, x[0]) }},
	{workload.Case{Kernel: "u_mul_e_sum", ScalarRHS: true}, func(e baseline.Edges, out []float32, x [][]float32) { e.WeightedSum(out, x[0], x[1]) }},
	{workload.Case{Kernel: "u_dot_v"}, func(e baseline.Edges, out []float32, x [][]float32) { e.Dot(out, x[0], x[1]) }},
	{workload.Case{Kernel: workload.AdditiveAttention}, func(e baseline.Edges, out []float32, x [][]float32) {
		e.Attend(out, x[0], x[1], x[2], workload.Slope)
	}},
}

func demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "demo",
		Short:   "Check and time a few kernels, and a model from PyG",
		Example: "  edgewise demo",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return demo(cmd.Context(), cmd.OutOrStdout()) },
	}
}

func demo(ctx context.Context, w io.Writer) error {
	edges := baseline.Edges{Width: demoWidth}
	edges.Src, edges.Dst = demoGraph.Sorted()
	g, err := graph.New(demoGraph.Nodes, edges.Src, edges.Dst)
	if err != nil {
		return err
	}
	if _, err := fmt.Fprintf(w, "A %v, f32 rows of width %d, %d threads.\n\n", g, demoWidth, goruntime.GOMAXPROCS(0)); err != nil {
		return err
	}
	rows := [][]string{{"kernel", "time", "plain loop", "speed-up", "result", "symbol"}}
	for _, k := range demoKernels {
		row, err := k.compare(ctx, g, edges)
		if err != nil {
			return fmt.Errorf("%s: %w", k.Kernel, err)
		}
		rows = append(rows, row)
	}
	if err := printTable(w, rows); err != nil {
		return err
	}
	return demoExported(ctx, w, g)
}

func (k demoKernel) compare(ctx context.Context, g *graph.Graph, edges baseline.Edges) ([]string, error) {
	k.Width = demoWidth
	run, err := k.Prepare(ctx, g)
	if err != nil {
		return nil, err
	}
	var arrays [][]float32
	for _, a := range append([]*ndarray.Array{run.Out}, run.Operands...) {
		data, err := ndarray.Data[float32](a)
		if err != nil {
			return nil, err
		}
		arrays = append(arrays, data)
	}
	ours, err := workload.Repeat(5, 100*time.Millisecond, func() error { return run.Do(ctx) })
	if err != nil {
		return nil, err
	}
	want := make([]float32, run.Out.Size())
	plain, err := workload.Repeat(3, 0, func() error {
		k.loop(edges, want, arrays[1:])
		return ctx.Err()
	})
	if err != nil {
		return nil, err
	}
	for i, got := range arrays[0] {
		// The two add in different orders.
		if agrees := math.Abs(float64(got-want[i])) <= 1e-3*max(1, math.Abs(float64(want[i]))); !agrees {
			return nil, fmt.Errorf("element %d is %v, but the plain loop gives %v", i, got, want[i])
		}
	}
	fast, slow := workload.Median(ours), workload.Median(plain)
	return []string{k.Kernel, milliseconds(fast), milliseconds(slow), fmt.Sprintf("%.1fx", slow.Seconds()/fast.Seconds()), "agrees", run.Kernel()}, nil
}

func milliseconds(d time.Duration) string { return fmt.Sprintf("%.3f ms", d.Seconds()*1e3) }
