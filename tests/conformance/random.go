package conformance

import (
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/tests/reference"
)

// The axes of the table of kernels, by the reference's names.
var (
	FloatTypes   = []ndarray.DType{ndarray.F32, ndarray.F64, ndarray.F16, ndarray.BF16}
	ReducerNames = []string{"sum", "mean", "max", "min", "prod", "none"}
	TargetNames  = []string{"u", "v", "e"}
	OpNames      = []string{"copy_lhs", "add", "sub", "mul", "div", "dot"}
)

// Seeded returns the same random numbers for the same seed.
func Seeded(seed int) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), 0)) }

// Eighths draws multiples of 1/8 with magnitudes from 0.5 to 1.5. Every dtype
// holds them exactly, and they often tie or cancel to zero.
func Eighths(rng *rand.Rand, dims ...int) reference.Tensor {
	x := reference.Zeros(dims...)
	for i := range x.Data {
		x.Data[i] = float64((4+rng.IntN(9))*(1-2*rng.IntN(2))) / 8
	}
	return x
}

// RandomGraph leaves the last source and the first and last destinations without edges.
func RandomGraph(rng *rand.Rand, numSrc, numDst, edges int) reference.Graph {
	g := reference.Graph{NumSrc: numSrc, NumDst: numDst}
	for range edges {
		g.Src, g.Dst = append(g.Src, rng.IntN(numSrc-1)), append(g.Dst, 1+rng.IntN(numDst-2))
	}
	return g
}

// SortedByDst returns a graph whose edges are already grouped.
func SortedByDst(g reference.Graph) reference.Graph {
	g.Dst = slices.Sorted(slices.Values(g.Dst))
	return g
}

// NewReduce draws operands with rows of the given shapes. A copy has only the first.
func NewReduce(rng *rand.Rand, g reference.Graph, lhs, op, rhs, reducer string, lhsRow, rhsRow []int) reference.Reduce {
	r := reference.Reduce{Graph: g, Op: op, Reducer: reducer}
	r.LHS = reference.Operand{Tensor: Eighths(rng, append([]int{g.Count(lhs)}, lhsRow...)...), Target: lhs}
	if r.RHS = r.LHS; !IsCopy(op) {
		r.RHS = reference.Operand{Tensor: Eighths(rng, append([]int{g.Count(rhs)}, rhsRow...)...), Target: rhs}
	}
	return r
}

// IsCopy reports whether an op has one operand.
func IsCopy(op string) bool { return strings.HasPrefix(op, "copy") }

// NewAttention draws additive attention if depth is 0, and otherwise dot-product attention.
func NewAttention(rng *rand.Rand, g reference.Graph, heads, width, depth int, biased bool) reference.Attention {
	a := reference.Attention{Graph: g, Dot: depth > 0, Slope: 0.25, Operands: []reference.Tensor{
		Eighths(rng, g.NumSrc, heads, max(depth, 1)), Eighths(rng, g.NumDst, heads, max(depth, 1)), Eighths(rng,
			g.NumSrc, heads, width),
	}}
	if biased {
		a.Operands = append(a.Operands, Eighths(rng, len(g.Src), heads))
	}
	return a
}

// RowShapes holds, for each broadcast class, a pair of row shapes in each form.
var RowShapes = [abi.NumNDims][][2][]int{
	abi.NoBroadcast: {{{11}, {11}}},
	abi.UpTo2:       {{{2, 9}, {9}}, {{2, 9}, {2, 1}}, {{2, 1}, {2, 9}}},
	abi.UpTo4:       {{{2, 1, 5}, {2, 5}}, {{2, 1, 5}, {2, 2, 1}}, {{2, 2, 1}, {2, 1, 5}}},
	abi.UpTo8: {{{2, 1, 2, 1, 2}, {2, 1, 2, 2}}, {{2, 1, 2, 1, 2}, {2, 1, 2, 1}},
		{{2, 1, 2, 1}, {2, 1, 2, 1, 2}}},
}

// Sampler returns problems that between them take every path through the planner.
func Sampler(rng *rand.Rand, g reference.Graph, width int) []Problem {
	row, heads, perHead := []int{width}, []int{2, width}, []int{2, 1}
	var problems []Problem
	for _, r := range []reference.Reduce{
		NewReduce(rng, g, "u", "copy_lhs", "", "sum", row, nil),
		NewReduce(rng, g, "u", "copy_lhs", "", "max", row, nil),
		NewReduce(rng, g, "e", "copy_lhs", "", "mean", row, nil),
		NewReduce(rng, g, "u", "mul", "e", "sum", heads, perHead),
		NewReduce(rng, g, "u", "add", "e", "min", row, nil),
		NewReduce(rng, g, "e", "div", "v", "mean", row, heads),
		NewReduce(rng, g, "u", "sub", "v", "none", row, row),
		NewReduce(rng, g, "u", "dot", "v", "none", heads, heads),
		NewReduce(rng, g, "u", "dot", "e", "max", row, row),
	} {
		problems = append(problems, ReduceProblem(r))
	}
	return append(problems,
		SoftmaxProblem(g, Eighths(rng, len(g.Src), width)),
		AttentionProblem(NewAttention(rng, g, 2, width, 0, true)),
		AttentionProblem(NewAttention(rng, g, 2, width, 3, false)))
}

// HubGraph has one node with the given number of edges in, and another with as many out.
func HubGraph(hubEdges int) reference.Graph {
	const nodes = 300
	rng := Seeded(7)
	g := RandomGraph(rng, nodes, nodes, hubEdges+hubEdges/8)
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
