// These tests run in a module of their own, beside a generated package, and compare it with the library.
package user

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"example.com/user/kernels"
	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/ndarray"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

const nodes, edges, width = 40, 20_000, 20

// hubs returns a graph whose node 0 is an end of most edges, and whose last node has none.
func hubs() (src, dst []int32) {
	random := rand.New(rand.NewPCG(1, 1))
	for range edges {
		src, dst = append(src, max(random.Int32N(3*nodes)-2*nodes-1, 0)), append(dst, max(random.Int32N(3*nodes)-2*nodes-1, 0))
	}
	return src, dst
}

// draw has many ties. A few zeros among numbers near 1 suit a product.
func draw(seed uint64, n int) []float64 {
	random, values := rand.New(rand.NewPCG(seed, 2)), make([]float64, n)
	for i := range values {
		if values[i] = 1 + float64(random.IntN(4001)-2000)/(1<<20); random.IntN(8000) == 0 {
			values[i] = 0
		}
	}
	return values
}

func agree(t *testing.T, what string, got []float64, want *ndarray.Array) {
	t.Helper()
	for i, x := range must(ndarray.Data[float64](want)) {
		if math.Abs(got[i]-x) > 1e-9*max(math.Abs(x), 1) || math.IsNaN(got[i]) != math.IsNaN(x) {
			t.Fatalf("%s: element %d is %v, want %v", what, i, got[i], x)
		}
	}
}

func TestHubsAndThreads(t *testing.T) {
	src, dst := hubs()
	g, theirs := must(kernels.NewGraph(nodes, src, dst)), must(graph.New(nodes, src, dst))
	x, w, seed := draw(1, nodes*width), draw(2, edges*width), draw(3, nodes*width)
	for reducer, ours := range map[edgewise.Reducer]struct {
		forward  func(*kernels.Graph, []float64, []float64, []float64, int, ...kernels.Option) error
		gradient func(*kernels.Graph, []float64, []float64, []float64, []float64, []float64, int, ...kernels.Option) error
	}{
		edgewise.Mean: {kernels.UMulEMean[float64], kernels.UMulEMeanGrad[float64]},
		edgewise.Max:  {kernels.UMulEMax[float64], kernels.UMulEMaxGrad[float64]},
		edgewise.Min:  {kernels.UMulEMin[float64], kernels.UMulEMinGrad[float64]},
		edgewise.Prod: {kernels.UMulEProd[float64], kernels.UMulEProdGrad[float64]},
	} {
		xs, ws := must(ndarray.From(x, nodes, width)), must(ndarray.From(w, edges, width))
		plan := must(edgewise.PlanReduce(theirs, reducer, edgewise.Mul(edgewise.Src(xs), edgewise.Edge(ws)), edgewise.Fill(7)))
		want := []*ndarray.Array{must(plan.NewOutput()), must(ndarray.ZerosLike(xs)), must(ndarray.ZerosLike(ws))}
		succeed(t, errors.Join(plan.Forward(t.Context(), want[0]), plan.Backward(t.Context(), must(ndarray.From(seed, nodes, width)), want[1:]...)))

		var first []float64
		for _, threads := range []int{1, 3} {
			got := [][]float64{draw(4, len(x)), draw(4, len(x)), draw(4, len(w))}
			succeed(t, ours.forward(g, got[0], x, w, width, kernels.Threads(threads), kernels.Fill(7)))
			succeed(t, ours.gradient(g, got[1], got[2], seed, x, w, width, kernels.Threads(threads)))
			for i := range got {
				agree(t, reducer.String(), got[i], want[i])
			}
			if all := slices.Concat(got...); first == nil {
				first = all
			} else if !slices.Equal(all, first) {
				t.Errorf("%v: the bits depend on the threads", reducer)
			}
		}
	}
}

func TestAttentionOnHubs(t *testing.T) {
	const heads = 2
	src, dst := hubs()
	x, bias := draw(1, nodes*width), draw(2, edges*heads)
	for edge, v := range dst {
		if v == 5 || edge%3 == 0 {
			bias[edge*heads] = math.Inf(-1)
		}
	}
	xs, out := must(ndarray.From(x, nodes, heads, width/heads)), make([]float64, len(x))
	want := must(edgewise.Attend(must(graph.New(nodes, src, dst)), edgewise.ScaledDot(xs, xs).WithBias(must(ndarray.From(bias, edges, heads))), xs))
	succeed(t, kernels.DotAttention(must(kernels.NewGraph(nodes, src, dst)), out, x, x, x, bias, width/heads, kernels.Heads(heads), kernels.Threads(0)))
	agree(t, "attention", out, want)
}

