package tests

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/runtime"
	"github.com/edgewise/edgewise/tests/conformance"
	"github.com/edgewise/edgewise/tests/reference"
)

func TestWinners(t *testing.T) {
	onBothPaths(t, func(t *testing.T) {
		rng := conformance.Seeded(15)
		for _, g := range []reference.Graph{conformance.RandomGraph(rng, 5, 6, 20), conformance.HubGraph(10_000)} {
			for i, data := range conformance.FloatTypes {
				r := conformance.NewReduce(rng, g, "u", "mul", "e", []string{"max", "min"}[i%2], []int{11}, []int{11})
				if i >= 2 {
					r.OutputMapping, r.OutputRows = make([]int, g.NumDst), 4
					for v := range r.OutputMapping {
						r.OutputMapping[v] = v%4 - 1
					}
				}
				winners := must(must(ndarray.Zeros(ndarray.I64, 11, r.OutputShape()[0])).Permute())
				p := reduceProblem(r).prepare(data, edgewise.Winners(winners))
				check(t, p.Forward(t.Context(), p.out))
				want := r.Run(nil)
				expect(t, "output", p.out, want.Out)
				expectSameBits(t, "winners", conformance.Values(winners), want.Winners.Data)
			}
		}
	})
}

func TestWeightsAndMasks(t *testing.T) {
	onBothPaths(t, func(t *testing.T) {
		rng := conformance.Seeded(16)
		g := conformance.RandomGraph(rng, 5, 6, 20)
		for i, data := range conformance.FloatTypes {
			a := conformance.NewAttention(rng, g, 3, 4, i%2*5, true)
			a.Slope = float64(i/2) / 4
			for edge, v := range g.Dst {
				if v == 2 || edge%5 == 0 {
					a.Operands[3].Data[3*edge] = -inf
				}
			}
			weights := conformance.Dirty(data, []int{20, 3})
			attentionProblem(a).verify(t, rng, setting{dtype: data, options: []edgewise.Option{edgewise.Weights(weights)}})
			_, want, _ := a.Run(nil)
			expect(t, "weights", weights, want)
		}
	})
}

// dropoutMask reads the mask off a graph where each edge has a destination of its own.
func dropoutMask(edges, heads int, rate float64, seed uint64) floats {
	own := make([]int, edges)
	for i := range own {
		own[i] = edges - 1 - i
	}
	zeros := func(rows int) *ndarray.Array { return must(ndarray.Zeros(ndarray.F64, rows, heads)) }
	ones := must(ndarray.From(slices.Repeat(floats{1}, heads), 1, heads, 1))
	out := conformance.Values(must(edgewise.Attend(must(graph.NewBipartite(1, edges, make([]int, edges), own)),
		edgewise.Additive(zeros(1), zeros(edges), 0.2), ones, edgewise.Dropout(rate, seed))))
	rows := slices.Collect(slices.Chunk(out, heads))
	slices.Reverse(rows)
	return slices.Concat(rows...)
}

func TestDropoutKeepsItsShare(t *testing.T) {
	const edges, heads = 40_000, 3
	for _, rate := range []float64{0, 0.25, 0.6, 1} {
		mask, other := dropoutMask(edges, heads, rate, 1), dropoutMask(edges, heads, rate, 2)
		var dropped, withNext, withOther float64
		for i, factor := range mask {
			if factor != 0 && factor != 1/(1-rate) {
				t.Fatalf("rate %v scales a weight by %v", rate, factor)
			}
			if factor == 0 {
				dropped++
				withNext += 1 - math.Min(mask[(i+1)%len(mask)], 1)
				withOther += 1 - math.Min(other[i], 1)
			}
		}
		// 0.006 is four standard deviations.
		for name, excess := range map[string]float64{
			"weights":                dropped/(edges*heads) - rate,
			"pairs of neighbours":    withNext/(edges*heads) - rate*rate,
			"pairs across two seeds": withOther/(edges*heads) - rate*rate,
		} {
			if math.Abs(excess) > 0.006 {
				t.Errorf("rate %v: the share of dropped %s is off by %v", rate, name, excess)
			}
		}
	}
}

