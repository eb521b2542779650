package conformance

import (
	"fmt"
	"math"
	"slices"

	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/tests/reference"
)

type floats = []float64

var inf, nan = math.Inf(1), math.NaN()

// Pitfall is a fault that another library shipped. The output's gradient is all ones.
type Pitfall struct {
	Name string
	// edges holds a source and a destination for each edge.
	edges       []int
	nodes       int
	lhs, op     string
	rhs         string
	reducer     string
	x, w        floats
	Out, DX, DW floats
}

// into is n edges from the nodes 0 to n-1 into node 0.
func into(n int) []int {
	var edges []int
	for i := range n {
		edges = append(edges, i, 0)
	}
	return edges
}

// Pitfalls have values that every dtype holds exactly, except for the results of a softmax.
var Pitfalls = []Pitfall{
	{
		Name: "empty row under max", edges: []int{0, 1}, nodes: 2, lhs: "u", reducer: "max",
		x: floats{5, 7}, Out: floats{0, 5}, DX: floats{1, 0},
	},
	{
		Name: "real infinity", edges: []int{0, 1}, nodes: 2, lhs: "u", op: "add", rhs: "e", reducer: "min",
		x: floats{inf, 0}, w: floats{1}, Out: floats{0, inf}, DW: floats{1},
	},
	{
		Name: "real minus infinity", edges: into(2), nodes: 2, lhs: "u", reducer: "max",
		x: floats{-inf, -inf}, Out: floats{-inf, 0}, DX: floats{1, 0},
	},
	{
		Name: "negative maximum", edges: into(2), nodes: 2, lhs: "u", reducer: "max",
		x: floats{-1, -3}, Out: floats{-1, 0},
	},
	{
		Name: "mean without edges", nodes: 2, lhs: "u", reducer: "mean",
		x: floats{1, 2}, Out: floats{0, 0}, DX: floats{0, 0},
	},
	{
		Name: "prod without edges", nodes: 2, lhs: "u", reducer: "prod",
		x: floats{2, 3}, Out: floats{1, 1}, DX: floats{0, 0},
	},
	{Name: "no nodes", lhs: "u", reducer: "sum", x: floats{}, Out: floats{}, DX: floats{}},
	{
		Name: "NaN first under max", edges: into(2), nodes: 2, lhs: "u", reducer: "max",
		x: floats{nan, 5}, Out: floats{nan, 0}, DX: floats{1, 0},
	},
	{
		Name: "NaN last under max", edges: into(2), nodes: 2, lhs: "u", reducer: "max",
		x: floats{5, nan}, Out: floats{nan, 0}, DX: floats{0, 1},
	},
	{
		Name: "NaN between under min", edges: into(3), nodes: 3, lhs: "u", reducer: "min",
		x: floats{5, nan, 1}, Out: floats{nan, 0, 0}, DX: floats{0, 1, 0},
	},
	{
		Name: "tie under max", edges: into(3), nodes: 3, lhs: "e", reducer: "max",
		x: floats{3, 3, 1}, Out: floats{3, 0, 0}, DX: floats{1, 0, 0},
	},
	{
		Name: "tie goes by edge, not source", edges: []int{1, 0, 0, 0}, nodes: 2, lhs: "u", reducer: "min",
		x: floats{3, 3}, Out: floats{3, 0}, DX: floats{0, 1},
	},
	{
		Name: "prod with one zero", edges: into(3), nodes: 3, lhs: "e", reducer: "prod",
		x: floats{2, 0, 4}, Out: floats{0, 1, 1}, DX: floats{0, 8, 0},
	},
	{
		Name: "prod with two zeros", edges: into(3), nodes: 3, lhs: "e", reducer: "prod",
		x: floats{0, 0, 4}, Out: floats{0, 1, 1}, DX: floats{0, 0, 0},
	},
	{
		Name: "one gradient alone", edges: []int{0, 2, 1, 2}, nodes: 3, lhs: "u", op: "mul", rhs: "e", reducer: "max",
		x: floats{2, 3, 0}, w: floats{1, 1}, Out: floats{0, 0, 3}, DX: floats{0, 1, 0}, DW: floats{0, 3},
	},
	{
		Name:  "a loser's infinity gives no NaN",
		edges: into(2), nodes: 2, lhs: "u", op: "mul", rhs: "e", reducer: "min",
		x: floats{inf, 3}, w: floats{1, 1}, Out: floats{3, 0}, DX: floats{0, 1}, DW: floats{0, 3},
	},
	{
		Name:  "edge order under sum",
		edges: []int{2, 1, 0, 0, 1, 1}, nodes: 3, lhs: "u", op: "mul", rhs: "e", reducer: "sum",
		x: floats{1, 10, 100}, w: floats{1, 2, 3}, Out: floats{2, 130, 0}, DW: floats{100, 1, 10},
	},
	{
		Name:  "edge order per edge",
		edges: []int{2, 1, 0, 0, 1, 1}, nodes: 3, lhs: "u", op: "mul", rhs: "v", reducer: "none",
		x: floats{1, 10, 100}, w: floats{1, 10, 100}, Out: floats{1000, 1, 100},
	},
	{
		Name: "parallel edges under sum", edges: slices.Repeat([]int{0, 1}, 5), nodes: 2, lhs: "u", reducer: "sum",
		x: floats{1, 1}, Out: floats{0, 5}, DX: floats{5, 0},
	},
	{
		Name: "parallel edges under mean", edges: slices.Repeat([]int{0, 1}, 49), nodes: 2, lhs: "u", reducer: "mean",
		x: floats{1, 1}, Out: floats{0, 1},
	},
	{
		Name: "true division", edges: []int{0, 0}, nodes: 1, lhs: "u", op: "div", rhs: "e", reducer: "sum",
		x: floats{49}, w: floats{49}, Out: floats{1},
	},
	{
		Name: "16-bit sum", edges: slices.Repeat([]int{0, 0}, 4096), nodes: 1, lhs: "u", reducer: "sum",
		x: floats{1}, Out: floats{4096}, DX: floats{4096},
	},
	{
		Name: "short 16-bit sum", edges: slices.Repeat([]int{0, 0}, 512), nodes: 1, lhs: "u", reducer: "sum",
		x: floats{1}, Out: floats{512},
	},
	{
		Name: "softmax overflow", edges: into(2), nodes: 2, op: "softmax",
		x: floats{1000, 1000}, Out: floats{0.5, 0.5}, DX: floats{0, 0},
	},
	{
		Name: "fully masked row", edges: into(2), nodes: 2, op: "softmax",
		x: floats{-inf, -inf}, Out: floats{0, 0}, DX: floats{0, 0},
	},
	{
		Name: "softmax with a maximum for each row", edges: []int{0, 0, 0, 0, 0, 1, 0, 1}, nodes: 2, op: "softmax",
		x: floats{1, -1, -inf, 1000}, Out: floats{1 / (1 + math.Exp(-2)), 1 / (1 + math.Exp(2)), 0, 1},
	},
	{
		Name: "NaN under softmax", edges: []int{0, 0, 0, 0, 0, 1}, nodes: 2, op: "softmax",
		x: floats{1, nan, 2}, Out: floats{nan, nan, 1},
	},
}

