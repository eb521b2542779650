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
	"github.com/edgewise/edgewise/tests/reference"
)

type floats = []float64

var inf, nan = math.Inf(1), math.NaN()

// pitfall is a fault that another library shipped. The output's gradient is all ones.
type pitfall struct {
	name string
	// edges holds a source and a destination for each edge.
	edges       []int
	nodes       int
	lhs, op     string
	rhs         string
	reducer     string
	x, w        floats
	out, dx, dw floats
}

// into is n edges from the nodes 0 to n-1 into node 0.
func into(n int) []int {
	var edges []int
	for i := range n {
		edges = append(edges, i, 0)
	}
	return edges
}

var pitfalls = []pitfall{
	{name: "empty row under max", edges: []int{0, 1}, nodes: 2, lhs: "u", reducer: "max", x: floats{5, 7}, out: floats{0, 5}, dx: floats{1, 0}},
	{name: "real infinity", edges: []int{0, 1}, nodes: 2, lhs: "u", op: "add", rhs: "e", reducer: "min", x: floats{inf, 0}, w: floats{1}, out: floats{0, inf}, dw: floats{1}},
	{name: "real minus infinity", edges: into(2), nodes: 2, lhs: "u", reducer: "max", x: floats{-inf, -inf}, out: floats{-inf, 0}, dx: floats{1, 0}},
	{name: "negative maximum", edges: into(2), nodes: 2, lhs: "u", reducer: "max", x: floats{-1, -3}, out: floats{-1, 0}},
	{name: "mean without edges", nodes: 2, lhs: "u", reducer: "mean", x: floats{1, 2}, out: floats{0, 0}, dx: floats{0, 0}},
	{name: "prod without edges", nodes: 2, lhs: "u", reducer: "prod", x: floats{2, 3}, out: floats{1, 1}, dx: floats{0, 0}},
	{name: "no nodes", lhs: "u", reducer: "sum", x: floats{}, out: floats{}, dx: floats{}},
	{name: "NaN first under max", edges: into(2), nodes: 2, lhs: "u", reducer: "max", x: floats{nan, 5}, out: floats{nan, 0}, dx: floats{1, 0}},
	{name: "NaN last under max", edges: into(2), nodes: 2, lhs: "u", reducer: "max", x: floats{5, nan}, out: floats{nan, 0}, dx: floats{0, 1}},
	{name: "NaN between under min", edges: into(3), nodes: 3, lhs: "u", reducer: "min", x: floats{5, nan, 1}, out: floats{nan, 0, 0}, dx: floats{0, 1, 0}},
	{name: "tie under max", edges: into(3), nodes: 3, lhs: "e", reducer: "max", x: floats{3, 3, 1}, out: floats{3, 0, 0}, dx: floats{1, 0, 0}},
	{name: "tie goes by edge, not source", edges: []int{1, 0, 0, 0}, nodes: 2, lhs: "u", reducer: "min", x: floats{3, 3}, out: floats{3, 0}, dx: floats{0, 1}},
	{name: "prod with one zero", edges: into(3), nodes: 3, lhs: "e", reducer: "prod", x: floats{2, 0, 4}, out: floats{0, 1, 1}, dx: floats{0, 8, 0}},
	{name: "prod with two zeros", edges: into(3), nodes: 3, lhs: "e", reducer: "prod", x: floats{0, 0, 4}, out: floats{0, 1, 1}, dx: floats{0, 0, 0}},
	{name: "one gradient alone", edges: []int{0, 2, 1, 2}, nodes: 3, lhs: "u", op: "mul", rhs: "e", reducer: "max",
		x: floats{2, 3, 0}, w: floats{1, 1}, out: floats{0, 0, 3}, dx: floats{0, 1, 0}, dw: floats{0, 3}},
	{name: "a loser's infinity gives no NaN", edges: into(2), nodes: 2, lhs: "u", op: "mul", rhs: "e", reducer: "min",
		x: floats{inf, 3}, w: floats{1, 1}, out: floats{3, 0}, dx: floats{0, 1}, dw: floats{0, 3}},
	{name: "edge order under sum", edges: []int{2, 1, 0, 0, 1, 1}, nodes: 3, lhs: "u", op: "mul", rhs: "e", reducer: "sum",
		x: floats{1, 10, 100}, w: floats{1, 2, 3}, out: floats{2, 130, 0}, dw: floats{100, 1, 10}},
	{name: "edge order per edge", edges: []int{2, 1, 0, 0, 1, 1}, nodes: 3, lhs: "u", op: "mul", rhs: "v", reducer: "none",
		x: floats{1, 10, 100}, w: floats{1, 10, 100}, out: floats{1000, 1, 100}},
	{name: "parallel edges under sum", edges: slices.Repeat([]int{0, 1}, 5), nodes: 2, lhs: "u", reducer: "sum", x: floats{1, 1}, out: floats{0, 5}, dx: floats{5, 0}},
	{name: "parallel edges under mean", edges: slices.Repeat([]int{0, 1}, 49), nodes: 2, lhs: "u", reducer: "mean", x: floats{1, 1}, out: floats{0, 1}},
	{name: "true division", edges: []int{0, 0}, nodes: 1, lhs: "u", op: "div", rhs: "e", reducer: "sum", x: floats{49}, w: floats{49}, out: floats{1}},
	{name: "16-bit sum", edges: slices.Repeat([]int{0, 0}, 4096), nodes: 1, lhs: "u", reducer: "sum", x: floats{1}, out: floats{4096}, dx: floats{4096}},
	{name: "short 16-bit sum", edges: slices.Repeat([]int{0, 0}, 512), nodes: 1, lhs: "u", reducer: "sum", x: floats{1}, out: floats{512}},
	{name: "softmax overflow", edges: into(2), nodes: 2, op: "softmax", x: floats{1000, 1000}, out: floats{0.5, 0.5}, dx: floats{0, 0}},
	{name: "fully masked row", edges: into(2), nodes: 2, op: "softmax", x: floats{-inf, -inf}, out: floats{0, 0}, dx: floats{0, 0}},
	{name: "softmax with a maximum for each row", edges: []int{0, 0, 0, 0, 0, 1, 0, 1}, nodes: 2, op: "softmax",
		x: floats{1, -1, -inf, 1000}, out: floats{1 / (1 + math.Exp(-2)), 1 / (1 + math.Exp(2)), 0, 1}},
	{name: "NaN under softmax", edges: []int{0, 0, 0, 0, 0, 1}, nodes: 2, op: "softmax", x: floats{1, nan, 2}, out: floats{nan, nan, 1}},
}

