package edgewise_test

import (
	"bytes"
	"cmp"
	"math/rand/v2"
	goruntime "runtime"
	"slices"
	"sync"
	"testing"
	"weak"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/internal/workload/synthetic"
	"github.com/edgewise/edgewise/ndarray"
)

// This file tests that the plans which one-shot calls keep never show in a result.

// A repeatedCall runs an operation on fresh operands, as a one-shot call and through a new plan.
type repeatedCall struct {
	kind  int
	dtype ndarray.DType
	width int
}

const kindsOfRepeatedCall = 9

func (c repeatedCall) check(t *testing.T, g *graph.Graph, random *rand.Rand) {
	const heads = 2
	draw := func(rows, width int) *ndarray.Array {
		return expect.Must(synthetic.Features(c.dtype, random.Uint64(), rows, heads, width))
	}
	x := draw(g.NumSrc(), c.width)
	y := draw(g.NumDst(), c.width)
	w := draw(g.NumEdges(), 1)
	options := []edgewise.Option{edgewise.Threads(2)}

	var got *ndarray.Array
	var plan *edgewise.Plan
	var callErr, planErr error
	reduce := func(reducer edgewise.Reducer, message edgewise.Message) {
		got, callErr = edgewise.Reduce(g, reducer, message, options...)
		plan, planErr = edgewise.PlanReduce(g, reducer, message, options...)
	}
	apply := func(message edgewise.Message) {
		got, callErr = edgewise.Apply(g, message, options...)
		plan, planErr = edgewise.PlanApply(g, message, options...)
	}
	attend := func(score edgewise.Score) {
		got, callErr = edgewise.Attend(g, score, x, options...)
		plan, planErr = edgewise.PlanAttend(g, score, x, options...)
	}
	switch c.kind {
	case 0:
		reduce(edgewise.Sum, edgewise.Src(x))
	case 1:
		reduce(edgewise.Mean, edgewise.Mul(edgewise.Src(x), edgewise.Edge(w)))
	case 2:
		options = append(options, edgewise.Fill(float64(random.IntN(2))))
		reduce(edgewise.Max, edgewise.Sub(edgewise.Src(x), edgewise.Dst(y)))
	case 3:
		reduce(edgewise.Reducer(random.IntN(2))*edgewise.Min, edgewise.Edge(w))
	case 4:
		apply(edgewise.Dot(edgewise.Src(x), edgewise.Dst(y)))
	case 5:
		apply(edgewise.Add(edgewise.Edge(w), edgewise.Dst(y)))
	case 6:
		got, callErr = edgewise.Softmax(g, w, options...)
		plan, planErr = edgewise.PlanSoftmax(g, w, options...)
	case 7:
		options = append(options, edgewise.Dropout(0.5, random.Uint64()))
		attend(edgewise.ScaledDot(x, y).WithBias(w))
	default:
		attend(edgewise.Additive(draw(g.NumSrc(), 1), draw(g.NumDst(), 1), 0.1*float64(random.IntN(2))))
	}
	if err := cmp.Or(callErr, planErr); err != nil {
		t.Errorf("%+v: %v", c, err)
		return
	}
	want := expect.Must(plan.NewOutput())
	if err := plan.Forward(t.Context(), want); err != nil {
		t.Errorf("%+v: %v", c, err)
	}
	hasSameBits := bytes.Equal((*strided.Array)(got).Bytes(), (*strided.Array)(want).Bytes())
	if !hasSameBits || !slices.Equal(got.Shape(), want.Shape()) {
		t.Errorf("%+v on %d edges differs from a new plan", c, g.NumEdges())
	}
}

// resetAtRandom gives a graph new edges, which may be sorted by either end, and may have a hub.
func resetAtRandom(g *graph.Graph, random *rand.Rand, edges int) error {
	numSrc := 1 + random.IntN(60)
	numDst := 1 + random.IntN(60)
	hasHub := random.IntN(2) == 0
	src := make([]int32, edges)
	dst := make([]int32, edges)
	for i := range src {
		src[i] = random.Int32N(int32(numSrc))
		if !hasHub || i%8 == 0 {
			dst[i] = random.Int32N(int32(numDst))
		}
	}
	if order := random.IntN(4); order < 2 {
		slices.Sort([][]int32{src, dst}[order])
	}
	var options []graph.Option
	if random.IntN(8) == 0 {
		options = append(options, graph.Int64Indices())
	}
	return graph.ResetBipartite(g, numSrc, numDst, src, dst, options...)
}

func TestRepeatedCallsOnSmallGraphsGiveAPlansBits(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	graphs := 30
	if testing.Short() {
		graphs = 5
	}
	for kind := range kindsOfRepeatedCall {
		for _, c := range []repeatedCall{{kind, ndarray.F32, 16}, {kind, ndarray.BF16, 5}, {kind, ndarray.F64, 1}} {
			g := new(graph.Graph)
			for range graphs {
				switch random.IntN(4) {
				case 0:
					g = new(graph.Graph)
				case 1:
					g = g.Reverse()
					c.check(t, g, random)
				}
				edges := []int{0, 1, 9, 70, 300, 300, 6000}[random.IntN(7)]
				expect.NoError(t, resetAtRandom(g, random, edges))
				c.check(t, g, random)
			}
		}
	}
}

func TestRepeatedCallsOnALargeGraphGiveAPlansBits(t *testing.T) {
	const edges, callers, calls = 20_000, 3, 12
	random := rand.New(rand.NewPCG(2, 2))
	var g graph.Graph
	for kind := range kindsOfRepeatedCall {
		if testing.Short() && kind%6 != 0 {
			continue
		}
		c := repeatedCall{kind, ndarray.F32, 8}
		expect.NoError(t, resetAtRandom(&g, random, edges))
		var all sync.WaitGroup
		for caller := range callers {
			own := rand.New(rand.NewPCG(uint64(caller), uint64(kind)))
			all.Go(func() {
				for range calls {
					c.check(t, &g, own)
				}
			})
		}
		all.Wait()

		// A kept plan follows neither the handle that it was made for, nor a reset.
		reverse := g.Reverse()
		for range calls {
			c.check(t, reverse, random)
		}
		expect.NoError(t, resetAtRandom(reverse, random, edges))
		c.check(t, g.Reverse(), random)
		expect.NoError(t, resetAtRandom(&g, random, edges))
		c.check(t, &g, random)
	}
}

func TestKeptPlansHoldNoArrayOfTheCaller(t *testing.T) {
	for _, spec := range []synthetic.Spec{{Nodes: 50, Edges: 200}, {Nodes: 5000, Edges: 20_000}} {
		g := expect.Must(spec.Graph())
		var arrays []weak.Pointer[float32]
		draw := func() *ndarray.Array {
			values := make([]float32, spec.Nodes*16)
			arrays = append(arrays, weak.Make(&values[0]))
			return expect.Must(ndarray.From(values, spec.Nodes, 16))
		}
		for range 20 {
			expect.Must(edgewise.Reduce(g, edgewise.Sum, edgewise.Src(draw()), edgewise.Into(draw())))
			expect.Must(edgewise.Attend(g, edgewise.ScaledDot(draw(), draw()), draw(), edgewise.Into(draw())))
		}
		goruntime.GC()
		if i := slices.IndexFunc(arrays, func(p weak.Pointer[float32]) bool { return p.Value() != nil }); i >= 0 {
			t.Errorf("on %d nodes, array %d of %d is still in memory", spec.Nodes, i, len(arrays))
		}
		goruntime.KeepAlive(g)
	}
}
