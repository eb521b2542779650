package operation_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/edgewise/edgewise/internal/compute/engine"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/core/topology"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/lower"
	"github.com/edgewise/edgewise/internal/tensor/operation"
	"github.com/edgewise/edgewise/internal/tensor/passes"
	"github.com/edgewise/edgewise/internal/testutil/expect"
)

const nodes, width = 12, 19

// problem is a reduction of w[e] - x[u], whose messages often tie. The last node gets no edge.
type problem struct {
	src, dst   []int32
	x, w, seed []float64
}

func newProblem(edges int) problem {
	random := rand.New(rand.NewPCG(uint64(edges), 0))
	numbers := func(count int) (all []float64) {
		for range count {
			all = append(all, float64(random.IntN(5))/2)
		}
		return all
	}
	p := problem{x: numbers(nodes * width), w: numbers(edges * width), seed: numbers(nodes * width)}
	for range edges {
		p.src = append(p.src, random.Int32N(nodes))
		p.dst = append(p.dst, random.Int32N(nodes-1))
	}
	return p
}

// plain returns the result and the gradients of x and w.
func (p problem) plain(reducer abi.Reducer) [3][]float64 {
	out := make([]float64, len(p.x))
	gradX := make([]float64, len(p.x))
	gradW := make([]float64, len(p.w))
	for i := range out {
		var edges []int
		var messages []float64
		for e, v := range p.dst {
			if int(v) == i/width {
				edges = append(edges, e)
				messages = append(messages, p.w[e*width+i%width]-p.x[int(p.src[e])*width+i%width])
			}
		}
		for k, e := range edges {
			var slope float64
			out[i], slope = reduce(reducer, messages, k)
			gradW[e*width+i%width] = slope * p.seed[i]
			gradX[int(p.src[e])*width+i%width] -= slope * p.seed[i]
		}
	}
	return [...][]float64{out, gradX, gradW}
}

// reduce returns a group's result, and its slope in message k.
func reduce(reducer abi.Reducer, messages []float64, k int) (result, slope float64) {
	switch reducer {
	case abi.Mean:
		for _, m := range messages {
			result += m
		}
		return result / float64(len(messages)), 1 / float64(len(messages))
	case abi.Prod:
		slope = 1
		for _, m := range slices.Concat(messages[:k], messages[k+1:]) {
			slope *= m
		}
		return slope * messages[k], slope
	case abi.Max:
		result = slices.Max(messages)
	default:
		result = slices.Min(messages)
	}
	return result, abi.Select(slices.Index(messages, result) == k, 1.0, 0)
}

const graphInput = 2

func compile(reducer abi.Reducer) *lower.Compiled {
	b := tensor.NewBuilder()
	n, e := b.Symbol("N"), b.Symbol("E")
	ends := b.Input("graph", tensor.TypesOf(dtype.I64), tensor.Fixed(2), e)
	floats := func(name string, rows tensor.Size) *tensor.Node {
		return b.Input(name, tensor.TypesOf(dtype.F64), rows, tensor.Fixed(width))
	}
	x, w, seed := floats("x", n), floats("w", e), floats("seed", n)

	r := operation.Reduction{Reducer: reducer}
	r.Formula = expr.Sub(tensor.Arg(1), tensor.Arg(0))
	r.Operands = []*tensor.Node{x.Take(tensor.Index{Entries: ends.Select(0, nil)}), w}
	r.Groups = operation.Groups{Index: tensor.Index{Entries: ends.Select(0, tensor.One)}, Rows: n}
	outputs := []*tensor.Node{operation.Reduce(r).Result}
	outputs = append(outputs, tensor.Gradient(outputs, []*tensor.Node{seed}, []*tensor.Node{x, w})...)
	return expect.Must(passes.Compile(b, outputs, passes.Options{}))
}

func (p problem) set(r *flow.Runner, g *topology.Graph) {
	r.SetGraph(graphInput, g)
	for i, values := range [][]float64{p.x, p.w, p.seed} {
		r.SetFloats(graphInput+1+i, unsafe.Pointer(&values[0]), []int{len(values) / width, width})
	}
}

func TestReductionsAndTheirGradientsFollowEachGraph(t *testing.T) {
	isNear := func(a, b float64) bool { return math.Abs(a-b) <= 1e-12*max(1, math.Abs(b)) }
	for _, reducer := range []abi.Reducer{abi.Mean, abi.Max, abi.Min, abi.Prod} {
		compiled := compile(reducer)
		tuning := expect.Must(engine.NewRunner(compiled.Program))
		rebinding := expect.Must(engine.NewRebindingRunner(compiled.Program, func(int) error { return nil }))
		// The second graph is dense enough for the winners to be scattered.
		for _, edges := range []int{30, 500, 70} {
			p := newProblem(edges)
			g := topology.New(nodes, nodes, index.Wrap(p.src), index.Wrap(p.dst), false)
			for i, r := range []*flow.Runner{tuning, rebinding} {
				t.Run(fmt.Sprint(reducer, " ", edges, " ", i), func(t *testing.T) {
					p.set(r, g)
					expect.NoError(t, r.Run(t.Context(), 2))
					for output, want := range p.plain(reducer) {
						if got := flow.AppendOutput[float64](nil, r, output); !slices.EqualFunc(got, want, isNear) {
							t.Errorf("output %d starts with %v, want %v", output, got[:width], want[:width])
						}
					}
				})
			}
		}
	}
}

func TestTheSourcesGradientOfAMaximumIsAScatter(t *testing.T) {
	scatters := func(s flow.Step) bool { return s.Sweep != nil && s.Sweep.Stages[0].Op == program.Scatter }
	if compiled := compile(abi.Max); !slices.ContainsFunc(compiled.Steps, scatters) {
		t.Errorf("no step scatters in\n%s", compiled.Describe())
	}
}

func TestWinnersOnAlternatingGraphsAllocateNothing(t *testing.T) {
	r := expect.Must(engine.NewRebindingRunner(compile(abi.Max).Program, func(int) error { return nil }))
	problems := []problem{newProblem(90), newProblem(40)}
	var graphs []*topology.Graph
	for _, p := range problems {
		graphs = append(graphs, topology.New(nodes, nodes, index.Wrap(p.src), index.Wrap(p.dst), false))
	}
	allocations := testing.AllocsPerRun(3, func() {
		for i, p := range problems {
			p.set(r, graphs[i])
			expect.NoError(t, r.Run(t.Context(), 1))
		}
	})
	if allocations > 0 {
		t.Errorf("two runs allocate %v times", allocations)
	}
}
