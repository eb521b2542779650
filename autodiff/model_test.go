package autodiff_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/testutil/race"
	"github.com/edgewise/edgewise/internal/workload/synthetic"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/shape"
)

// model is the one in testdata/make_model.py. It takes a graph, features, edge weights and a target.
func model(weights []array) autodiff.Func {
	return func(s scope) value {
		g, x, edgeWeight, target := s.Graph(0), s.Arg(1), s.Arg(2), s.Arg(3)
		w1, b1, w2, toSrc, toDst := s.Param(weights[0]), s.Param(weights[1]), s.Param(weights[2]), s.Param(weights[3]), s.Param(weights[4])

		messages := autodiff.Mul(autodiff.Src(x.MatMul(w1.Permute())), autodiff.Edge(edgeWeight))
		hidden := autodiff.Reduce(g, edgewise.Sum, messages).Add(b1).ELU(1)
		heads := hidden.MatMul(w2.Permute()).Reshape(-1, 2, 3)
		score := autodiff.Additive(heads.Mul(toSrc).Sum(-1), heads.Mul(toDst).Sum(-1), 0.2)
		miss := autodiff.Attend(g, score, heads).Mean(1).Sub(target)
		return miss.Mul(miss).Reshape(-1).Mean(0)
	}
}

func TestModelMatchesPyTorch(t *testing.T) {
	var want struct {
		Src, Dst []int
		Loss     float64
		Inputs   []struct {
			Shape      []int
			Data, Grad []float64
		}
	}
	check(t, json.Unmarshal(must(os.ReadFile("testdata/model.json")), &want))
	for data, tolerance := range map[ndarray.DType]float64{ndarray.F64: 1e-13, ndarray.F32: 1e-5} {
		var in []array
		for _, input := range want.Inputs {
			in = append(in, must(must(ndarray.From(input.Data, input.Shape...)).Convert(data)))
		}
		args := []autodiff.Arg{autodiff.GraphArg(must(graph.New(7, want.Src, want.Dst))), autodiff.ArrayArg(in[0]), autodiff.ArrayArg(in[1]), autodiff.ArrayArg(in[7])}
		s := newSession(t, model(in[2:7]), autodiff.Reverse, args)
		expectNear(t, "loss", floats(must(s.Gradient(t.Context(), args...))), []float64{want.Loss}, tolerance)
		for i, grad := range []array{s.Shadow(1), s.Shadow(2), s.Grad(in[2]), s.Grad(in[3]), s.Grad(in[4]), s.Grad(in[5]), s.Grad(in[6]), s.Shadow(3)} {
			expectNear(t, fmt.Sprint("gradient ", i, " in ", data), floats(grad), want.Inputs[i].Grad, tolerance)
		}
	}
}

func modelWeights() []array {
	return []array{random(1, 5, 4), random(2, 5), random(3, 6, 5), random(4, 2, 3), random(5, 2, 3)}
}

func batch(nodes, edges int) []autodiff.Arg {
	return []autodiff.Arg{autodiff.GraphArg(must(synthetic.Spec{Nodes: nodes, Edges: edges}.Graph())),
		autodiff.ArrayArg(random(6, nodes, 4)), autodiff.ArrayArg(random(7, edges, 1)), autodiff.ArrayArg(random(8, nodes, 3))}
}

func TestGoroutinesRunBatchesOfAnySizeWithinBounds(t *testing.T) {
	weights, n, e := modelWeights(), shape.Dim{Min: 1, Max: 300}, shape.UpTo(2000)
	bounded := must(autodiff.Prepare(model(weights), autodiff.Reverse, []autodiff.Arg{autodiff.BoundedGraph(n, n, e),
		autodiff.BoundedArray(ndarray.F64, n, shape.Fixed(4)), autodiff.BoundedArray(ndarray.F64, e, shape.Fixed(1)), autodiff.BoundedArray(ndarray.F64, n, shape.Fixed(3))}))
	sampled := must(autodiff.Prepare(model(weights), autodiff.Reverse, batch(1, 0), autodiff.Sample(batch(300, 2000)...)))
	var wg sync.WaitGroup
	for i := range 8 {
		wg.Go(func() {
			s := []*autodiff.Program{bounded, sampled}[i%2].NewSession()
			for _, size := range [][2]int{{20 + i, 50}, {1, 1}, {300, 2000}, {5, 0}, {20 + i, 50}} {
				args := batch(size[0], size[1])
				exact := must(autodiff.Prepare(model(weights), autodiff.Reverse, args)).NewSession()
				got, want := floats(must(s.Gradient(t.Context(), args...))), floats(must(exact.Gradient(t.Context(), args...)))
				if !slices.Equal(got, want) || !slices.Equal(floats(s.Grad(weights[0])), floats(exact.Grad(weights[0]))) {
					t.Errorf("a batch of %v gives another loss or gradient than its own program", size)
				}
			}
		})
	}
	wg.Wait()
}

