package tests

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/internal/testutil/race"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/tests/reference"
)

// hubGraph has one node with the given number of edges in, and another with as many out.
func hubGraph(hubEdges int) reference.Graph {
	const nodes = 300
	rng := seeded(7)
	g := randomGraph(rng, nodes, nodes, hubEdges+hubEdges/8)
	for edge := range g.Src {
		if edge%9 != 0 {
			g.Dst[edge] = 17
		}
		if edge%9 != 1 {
			g.Src[edge] = 4
		}
	}
	return g
}

func sameBitsAtAnyThreadCount(t *testing.T, problems []problem) {
	rng, g := seeded(8), toGraph(problems[0].graph, false)
	for _, p := range problems {
		// Thirds make every sum depend on its order.
		for _, x := range p.operands {
			for i := range x.Data {
				x.Data[i] /= 3
			}
		}
		gradOut := eighths(rng, p.outShape...)
		var want []*ndarray.Array
		for _, threads := range []int{1, 2, 3, 8} {
			s := setting{dtype: ndarray.F32, options: []edgewise.Option{edgewise.Threads(threads)}}
			got := p.runOn(t, g, s, gradOut)
			if want == nil {
				want = got
			}
			for i := range got {
				if !slices.Equal(bitsOf(got[i]), bitsOf(want[i])) {
					t.Fatalf("%s, result %d: %d threads give other bits than one", p.name, i, threads)
				}
			}
		}
	}
}

func TestSameBitsAtAnyThreadCount(t *testing.T) {
	onBothPaths(t, func(t *testing.T) {
		rng := seeded(9)
		sameBitsAtAnyThreadCount(t, sampler(rng, randomGraph(rng, 2000, 3000, 30_000), 9))
	})
}

func TestSameBitsOnAMillionEdgeHub(t *testing.T) {
	if race.Enabled {
		t.Skip("it would take a minute, and the smaller hubs reach the same code")
	}
	g := hubGraph(1_000_000)
	onBothPaths(t, func(t *testing.T) {
		rng := seeded(10)
		cancelling := newReduce(rng, g, "e", "copy_lhs", "", "sum", nil, nil)
		for i := range cancelling.LHS.Data {
			cancelling.LHS.Data[i] = []float64{1e8, 1, -1e8}[i%3]
		}
		sameBitsAtAnyThreadCount(t, []problem{
			reduceProblem(cancelling),
			reduceProblem(newReduce(rng, g, "u", "mul", "e", "mean", []int{2}, nil)),
			reduceProblem(newReduce(rng, g, "u", "add", "e", "max", []int{2}, nil)),
			softmaxProblem(g, eighths(rng, len(g.Src))),
			attentionProblem(newAttention(rng, g, 1, 2, 0, false)),
		})
	})
}

func TestHubsMatchTheReference(t *testing.T) {
	onBothPaths(t, func(t *testing.T) {
		rng := seeded(11)
		for i, g := range []reference.Graph{hubGraph(10_000), sortedByDst(hubGraph(10_000))} {
			// Factors of ±1 keep the product finite. Columns 0 to 2 get that many zeros, in different pieces.
			product := newReduce(rng, g, "e", "copy_lhs", "", "prod", []int{3}, nil)
			for i, x := range product.LHS.Data {
				product.LHS.Data[i] = math.Copysign(1, x)
			}
			product.LHS.Data[3*6001+1], product.LHS.Data[3*2000+2], product.LHS.Data[3*9001+2] = 0, 0, 0
			// The winners lie in later pieces, and have ties and a NaN after them.
			late := newReduce(rng, g, "e", "copy_lhs", "", "max", []int{2}, nil)
			late.LHS.Data[2*6001], late.LHS.Data[2*9001], late.LHS.Data[2*9001+1] = 8, 8, nan
			// The first pieces are fully masked.
			masked := eighths(rng, len(g.Src), 2)
			for edge := range 9000 {
				masked.Data[2*edge] = -inf
			}
			for _, p := range append(sampler(rng, g, 5), reduceProblem(newReduce(rng, g, "u", "mul", "v", "min", []int{70}, nil)), reduceProblem(product), reduceProblem(late), softmaxProblem(g, masked)) {
				for j, data := range floatTypes {
					p.verifyLongSums(t, rng, setting{dtype: data, wide: i == 1, accumulate: j%2 == 1})
				}
			}
		}
	})
}

func TestGoroutinesShareAGraph(t *testing.T) {
	rng := seeded(12)
	ref := randomGraph(rng, 300, 400, 12_000)
	problems := sampler(rng, ref, 4)
	g, s := toGraph(ref, false), setting{dtype: ndarray.F32, options: []edgewise.Option{edgewise.Threads(2)}}
	gradOuts, results := make([]reference.Tensor, 32), make([][]*ndarray.Array, 32)
	var wg sync.WaitGroup
	for i := range results {
		p := problems[i%len(problems)]
		gradOuts[i] = eighths(rng, p.outShape...)
		wg.Go(func() { results[i] = p.runOn(t, g, s, gradOuts[i]) })
	}
	wg.Wait()
	for i, got := range results {
		p := problems[i%len(problems)]
		for j, want := range p.run(t, s, gradOuts[i]) {
			expectSameBits(t, fmt.Sprint(p.name, ", result ", j), values(got[j]), values(want))
		}
	}
}

