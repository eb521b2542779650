package operation

import (
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
)

// Softmax normalises each column of the scores over the edges of each group.
func Softmax(scores *tensor.Node, g Groups) Operation {
	// A masked edge gets 0 even if the peak is -Inf too.
	peaks := g.fold(scores, flow.Max, 0).Take(g.Index)
	shifted := expr.Select(expr.Equal(first, minusInfinity), zero, expr.Exp(expr.Sub(first, second)))
	powers := tensor.Map(shifted, scores, peaks)
	totals := g.fold(powers, flow.Add, 0).Take(g.Index)
	weights := tensor.Map(expr.Select(expr.Equal(second, zero), zero, expr.Div(first, second)), powers, totals)
	return Operation{Result: WithSoftmaxGradient(weights, scores, g)}
}

// WithSoftmaxGradient gives the softmax of some scores a gradient that reads nothing but the weights:
// weight * (seed - sum over the group of weight*seed).
func WithSoftmaxGradient(weights, scores *tensor.Node, g Groups) *tensor.Node {
	constant := weights.Detach()
	weighted := constant.Times(scores)
	proxy := weighted.Minus(constant.Times(g.fold(weighted, flow.Add, 0).Take(g.Index)))
	return weights.FirstOrderSurrogate(proxy)
}

// Attention has operands with a row for each edge. All have the axes [edges, heads, width].
type Attention struct {
	Groups
	// Dot selects the score Src·Dst * Parameter + Bias. Otherwise it is leaky(Src + Dst + Bias), with that slope.
	Dot       bool
	Parameter float64

	Src, Dst, Value *tensor.Node
	// Bias and Mask may be nil. The mask multiplies the weights.
	Bias, Mask *tensor.Node
}

// Attend sums the values of each group, weighted by the softmax of their scores.
func Attend(a Attention) Operation {
	weights := Softmax(a.scores(), a.Groups).Result
	kept := weights
	if a.Mask != nil {
		kept = weights.Times(a.Mask)
	}
	return Operation{Result: a.fold(a.Value.Times(kept), flow.Add, 0), Report: weights}
}

func (a Attention) scores() *tensor.Node {
	var scores *tensor.Node
	if a.Dot {
		scores = a.Src.Times(a.Dst).Sum(2).Times(a.Src.Number(a.Parameter))
	} else {
		scores = a.Src.Plus(a.Dst)
	}
	if a.Bias != nil {
		scores = scores.Plus(a.Bias)
	}
	if a.Dot {
		return scores
	}
	// A slope of 0, or a negative one, must not unmask an edge.
	leaky := expr.Leaky(first, first, expr.Const(a.Parameter))
	return tensor.Map(expr.Select(expr.Equal(first, minusInfinity), first, leaky), scores)
}
