package sweep_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/core/sweep"
	"github.com/edgewise/edgewise/internal/testutil/expect"
)

// These tests write by hand what the generator would write, for this model:
//
//	peaks[v]  = max of x[u]
//	gaps[e]   = peaks[v] - x[u]
//	sums[v]   = sum of gaps[e]
//	out[v]    = sums[v] - x[v]
//	total     = the sum of all rows of out

const width = 32

// loop returns a portable kernel that applies a formula to two rows, with the given accesses.
func loop(fold abi.Fold, formula func(a, b float32) float32, roles []abi.Role, access ...abi.Access) []abi.Variant {
	kernel := &abi.Kernel{Fold: fold, Output: abi.Port{Access: abi.Sequential}}
	for _, a := range access {
		kernel.Inputs = append(kernel.Inputs, abi.Port{Access: a})
	}
	value := func(args *abi.Args, position, column int) float32 {
		var x [2]float32
		for i, a := range access {
			row := position
			if a != abi.Sequential {
				row = abi.Lookup[int32](args.In[i], position)
			}
			x[i] = abi.Row[float32](args.In[i], row, args.Length)[column]
		}
		return formula(x[0], x[1])
	}
	kernel.Portable = func(args *abi.Args) {
		if fold == abi.NoFold {
			mapRows(args, value)
		} else {
			foldRows(args, fold, value)
		}
	}
	return []abi.Variant{{Family: &abi.Family{dtype.F32: {kernel}}, Roles: roles}}
}

type elementFunc func(args *abi.Args, position, column int) float32

func mapRows(args *abi.Args, value elementFunc) {
	for position := args.Begin; position < args.Begin+args.Rows; position++ {
		out := abi.Row[float32](args.Out[0], position, args.Length)
		for column := range out {
			out[column] = value(args, position, column)
		}
	}
}

func foldRows(args *abi.Args, fold abi.Fold, value elementFunc) {
	begin := args.Begin
	for row, end := range abi.Ends[int32](args) {
		out := abi.Row[float32](args.Out[0], row, args.Length)
		abi.Set(out, args.Fill32)
		for position := begin; position < int(end); position++ {
			for column := range out {
				switch x := value(args, position, column); {
				case position == begin:
					out[column] = x
				case fold == abi.FoldMax:
					out[column] = max(out[column], x)
				default:
					out[column] += x
				}
			}
		}
		begin = int(end)
	}
}

var (
	first    = func(a, _ float32) float32 { return a }
	minus    = func(a, b float32) float32 { return a - b }
	plus     = func(a, b float32) float32 { return a + b }
	twoRoles = []abi.Role{flow.Role(0), flow.Role(1)}

	peakLoop  = loop(abi.FoldMax, first, twoRoles[:1], abi.Gathered)
	gapLoop   = loop(abi.NoFold, minus, twoRoles, abi.Ordered, abi.Gathered)
	sumLoop   = loop(abi.FoldSum, first, twoRoles[:1], abi.Sequential)
	outLoop   = loop(abi.NoFold, minus, twoRoles, abi.Sequential, abi.Sequential)
	totalLoop = loop(abi.NoFold, plus, []abi.Role{abi.Old, flow.Role(0)}, abi.Sequential, abi.Sequential)
)

type request struct {
	nodes    int
	src, dst []int64
	x        []float32
}

// newRequest has small whole numbers for features, so that all sums are exact. A third of the edges go to a hub.
func newRequest(nodes, edges int, isSorted bool) *request {
	random := rand.New(rand.NewPCG(uint64(nodes), uint64(edges)))
	q := &request{nodes: nodes}
	for edge := range edges {
		q.src = append(q.src, random.Int64N(int64(nodes)))
		q.dst = append(q.dst, abi.Select(edge%3 == 0, int64(nodes/2), random.Int64N(int64(nodes))))
	}
	if isSorted {
		slices.Sort(q.dst)
	}
	for range nodes * width {
		q.x = append(q.x, float32(random.IntN(5)))
	}
	return q
}

type results struct{ peaks, gaps, sums, out, total []float32 }

func (q *request) byPlainLoops() results {
	rows := func(n int) []float32 { return make([]float32, n*width) }
	want := results{rows(q.nodes), rows(len(q.src)), rows(q.nodes), rows(q.nodes), rows(1)}
	eachElement := func(visit func(edge, u, v int)) {
		for edge := range len(q.src) * width {
			visit(edge, int(q.src[edge/width])*width+edge%width, int(q.dst[edge/width])*width+edge%width)
		}
	}
	eachElement(func(_, u, v int) { want.peaks[v] = max(want.peaks[v], q.x[u]) })
	eachElement(func(edge, u, v int) {
		want.gaps[edge] = want.peaks[v] - q.x[u]
		want.sums[v] += want.gaps[edge]
	})
	for i := range want.out {
		want.out[i] = want.sums[i] - q.x[i]
		want.total[i%width] += want.out[i]
	}
	return want
}

type run struct {
	sweep.State
	results
	x []float32

	src, dst                        sweep.Index
	srcByDst, dstByDst              sweep.Stream
	peak, gap, sum, subtract, addUp sweep.Stage
	layer                           sweep.Layer
	last                            sweep.Sweep
}

// cpu has such small caches that the larger requests run their layer in chunks.
var cpu = &sweep.CPU{CPU: abi.CPU{Caches: abi.Caches{Second: 64 << 10, Last: 256 << 10}}}

func newRun() *run {
	r := new(run)
	r.Begin(context.Background(), cpu, 1)
	for stage, loop := range map[*sweep.Stage][]abi.Variant{
		&r.peak: peakLoop, &r.gap: gapLoop, &r.sum: sumLoop, &r.subtract: outLoop, &r.addUp: totalLoop,
	} {
		r.Cover(stage, sweep.Layout{Loop: loop, Shape: []int{width}})
	}
	return r
}

