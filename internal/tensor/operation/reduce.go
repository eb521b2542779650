package operation

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
)

// Message is a formula of operands that have a row for each edge, and the same rank.
type Message struct {
	// Formula has a tensor.Arg for each operand.
	Formula  *expr.Expr
	Operands []*tensor.Node
	// Contracts sums the formula over the last axis of a row.
	Contracts bool
}

func (m Message) value() *tensor.Node { return m.contract(tensor.Map(m.Formula, m.Operands...)) }

func (m Message) contract(terms *tensor.Node) *tensor.Node {
	if m.Contracts && terms.Rank() > 1 {
		return terms.Sum(terms.Rank() - 1)
	}
	return terms
}

// TermsWhereEqual is the formula where two nodes are equal, and 0 elsewhere.
// With the choice in the formula itself, a gradient takes no infinite slope from a term that is not chosen.
func (m Message) TermsWhereEqual(a, b *tensor.Node) *tensor.Node {
	isChosen := expr.Equal(tensor.Arg(len(m.Operands)), tensor.Arg(len(m.Operands)+1))
	operands := slices.Concat(m.Operands, []*tensor.Node{a.Detach(), b.Detach()})
	return tensor.Map(expr.Select(isChosen, m.Formula, zero), operands...)
}

// Apply has a row for each edge.
func Apply(m Message) Operation { return Operation{Result: m.value()} }

// Reduction folds the messages of each group.
type Reduction struct {
	Message
	Groups
	Reducer abi.Reducer
	// Fill is the result of a group without edges.
	Fill float64
	// IsForGPU does without the folds that only a CPU has: flow.Mean, flow.ArgMax and flow.ArgMin.
	IsForGPU bool
	// Codes then takes the place of ranks under Max and Min. It has a positive, finite float for each edge,
	// which ascends with the edge's number.
	Codes *tensor.Node
}

// Reduce takes abi.None for groups of at most one edge.
func Reduce(r Reduction) Operation {
	switch r.Reducer {
	case abi.Mean:
		return r.mean()
	case abi.Max:
		return r.extreme(flow.Max, flow.ArgMax)
	case abi.Min:
		return r.extreme(flow.Min, flow.ArgMin)
	case abi.Prod:
		return r.product()
	default:
		return Operation{Result: r.fold(r.value(), flow.Add, r.Fill)}
	}
}

func (g Groups) fold(n *tensor.Node, f flow.Function, fill float64) *tensor.Node {
	return n.Fold(f, g.Index, g.Rows, fill)
}

func (r Reduction) mean() Operation {
	messages := r.value()
	degrees := r.fold(messages.Number(1).Broadcast(r.Index.Length()), flow.Add, 0)
	if r.IsForGPU {
		quotient := expr.Select(expr.Equal(second, zero), expr.Const(r.Fill), expr.Div(first, second))
		sums := r.fold(messages, flow.Add, 0)
		return Operation{Result: tensor.Map(quotient, sums, WithRank(degrees, sums.Rank()))}
	}
	scales := tensor.Map(expr.Div(one, first), degrees).Take(r.Index)
	proxy := r.fold(messages.Times(WithRank(scales, messages.Rank())), flow.Add, 0)
	return Operation{Result: r.fold(messages, flow.Mean, r.Fill).Surrogate(proxy)}
}

// extreme gives all of the gradient to the first edge that reaches the maximum or the minimum, or that is NaN.
func (r Reduction) extreme(value, winner flow.Function) Operation {
	messages := r.value()
	result := r.fold(messages, value, r.Fill)
	if r.IsForGPU {
		return r.extremeByCodes(messages, result)
	}
	winners := r.fold(messages, winner, 0).Take(r.Index)
	ranks := WithRank(r.Index.Ranks(r.Rows, messages.Storage), messages.Rank())
	proxy := r.fold(r.contract(r.TermsWhereEqual(winners, ranks)), flow.Add, 0)
	return Operation{Result: result.Surrogate(proxy)}
}

// extremeByCodes finds each winner as the least code among the edges that reach the result, or that are NaN.
func (r Reduction) extremeByCodes(messages, result *tensor.Node) Operation {
	codes := WithRank(r.Codes, messages.Rank())
	candidate := expr.Select(expr.Equal(first, first), expr.Select(expr.Equal(first, second), third, infinity), third)
	winners := r.fold(tensor.Map(candidate, messages, result.Take(r.Index), codes), flow.Min, 0)

	terms := func(seed *tensor.Node, saved []*tensor.Node) (terms, gradient *tensor.Node) {
		terms = r.TermsWhereEqual(saved[0].Take(r.Index), codes)
		return terms, seed.Take(r.Index).Broadcast(terms.Dims...)
	}
	return Operation{Result: result, Report: winners, Saved: []*tensor.Node{winners}, terms: terms}
}

// product gives a factor of zero the product of the others as its slope, and any other factor a quotient.
func (r Reduction) product() Operation {
	messages := r.value()
	isZero := expr.Equal(first, zero)
	result := r.fold(messages, flow.Mul, r.Fill)
	zeros := r.fold(tensor.Map(expr.Select(isZero, one, zero), messages), flow.Add, 0)
	nonzero := r.fold(tensor.Map(expr.Select(isZero, one, first), messages), flow.Mul, 1)
	others := tensor.Map(expr.Select(expr.Equal(first, one), second, zero), zeros, nonzero)

	slopes := func(saved []*tensor.Node) *tensor.Node {
		slope := expr.Select(isZero, third, expr.Div(second, first))
		return tensor.Map(slope, messages, saved[0].Take(r.Index), saved[1].Take(r.Index))
	}
	terms := func(seed *tensor.Node, saved []*tensor.Node) (terms, gradient *tensor.Node) {
		return messages, seed.Take(r.Index).Times(slopes(saved))
	}
	saved := []*tensor.Node{result, others}
	proxy := r.fold(messages.Times(slopes(saved).Detach()), flow.Add, 0)
	return Operation{Result: result.FirstOrderSurrogate(proxy), Saved: saved, terms: terms}
}
