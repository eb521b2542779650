package tests

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"unsafe"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/testutil/guard"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/tests/conformance"
)

type floats = []float64

var inf, nan = math.Inf(1), math.NaN()

func verifyPitfall(t *testing.T, c conformance.Pitfall, data ndarray.DType, width, lane int,
	options ...edgewise.Option) {
	p := problem{c.Problem(width, lane)}
	var operands []*ndarray.Array
	for _, x := range p.Operands {
		operands = append(operands, conformance.ToArray(data, x))
	}
	inLane := func(name string, got *ndarray.Array, want floats) {
		if err := c.Mismatch(got, lane, want); err != nil {
			t.Fatalf("%s, width %d, lane %d: %s in %v: %v", c.Name, width, lane, name, data, err)
		}
	}
	plan, out := must(p.plan(conformance.ToGraph(p.Graph, false), operands, options...)), conformance.Dirty(data,
		p.OutShape)
	check(t, plan.Forward(t.Context(), out))
	inLane("output", out, c.Out)

	ones := conformance.SetValues(conformance.Dirty(data, p.OutShape), slices.Repeat(floats{1}, out.Size()))
	for i, want := range []floats{c.DX, c.DW} {
		if grads := make([]*ndarray.Array, len(operands)); want != nil {
			grads[i] = conformance.Dirty(data, operands[i].Shape())
			check(t, plan.Backward(t.Context(), ones, grads...))
			inLane(fmt.Sprint("gradient ", i), grads[i], want)
		}
	}
}

func TestPitfallsInEveryLane(t *testing.T) {
	onBothPaths(t, func(t *testing.T) {
		for _, c := range conformance.Pitfalls {
			for _, width := range []int{1, 3, 7, 19} {
				for lane := range width {
					for _, data := range conformance.FloatTypes {
						verifyPitfall(t, c, data, width, lane)
						verifyPitfall(t, c, data, width, lane, edgewise.ForTraining())
					}
				}
			}
		}
	})
}

func TestTrailingEmptySegments(t *testing.T) {
	onBothPaths(t, func(t *testing.T) {
		got := must(edgewise.SegmentReduce(must(graph.FromLengths([]int{2, 0, 0})), edgewise.Sum, must(ndarray.From(floats{1, 2}))))
		expectSameBits(t, "sums", conformance.Values(got), floats{3, 0, 0})
		if got.Size() != 3 {
			t.Errorf("got %d segments, want 3", got.Size())
		}
	})
}

func TestSegmentSoftmaxOverGroups(t *testing.T) {
	got := must(edgewise.SegmentSoftmax(must(graph.FromGroups(3, []int32{2, 0, 2})), must(ndarray.From(floats{7, -3, 7}))))
	expectSameBits(t, "weights", conformance.Values(got), floats{0.5, 1, 0.5})
}

func TestSoftmaxOverSources(t *testing.T) {
	g := must(graph.New(3, []int{0, 1, 0}, []int{1, 2, 2}))
	expectSameBits(t, "weights", conformance.Values(must(edgewise.Softmax(g.Reverse(),
		must(ndarray.From(floats{4, 9, 4}))))), floats{0.5, 1, 0.5})
}

// The array is address space alone: only its last page is ever touched.
func TestOffsetsBeyond32Bits(t *testing.T) {
	if !guard.IsLazy || unsafe.Sizeof(0) < 8 {
		t.Skip("needs a 64-bit machine that maps memory on first use")
	}
	const width = 128
	rows := 17_000_000
	x := (*ndarray.Array)(strided.Wrap(unsafe.Pointer(&guard.Arena(t, rows*width*4)[0]), dtype.F32, []int{rows, width}))
	want := conformance.Eighths(conformance.Seeded(5), 1, width)
	conformance.SetValues(must(x.Slice(0, rows-1, rows)), want.Data)
	onBothPaths(t, func(t *testing.T) {
		g := must(graph.NewBipartite(rows, 1, []int{rows - 1}, []int{0}))
		expect(t, "last row", must(edgewise.Reduce(g, edgewise.Sum, edgewise.Src(x))), want)
	})
}

func TestViewsEqualTheirCopies(t *testing.T) {
	onBothPaths(t, func(t *testing.T) {
		rng := conformance.Seeded(6)
		g := conformance.RandomGraph(rng, 40, 50, 3000)
		for name, layout := range layouts {
			for _, p := range sampler(rng, g, 21) {
				gradOut := conformance.Eighths(rng, p.OutShape...)
				want := p.run(t, setting{dtype: ndarray.F32}, gradOut)
				for i, got := range p.run(t, setting{dtype: ndarray.F32, allocate: layout}, gradOut) {
					expectSameBits(t, fmt.Sprint(name, " ", p.Name, ", result ", i), conformance.Values(got),
						conformance.Values(want[i]))
				}
			}
		}
		for _, dims := range [][2][]int{{{1, 9}, {40, 1}}, {{40, 1}, {1, 1}}} {
			x := must(conformance.ToArray(ndarray.F32, conformance.Eighths(rng, dims[0]...)).BroadcastTo(40, 9))
			w := must(conformance.ToArray(ndarray.F32, conformance.Eighths(rng, dims[1][1])).BroadcastTo(3000, 9))
			run := func(x, w *ndarray.Array) floats {
				return conformance.Values(must(edgewise.Reduce(conformance.ToGraph(g, false), edgewise.Sum,
					edgewise.Mul(edgewise.Src(x), edgewise.Edge(w)))))
			}
			clone := func(a *ndarray.Array) *ndarray.Array {
				return conformance.SetValues(conformance.Dirty(ndarray.F32, a.Shape()), conformance.Values(a))
			}
			expectSameBits(t, "broadcast views", run(x, w), run(clone(x), clone(w)))
		}
	})
}