func TestSteadyRunsAllocateNothing(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	weights, args, ctx := modelWeights(), batch(20_000, 60_000), t.Context()
	other := slices.Clone(args)
	other[1] = autodiff.ArrayArg(random(9, 20_000, 4))
	loss := must(ndarray.Zeros(ndarray.F64))
	for mode, derive := range map[autodiff.Mode]func(*autodiff.Session) error{
		autodiff.Reverse: func(s *autodiff.Session) error { return s.Pullback(ctx) },
		autodiff.Forward: func(s *autodiff.Session) error { return s.Pushforward(ctx, loss) },
	} {
		s := newSession(t, model(weights), mode, args)
		s.SetThreads(2)
		// The runtime allocates now and then itself. A session that did would do so every time.
		fewest := uint64(math.MaxUint64)
		for round := 0; round < 10 && fewest > 0; round++ {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			must(s.Run(ctx, args...))
			must(s.Run(ctx, other...))
			err := derive(s)
			runtime.ReadMemStats(&after)
			check(t, err)
			fewest = min(fewest, after.Mallocs-before.Mallocs)
		}
		if fewest > 0 {
			t.Errorf("%v: at least %d allocations in each run", mode, fewest)
		}
	}
}

// randomProgram combines earlier values, all with a row for each node, so that many are used twice or through views.
func randomProgram(seed uint64) autodiff.Func {
	return func(s scope) value {
		rng, g := rand.New(rand.NewPCG(seed, 0)), s.Graph(2)
		pool := []value{s.Arg(0), s.Arg(1)}
		pick := func() value { return pool[max(0, len(pool)-1-int(2*rng.ExpFloat64()))] }
		for range 3 + rng.IntN(20) {
			a, b := pick(), pick()
			pool = append(pool, []value{
				a.Add(b), a.Mul(b).Tanh(), a.Sub(b.Permute()), a.Maximum(b), a.ReLU(), a.ELU(1), a.Sigmoid(), a.Permute(), a.MatMul(b).Tanh(),
				a.Add(a.Slice(0, 1, 2)), a.Mean(1).ExpandDims(1).Mul(b), a.Reshape(-1).Tanh().Reshape(nodes, -1), a.Max(0).Sub(b),
				autodiff.ScaledAdd(autodiff.Scalar(0.5), a, autodiff.Scalar(-1), b), autodiff.ScaledAdd(a.Index(0, 0).Index(0, 0), a, autodiff.Scalar(1), b),
				autodiff.Concat(1, a, b).Slice(1, 2, 2+nodes), autodiff.Reduce(g, edgewise.Mean, autodiff.Src(a)),
				autodiff.Reduce(g, edgewise.Max, autodiff.Mul(autodiff.Src(a), autodiff.Dst(b))),
				autodiff.Reduce(g, edgewise.Sum, autodiff.Edge(autodiff.Softmax(g, autodiff.Apply(g, autodiff.Sub(autodiff.Src(a), autodiff.Dst(b)))))).Mul(a),
			}[rng.IntN(19)])
		}
		return pool[len(pool)-1].Add(pick())
	}
}