// widened puts the column into one lane of rows of the given width, and ones into the others.
func widened(column floats, width, lane int) reference.Tensor {
	x := reference.Tensor{Shape: []int{len(column), width}, Data: slices.Repeat(floats{1}, len(column)*width)}
	for row, value := range column {
		x.Data[row*width+lane] = value
	}
	return x
}

func (c pitfall) problem(width, lane int) problem {
	g := reference.Graph{NumSrc: c.nodes, NumDst: c.nodes}
	for pair := range slices.Chunk(c.edges, 2) {
		g.Src, g.Dst = append(g.Src, pair[0]), append(g.Dst, pair[1])
	}
	x := reference.Operand{Tensor: widened(c.x, width, lane), Target: c.lhs}
	switch c.op {
	case "softmax":
		return softmaxProblem(g, x.Tensor)
	case "":
		return reduceProblem(reference.Reduce{Graph: g, Op: "copy_lhs", Reducer: c.reducer, LHS: x, RHS: x})
	}
	w := reference.Operand{Tensor: widened(c.w, width, lane), Target: c.rhs}
	return reduceProblem(reference.Reduce{Graph: g, Op: c.op, Reducer: c.reducer, LHS: x, RHS: w})
}

func (c pitfall) verify(t *testing.T, data ndarray.DType, width, lane int, options ...edgewise.Option) {
	p := c.problem(width, lane)
	var operands []*ndarray.Array
	for _, x := range p.operands {
		operands = append(operands, toArray(data, x))
	}
	inLane := func(name string, got *ndarray.Array, want floats) {
		name = fmt.Sprintf("%s, width %d, lane %d: %s", c.name, width, lane, name)
		column := must(got.Slice(1, lane, lane+1))
		expect(t, name, column, reference.Tensor{Shape: []int{len(want), 1}, Data: want})
		if c.op != "softmax" && !slices.ContainsFunc(want, math.IsNaN) && !slices.Equal(values(column), want) {
			t.Fatalf("%s in %v is %v, want exactly %v", name, data, values(column), want)
		}
	}
	plan, out := must(p.plan(toGraph(p.graph, false), operands, options...)), dirty(data, p.outShape)
	check(t, plan.Forward(t.Context(), out))
	inLane("output", out, c.out)

	ones := setValues(dirty(data, p.outShape), slices.Repeat(floats{1}, out.Size()))
	for i, want := range []floats{c.dx, c.dw} {
		if grads := make([]*ndarray.Array, len(operands)); want != nil {
			grads[i] = dirty(data, operands[i].Shape())
			check(t, plan.Backward(t.Context(), ones, grads...))
			inLane(fmt.Sprint("gradient ", i), grads[i], want)
		}
	}
}

