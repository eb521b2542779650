package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	goruntime "runtime"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/workload"
	"github.com/edgewise/edgewise/internal/workload/synthetic"
	"github.com/edgewise/edgewise/ndarray"
)

type benchFlags struct {
	workload.Case
	files            reader
	graph, dtype     string
	threads          int
	backward, asJSON bool
	reorder          reordering
	duration         time.Duration
	deviceFlag       deviceFlag

	device workload.Device
}

// measurement is what bench prints.
type measurement struct {
	Kernel                  string  `json:"kernel"`
	Symbol                  string  `json:"symbol"`
	Pass                    string  `json:"pass"`
	Graph                   string  `json:"graph"`
	Nodes                   int     `json:"nodes"`
	Edges                   int     `json:"edges"`
	Heads                   int     `json:"heads"`
	Width                   int     `json:"width"`
	DType                   string  `json:"dtype"`
	Threads                 int     `json:"threads,omitempty"`
	GPU                     string  `json:"gpu,omitempty"`
	Seconds                 float64 `json:"seconds"`
	EdgesPerSecond          float64 `json:"edges_per_second"`
	GatheredBytesPerSecond  float64 `json:"gathered_bytes_per_second"`
	StreamingBytesPerSecond float64 `json:"streaming_bytes_per_second"`
	BandwidthShare          float64 `json:"bandwidth_share"`
}

