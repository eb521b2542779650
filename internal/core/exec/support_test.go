package exec

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"unsafe"

	"github.com/edgewise/edgewise/generated"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/core/sched"
	"github.com/edgewise/edgewise/internal/core/topology"
	"github.com/edgewise/edgewise/internal/testutil/expect"
)

// fixture is a random graph, and an operation whose sweeps and arguments a test gives.
type fixture struct {
	program.Signature
	rng      *rand.Rand
	nodes    int
	src, dst []int
	graph    *topology.Graph
	sweeps   []program.Sweep
	data     map[*program.Value][]float32
}

const testNodes, testEdges = 300, 12_000

func newFixture(seed uint64) *fixture {
	f := &fixture{rng: rand.New(rand.NewPCG(seed, 0)), graph: new(topology.Graph)}
	f.data = map[*program.Value][]float32{}
	f.Result = &program.Value{Type: dtype.F32, Axis: abi.Dst}
	f.drawGraph(testNodes, testEdges)
	return f
}

// drawGraph refills the graph with unsorted edges. Half of them go to node 7, a hub, and none to the last node.
func (f *fixture) drawGraph(nodes, edges int) {
	f.nodes = nodes
	f.src, f.dst = make([]int, edges), make([]int, edges)
	for e := range edges {
		f.src[e] = f.rng.IntN(nodes)
		f.dst[e] = 7
		if f.rng.IntN(2) == 0 {
			f.dst[e] = f.rng.IntN(nodes - 1)
		}
	}
	f.graph.Refill(nodes, nodes, list(f.src), list(f.dst), false)
}

func list(values []int) index.List {
	return index.Build(len(values), false, func(i int) int { return values[i] })
}

// Forward implements program.Operation.
func (f *fixture) Forward(p *program.Program) { p.Sweeps = f.sweeps }

// sweep adds a sweep, and sets what its stages sort the edges by.
func (f *fixture) sweep(by abi.Target, stages ...*program.Stage) {
	for _, s := range stages {
		s.By = by
	}
	f.sweeps = append(f.sweeps, stages)
}

// argument returns a new value with random elements. An output so starts with rubbish.
func (f *fixture) argument(axis abi.Target, width int) *program.Value {
	return f.fill(&program.Value{Axis: axis, Type: dtype.F32, Width: width, Rows: 1})
}

// table is argument for a value with so many rows, of which each edge picks the row that keys gives.
func (f *fixture) table(keys []int, rows, width int) *program.Value {
	return f.fill(&program.Value{Axis: abi.Edge, Type: dtype.F32, Width: width, Mapping: list(keys), Rows: rows})
}

func (f *fixture) keys(rows int) []int {
	keys := make([]int, len(f.src))
	for e := range keys {
		keys[e] = f.rng.IntN(rows - 1) // The last row is never used.
	}
	return keys
}

// fill has room for the rows of the first graph, which must be the largest.
func (f *fixture) fill(v *program.Value) *program.Value {
	rows := v.Rows
	if v.Axis != abi.Shared && v.Mapping.Absent() {
		rows = f.graph.Count(v.Axis)
	}
	f.data[v] = make([]float32, rows*v.Width)
	for i := range f.data[v] {
		f.data[v][i] = 2*f.rng.Float32() - 1
	}
	return v
}

func scratch(width int) *program.Value {
	return &program.Value{Kind: program.Scratch, Axis: abi.Edge, Type: dtype.F32, Width: width}
}

func (f *fixture) at(v *program.Value, row, column int) float64 {
	return float64(f.data[v][row*v.Width+column])
}

// testHost runs the portable helpers, and checks every program.
func testHost(threads int) Host {
	return Host{
		CPU: abi.CPU{Caches: abi.Caches{Second: 1 << 20, Last: 16 << 20}}, Helpers: &generated.AllHelpers,
		EdgeBytes: BytesOfAllRows,
		Stages:    &AllStages, Verify: (*program.Program).Check, Team: new(sched.Team), Threads: threads,
		Allocate: func(count, size int) ([]byte, error) { return abi.Aligned(count * size), nil },
	}
}

// plan binds all arguments to a new plan of the operation.
func (f *fixture) plan(operation program.Operation, host Host) *Plan {
	x := New(f.graph, operation, host)
	for v, data := range f.data {
		stride := 4 * v.Width
		if v.Axis == abi.Shared {
			stride = 0
		}
		x.Buffer(v).Bind(unsafe.Pointer(unsafe.SliceData(data)), stride)
	}
	return x
}

