package tests

import (
	"context"
	"math/rand/v2"
	"slices"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/tests/conformance"
	"github.com/edgewise/edgewise/tests/reference"
)

// problem is one that the CPU runs.
type problem struct{ conformance.Problem }

func reduceProblem(r reference.Reduce) problem { return problem{conformance.ReduceProblem(r)} }

func softmaxProblem(g reference.Graph, scores reference.Tensor) problem {
	return problem{conformance.SoftmaxProblem(g, scores)}
}

func attentionProblem(a reference.Attention) problem { return problem{conformance.AttentionProblem(a)} }

func sampler(rng *rand.Rand, g reference.Graph, width int) (problems []problem) {
	for _, p := range conformance.Sampler(rng, g, width) {
		problems = append(problems, problem{p})
	}
	return problems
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

// run returns the output, followed by each operand's gradient.
func (p problem) run(t fataler, s setting, gradOut reference.Tensor) []*ndarray.Array {
	t.Helper()
	return p.runOn(t, conformance.ToGraph(p.Graph, s.wide), s, gradOut)
}

func (p problem) runOn(t fataler, g *graph.Graph, s setting, gradOut reference.Tensor) []*ndarray.Array {
	t.Helper()
	if s.allocate == nil {
		s.allocate = conformance.Dirty
	}
	var operands, grads []*ndarray.Array
	for _, x := range p.Operands {
		operands = append(operands, conformance.SetValues(s.allocate(s.dtype, x.Shape), x.Data))
		grads = append(grads, s.allocate(s.dtype, x.Shape))
	}
	plan, err := p.plan(g, operands, s.options...)
	check(t, err)
	out, backward := s.allocate(s.dtype, plan.OutputShape()), plan.Backward
	check(t, plan.Forward(context.Background(), out))
	if s.accumulate {
		backward = plan.BackwardAdd
		for _, grad := range grads {
			conformance.SetValues(grad, slices.Repeat([]float64{conformance.StartingGradient}, grad.Size()))
		}
	}
	check(t, backward(context.Background(), conformance.SetValues(s.allocate(s.dtype, gradOut.Shape), gradOut.Data),
		grads...))
	return append([]*ndarray.Array{out}, grads...)
}

// verify compares the output and the gradients with the reference's.
func (p problem) verify(t fataler, rng *rand.Rand, s setting) {
	t.Helper()
	p.verifyWithin(t, rng, s, p.ShortRoundings())
}

func (p problem) verifyLongSums(t fataler, rng *rand.Rand, s setting) {
	t.Helper()
	p.verifyWithin(t, rng, s, p.LongRoundings())
}

func (p problem) verifyWithin(t fataler, rng *rand.Rand, s setting, roundings float64) {
	t.Helper()
	gradOut := conformance.Eighths(rng, p.OutShape...)
	check(t, p.Verify(p.run(t, s, gradOut), gradOut, s.accumulate, roundings))
}

func (p problem) plan(g *graph.Graph, operands []*ndarray.Array, options ...edgewise.Option) (*edgewise.Plan, error) {
	switch {
	case p.Reduce != nil:
		return planReduce(g, p.Reduce, operands, options)
	case p.Attention == nil:
		return edgewise.PlanSoftmax(g, operands[0], options...)
	}
	score := edgewise.Additive(operands[0], operands[1], p.Attention.Slope)
	if p.Attention.Dot {
		score = edgewise.ScaledDot(operands[0], operands[1])
	}
	if len(operands) > 3 {
		score = score.WithBias(operands[3])
	}
	return edgewise.PlanAttend(g, score, operands[2], options...)
}

func planReduce(
	g *graph.Graph, r *reference.Reduce, operands []*ndarray.Array, options []edgewise.Option,
) (*edgewise.Plan, error) {
	var message edgewise.Message = toOperand(r.LHS, operands[0])
	if !conformance.IsCopy(r.Op) {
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
	return edgewise.PlanReduce(g, edgewise.Reducer(slices.Index(conformance.ReducerNames, r.Reducer)), message,
		options...)
}

func toOperand(o reference.Operand, a *ndarray.Array) edgewise.Operand {
	operand := map[string]edgewise.Operand{"u": edgewise.Src(a), "v": edgewise.Dst(a), "e": edgewise.Edge(a)}[o.Target]
	if o.Mapping != nil {
		return edgewise.Mapped(operand, o.Mapping)
	}
	return operand
}
