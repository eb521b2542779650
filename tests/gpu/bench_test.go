package gpu

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/cuda"
	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/gpu/ptx"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/internal/workload"
	"github.com/edgewise/edgewise/internal/workload/ondevice"
	"github.com/edgewise/edgewise/internal/workload/synthetic"
	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/tests/conformance"
)

// writeGraphs gives the peers the graphs that the benchmarks run on.
func writeGraphs(folder string) error {
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	for _, spec := range synthetic.Specs {
		src, dst := spec.Sorted()
		edges := expect.Must(ndarray.From(slices.Concat(src, dst), 2, len(src)))
		file, err := os.Create(filepath.Join(folder, spec.Name+".npy"))
		if err != nil {
			return err
		}
		if err := cmp.Or(formats.WriteNpy(file, edges), file.Close()); err != nil {
			return err
		}
	}
	return nil
}

// kernelCases are those that peers.py times too.
var kernelCases = []struct {
	name string
	workload.Case
}{
	{"copy_u_sum", workload.Case{Kernel: "copy_u_sum", Width: 128}},
	{"copy_u_sum_32", workload.Case{Kernel: "copy_u_sum", Width: 32}},
	{"u_mul_e_sum", workload.Case{Kernel: "u_mul_e_sum", Width: 128, ScalarRHS: true}},
	{"copy_u_max", workload.Case{Kernel: "copy_u_max", Width: 128}},
	{"u_dot_v", workload.Case{Kernel: "u_dot_v", Width: 128}},
	{"u_mul_e_sum_heads", workload.Case{Kernel: "u_mul_e_sum", Heads: 4, Width: 32, ScalarRHS: true}},
	{"edge_softmax", workload.Case{Kernel: workload.Softmax, Width: 4}},
	{"additive_attention", workload.Case{Kernel: workload.AdditiveAttention, Heads: 4, Width: 32}},
	{"dot_attention", workload.Case{Kernel: workload.DotAttention, Heads: 4, Width: 32}},
}

// sharedFeatures draws each size only once, since that takes longer than all the timing.
func sharedFeatures() workload.Features {
	known := map[int]*ndarray.Array{}
	return func(t ndarray.DType, _ uint64, dims ...int) (*ndarray.Array, error) {
		size := strided.Product(dims)
		if known[size] == nil {
			known[size] = expect.Must(synthetic.Features(t, 0, dims...))
		}
		return known[size].Reshape(dims...)
	}
}

func needDevice(b *testing.B) {
	if !*onDevice {
		b.Skip("times on the simulator mean nothing")
	}
}

// timeCalls leaves out the first calls, which load kernels and upload indices.
func timeCalls(b *testing.B, call func() error) {
	for range 2 {
		expect.NoError(b, call())
	}
	for b.Loop() {
		expect.NoError(b, call())
	}
}

// variants runs a benchmark with each tuning. A single one adds nothing to its name.
func variants(b *testing.B, d *cuda.Device, tunings []ptx.Tuning, benchmark func(*testing.B)) {
	if len(tunings) == 1 {
		benchmark(b)
		return
	}
	for _, t := range tunings {
		internals(d).Tuning = t
		b.Run(describe(t), benchmark)
	}
}

// describe names the choices that are not left to the default.
func describe(t ptx.Tuning) string {
	isDefault := func(field string) bool { return strings.HasSuffix(field, ":0") }
	fields := slices.DeleteFunc(strings.Fields(strings.Trim(fmt.Sprintf("%+v", t), "{}")), isDefault)
	return cmp.Or(strings.Join(fields, ","), "default")
}

func benchmarkKernels(b *testing.B, tunings ...ptx.Tuning) {
	needDevice(b)
	for _, spec := range []synthetic.Spec{synthetic.Citation, synthetic.Social, synthetic.Retail} {
		b.Run(spec.Name, func(b *testing.B) {
			d, host, features := open(b), expect.Must(spec.Graph()), sharedFeatures()
			gpu := ondevice.New(d)
			timePass := func(c workload.Case, pass abi.Pass) func(*testing.B) {
				c.Pass = pass
				return func(b *testing.B) {
					variants(b, d, tunings, func(b *testing.B) {
						run := expect.Must(gpu.PrepareCase(b.Context(), host, c, features))
						timeCalls(b, func() error { return run.Do(b.Context()) })
						expect.NoError(b, run.Close())
					})
				}
			}
			for _, c := range kernelCases {
				b.Run(c.name, func(b *testing.B) {
					b.Run("forward", timePass(c.Case, abi.Forward))
					b.Run("backward", timePass(c.Case, abi.GradBoth))
				})
			}
		})
	}
}

