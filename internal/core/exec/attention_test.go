package exec

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/testutil/expect"
)

const testHeads, headWidth, slope = 2, 8, 0.25

// attentionFixture is attention with a bias, whose scores are sums or dot products of one column.
type attentionFixture struct {
	*fixture
	op *program.Attention
}

func newAttentionFixture(isDot bool, rate float64) attentionFixture {
	f := newFixture(10)
	signature := program.NewSignature(f.argument(abi.Dst, testHeads*headWidth),
		f.argument(abi.Src, testHeads), f.argument(abi.Dst, testHeads),
		f.argument(abi.Src, testHeads*headWidth), f.argument(abi.Edge, testHeads))
	for _, v := range append([]*program.Value{signature.GradResult}, signature.Changes...) {
		f.fill(v)
	}
	a := attentionFixture{f, program.NewAttention(signature, isDot, testHeads)}
	a.op.Rate = rate
	return a
}

func (a attentionFixture) newPlan(threads int) *Plan {
	x := a.plan(a.op, testHost(threads))
	x.Buffer(a.op.Parameters[0]).SetFloat(0, slope)
	return x
}

// score returns an edge's score, and its derivatives by the source, the destination and the bias.
func (a attentionFixture) score(e, head int) (score float64, derivatives [3]float64) {
	u := a.at(a.op.Operands[program.SrcOperand], a.src[e], head)
	v := a.at(a.op.Operands[program.DstOperand], a.dst[e], head)
	bias := a.at(a.op.Operands[program.BiasOperand], e, head)
	switch {
	case a.op.Dot:
		return u*v*slope + bias, [3]float64{v * slope, u * slope, 1}
	case u+v+bias > 0:
		return u + v + bias, [3]float64{1, 1, 1}
	}
	return (u + v + bias) * slope, [3]float64{slope, slope, slope}
}

// want computes the result and the gradients with plain loops.
func (a attentionFixture) want() (out []float64, grads [4][]float64) {
	op := a.op
	out = make([]float64, len(a.data[op.Result]))
	for i, v := range op.Changes {
		grads[i] = make([]float64, len(a.data[v]))
	}
	mask := slices.Repeat([]float64{1}, len(a.src)*testHeads)
	DropoutMask(mask, testHeads, op.Rate, 0)

	for head := range testHeads {
		weights, changes := make([]float64, len(a.src)), make([]float64, len(a.src))
		totals, averages := make([]float64, a.nodes), make([]float64, a.nodes)
		for e, v := range a.dst {
			score, _ := a.score(e, head)
			weights[e] = math.Exp(score)
			totals[v] += weights[e]
		}
		for e, v := range a.dst {
			weights[e] /= totals[v]
			kept := mask[e*testHeads+head]
			for c := head * headWidth; c < (head+1)*headWidth; c++ {
				value := a.at(op.Operands[program.ValueOperand], a.src[e], c)
				grad := a.at(op.GradResult, v, c)
				out[v*op.Result.Width+c] += kept * weights[e] * value
				grads[program.ValueOperand][a.src[e]*op.Result.Width+c] += kept * weights[e] * grad
				changes[e] += kept * value * grad
			}
			averages[v] += weights[e] * changes[e]
		}
		for e, v := range a.dst {
			_, derivatives := a.score(e, head)
			change := weights[e] * (changes[e] - averages[v])
			grads[program.SrcOperand][a.src[e]*testHeads+head] += change * derivatives[0]
			grads[program.DstOperand][v*testHeads+head] += change * derivatives[1]
			grads[program.BiasOperand][e*testHeads+head] += change * derivatives[2]
		}
	}
	return out, grads
}

// Each choice of gradients has sweeps of its own, in which the hub takes two rounds.
func TestAttentionGivesEachChoiceOfGradients(t *testing.T) {
	for _, a := range []attentionFixture{
		newAttentionFixture(false, 0), newAttentionFixture(false, 0.5), newAttentionFixture(true, 0.5),
	} {
		x := a.newPlan(2)
		out, grads := a.want()
		expect.NoError(t, x.Forward(t.Context(), false))
		a.check(t, "the result", a.op.Result, out)

		for choice := 1; choice < 1<<len(grads); choice++ {
			wanted := make([]bool, len(grads))
			for i, v := range a.op.Changes {
				wanted[i] = choice>>i&1 != 0
				clear(a.data[v])
			}
			adds := a.op.Rate == 0
			expect.NoError(t, x.Backward(t.Context(), wanted, adds))
			for i, v := range a.op.Changes {
				want := grads[i]
				if !wanted[i] {
					want = make([]float64, len(want))
				}
				a.check(t, fmt.Sprintf("with dot %v, gradient %d of %v", a.op.Dot, i, wanted), v, want)
			}
		}
	}
}

func TestTheGradientOfASoftmaxMatchesPlainLoops(t *testing.T) {
	f := newFixture(11)
	op := &program.EdgeSoftmax{Signature: program.NewSignature(f.argument(abi.Edge, 1), f.argument(abi.Edge, 1))}
	gradOut, grad := f.fill(op.GradResult), f.fill(op.Changes[0])
	x := f.plan(op, testHost(2))
	expect.NoError(t, x.Forward(t.Context(), false))
	expect.NoError(t, x.Backward(t.Context(), []bool{true}, false))

	totals, averages := make([]float64, f.nodes), make([]float64, f.nodes)
	weights, want := make([]float64, len(f.dst)), make([]float64, len(f.dst))
	for e, v := range f.dst {
		totals[v] += math.Exp(f.at(op.Operands[0], e, 0))
	}
	for e, v := range f.dst {
		weights[e] = math.Exp(f.at(op.Operands[0], e, 0)) / totals[v]
		averages[v] += weights[e] * f.at(gradOut, e, 0)
	}
	for e, v := range f.dst {
		want[e] = weights[e] * (f.at(gradOut, e, 0) - averages[v])
	}
	f.check(t, "the weights", op.Result, weights)
	f.check(t, "the gradient", grad, want)
}
