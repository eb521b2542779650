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
	"github.com/edgewise/edgewise/tests/conformance"
	"github.com/edgewise/edgewise/tests/reference"
)

func sameBitsAtAnyThreadCount(t *testing.T, problems []problem) {
	rng, g := conformance.Seeded(8), conformance.ToGraph(problems[0].Graph, false)
	for _, p := range problems {
		// Thirds make every sum depend on its order.
		for _, x := range p.Operands {
			for i := range x.Data {
				x.Data[i] /= 3
			}
		}
		gradOut := conformance.Eighths(rng, p.OutShape...)
		var want []*ndarray.Array
		for _, threads := range []int{1, 2, 3, 8} {
			s := setting{dtype: ndarray.F32, options: []edgewise.Option{edgewise.Threads(threads)}}
			got := p.runOn(t, g, s, gradOut)
			if want == nil {
				want = got
			}
			for i := range got {
				if !slices.Equal(bitsOf(got[i]), bitsOf(want[i])) {
					t.Fatalf("%s, result %d: %d threads give other bits than one", p.Name, i, threads)
				}
			}
		}
	}
}

func TestSameBitsAtAnyThreadCount(t *testing.T) {
	onBothPaths(t, func(t *testing.T) {
		rng := conformance.Seeded(9)
		sameBitsAtAnyThreadCount(t, sampler(rng, conformance.RandomGraph(rng, 2000, 3000, 30_000), 9))
	})
}

func TestSameBitsOnAMillionEdgeHub(t *testing.T) {
	if race.Enabled {
		t.Skip("it would take a minute, and the smaller hubs reach the same code")
	}
	g := conformance.HubGraph(1_000_000)
	onBothPaths(t, func(t *testing.T) {
		rng := conformance.Seeded(10)
		cancelling := conformance.NewReduce(rng, g, "e", "copy_lhs", "", "sum", nil, nil)
		for i := range cancelling.LHS.Data {
			cancelling.LHS.Data[i] = []float64{1e8, 1, -1e8}[i%3]
		}
		sameBitsAtAnyThreadCount(t, []problem{
			reduceProblem(cancelling),
			reduceProblem(conformance.NewReduce(rng, g, "u", "mul", "e", "mean", []int{2}, nil)),
			reduceProblem(conformance.NewReduce(rng, g, "u", "add", "e", "max", []int{2}, nil)),
			softmaxProblem(g, conformance.Eighths(rng, len(g.Src))),
			attentionProblem(conformance.NewAttention(rng, g, 1, 2, 0, false)),
		})
	})
}

func TestHubsMatchTheReference(t *testing.T) {
	onBothPaths(t, func(t *testing.T) {
		rng := conformance.Seeded(11)
		for i, g := range []reference.Graph{conformance.HubGraph(10_000),
			conformance.SortedByDst(conformance.HubGraph(10_000))} {
			// Factors of ±1 keep the product finite. Columns 0 to 2 get that many zeros, in different pieces.
			product := conformance.NewReduce(rng, g, "e", "copy_lhs", "", "prod", []int{3}, nil)
			for i, x := range product.LHS.Data {
				product.LHS.Data[i] = math.Copysign(1, x)
			}
			product.LHS.Data[3*6001+1], product.LHS.Data[3*2000+2], product.LHS.Data[3*9001+2] = 0, 0, 0
			// The winners lie in later pieces, and have ties and a NaN after them.
			late := conformance.NewReduce(rng, g, "e", "copy_lhs", "", "max", []int{2}, nil)
			late.LHS.Data[2*6001], late.LHS.Data[2*9001], late.LHS.Data[2*9001+1] = 8, 8, nan
			// The first pieces are fully masked.
			masked := conformance.Eighths(rng, len(g.Src), 2)
			for edge := range 9000 {
				masked.Data[2*edge] = -inf
			}
			for _, p := range append(sampler(rng, g, 5), reduceProblem(conformance.NewReduce(rng, g, "u", "mul", "v",
				"min", []int{70}, nil)), reduceProblem(product), reduceProblem(late), softmaxProblem(g, masked)) {
				for j, data := range conformance.FloatTypes {
					if race.Enabled && j != i {
						continue // The types share their goroutines' work in the same way.
					}
					p.verifyLongSums(t, rng, setting{dtype: data, wide: i == 1, accumulate: j%2 == 1})
				}
			}
		}
	})
}

