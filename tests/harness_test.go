package tests

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/tests/reference"
)

// problem is any operation, in a form that both the library and the reference can run.
type problem struct {
	name     string
	graph    reference.Graph
	operands []reference.Tensor
	outShape []int
	// cancelling is the size of terms that cancel in a result, if they can be larger than it.
	cancelling float64
	plan       func(g *graph.Graph, operands []*ndarray.Array, options ...edgewise.Option) (*edgewise.Plan, error)
	// solve returns the output, followed by each operand's gradient.
	solve func(gradOut []float64) []reference.Tensor
}

// setting is how the library runs a problem.
type setting struct {
	dtype      ndarray.DType
	wide       bool
	accumulate bool
	options    []edgewise.Option
	// allocate, if set, makes every array.
	allocate func(t ndarray.DType, dims []int) *ndarray.Array
}

// startingGradient is what BackwardAdd adds to.
const startingGradient = 0.25

// run returns the output, followed by each operand's gradient.
func (p problem) run(t fataler, s setting, gradOut reference.Tensor) []*ndarray.Array {
	t.Helper()
	return p.runOn(t, toGraph(p.graph, s.wide), s, gradOut)
}

func (p problem) runOn(t fataler, g *graph.Graph, s setting, gradOut reference.Tensor) []*ndarray.Array {
	t.Helper()
	if s.allocate == nil {
		s.allocate = dirty
	}
	var operands, grads []*ndarray.Array
	for _, x := range p.operands {
		operands = append(operands, setValues(s.allocate(s.dtype, x.Shape), x.Data))
		grads = append(grads, s.allocate(s.dtype, x.Shape))
	}
	plan, err := p.plan(g, operands, s.options...)
	check(t, err)
	out, backward := s.allocate(s.dtype, plan.OutputShape()), plan.Backward
	check(t, plan.Forward(context.Background(), out))
	if s.accumulate {
		backward = plan.BackwardAdd
		for _, grad := range grads {
			setValues(grad, slices.Repeat([]float64{startingGradient}, grad.Size()))
		}
	}
	check(t, backward(context.Background(), setValues(s.allocate(s.dtype, gradOut.Shape), gradOut.Data), grads...))
	return append([]*ndarray.Array{out}, grads...)
}

// verify compares the output and the gradients with the reference's.
func (p problem) verify(t fataler, rng *rand.Rand, s setting) {
	t.Helper()
	p.verifyWithin(t, rng, s, shortSum*max(p.cancelling, 1))
}

// verifyLongSums allows one rounding for each term, the classic bound of a sum.
func (p problem) verifyLongSums(t fataler, rng *rand.Rand, s setting) {
	t.Helper()
	p.verifyWithin(t, rng, s, float64(len(p.graph.Src)))
}

func (p problem) verifyWithin(t fataler, rng *rand.Rand, s setting, roundings float64) {
	t.Helper()
	gradOut := eighths(rng, p.outShape...)
	want := p.solve(gradOut.Data)
	for i, got := range p.run(t, s, gradOut) {
		for j := 0; s.accumulate && i > 0 && j < len(want[i].Data); j++ {
			want[i].Data[j] += startingGradient
		}
		if err := mismatch(got, want[i], roundings); err != nil {
			t.Fatalf("%s in %v, result %d: %v", p.name, s.dtype, i, err)
		}
	}
}

// newReduce draws operands with rows of the given shapes. A copy has only the first.
func newReduce(rng *rand.Rand, g reference.Graph, lhs, op, rhs, reducer string, lhsRow, rhsRow []int) reference.Reduce {
	r := reference.Reduce{Graph: g, Op: op, Reducer: reducer}
	r.LHS = reference.Operand{Tensor: eighths(rng, append([]int{g.Count(lhs)}, lhsRow...)...), Target: lhs}
	if r.RHS = r.LHS; !isCopy(op) {
		r.RHS = reference.Operand{Tensor: eighths(rng, append([]int{g.Count(rhs)}, rhsRow...)...), Target: rhs}
	}
	return r
}

func isCopy(op string) bool { return strings.HasPrefix(op, "copy") }

func reduceProblem(r reference.Reduce) problem {
	p := problem{
		name:  fmt.Sprintf("%s%v %s %s%v %s", r.LHS.Target, r.LHS.Shape, r.Op, r.RHS.Target, r.RHS.Shape, r.Reducer),
		graph: r.Graph, operands: []reference.Tensor{r.LHS.Tensor, r.RHS.Tensor}, outShape: r.OutputShape(),
	}
	if isCopy(r.Op) {
		p.operands = p.operands[:1]
	}
	p.solve = func(gradOut []float64) []reference.Tensor {
		result := r.Run(gradOut)
		return []reference.Tensor{result.Out, result.GradLHS, result.GradRHS}
	}
	p.plan = func(g *graph.Graph, operands []*ndarray.Array, options ...edgewise.Option) (*edgewise.Plan, error) {
		var message edgewise.Message = toOperand(r.LHS, operands[0])
		if !isCopy(r.Op) {
			message = binaryOps[r.Op](toOperand(r.LHS, operands[0]), toOperand(r.RHS, operands[1]))
		}
		options = slices.Clone(options)
		if r.OutputMapping != nil {
			options = append(options, edgewise.OutputMapping(r.OutputRows, r.OutputMapping))
		}
		if r.Fill != nil {
			options = append(options, edgewise.Fill(*r.Fill))
		}
		if r.Reducer == "none" {
			return edgewise.PlanApply(g, message, options...)
		}
		return edgewise.PlanReduce(g, edgewise.Reducer(slices.Index(reducerNames, r.Reducer)), message, options...)
	}
	return p
}

