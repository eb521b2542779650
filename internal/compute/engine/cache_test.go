package engine

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	goruntime "runtime"
	"slices"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/generated"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/topology"
	"github.com/edgewise/edgewise/internal/testutil/race"
	"github.com/edgewise/edgewise/runtime"
)

const nodes, edges = 200, 9000

func random(t *testing.T, seed uint64, data dtype.Type, dims ...int) *strided.Array {
	a, err := strided.New(data, dims)
	if err != nil {
		t.Fatal(err)
	}
	// Drawing is slow, so the values repeat, at a period that no width shares.
	const period = 1009
	rng := rand.New(rand.NewPCG(seed, 0))
	drawn := min(a.Size(), period)
	for i := range drawn {
		strided.StoreFloat(a.Element(i), data, rng.NormFloat64())
	}
	for all, filled := a.Bytes(), drawn*data.Size(); filled < len(all); {
		filled += copy(all[filled:], all[:filled])
	}
	return a
}

// strategies collects the lines that plans print.
type strategies map[string]bool

func results(
	t *testing.T, g *topology.Graph, op string, reducer abi.Reducer, operands []Operand,
	caches abi.Caches, taken strategies,
) []byte {
	return resultsWith(t, g, op, reducer, operands, Options{Threads: 2, Caches: caches}, taken)
}

func resultsWith(
	t *testing.T, g *topology.Graph, op string, reducer abi.Reducer, operands []Operand,
	options Options, taken strategies,
) []byte {
	number := abi.Catalog{Table: &generated.Table}.OpNamed(op)
	plan, err := NewReduce(g, generated.Table.Ops[number], reducer, operands, options)
	if err != nil {
		t.Fatal(err)
	}
	var arrays []*strided.Array
	for _, o := range operands {
		arrays = append(arrays, o.Array)
	}
	return runAllPasses(t, plan, arrays, taken)
}

func note(plan *Plan, taken strategies) {
	for line := range strings.Lines(plan.String()) {
		taken[strings.Trim(line, "\t- \n")] = true
	}
}