func TestGoroutinesShareAGraph(t *testing.T) {
	rng := conformance.Seeded(12)
	ref := conformance.RandomGraph(rng, 300, 400, 12_000)
	problems := sampler(rng, ref, 4)
	g, s := conformance.ToGraph(ref, false), setting{dtype: ndarray.F32,
		options: []edgewise.Option{edgewise.Threads(2)}}
	gradOuts, results := make([]reference.Tensor, 32), make([][]*ndarray.Array, 32)
	var wg sync.WaitGroup
	for i := range results {
		p := problems[i%len(problems)]
		gradOuts[i] = conformance.Eighths(rng, p.OutShape...)
		wg.Go(func() { results[i] = p.runOn(t, g, s, gradOuts[i]) })
	}
	wg.Wait()
	for i, got := range results {
		p := problems[i%len(problems)]
		for j, want := range p.run(t, s, gradOuts[i]) {
			expectSameBits(t, fmt.Sprint(p.Name, ", result ", j), conformance.Values(got[j]), conformance.Values(want))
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
	r := prepared{out: conformance.Dirty(data, p.OutShape),
		gradOut: conformance.ToArray(data, conformance.Eighths(conformance.Seeded(0), p.OutShape...))}
	for _, x := range p.Operands {
		r.operands, r.grads = append(r.operands, conformance.ToArray(data, x)), append(r.grads,
			conformance.Dirty(data, x.Shape))
	}
	r.Plan = must(p.plan(conformance.ToGraph(p.Graph, false), r.operands, options...))
	return r
}

// testing.AllocsPerRun would set GOMAXPROCS to 1, and so hide the parallel path.
func TestPlansAllocateNothing(t *testing.T) {
	if race.Enabled {
		t.Skip("the race detector allocates")
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	for i, p := range sampler(conformance.Seeded(13), conformance.HubGraph(20_000), 4) {
		r := p.prepare(conformance.FloatTypes[i%len(conformance.FloatTypes)], edgewise.Threads(2),
			edgewise.ForTraining())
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
			t.Errorf("%s: at least %d allocations in each round", p.Name, fewest)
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
	for _, p := range sampler(conformance.Seeded(14), conformance.HubGraph(20_000), 4) {
		for _, threads := range []int{1, 3} {
			r := p.prepare(ndarray.F32, edgewise.Threads(threads))
			ctx, cancel := context.WithCancel(t.Context())
			if err := r.Forward(&endingContext{Context: ctx, cancel: cancel}, r.out); !errors.Is(err, context.Canceled) {
				t.Fatalf("%s: Forward returned %v, want context.Canceled", p.Name, err)
			}
			if !slices.ContainsFunc(conformance.Values(r.out), math.IsNaN) {
				t.Errorf("%s: the cancelled call ran to its end", p.Name)
			}
			if err := r.Backward(ctx, r.gradOut, r.grads...); !errors.Is(err, context.Canceled) {
				t.Fatalf("%s: Backward returned %v, want context.Canceled", p.Name, err)
			}
			check(t, r.Forward(t.Context(), r.out))
			fresh := p.prepare(ndarray.F32)
			check(t, fresh.Forward(t.Context(), fresh.out))
			expectSameBits(t, p.Name+" after a cancelled call", conformance.Values(r.out),
				conformance.Values(fresh.out))
		}
	}
}

// Max and min scatter their gradients on dense graphs, with threads splitting the columns.
// Package engine tests that such a graph is scattered.
func TestGradientsOfMaximaOnDenseGraphs(t *testing.T) {
	onBothPaths(t, func(t *testing.T) {
		rng := conformance.Seeded(23)
		g := conformance.RandomGraph(rng, 90, 400, 13_000)
		for i, data := range conformance.FloatTypes {
			r := conformance.NewReduce(rng, g, conformance.TargetNames[i%2], "sub", conformance.TargetNames[i/2],
				[]string{"max", "min"}[i%2], []int{101}, []int{101})
			if i%3 == 0 {
				r.RHS.Mapping, r.OutputMapping, r.OutputRows = make([]int, g.Count(r.RHS.Target)), make([]int, g.NumDst), 390
				for v := range r.OutputMapping {
					r.OutputMapping[v], r.RHS.Mapping[v%len(r.RHS.Mapping)] = v%391-1, v%7
				}
			}
			reduceProblem(r).verify(t, rng, setting{dtype: data, wide: i > 1, accumulate: i%2 == 1, options: []edgewise.Option{edgewise.Threads(3)}})
		}
		sameBitsAtAnyThreadCount(t,
			[]problem{reduceProblem(conformance.NewReduce(rng, g, "u", "copy_lhs", "", "max", []int{101}, nil))})
	})
}