// run runs the sweeps on several numbers of threads. The outputs must get the same bits, and no rerun may allocate.
func (f *fixture) run(t *testing.T, outputs ...*program.Value) {
	t.Helper()
	var first []float32
	for _, threads := range []int{1, 2, 5} {
		for _, v := range outputs {
			f.fill(v)
		}
		x := f.plan(f, testHost(threads))
		forward := func() { expect.NoError(t, x.Forward(t.Context(), false)) }
		forward()
		if threads == 1 {
			first = f.elements(outputs...)
			if allocations := testing.AllocsPerRun(1, forward); allocations > 0 {
				t.Errorf("a second run allocates %v times", allocations)
			}
		} else if len(x.workers) < 2 {
			t.Fatalf("%d threads have only one worker", threads)
		}
		if !slices.Equal(f.elements(outputs...), first) {
			t.Errorf("the bits differ on %d threads", threads)
		}
	}
}

func (f *fixture) elements(values ...*program.Value) (all []float32) {
	for _, v := range values {
		all = append(all, f.data[v]...)
	}
	return all
}

// check compares a value with sums in float64. The tolerance is that of the hub's thousands of terms in float32.
func (f *fixture) check(t *testing.T, name string, v *program.Value, want []float64) {
	t.Helper()
	largest := 0.0
	for _, x := range want {
		largest = max(largest, math.Abs(x))
	}
	for i, x := range want {
		if got := float64(f.data[v][i]); !(math.Abs(got-x) <= 1e-5*largest) {
			t.Fatalf("%s[%d, %d] is %v, want %v", name, i/v.Width, i%v.Width, got, x)
		}
	}
}

// operands is an array, so that a portable kernel allocates nothing.
type operands [3]float32

// formula computes one element from the same column of each input. An op that reads its output gets that last.
type formula func(x operands) float32

func identity(x operands) float32 { return x[0] }
func times(x operands) float32    { return x[0] * x[1] }
func plus(x operands) float32     { return x[0] + x[1] }
func minus(x operands) float32    { return x[0] - x[1] }

// stage returns a stage of one run, with a portable kernel for the formula. A Fold sums.
func stage(op program.Op, out *program.Value, compute formula, in ...*program.Value) *program.Stage {
	s := &program.Stage{Op: op, Out: out, Runs: program.OneRun(out.Width)}
	var roles []abi.Role
	for i, v := range in {
		roles = append(roles, abi.Role(strconv.Itoa(i)))
		s.In = append(s.In, program.Use{Role: roles[i], Value: v})
	}
	if op.ReadsOutput() {
		roles = append(roles, abi.Old)
	}
	k := &abi.Kernel{Symbol: op.String(), Output: abi.Port{Type: dtype.F32, Access: abi.Sequential}}
	input := abi.Port{Type: dtype.F32, Access: abi.Gathered}
	if op == program.Flat {
		input.Access = abi.Sequential
	}
	k.Inputs = slices.Repeat([]abi.Port{input}, len(roles))
	if op == program.Fold {
		k.Fold = abi.FoldSum
	}
	k.Portable = portable(k, compute)
	s.Variants = []abi.Variant{{Family: &abi.Family{dtype.F32: {k}}, Roles: roles}}
	return s
}

func portable(k *abi.Kernel, compute formula) abi.Func {
	return func(args *abi.Args) {
		evaluate := func(position, column int) float32 {
			var x operands
			for i, port := range k.Inputs {
				row := position
				if port.Access != abi.Sequential {
					row = abi.Lookup[int32](args.In[i], position)
				}
				x[i] = abi.Row[float32](args.In[i], row, args.Length)[column]
			}
			return compute(x)
		}
		if k.Fold == abi.FoldSum {
			sumRows(args, evaluate)
		} else {
			mapRows(args, evaluate)
		}
	}
}

func sumRows(args *abi.Args, evaluate func(position, column int) float32) {
	first := args.Begin
	for row, end := range abi.Ends[int32](args) {
		sums := abi.Row[float32](args.Out[0], row, args.Length)
		abi.StartSum(args, sums, int(end)-first)
		for position := first; position < int(end); position++ {
			for column := range sums {
				sums[column] += evaluate(position, column)
			}
		}
		abi.FinishSum(args, sums, int(end)-first)
		first = int(end)
	}
}

func mapRows(args *abi.Args, evaluate func(position, column int) float32) {
	for position := args.Begin; position < args.Begin+args.Rows; position++ {
		row := position
		if args.Out[0].Stream != nil {
			row = abi.Lookup[int32](args.Out[0], position)
		}
		out := abi.Row[float32](args.Out[0], row, args.Length)
		for column := range out {
			out[column] = evaluate(position, column)
		}
	}
}