func TestInPlacePlanningChangesNoBits(t *testing.T) {
	if race.Enabled {
		t.Skip("its arrays are too small for a second goroutine")
	}
	saved := 0
	for seed := range uint64(200) {
		for mode := autodiff.Primal; mode <= autodiff.HessianVector; mode++ {
			var results [2][]float64
			for i, options := range [][]autodiff.Option{nil, {autodiff.WithoutInPlace()}} {
				x, shadows := []array{random(1, nodes, nodes), random(2, nodes, nodes)}, []array{random(3, nodes, nodes), random(4, nodes, nodes)}
				program := must(autodiff.Prepare(randomProgram(seed), mode, argsOf(x, shadows), options...))
				s, derived := program.NewSession(), []array{zerosLike(x[0])}
				y := must(s.Run(t.Context(), argsOf(x, shadows)...))
				for range 2 { // The second time finds what the first has overwritten.
					switch mode {
					case autodiff.Forward:
						check(t, s.Pushforward(t.Context(), derived...))
					case autodiff.Reverse:
						check(t, s.Pullback(t.Context()))
					case autodiff.HessianVector:
						derived = must(s.HessianVector(t.Context()))[:2]
					case autodiff.Primal:
					}
				}
				results[i] = joined(slices.Concat([]array{y}, x, shadows, derived))
				buffers, _ := program.Memory()
				saved += buffers * (2*i - 1)
			}
			if !slices.EqualFunc(results[0], results[1], func(a, b float64) bool { return math.Float64bits(a) == math.Float64bits(b) }) {
				t.Fatalf("program %d in mode %v:\n%v\n%v", seed, mode, results[0], results[1])
			}
		}
	}
	if saved < 1000 {
		t.Errorf("planning saved only %d buffers", saved)
	}
}

func appnp(steps int) autodiff.Func {
	return func(s scope) value {
		start, weights, g := s.Arg(0), s.Arg(1), s.Graph(2)
		h := start
		for range steps {
			spread := autodiff.Reduce(g, edgewise.Sum, autodiff.Mul(autodiff.Src(h), autodiff.Edge(weights)))
			h = autodiff.ScaledAdd(autodiff.Scalar(0.9), spread, autodiff.Scalar(0.1), start)
		}
		return h
	}
}

func TestBuffersDoNotGrowWithSteps(t *testing.T) {
	args := argsOf([]array{random(1, nodes, 64), random(2, edges)}, nil)
	args[1] = args[1].Constant()
	memory := func(steps int, mode autodiff.Mode) (buffers, bytes int) {
		return must(autodiff.Prepare(appnp(steps), mode, args)).Memory()
	}
	two, twoBytes := memory(2, autodiff.Primal)
	if ten, tenBytes := memory(10, autodiff.Primal); ten > two || tenBytes > twoBytes {
		t.Errorf("ten steps take %d buffers of %d bytes, and two take %d of %d", ten, tenBytes, two, twoBytes)
	}
	// The gradient keeps each step's two scales, and none of its features.
	_, four := memory(4, autodiff.Reverse)
	if _, ten := memory(10, autodiff.Reverse); ten > four+6*2*8 {
		t.Errorf("the gradient of ten steps takes %d bytes, and that of four %d", ten, four)
	}
}

func BenchmarkAPPNP(b *testing.B) {
	spec := synthetic.Citation
	args := []autodiff.Arg{autodiff.ArrayArg(must(synthetic.Features(ndarray.F32, 1, spec.Nodes, 64))),
		autodiff.ArrayArg(must(ndarray.Full(ndarray.F32, 0.05, spec.Edges))), autodiff.GraphArg(must(spec.Graph()))}
	for _, steps := range []int{2, 10} {
		b.Run(fmt.Sprint("steps=", steps), func(b *testing.B) {
			program := must(autodiff.Prepare(appnp(steps), autodiff.Primal, args))
			s := program.NewSession()
			must(s.Run(b.Context(), args...))
			b.ReportAllocs()
			for b.Loop() {
				must(s.Run(b.Context(), args...))
			}
			buffers, bytes := program.Memory()
			b.ReportMetric(float64(buffers), "buffers")
			b.ReportMetric(float64(bytes)/1e6, "peak-MB")
		})
	}
}

// BenchmarkStep runs steps so small that their whole time bounds the overhead.
func BenchmarkStep(b *testing.B) {
	const steps = 100
	for name, step := range map[string]func(g autodiff.Graph, h, x value) value{
		"Add":    func(_ autodiff.Graph, h, x value) value { return h.Add(x) },
		"MatMul": func(_ autodiff.Graph, h, x value) value { return h.MatMul(x) },
		"Reduce": func(g autodiff.Graph, h, _ value) value { return autodiff.Reduce(g, edgewise.Max, autodiff.Src(h)) },
	} {
		b.Run("op="+name, func(b *testing.B) {
			args := argsOf([]array{must(ndarray.Full(ndarray.F64, 0.25, nodes, nodes))}, nil)
			s := newSession(b, func(s scope) value {
				h := s.Arg(0)
				for range steps {
					h = step(s.Graph(1), h, s.Arg(0))
				}
				return h
			}, autodiff.Primal, args)
			for b.Loop() {
				must(s.Run(b.Context(), args...))
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*steps), "ns/step")
		})
	}
}