func (r *run) forward(ctx context.Context, q *request, threads int) error {
	r.Begin(ctx, cpu, threads)
	r.x = q.x
	r.Enter("conv")
	r.SetIndex(&r.src, q.src, flow.Bounds{Rows: q.nodes, Wraps: true, Origin: "edges"})
	r.SetIndex(&r.dst, q.dst, flow.Bounds{Rows: q.nodes, Origin: "edges"})
	r.Sort(&r.dst)
	r.Reorder(&r.srcByDst, &r.src, &r.dst)
	r.Reorder(&r.dstByDst, &r.dst, &r.dst)
	sweep.Provide(r, &r.peaks, 0, q.nodes, width)
	sweep.Provide(r, &r.gaps, 1, len(q.src), width)
	sweep.Provide(r, &r.sums, 2, q.nodes, width)
	sweep.Provide(r, &r.out, 3, q.nodes, width)
	sweep.Provide(r, &r.total, 4, width)

	edges := sweep.Over{Rows: len(q.src), By: &r.dst, Touches: 4 * width, Scratch: width, Folds: 2 * width, Values: 1}
	sweep.Prepare(r, &r.layer.Folds, edges, func(r *run, t *sweep.Task) {
		sources := sweep.Picked(t, r.x, width, &r.srcByDst)
		t.Fold(&r.peak, sweep.Folded(t, r.peaks, width), sources)
		if t.AwaitsFolds() {
			return
		}
		gaps := t.Scratch(width)
		t.Map(&r.gap, gaps, sweep.Picked(t, r.peaks, width, &r.dstByDst), sources)
		t.Store(width, sweep.Own(t, r.gaps, width), gaps)
		t.Fold(&r.sum, t.Link(sweep.Folded(t, r.sums, width), 0), gaps)
	})
	sweep.Prepare(r, &r.layer.Rows, sweep.Over{Rows: q.nodes, Touches: 3 * width}, func(r *run, t *sweep.Task) {
		t.Map(&r.subtract, sweep.Own(t, r.out, width), t.Link(sweep.Own(t, r.sums, width), 0), sweep.Own(t, r.x, width))
	})
	r.layer.Run(width)

	nodes := sweep.Over{Rows: q.nodes, Touches: width, Totals: width, Values: 1}
	sweep.Run(r, &r.last, nodes, func(r *run, t *sweep.Task) {
		t.Total(&r.addUp, width, sweep.Shared(t, r.total), sweep.Own(t, r.out, width))
	})
	return r.End()
}

var requests = []*request{
	newRequest(3000, 20_000, true),
	newRequest(3000, 20_000, false),
	newRequest(200, 15_000, false),
	newRequest(40, 100, false),
	newRequest(2500, 300, true),
	newRequest(3, 0, false),
	newRequest(0, 0, false),
}

func TestSweepsGiveWhatPlainLoopsGive(t *testing.T) {
	r := newRun()
	for _, threads := range []int{1, 3} {
		for _, q := range requests {
			expect.NoError(t, r.forward(t.Context(), q, threads))
			want := q.byPlainLoops()
			for name, pair := range map[string][2][]float32{
				"peaks": {r.peaks, want.peaks}, "gaps": {r.gaps, want.gaps},
				"out": {r.out, want.out}, "total": {r.total, want.total},
			} {
				if !slices.Equal(pair[0], pair[1]) {
					t.Errorf("%d nodes, %d edges, %d threads: %s differs", q.nodes, len(q.src), threads, name)
				}
			}
		}
	}
}

func TestSmallerRequestsAllocateNothing(t *testing.T) {
	r := newRun()
	expect.NoError(t, r.forward(t.Context(), requests[0], 1))
	next := 0
	// AllocsPerRun leaves out its first run, which is the largest request again.
	allocations := testing.AllocsPerRun(1, func() {
		for _, q := range requests[:1+next] {
			expect.NoError(t, r.forward(t.Context(), q, 1))
		}
		next = len(requests) - 1
	})
	if allocations > 0 {
		t.Errorf("the requests make %v allocations", allocations)
	}
}

func TestBadRequestsAreRefusedAndLeaveNoTrace(t *testing.T) {
	good := requests[3]
	with := func(change func(*request)) *request {
		q := *good
		q.src = slices.Clone(q.src)
		q.dst = slices.Clone(q.dst)
		change(&q)
		return &q
	}
	r := newRun()
	for want, q := range map[string]*request{
		"conv: the index 40 from edges is out of range for 40 rows": with(func(q *request) { q.src[7] = 40 }),
		"the index -41 from edges":                                  with(func(q *request) { q.src[7] = -41 }),
		"the index -1 from edges":                                   with(func(q *request) { q.dst[7] = -1 }),
		"the sizes of its operands do not agree":                    with(func(q *request) { q.x = q.x[1:] }),
		"do not agree":                                              with(func(q *request) { q.dst = q.dst[1:] }),
		"fewer than 2^31":                                           with(func(q *request) { q.nodes = math.MaxInt32 }),
	} {
		expect.Error(t, r.forward(t.Context(), q, 2), want)
		expect.NoError(t, r.forward(t.Context(), with(func(q *request) { q.src[7] -= 40 }), 2))
		if !slices.Equal(r.out, good.byPlainLoops().out) {
			t.Errorf("after %q, a good request gets other results", want)
		}
	}
}

func TestACancelledRunFails(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := newRun().forward(ctx, requests[0], 2); !errors.Is(err, context.Canceled) {
		t.Errorf("the error is %v", err)
	}
}