func TestSixteenBitsRoundOnce(t *testing.T) {
	const count = 8192
	g, out := must(kernels.NewBipartite(1, 1, make([]int, count), make([]int, count))), make([]kernels.BFloat16, 1)
	succeed(t, kernels.CopyUSum(g, out, []kernels.BFloat16{kernels.NewBFloat16(1)}, 1))
	if out[0].Float32() != count {
		t.Errorf("got %v, want %d", out[0].Float32(), count)
	}
}

func TestCompressedGraphsStridesAndAccumulation(t *testing.T) {
	// The edges are 0>1, 0>2 and 2>2. The matrix has x in its first two columns, and the result in the next two.
	for _, g := range []*kernels.Graph{
		must(kernels.FromCSR(3, 3, []int64{0, 2, 2, 3}, []int64{1, 2, 2})),
		must(kernels.FromCSC(3, 3, []int32{0, 0, 1, 3}, []int32{0, 0, 2})),
		must(kernels.FromCSC(3, 3, []int32{0, 2, 2, 3}, []int32{1, 2, 2})).Reverse(),
	} {
		m := []float64{1, 2, 9, 9, -1, 3, 4, 9, 9, -1, 5, 6, 9, 9}
		succeed(t, kernels.CopyUSum(g, m[2:], m, 2, kernels.Strides(5, 5)))
		succeed(t, kernels.CopyUSum(g, m[2:], m, 2, kernels.Strides(5, 5), kernels.Accumulate()))
		if want := []float64{1, 2, 0, 0, -1, 3, 4, 2, 4, -1, 5, 6, 12, 16}; !slices.Equal(m, want) {
			t.Errorf("got %v, want %v", m, want)
		}
		x, grad := []float64{1, 10, 100}, make([]float64, 3)
		succeed(t, kernels.UDotVGrad(g, grad, grad, []float64{1, 1, 1}, x, x, 1, kernels.Accumulate()))
		if want := []float64{110, 1, 201}; !slices.Equal(grad, want) {
			t.Errorf("got %v, want %v", grad, want)
		}
	}
}

func TestNothingToDo(t *testing.T) {
	out := []float64{5, 5}
	succeed(t, kernels.UMulEProd(must(kernels.NewGraph[int](2, nil, nil)), out, []float64{2, 3}, nil, 1))
	succeed(t, kernels.UDotV(must(kernels.NewGraph(1, []int{0}, []int{0})), out[:1], nil, nil, 0))
	succeed(t, kernels.CopyUSum[float64](must(kernels.NewGraph[int](0, nil, nil)), nil, nil, 8))
	if !slices.Equal(out, []float64{0, 1}) {
		t.Errorf("got %v", out)
	}
}

func TestBadInput(t *testing.T) {
	g, out, x := must(kernels.NewGraph(3, []int{0, 1}, []int{2, 2})), make([]float64, 6), draw(1, 12)
	second := func(_ *kernels.Graph, err error) error { return err }
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for want, err := range map[string]error{
		"dst[0] is 3":               second(kernels.NewGraph(3, []int{0}, []int{3})),
		"src[1] is -1":              second(kernels.FromCSC(2, 1, []int32{0, 2}, []int32{0, -1})),
		"offsets[2] is 0":           second(kernels.FromCSR(2, 2, []int32{0, 1, 0}, []int32{0})),
		"offsets has 0 entries":     second(kernels.FromCSR[int32](2, 2, nil, nil)),
		"-1 sources":                second(kernels.FromCSR[int32](-1, 2, nil, nil)),
		"the graph is nil":          kernels.CopyUSum(nil, out, x, 2),
		"the width is -2":           kernels.CopyUSum(g, out, x, -2),
		"too large for memory":      kernels.CopyUSum(g, out, x, math.MaxInt/2),
		"out has 0 elements":        kernels.CopyUSum(g, nil, x[:6], 2),
		"x has 12 elements, want 2": kernels.CopyUSum(g, out, x, 2),
		"its stride is 6":           kernels.CopyUSum(g, out, x, 2, kernels.Strides(0, 6)),
		"its stride is -4":          kernels.CopyUSum(g, out, x, 2, kernels.Strides(0, -4)),
		"got 1 strides":             kernels.CopyUSum(g, out, x, 2, kernels.Strides(4)),
		"out overlaps x":            kernels.CopyUSum(g, x[1:], x, 2, kernels.Strides(4, 4)),
		"2 edges, or 1 for each":    kernels.UMulEMax(g, out, x[:6], x[:3], 2),
		"at most one operand":       kernels.UMulEMax(g, out, x[:3], x[:2], 2),
		"lhs overlaps the gradient": kernels.UDotVGrad(g, out, out, x[:2], x[:6], x[:6], 2),
		"canceled":                  kernels.CopyUSum(g, out, x[:6], 2, kernels.Context(cancelled)),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got error %v, want one with %q", err, want)
		}
	}
	if slices.Max(out) != 0 || !slices.Equal(x, draw(1, 12)) {
		t.Error("a failed call has written to its output")
	}
}