func TestDropoutGradients(t *testing.T) {
	onBothPaths(t, func(t *testing.T) {
		rng := conformance.Seeded(17)
		for i, data := range conformance.FloatTypes {
			a := conformance.NewAttention(rng, conformance.RandomGraph(rng, 5, 6, 30), 3, 4, i%2*5, true)
			a.Mask = dropoutMask(30, 3, 0.5, 9)
			p := attentionProblem(a)
			r := p.prepare(data, edgewise.Dropout(0.5, 1))
			r.SetSeed(9)
			check(t, r.Forward(t.Context(), r.out))
			r.SetSeed(10) // Backward must still use the mask of Forward.
			check(t, r.Backward(t.Context(), r.gradOut, r.grads...))
			for j, want := range p.Solve(conformance.Values(r.gradOut)) {
				expect(t, p.Name, append([]*ndarray.Array{r.out}, r.grads...)[j], want)
			}
		}
	})
}

func TestEachGradientAlone(t *testing.T) {
	rng := conformance.Seeded(18)
	g := conformance.RandomGraph(rng, 5, 6, 30)
	for _, p := range append(sampler(rng, g, 5), attentionProblem(conformance.NewAttention(rng, g, 2, 3, 4, true))) {
		for i := range p.Operands {
			r := p.prepare(ndarray.F64)
			alone := make([]*ndarray.Array, len(r.grads))
			alone[i] = r.grads[i]
			check(t, r.Backward(t.Context(), r.gradOut, alone...))
			expect(t, p.Name, r.grads[i], p.Solve(conformance.Values(r.gradOut))[1+i])
		}
	}
}

func TestForwardTakesNewOperands(t *testing.T) {
	g := conformance.RandomGraph(conformance.Seeded(19), 5, 6, 30)
	later := sampler(conformance.Seeded(20), g, 5)
	for i, p := range sampler(conformance.Seeded(21), g, 5) {
		for _, options := range [][]edgewise.Option{nil, {edgewise.ForTraining()}} {
			r := p.prepare(ndarray.F64, options...)
			check(t, r.Forward(t.Context(), r.out))
			check(t, r.Backward(t.Context(), r.gradOut, r.grads...))
			var operands []*ndarray.Array
			for _, x := range later[i].Operands {
				operands = append(operands, conformance.SetValues(layouts["transposed"](ndarray.F64, x.Shape), x.Data))
			}
			check(t, r.Forward(t.Context(), r.out, operands...))
			check(t, r.Backward(t.Context(), r.gradOut, r.grads...))
			for j, got := range append([]*ndarray.Array{r.out}, r.grads...) {
				expect(t, p.Name, got, later[i].Solve(conformance.Values(r.gradOut))[j])
			}
		}
	}
}

func TestOneArrayGathersBothGradients(t *testing.T) {
	x, grad := must(ndarray.From(floats{2, 3})), must(ndarray.From(floats{10, 20}))
	plan := must(edgewise.PlanApply(must(graph.New(2, []int{0, 1}, []int{1, 1})), edgewise.Mul(edgewise.Src(x), edgewise.Dst(x))))
	check(t, plan.BackwardAdd(t.Context(), must(ndarray.From(floats{1, 1})), grad, grad))
	expectSameBits(t, "gradient", conformance.Values(grad), floats{13, 28})
}

func TestOutputBesideItsInput(t *testing.T) {
	both := must(ndarray.From(floats{1, 2, 0, 0, 3, 4, 0, 0}, 2, 4))
	x, out := must(both.Slice(1, 0, 2)), must(both.Slice(1, 2, 4))
	if got := must(edgewise.Reduce(must(graph.New(2, []int{0, 1}, []int{1, 0})), edgewise.Sum, edgewise.Src(x), edgewise.Into(out))); got != out {
		t.Error("Reduce did not return the array given to Into")
	}
	expectSameBits(t, "matrix", conformance.Values(both), floats{1, 2, 3, 4, 3, 4, 1, 2})
}

func TestPlanNamesItsKernel(t *testing.T) {
	onBothPaths(t, func(t *testing.T) {
		rng := conformance.Seeded(22)
		suffix := [...]string{abi.AVX2: "_avx2", abi.AVX512: "_avx512", abi.NEON: "_neon"}[must(runtime.CPU()).ISA]
		p := reduceProblem(conformance.NewReduce(rng, conformance.RandomGraph(rng, 4, 4, 9), "u", "copy_lhs", "", "max",
			[]int{16}, nil))
		if got, want := p.prepare(ndarray.BF16).Kernel(), "max_copy_lhs_vv_bf16_int32"+suffix; got != want {
			t.Errorf("kernel is %s, want %s", got, want)
		}
		if got := p.prepare(ndarray.F32, edgewise.ForTraining()).Kernel(); !strings.HasPrefix(got, "argmax") {
			t.Errorf("kernel for training is %s, want one that saves winners", got)
		}
	})
}