func BenchmarkKernels(b *testing.B) { benchmarkKernels(b, ptx.Tuning{}) }

// BenchmarkKernelVariants changes one choice at a time. A 0 is the default.
func BenchmarkKernelVariants(b *testing.B) {
	benchmarkKernels(b, []ptx.Tuning{
		{}, {Threads: 64}, {Threads: 256}, {TaskRows: 128}, {HubBound: 64}, {HubBound: 256},
		{Unroll: 4, Registers: 40}, {Lanes: 32}, {SlabColumns: 8}, {SlabColumns: 32},
	}...)
}

func benchmarkModels(b *testing.B, tunings ...ptx.Tuning) {
	needDevice(b)
	for _, path := range exportedModels(b) {
		if refused[nameOf(path)] != "" {
			continue
		}
		b.Run(nameOf(path), func(b *testing.B) {
			d, host, r := open(b), expect.Must(model.Load(path)), conformance.Record(path, "graph.")
			m, inputs := expect.Must(d.UploadModel(host)), uploadInputs(d, host, r.Inputs)
			seeds := []*cuda.Array{expect.Must(m.Run(b.Context(), inputs...))}
			timePass := func(pass func(*testing.B, *cuda.Session) error) func(*testing.B) {
				return func(b *testing.B) {
					variants(b, d, tunings, func(b *testing.B) {
						s := m.NewSession()
						timeCalls(b, func() error { return pass(b, s) })
						expect.NoError(b, s.Close())
					})
				}
			}
			b.Run("forward", timePass(func(b *testing.B, s *cuda.Session) error {
				_, err := s.Run(b.Context(), inputs...)
				return err
			}))
			b.Run("gradient", timePass(func(b *testing.B, s *cuda.Session) error {
				_, err := s.Gradient(b.Context(), seeds, inputs...)
				return err
			}))
		})
	}
}

func BenchmarkModels(b *testing.B) { benchmarkModels(b, ptx.Tuning{}) }

func BenchmarkModelVariants(b *testing.B) {
	benchmarkModels(b, []ptx.Tuning{{}, {Threads: 256, Registers: 128}, {TileRows: 8}, {Unroll: 4}}...)
}

// BenchmarkOverheads times calls on graphs so small that only the host's work and the launches count.
func BenchmarkOverheads(b *testing.B) {
	const nodes, edges = 300, 1500
	needDevice(b)
	d := open(b)
	var graphs []*cuda.Graph
	for seed := range 2 {
		drawn := conformance.RandomGraph(conformance.Seeded(seed), nodes, nodes, edges+seed)
		graphs = append(graphs, expect.Must(d.UploadGraph(conformance.ToGraph(drawn, false))))
	}
	x := expect.Must(d.Upload(expect.Must(synthetic.Features(ndarray.F32, 0, nodes, 8))))
	plan := expect.Must(cuda.PlanReduce(graphs[0], edgewise.Sum, cuda.Src(x)))
	out := expect.Must(plan.NewOutput())

	b.Run("plan", func(b *testing.B) { timeCalls(b, func() error { return plan.Forward(b.Context(), out) }) })
	b.Run("one-shot", func(b *testing.B) {
		timeCalls(b, func() error {
			_, err := cuda.Reduce(graphs[0], edgewise.Sum, cuda.Src(x), cuda.Into(out))
			return err
		})
	})
	gcn := expect.Must(model.Load(inRepository("model/testdata/torch2.8/gcn.pt2")))
	s := expect.Must(d.UploadModel(gcn)).NewSession()
	for count, name := range []string{"gcn on one graph", "gcn on another graph in each call"} {
		b.Run(name, func(b *testing.B) {
			calls := 0
			timeCalls(b, func() error {
				calls++
				_, err := s.Run(b.Context(), cuda.ArrayInput("x", x),
					cuda.GraphInput("edge_index", graphs[calls%(count+1)]))
				return err
			})
		})
	}
}