func toOperand(o reference.Operand, a *ndarray.Array) edgewise.Operand {
	operand := map[string]edgewise.Operand{"u": edgewise.Src(a), "v": edgewise.Dst(a), "e": edgewise.Edge(a)}[o.Target]
	if o.Mapping != nil {
		return edgewise.Mapped(operand, o.Mapping)
	}
	return operand
}

func softmaxProblem(g reference.Graph, scores reference.Tensor) problem {
	return problem{
		name: fmt.Sprint("softmax", scores.Shape), graph: g, operands: []reference.Tensor{scores}, outShape: scores.Shape,
		plan: func(g *graph.Graph, operands []*ndarray.Array, options ...edgewise.Option) (*edgewise.Plan, error) {
			return edgewise.PlanSoftmax(g, operands[0], options...)
		},
		solve: func(gradOut []float64) []reference.Tensor {
			weights := reference.Softmax(g, scores)
			return []reference.Tensor{weights, reference.SoftmaxGrad(g, weights, gradOut)}
		},
	}
}

// newAttention draws additive attention if depth is 0, and otherwise dot-product attention.
func newAttention(rng *rand.Rand, g reference.Graph, heads, width, depth int, biased bool) reference.Attention {
	a := reference.Attention{Graph: g, Dot: depth > 0, Slope: 0.25, Operands: []reference.Tensor{
		eighths(rng, g.NumSrc, heads, max(depth, 1)), eighths(rng, g.NumDst, heads, max(depth, 1)), eighths(rng, g.NumSrc, heads, width),
	}}
	if biased {
		a.Operands = append(a.Operands, eighths(rng, len(g.Src), heads))
	}
	return a
}

func attentionProblem(a reference.Attention) problem {
	value := a.Operands[2]
	return problem{
		name:  fmt.Sprintf("attention, dot %v, %d operands, score %v, value %v", a.Dot, len(a.Operands), a.Operands[0].Shape, value.Shape),
		graph: a.Graph, operands: a.Operands, outShape: []int{a.NumDst, value.Shape[1], value.Shape[2]},
		// A score's gradient is a difference of dot products over a head's width.
		cancelling: math.Sqrt(float64(value.Shape[2])),
		plan: func(g *graph.Graph, operands []*ndarray.Array, options ...edgewise.Option) (*edgewise.Plan, error) {
			score := edgewise.Additive(operands[0], operands[1], a.Slope)
			if a.Dot {
				score = edgewise.ScaledDot(operands[0], operands[1])
			}
			if len(operands) > 3 {
				score = score.WithBias(operands[3])
			}
			return edgewise.PlanAttend(g, score, operands[2], options...)
		},
		solve: func(gradOut []float64) []reference.Tensor {
			out, _, grads := a.Run(gradOut)
			return append([]reference.Tensor{out}, grads...)
		},
	}
}

// sampler returns problems that between them take every path through the planner.
func sampler(rng *rand.Rand, g reference.Graph, width int) []problem {
	row, heads, perHead := []int{width}, []int{2, width}, []int{2, 1}
	var problems []problem
	for _, r := range []reference.Reduce{
		newReduce(rng, g, "u", "copy_lhs", "", "sum", row, nil),
		newReduce(rng, g, "u", "copy_lhs", "", "max", row, nil),
		newReduce(rng, g, "e", "copy_lhs", "", "mean", row, nil),
		newReduce(rng, g, "u", "mul", "e", "sum", heads, perHead),
		newReduce(rng, g, "u", "add", "e", "min", row, nil),
		newReduce(rng, g, "e", "div", "v", "mean", row, heads),
		newReduce(rng, g, "u", "sub", "v", "none", row, row),
		newReduce(rng, g, "u", "dot", "v", "none", heads, heads),
		newReduce(rng, g, "u", "dot", "e", "max", row, row),
	} {
		problems = append(problems, reduceProblem(r))
	}
	return append(problems,
		softmaxProblem(g, eighths(rng, len(g.Src), width)),
		attentionProblem(newAttention(rng, g, 2, width, 0, true)),
		attentionProblem(newAttention(rng, g, 2, width, 3, false)))
}
