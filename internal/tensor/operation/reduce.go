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

func (m Message) value() *tensor.Node {
	terms := tensor.Map(m.Formula, m.Operands...)
	if m.Contracts && terms.Rank() > 1 {
		return terms.Sum(terms.Rank() - 1)
	}
	return terms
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
	// Codes is for Max and Min. It has a positive, finite float for each edge, which ascends with the edge's number.
	Codes *tensor.Node
}

// Reduce takes abi.None for groups of at most one edge.
func Reduce(r Reduction) Operation {
	switch r.Reducer {
	case abi.Mean:
		return r.mean()
	case abi.Max:
		return r.extreme(flow.Max)
	case abi.Min:
		return r.extreme(flow.Min)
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
	sums := r.fold(r.value(), flow.Add, 0)
	degrees := r.fold(sums.Number(1).Broadcast(r.Index.Length()), flow.Add, 0)
	quotient := expr.Select(expr.Equal(second, zero), expr.Const(r.Fill), expr.Div(first, second))
	return Operation{Result: tensor.Map(quotient, sums, withRank(degrees, sums.Rank()))}
}

// extreme finds each winner as the least code among the edges that reach the result, or that are NaN.
func (r Reduction) extreme(f flow.Function) Operation {
	messages := r.value()
	result, codes := r.fold(messages, f, r.Fill), withRank(r.Codes, messages.Rank())
	candidate := expr.Select(expr.Equal(first, first), expr.Select(expr.Equal(first, second), third, infinity), third)
	winners := r.fold(tensor.Map(candidate, messages, result.Take(r.Index), codes), flow.Min, 0)

	terms := func(seed *tensor.Node, saved []*tensor.Node) (terms, gradient *tensor.Node) {
		// With the choice in the message's own formula, an infinite slope on a losing edge gives no NaN.
		hasWon := expr.Equal(tensor.Arg(len(r.Operands)), tensor.Arg(len(r.Operands)+1))
		operands := slices.Concat(r.Operands, []*tensor.Node{saved[0].Take(r.Index), codes})
		terms = tensor.Map(expr.Select(hasWon, r.Formula, zero), operands...)
		return terms, seed.Take(r.Index).Broadcast(terms.Dims...)
	}
	return Operation{Result: result, Report: winners, Saved: []*tensor.Node{winners}, terms: terms}
}

// product gives a factor of zero the product of the others as its slope, and any other factor a quotient.
func (r Reduction) product() Operation {
	messages, isZero := r.value(), expr.Equal(first, zero)
	result := r.fold(messages, flow.Mul, r.Fill)
	zeros := r.fold(tensor.Map(expr.Select(isZero, one, zero), messages), flow.Add, 0)
	nonzero := r.fold(tensor.Map(expr.Select(isZero, one, first), messages), flow.Mul, 1)
	others := tensor.Map(expr.Select(expr.Equal(first, one), second, zero), zeros, nonzero)

	terms := func(seed *tensor.Node, saved []*tensor.Node) (terms, gradient *tensor.Node) {
		slope := expr.Select(isZero, third, expr.Div(second, first))
		slopes := tensor.Map(slope, messages, saved[0].Take(r.Index), saved[1].Take(r.Index))
		return messages, seed.Take(r.Index).Times(slopes)
	}
	return Operation{Result: result, Saved: []*tensor.Node{result, others}, terms: terms}
}