// runAllPasses runs forward, backward and accumulating backward, and notes the strategies that they took.
func runAllPasses(t *testing.T, plan *Plan, operands []*strided.Array, taken strategies) (all []byte) {
	data, dims := plan.Output()
	out, gradOut := random(t, 1, data, dims...), random(t, 2, data, dims...)
	grads := make([]*strided.Array, len(operands))
	for i, a := range operands {
		grads[i] = random(t, 3, data, a.Dims()...)
	}
	for _, err := range []error{
		plan.Forward(t.Context(), out, nil),
		plan.Backward(t.Context(), gradOut, grads, false),
		plan.Backward(t.Context(), gradOut, grads, true),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	note(plan, taken)
	for _, grad := range grads {
		all = append(all, grad.Bytes()...)
	}
	return append(all, out.Bytes()...)
}

func checkTaken(t *testing.T, taken strategies, names ...string) {
	for _, name := range names {
		if !taken[name] {
			t.Errorf("no case was %s", name)
		}
	}
}

var ample = abi.Caches{Second: 1 << 30, Last: 1 << 30}

// A tiny cache makes the planner treat a small graph as it does a large one.
func TestCacheSizeChangesNoBits(t *testing.T) {
	t.Parallel()
	rng := rand.New(rand.NewPCG(1, 1))
	src := index.Build(edges, false, func(int) int { return rng.IntN(nodes) })
	dst := index.Build(edges, false, func(edge int) int { return edge % 2 * rng.IntN(nodes-1) }) // Node 0 is a hub.
	g := topology.New(nodes, nodes, src, dst, false)
	taken := strategies{}
	smallCaches := []abi.Caches{
		{Last: nodes * 32}, {Last: nodes * 180}, {Last: nodes * 350}, {Last: nodes * 700},
		{Last: nodes, SlowLast: true},
	}

	types, widths := dtype.Floats[:], []int{8, 41, 64, 100, 128, 275}
	if race.Enabled {
		types, widths = types[:1], []int{41, 128}
	}
	for _, data := range types {
		for _, width := range widths {
			operands := []Operand{
				{Array: random(t, 4, data, nodes, width)}, {Array: random(t, 5, data, edges), Target: abi.Edge},
			}
			for i, reducer := range []abi.Reducer{abi.Sum, abi.Mean, abi.Max, abi.None} {
				used := operands[:1+(i+width)%2]
				op := []string{"copy_lhs", "mul"}[len(used)-1]
				want := results(t, g, op, reducer, used, ample, strategies{})
				for _, caches := range smallCaches {
					if !bytes.Equal(results(t, g, op, reducer, used, caches, taken), want) {
						t.Errorf("%v, width %d, %v of %d operands: the caches %+v change the result",
							data, width, reducer, len(used), caches)
					}
				}
			}
		}
	}
	checkTaken(t, taken, "slabs of 64", "slabs of 128", "slabs of 256", "unpacked", "pregathered")
	if cpu, _ := runtime.CPU(); cpu.ISA.Runs(abi.AVX2) {
		checkTaken(t, taken, "bypassed", "prefetched from far")
	}
}

// Wide indices have no kernel that rounds, so their sums go through the stage.
func TestRoundingInTheKernelChangesNoBits(t *testing.T) {
	t.Parallel()
	taken := strategies{}
	for _, data := range []dtype.Type{dtype.F16, dtype.BF16} {
		for _, width := range []int{16, 31, 64, 100, 256} {
			for _, reducer := range []abi.Reducer{abi.Sum, abi.Mean} {
				x := []Operand{{Array: random(t, 4, data, nodes, width)}}
				want := results(t, denseGraph(true), "copy_lhs", reducer, x, ample, strategies{})
				for _, caches := range []abi.Caches{ample, {Second: 1 << 30, Last: nodes}} {
					if !bytes.Equal(results(t, denseGraph(false), "copy_lhs", reducer, x, caches, taken), want) {
						t.Errorf("the %v of %d columns of %v differs with the caches %+v",
							reducer, width, data, caches)
					}
				}
			}
		}
	}
	if cpu, _ := runtime.CPU(); cpu.ISA.Runs(abi.AVX2) {
		checkTaken(t, taken, "rounded")
	}
}

// denseGraph has rows that mostly ascend, a hub, and rows without edges.
func denseGraph(wide bool) *topology.Graph {
	rng := rand.New(rand.NewPCG(3, 3))
	var src, dst []int
	for v := range nodes {
		row := make([]int, max(v%7*20, map[int]int{5: 5000}[v]))
		for i := range row {
			row[i] = rng.IntN(nodes - 1)
		}
		slices.Sort(row)
		if v%3 == 0 && len(row) > 0 {
			row = append(row, v)
		}
		src = append(src, row...)
		dst = append(dst, slices.Repeat([]int{v}, len(row))...)
	}
	list := func(values []int) index.List {
		return index.Build(len(values), wide, func(i int) int { return values[i] })
	}
	return topology.New(nodes, nodes, list(src), list(dst), false)
}

func TestBlocksChangeNoBits(t *testing.T) {
	t.Parallel()
	taken := strategies{}
	for i, data := range dtype.Floats {
		g := denseGraph(i >= 2)
		for _, row := range [][]int{{41}, {64}, {275}, {8, 16}}[i%2*2:][:2] {
			if race.Enabled && (i > 1 || row[0] == 275 || row[0] == 41) {
				continue
			}
			x := Operand{Array: random(t, 4, data, append([]int{nodes}, row...)...)}
			y := Operand{Array: random(t, 5, data, x.Array.Dims()...), Target: abi.Dst}
			perHead := slices.Concat([]int{g.Count(abi.Edge)}, row[:len(row)-1], []int{1})
			w := Operand{Array: random(t, 6, data, perHead...), Target: abi.Edge}
			for _, c := range []struct {
				op       string
				reducer  abi.Reducer
				operands []Operand
			}{
				{"copy_lhs", abi.Mean, []Operand{x}}, {"copy_lhs", abi.Max, []Operand{x}},
				{"sub", abi.Min, []Operand{x, y}}, {"mul", abi.Sum, []Operand{x, w}},
				{"mul", abi.Prod, []Operand{x, w}}, {"dot", abi.None, []Operand{x, y}},
			} {
				want := results(t, g, c.op, c.reducer, c.operands, ample, strategies{})
				for _, second := range []int{nodes * 60, nodes * 200} {
					caches := abi.Caches{Second: second, Last: nodes * 700, SlowLast: true}
					if !bytes.Equal(results(t, g, c.op, c.reducer, c.operands, caches, taken), want) {
						t.Errorf("%v, rows %v, %v of %s: the caches %+v change the result",
							data, row, c.reducer, c.op, caches)
					}
				}
			}
		}
	}
	checkTaken(t, taken, "blocks of slabs", "blocks of heads", "blocks of a mean",
		"blocks beside a hub", "blocks pregathered")
	for _, fold := range []abi.Fold{abi.NoFold, abi.FoldSum, abi.FoldMax, abi.FoldMin} {
		checkTaken(t, taken, fmt.Sprint("blocks of fold ", fold))
	}
}

// Each op, reducer, pair of targets and form meets the planner, with a dtype, mappings and strides drawn at random.
func TestEveryKernelKeepsItsBitsInSmallCaches(t *testing.T) {
	t.Parallel()
	if race.Enabled {
		t.Skip("it would take minutes, and the two tests above reach the same strategies")
	}
	rng := rand.New(rand.NewPCG(4, 4))
	taken := strategies{}
	smallCaches := []abi.Caches{{Second: nodes * 50, Last: nodes * 700, SlowLast: true}, {Last: nodes * 180}}
	graphs := []*topology.Graph{denseGraph(false), denseGraph(true)}
	scheduled := []*topology.Graph{shuffled(denseGraph(false)), shuffled(denseGraph(true))}
	rarely := func() bool { return rng.IntN(6) == 0 }
	halving := func(count int) index.List { return index.Build(count, true, func(i int) int { return i / 2 }) }
	ops := []string{"add", "sub", "mul", "div", "dot", "copy_lhs"}
	forms := [][2][]int{{{32}, {32}}, {{40}, {1}}, {{1}, {32}}, {{2, 16}, {2, 1}}, {{2, 16}, {16}}}

	for key := range abi.Keys(len(ops), dtype.F32, dtype.I32) {
		for i, rows := range forms {
			op, count := ops[key.Op], 2
			if op == "copy_lhs" {
				count = 1
			}
			isRepeat := key.Pass != abi.Forward || key.NDim != abi.NoBroadcast || count == 1 && key.RHS != key.LHS
			if isRepeat || op == "dot" && i%4 != 0 {
				continue
			}
			which := rng.IntN(len(graphs))
			g := graphs[which]
			data := dtype.Floats[rng.IntN(len(dtype.Floats))]
			var operands []Operand
			for side, target := range []abi.Target{key.LHS, key.RHS}[:count] {
				dims := append([]int{g.Count(target)}, rows[side]...)
				o := Operand{Array: random(t, uint64(4+side), data, dims...), Target: target}
				if rarely() {
					o.Mapping = halving(dims[0])
				}
				if len(dims) == 2 && rarely() {
					o.Array = o.Array.View(0, dims, []int{1, dims[0]})
				}
				operands = append(operands, o)
			}
			options := Options{Threads: 2, Keep: rarely(), Caches: ample}
			if key.Reducer != abi.None && rarely() {
				options.OutputMapping, options.OutputRows = halving(nodes), nodes
			}
			want := resultsWith(t, g, op, key.Reducer, operands, options, strategies{})
			for _, options.Caches = range smallCaches {
				if !bytes.Equal(resultsWith(t, g, op, key.Reducer, operands, options, taken), want) {
					t.Errorf("%v %v of %v %s %v, rows %v: the caches %+v change the result",
						data, key.Reducer, key.LHS, op, key.RHS, rows, options.Caches)
				}
			}
			if !bytes.Equal(resultsWith(t, scheduled[which], op, key.Reducer, operands, options, taken), want) {
				t.Errorf("%v %v of %v %s %v, rows %v: a schedule changes the result",
					data, key.Reducer, key.LHS, op, key.RHS, rows)
			}
		}
	}
	checkTaken(t, taken, fmt.Sprint("blocks of fold ", abi.FoldSum), "slabs of 64", "pregathered", "scheduled")
}

// shuffled gives a graph a random schedule, which leaves out its last node.
func shuffled(g *topology.Graph) *topology.Graph {
	order := rand.New(rand.NewPCG(5, 5)).Perm(nodes - 1)
	g.SetSchedule(index.Build(len(order), g.Wide(), func(i int) int { return order[i] }))
	return g
}

func TestAScheduleKeepsTheBitsOfAttention(t *testing.T) {
	t.Parallel()
	for _, isDot := range []bool{false, true} {
		var results [2][]byte
		taken := strategies{}
		for i, g := range []*topology.Graph{denseGraph(false), shuffled(denseGraph(false))} {
			value := random(t, 1, dtype.F32, nodes, 2, 16)
			depth := map[bool]int{false: 1, true: 8}[isDot]
			score := Score{Dot: isDot}
			score.Src = random(t, 2, dtype.F32, nodes, 2, depth)
			score.Dst = random(t, 3, dtype.F32, nodes, 2, depth)
			caches := abi.Caches{Second: nodes, Last: 1 << 30}
			plan, err := NewAttention(g, score, value, Options{Threads: 2, Dropout: 0.25, Caches: caches})
			if err != nil {
				t.Fatal(err)
			}
			results[i] = runAllPasses(t, plan, []*strided.Array{score.Src, score.Dst, value}, taken)
		}
		checkTaken(t, taken, "scheduled")
		if !bytes.Equal(results[0], results[1]) {
			t.Errorf("with dot products %v, a schedule changes the result", isDot)
		}
	}
}

func TestTheAutotunerTakesEachStrategyWithTheSameBitsAndNoAllocation(t *testing.T) {
	const manyNodes, fewEdges = 5000, 25_000
	rng := rand.New(rand.NewPCG(6, 6))
	src := index.Build(fewEdges, false, func(int) int { return rng.IntN(manyNodes) })
	// Node 0 is a hub.
	dst := index.Build(fewEdges, false, func(edge int) int { return min(edge%5, 1) * rng.IntN(manyNodes) })
	sparse := topology.New(manyNodes, manyNodes, src, dst, false)
	dense := denseGraph(false)
	small := abi.Caches{Second: nodes * 50, Last: nodes * 400}

	cpu, _ := runtime.CPU()
	taken := strategies{}
	for _, c := range []struct {
		graph  *topology.Graph
		width  int
		caches abi.Caches
	}{
		{dense, 64, small}, {dense, 72, small}, {dense, 77, small},
		{sparse, 17, small}, {dense.Reverse(), 256, small}, {sparse, 16, ample},
	} {
		operands := []Operand{
			{Array: random(t, 4, dtype.F32, c.graph.Count(abi.Src), c.width)},
			{Array: random(t, 5, dtype.F32, c.graph.Count(abi.Edge)), Target: abi.Edge},
		}
		plan, err := NewReduce(c.graph, &generated.Mul, abi.Mean, operands, Options{Threads: 1, Caches: c.caches})
		if err != nil {
			t.Fatal(err)
		}
		out := random(t, 1, dtype.F32, c.graph.Count(abi.Dst), c.width)
		run := func() {
			clear(out.Bytes())
			if err := plan.Forward(t.Context(), out, nil); err != nil {
				t.Fatal(err)
			}
		}
		run()
		want := slices.Clone(out.Bytes())
		runs := 1
		for ; strings.Contains(plan.String(), "autotuning") && runs < 25; runs++ {
			note(plan, taken)
			allocations := allocationsOf(run)
			if !bytes.Equal(out.Bytes(), want) || allocations > 0 && !race.Enabled {
				t.Fatalf("width %d, run %d: the bits differ, or it allocates %d times:\n%s",
					c.width, runs, allocations, plan)
			}
		}
		// At width 17, the only other candidate needs vector code.
		hasCandidates := c.width != 17 || cpu.ISA != abi.Generic
		if runs < 3 && hasCandidates || runs == 25 {
			t.Errorf("at width %d, autotuning took %d runs", c.width, runs)
		}
	}
	checkTaken(t, taken, "slabs of 128", "slabs of 256", "blocks of a mean",
		"with another memory policy", "scheduled")
	if cpu.ISA.Runs(abi.AVX2) {
		checkTaken(t, taken, "streamed")
	}
}

// allocationsOf counts those of the first call too, unlike testing.AllocsPerRun.
func allocationsOf(f func()) uint64 {
	defer goruntime.GOMAXPROCS(goruntime.GOMAXPROCS(1))
	var before, after goruntime.MemStats
	goruntime.ReadMemStats(&before)
	f()
	goruntime.ReadMemStats(&after)
	return after.Mallocs - before.Mallocs
}

func TestDenseGraphsScatterTheGradientsOfAMaximum(t *testing.T) {
	t.Parallel()
	sparse := index.Build(nodes, false, func(edge int) int { return edge })
	for g, want := range map[*topology.Graph]bool{
		denseGraph(false): true, topology.New(nodes, nodes, sparse, sparse, false): false,
	} {
		taken := strategies{}
		results(t, g, "copy_lhs", abi.Max, []Operand{{Array: random(t, 4, dtype.F32, nodes, 64)}}, ample, taken)
		if taken["scattered"] != want {
			t.Errorf("with %d edges, scattered is %v", g.Count(abi.Edge), !want)
		}
	}
}