func benchCommand() *cobra.Command {
	var f benchFlags
	cmd := &cobra.Command{
		Use:   "bench [KERNEL...]",
		Short: "Time kernels on a built-in graph or your own",
		Long: `Time kernels on random features. The default is copy_u_sum. Besides the names
that "edgewise kernels" lists, there are edge_softmax, additive_attention and
dot_attention.

Gathered bytes count, for each edge, a row of each operand and of each per-edge
result. Their rate is also given as a share of the rate at which the same
threads, or the GPU, read a large array from start to end. Caches can lift it
above 100%.`,
		Example: `  edgewise bench copy_u_sum copy_u_max --graph social --width 128
  edgewise bench u_mul_e_sum --scalar-rhs --backward --graph edges.txt --json`,
		ValidArgsFunction: completeKernel,
		RunE: func(cmd *cobra.Command, kernels []string) (err error) {
			f.files.console = newConsole(cmd)
			defer f.files.end()
			if f.device, err = f.deviceFlag.open(f.files.console, f.threads, &f.reorder); err != nil {
				return err
			}
			defer closeDevice(f.device, &err)
			return f.run(cmd.Context(), cmd.OutOrStdout(), kernels)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.graph, "graph", synthetic.Citation.Name, "small, citation, social, retail, communities, or a file")
	flags.IntVar(&f.Width, "width", 64, "columns in a row, or in each head")
	flags.IntVar(&f.Heads, "heads", 0, "heads in a row")
	flags.BoolVar(&f.ScalarRHS, "scalar-rhs", false, "give the second operand one number for each head")
	flags.StringVar(&f.dtype, "dtype", "f32", "f32, f64, f16 or bf16")
	flags.IntVar(&f.threads, "threads", 0, "most threads to use (default: all cores)")
	flags.BoolVar(&f.backward, "backward", false, "time the gradients of all operands")
	flags.DurationVar(&f.duration, "time", time.Second, "how long to repeat each kernel")
	flags.BoolVar(&f.asJSON, "json", false, "print a JSON object for each kernel")
	f.reorder.addFlag(cmd)
	f.deviceFlag.addFlag(cmd)
	f.files.addGraphFlags(cmd)
	return cmd
}

func (f *benchFlags) run(ctx context.Context, w io.Writer, kernels []string) (err error) {
	if f.DType, err = workload.ParseFloatType(f.dtype); err != nil {
		return err
	}
	if f.Width < 1 || f.Heads < 0 {
		return fmt.Errorf("--width is %d and --heads is %d, want at least 1 and 0", f.Width, f.Heads)
	}
	if len(kernels) == 0 {
		kernels = []string{"copy_u_sum"}
	}
	if f.backward {
		f.Pass = abi.GradBoth
	}
	g, err := f.loadGraph()
	if err == nil {
		err = f.reorder.apply(f.files.console, f.graph, g)
	}
	if err != nil {
		return err
	}
	var all []measurement
	for _, f.Kernel = range kernels {
		f.files.begin("timing "+f.Kernel, unknownSteps)
		m, err := f.measure(ctx, g)
		if err != nil {
			return err
		}
		all = append(all, m)
	}
	streaming, err := f.streamingBandwidth(ctx)
	if err != nil {
		return err
	}
	for i := range all {
		all[i].StreamingBytesPerSecond, all[i].BandwidthShare = streaming, all[i].GatheredBytesPerSecond/streaming
	}
	f.files.end()
	return f.report(w, g, all)
}

func (f *benchFlags) loadGraph() (g *graph.Graph, err error) {
	if spec, builtIn := synthetic.Named(f.graph); builtIn {
		return spec.Graph()
	}
	err = f.files.with(f.graph, func(s source) error {
		edges, err := f.files.readEdges(s, f.files.edgeFlags())
		if err == nil {
			g, err = f.files.graphOf(edges)
		}
		return err
	})
	return g, err
}

// seconds returns the case's median time.
func (f *benchFlags) seconds(ctx context.Context, g *graph.Graph, c workload.Case) (workload.Timed, float64, error) {
	run, err := f.device.PrepareCase(ctx, g, c, synthetic.Features)
	if err != nil {
		return run, 0, err
	}
	call := func() error { return run.Do(ctx) }
	if err := workload.Settle(call); err != nil {
		return run, 0, err
	}
	times, err := workload.Repeat(3, f.duration, call)
	if err != nil {
		return run, 0, err
	}
	return run, max(workload.Median(times), time.Nanosecond).Seconds(), run.Close()
}

func (f *benchFlags) measure(ctx context.Context, g *graph.Graph) (measurement, error) {
	run, seconds, err := f.seconds(ctx, g, f.Case)
	if err != nil {
		return measurement{}, err
	}
	m := measurement{
		Kernel: f.Kernel, Symbol: run.Kernel, Pass: "forward", Graph: f.graph, Nodes: g.NumSrc(), Edges: g.NumEdges(),
		Heads: max(f.Heads, 1), Width: f.Width, DType: f.dtype,
		Seconds: seconds, EdgesPerSecond: float64(g.NumEdges()) / seconds,
	}
	if _, isCPU := f.device.(workload.CPU); isCPU {
		m.Threads = cmp.Or(f.threads, goruntime.GOMAXPROCS(0))
	} else {
		m.GPU = f.device.String()
	}
	if m.GatheredBytesPerSecond = m.EdgesPerSecond * float64(run.EdgeBytes); f.backward {
		m.Pass = "backward"
	}
	return m, nil
}

// streamingSegments is the most segments of half a megabyte that the streamed array has.
var streamingSegments = 1 << 10

// streamingBandwidth sums an array that is far larger than any cache.
func (f *benchFlags) streamingBandwidth(ctx context.Context) (bytesPerSecond float64, err error) {
	const rowsEach, width = 1 << 11, 64
	segments := min(f.device.UncachedBytes()/(rowsEach*width*ndarray.F32.Size()), streamingSegments)
	g, err := graph.FromLengths(slices.Repeat([]int{rowsEach}, segments))
	if err != nil {
		return 0, err
	}
	run, seconds, err := f.seconds(ctx, g, workload.Case{Kernel: "copy_e_sum", Width: width})
	if err != nil {
		return 0, err
	}
	return float64(g.NumEdges()) * float64(run.EdgeBytes) / seconds, nil
}

func (f *benchFlags) report(w io.Writer, g *graph.Graph, all []measurement) error {
	if f.asJSON {
		encoder := json.NewEncoder(w)
		for _, m := range all {
			if err := encoder.Encode(m); err != nil {
				return err
			}
		}
		return nil
	}
	const heading = "%s: a %v, %v. Streaming reads: %.1f GB/s.\n\n"
	if _, err := fmt.Fprintf(w, heading, f.graph, g, f.device, all[0].StreamingBytesPerSecond/1e9); err != nil {
		return err
	}
	rows := [][]string{{"kernel", "pass", "dtype", "row", "time", "edges/s", "gathered", "of streaming"}}
	for _, m := range all {
		rows = append(rows, []string{m.Kernel, m.Pass, m.DType, fmt.Sprint(m.Heads, " x ", m.Width), fmt.Sprintf("%.3f ms", m.Seconds*1e3),
			fmt.Sprintf("%.1f M", m.EdgesPerSecond/1e6), fmt.Sprintf("%.1f GB/s", m.GatheredBytesPerSecond/1e9), fmt.Sprintf("%.0f%%", 100*m.BandwidthShare)})
	}
	return printTable(w, rows)
}