// widened puts the column into one lane of rows of the given width, and ones into the others.
func widened(column floats, width, lane int) reference.Tensor {
	x := reference.Tensor{Shape: []int{len(column), width}, Data: slices.Repeat(floats{1}, len(column)*width)}
	for row, value := range column {
		x.Data[row*width+lane] = value
	}
	return x
}

// Problem has the pitfall in one lane of rows of the given width.
func (c Pitfall) Problem(width, lane int) Problem {
	g := reference.Graph{NumSrc: c.nodes, NumDst: c.nodes}
	for pair := range slices.Chunk(c.edges, 2) {
		g.Src, g.Dst = append(g.Src, pair[0]), append(g.Dst, pair[1])
	}
	x := reference.Operand{Tensor: widened(c.x, width, lane), Target: c.lhs}
	switch c.op {
	case "softmax":
		return SoftmaxProblem(g, x.Tensor)
	case "":
		return ReduceProblem(reference.Reduce{Graph: g, Op: "copy_lhs", Reducer: c.reducer, LHS: x, RHS: x})
	}
	w := reference.Operand{Tensor: widened(c.w, width, lane), Target: c.rhs}
	return ReduceProblem(reference.Reduce{Graph: g, Op: c.op, Reducer: c.reducer, LHS: x, RHS: w})
}

// Mismatch compares one lane of a result with the pitfall's Out, DX or DW.
func (c Pitfall) Mismatch(got *ndarray.Array, lane int, want []float64) error {
	column := expect.Must(got.Slice(1, lane, lane+1))
	if c.op != "softmax" && !slices.ContainsFunc(want, math.IsNaN) && !slices.Equal(Values(column), want) {
		return fmt.Errorf("it is %v, want exactly %v", Values(column), want)
	}
	return Mismatch(column, reference.Tensor{Shape: []int{len(want), 1}, Data: want}, ShortSum)
}