// prepared is a problem with its plan and arrays.
type prepared struct {
	*edgewise.Plan
	out, gradOut    *ndarray.Array
	operands, grads []*ndarray.Array
}

func (p problem) prepare(data ndarray.DType, options ...edgewise.Option) prepared {
	r := prepared{out: dirty(data, p.outShape), gradOut: toArray(data, eighths(seeded(0), p.outShape...))}
	for _, x := range p.operands {
		r.operands, r.grads = append(r.operands, toArray(data, x)), append(r.grads, dirty(data, x.Shape))
	}
	r.Plan = must(p.plan(toGraph(p.graph, false), r.operands, options...))
	return r
}

// testing.AllocsPerRun would set GOMAXPROCS to 1, and so hide the parallel path.
func TestPlansAllocateNothing(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	for i, p := range sampler(seeded(13), hubGraph(20_000), 4) {
		r := p.prepare(floatTypes[i%len(floatTypes)], edgewise.Threads(2), edgewise.ForTraining())
		outputs, failure := [2]*ndarray.Array{r.out, must(r.NewOutput())}, error(nil)
		// The runtime allocates now and then itself. A plan that did would do so in every round.
		fewest := uint64(math.MaxUint64)
		for round := 0; round < 10 && fewest > 0; round++ {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			for _, out := range outputs {
				failure = errors.Join(failure, r.Forward(ctx, out, r.operands...),
					r.Backward(ctx, r.gradOut, r.grads...), r.BackwardAdd(ctx, r.gradOut, r.grads...))
			}
			runtime.ReadMemStats(&after)
			fewest = min(fewest, after.Mallocs-before.Mallocs)
		}
		if check(t, failure); fewest > 0 {
			t.Errorf("%s: at least %d allocations in each round", p.name, fewest)
		}
	}
}

// endingContext ends when it is first asked for its channel, which is after the call has begun.
type endingContext struct {
	context.Context
	cancel func()
	asked  atomic.Bool
}

func (c *endingContext) Done() <-chan struct{} {
	if !c.asked.Swap(true) {
		c.cancel()
	}
	return c.Context.Done()
}

func TestCancellation(t *testing.T) {
	for _, p := range sampler(seeded(14), hubGraph(20_000), 4) {
		for _, threads := range []int{1, 3} {
			r := p.prepare(ndarray.F32, edgewise.Threads(threads))
			ctx, cancel := context.WithCancel(t.Context())
			if err := r.Forward(&endingContext{Context: ctx, cancel: cancel}, r.out); !errors.Is(err, context.Canceled) {
				t.Fatalf("%s: Forward returned %v, want context.Canceled", p.name, err)
			}
			if !slices.ContainsFunc(values(r.out), math.IsNaN) {
				t.Errorf("%s: the cancelled call ran to its end", p.name)
			}
			if err := r.Backward(ctx, r.gradOut, r.grads...); !errors.Is(err, context.Canceled) {
				t.Fatalf("%s: Backward returned %v, want context.Canceled", p.name, err)
			}
			check(t, r.Forward(t.Context(), r.out))
			fresh := p.prepare(ndarray.F32)
			check(t, fresh.Forward(t.Context(), fresh.out))
			expectSameBits(t, p.name+" after a cancelled call", values(r.out), values(fresh.out))
		}
	}
}

// Max and min scatter their gradients on dense graphs, with threads splitting the columns.
// Package engine tests that such a graph is scattered.
func TestGradientsOfMaximaOnDenseGraphs(t *testing.T) {
	onBothPaths(t, func(t *testing.T) {
		rng := seeded(23)
		g := randomGraph(rng, 90, 400, 13_000)
		for i, data := range floatTypes {
			r := newReduce(rng, g, targetNames[i%2], "sub", targetNames[i/2], []string{"max", "min"}[i%2], []int{101}, []int{101})
			if i%3 == 0 {
				r.RHS.Mapping, r.OutputMapping, r.OutputRows = make([]int, g.Count(r.RHS.Target)), make([]int, g.NumDst), 390
				for v := range r.OutputMapping {
					r.OutputMapping[v], r.RHS.Mapping[v%len(r.RHS.Mapping)] = v%391-1, v%7
				}
			}
			reduceProblem(r).verify(t, rng, setting{dtype: data, wide: i > 1, accumulate: i%2 == 1, options: []edgewise.Option{edgewise.Threads(3)}})
		}
		sameBitsAtAnyThreadCount(t, []problem{reduceProblem(newReduce(rng, g, "u", "copy_lhs", "", "max", []int{101}, nil))})
	})
}
