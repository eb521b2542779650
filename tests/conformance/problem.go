// Package conformance has the cases that every back end must pass, with their right results.
package conformance

import (
	"fmt"
	"math"

	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/tests/reference"
)

// Problem is any operation, in a form that both the library and the reference can run.
type Problem struct {
	Name     string
	Graph    reference.Graph
	Operands []reference.Tensor
	OutShape []int
	// A softmax has neither a Reduce nor an Attention.
	Reduce    *reference.Reduce
	Attention *reference.Attention
}

// ReduceProblem is a binary reduce. A copy has one operand.
func ReduceProblem(r reference.Reduce) Problem {
	p := Problem{
		Name:  fmt.Sprintf("%s%v %s %s%v %s", r.LHS.Target, r.LHS.Shape, r.Op, r.RHS.Target, r.RHS.Shape, r.Reducer),
		Graph: r.Graph, Operands: []reference.Tensor{r.LHS.Tensor, r.RHS.Tensor}, OutShape: r.OutputShape(), Reduce: &r,
	}
	if IsCopy(r.Op) {
		p.Operands = p.Operands[:1]
	}
	return p
}

// SoftmaxProblem is an edge softmax.
func SoftmaxProblem(g reference.Graph, scores reference.Tensor) Problem {
	name := fmt.Sprint("softmax", scores.Shape)
	return Problem{Name: name, Graph: g, Operands: []reference.Tensor{scores}, OutShape: scores.Shape}
}

// AttentionProblem is fused attention.
func AttentionProblem(a reference.Attention) Problem {
	score, value := a.Operands[0].Shape, a.Operands[2].Shape
	return Problem{
		Name:  fmt.Sprintf("attention, dot %v, %d operands, score %v, value %v", a.Dot, len(a.Operands), score, value),
		Graph: a.Graph, Operands: a.Operands, OutShape: []int{a.NumDst, value[1], value[2]}, Attention: &a,
	}
}

// Solve returns the output, followed by each operand's gradient.
func (p Problem) Solve(gradOut []float64) []reference.Tensor {
	switch {
	case p.Reduce != nil:
		result := p.Reduce.Run(gradOut)
		return []reference.Tensor{result.Out, result.GradLHS, result.GradRHS}
	case p.Attention != nil:
		out, _, grads := p.Attention.Run(gradOut)
		return append([]reference.Tensor{out}, grads...)
	}
	weights := reference.Softmax(p.Graph, p.Operands[0])
	return []reference.Tensor{weights, reference.SoftmaxGrad(p.Graph, weights, gradOut)}
}

// ShortRoundings is what the results may be off by, if each has a few dozen terms.
func (p Problem) ShortRoundings() float64 {
	if p.Attention == nil {
		return ShortSum
	}
	// A score's gradient is a difference of dot products over a head's width.
	return ShortSum * max(math.Sqrt(float64(p.OutShape[2])), 1)
}

// LongRoundings allows one rounding for each term, the classic bound of a sum.
func (p Problem) LongRoundings() float64 { return float64(len(p.Graph.Src)) }

// StartingGradient is what BackwardAdd adds to.
const StartingGradient = 0.25

// Verify compares the output and the gradients with the reference's. The gradients may have been added to.
func (p Problem) Verify(results []*ndarray.Array, gradOut reference.Tensor, wereAdded bool, roundings float64) error {
	want := p.Solve(gradOut.Data)
	for i, got := range results {
		for j := 0; wereAdded && i > 0 && j < len(want[i].Data); j++ {
			want[i].Data[j] += StartingGradient
		}
		if err := Mismatch(got, want[i], roundings); err != nil {
			return fmt.Errorf("%s in %v, result %d: %w", p.Name, got.DType(), i, err)
		}
	}
	return nil
}