func TestPitfallsInEveryLane(t *testing.T) {
	onBothPaths(t, func(t *testing.T) {
		for _, c := range pitfalls {
			for _, width := range []int{1, 3, 7, 19} {
				for lane := range width {
					for _, data := range floatTypes {
						c.verify(t, data, width, lane)
						c.verify(t, data, width, lane, edgewise.ForTraining())
					}
				}
			}
		}
	})
}

func TestTrailingEmptySegments(t *testing.T) {
	onBothPaths(t, func(t *testing.T) {
		got := must(edgewise.SegmentReduce(must(graph.FromLengths([]int{2, 0, 0})), edgewise.Sum, must(ndarray.From(floats{1, 2}))))
		expectSameBits(t, "sums", values(got), floats{3, 0, 0})
		if got.Size() != 3 {
			t.Errorf("got %d segments, want 3", got.Size())
		}
	})
}

func TestSegmentSoftmaxOverGroups(t *testing.T) {
	got := must(edgewise.SegmentSoftmax(must(graph.FromGroups(3, []int32{2, 0, 2})), must(ndarray.From(floats{7, -3, 7}))))
	expectSameBits(t, "weights", values(got), floats{0.5, 1, 0.5})
}

func TestSoftmaxOverSources(t *testing.T) {
	g := must(graph.New(3, []int{0, 1, 0}, []int{1, 2, 2}))
	expectSameBits(t, "weights", values(must(edgewise.Softmax(g.Reverse(), must(ndarray.From(floats{4, 9, 4}))))), floats{0.5, 1, 0.5})
}

// The array is address space alone: only its last page is ever touched.
func TestOffsetsBeyond32Bits(t *testing.T) {
	if !guard.IsLazy || unsafe.Sizeof(0) < 8 {
		t.Skip("needs a 64-bit machine that maps memory on first use")
	}
	const width = 128
	rows := 17_000_000
	x := (*ndarray.Array)(strided.Wrap(unsafe.Pointer(&guard.Arena(t, rows*width*4)[0]), dtype.F32, []int{rows, width}))
	want := eighths(seeded(5), 1, width)
	setValues(must(x.Slice(0, rows-1, rows)), want.Data)
	onBothPaths(t, func(t *testing.T) {
		g := must(graph.NewBipartite(rows, 1, []int{rows - 1}, []int{0}))
		expect(t, "last row", must(edgewise.Reduce(g, edgewise.Sum, edgewise.Src(x))), want)
	})
}

func TestViewsEqualTheirCopies(t *testing.T) {
	onBothPaths(t, func(t *testing.T) {
		rng := seeded(6)
		g := randomGraph(rng, 40, 50, 3000)
		for name, layout := range layouts {
			for _, p := range sampler(rng, g, 21) {
				gradOut := eighths(rng, p.outShape...)
				want := p.run(t, setting{dtype: ndarray.F32}, gradOut)
				for i, got := range p.run(t, setting{dtype: ndarray.F32, allocate: layout}, gradOut) {
					expectSameBits(t, fmt.Sprint(name, " ", p.name, ", result ", i), values(got), values(want[i]))
				}
			}
		}
		for _, dims := range [][2][]int{{{1, 9}, {40, 1}}, {{40, 1}, {1, 1}}} {
			x := must(toArray(ndarray.F32, eighths(rng, dims[0]...)).BroadcastTo(40, 9))
			w := must(toArray(ndarray.F32, eighths(rng, dims[1][1])).BroadcastTo(3000, 9))
			run := func(x, w *ndarray.Array) floats {
				return values(must(edgewise.Reduce(toGraph(g, false), edgewise.Sum, edgewise.Mul(edgewise.Src(x), edgewise.Edge(w)))))
			}
			clone := func(a *ndarray.Array) *ndarray.Array { return setValues(dirty(ndarray.F32, a.Shape()), values(a)) }
			expectSameBits(t, "broadcast views", run(x, w), run(clone(x), clone(w)))
		}
	})
}
