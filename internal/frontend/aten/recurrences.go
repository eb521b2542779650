package aten

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/tensor"
)

// A cell takes the affine maps of its input and of its first state, and returns the next states.
type cell func(input, hidden *node, states []*node) []*node

// gate returns one of the equal parts of the last axis.
func gate(gates *node, number int, like *node) *node {
	width := like.Dims[like.Rank()-1]
	return gates.Slice(gates.Rank()-1, width.Times(tensor.Fixed(number)), width)
}

func gru(input, hidden *node, states []*node) []*node {
	h := states[0]
	open := func(number int) *node {
		return tensor.Map(expr.Sigmoid(expr.Add(x, y)), gate(input, number, h), gate(hidden, number, h))
	}
	candidate := tensor.Map(expr.Tanh(expr.Add(x, expr.Mul(y, z))), gate(input, 2, h), open(0), gate(hidden, 2, h))
	return []*node{h.Minus(candidate).Times(open(1)).Plus(candidate)}
}

func lstm(input, hidden *node, states []*node) []*node {
	if len(states) != 2 {
		tensor.Fail("it has %d states, want 2", len(states))
	}
	gates := input.Plus(hidden)
	through := func(f func(*expr.Expr) *expr.Expr, number int) *node {
		return tensor.Map(f(x), gate(gates, number, states[1]))
	}
	memory := through(expr.Sigmoid, 1).Times(states[1]).Plus(through(expr.Sigmoid, 0).Times(through(expr.Tanh, 2)))
	return []*node{through(expr.Sigmoid, 3).Times(tensor.Map(expr.Tanh(x), memory)), memory}
}

func elman(activation string) cell {
	return func(input, hidden *node, _ []*node) []*node {
		return []*node{tensor.Map(formulaOf(activation), input.Plus(hidden))}
	}
}

func (c *call) states(rank int) []*node {
	states := tensor.Each(c.tensors("hx"), func(n *node) *node { return requireRank(n, rank, rank) })
	if len(states) == 0 {
		tensor.Fail("it has no state")
	}
	return states
}

func recurrences() family {
	all := family{}
	cells := map[string]cell{"gru": gru, "lstm": lstm, "rnn_tanh": elman("Tanh"), "rnn_relu": elman("ReLU")}
	for name, step := range cells {
		all[name+"_cell: input hx w_ih w_hh b_ih b_hh"] = func(c *call) *node {
			states := c.states(2)
			input := c.linear(requireRank(c.self(), 2, 2), "w_ih", "b_ih")
			hidden := c.linear(states[0], "w_hh", "b_hh")
			return c.addResults(step(input, hidden, states)...)
		}
		const parameters = "input hx params has_biases num_layers dropout train bidirectional batch_first"
		all[name+": "+parameters] = func(c *call) *node { return c.unroll(step) }
	}
	return all
}

// unroll runs layers of cells over a sequence of fixed length.
func (c *call) unroll(step cell) *node {
	rate := c.dropoutRate("dropout")
	bit := func(flag string) int { return wrap(c.intOr(flag, 0), 2) }
	time := bit("batch_first")
	directions := 1 + bit("bidirectional")
	perCell := 2 + 2*bit("has_biases")
	a := requireRank(c.self(), 3, 3)
	initial := c.states(3)
	weights := c.tensors("params")
	sequence := make([]*node, unrolledLength(a.Dims[time]))
	cells := unrolledLength(c.size("num_layers")) * directions
	if len(weights) != cells*perCell || len(sequence) == 0 || cells == 0 {
		tensor.Fail("it has %d weights for %d cells and %d steps", len(weights), cells, len(sequence))
	}
	for t := range sequence {
		sequence[t] = a.Select(time, tensor.Fixed(t))
	}
	final, outputs := make([][]*node, len(initial)), make([][]*node, len(sequence))
	for number, own := range slices.Collect(slices.Chunk(weights, perCell)) {
		own = append(slices.Clip(own), c.Integer(0), c.Integer(0))
		states := tensor.Each(initial, func(n *node) *node { return n.Select(0, tensor.Fixed(number)) })
		for t := range sequence {
			if number%directions == 1 {
				t = len(sequence) - 1 - t
			}
			input := matmul(sequence[t], transposed(own[0])).Plus(own[2])
			hidden := matmul(states[0], transposed(own[1])).Plus(own[3])
			states = step(input, hidden, states)
			outputs[t] = append(outputs[t], states[0])
		}
		for i, state := range states {
			final[i] = append(final[i], state.Unsqueeze(0))
		}
		for t := 0; t < len(sequence) && number%directions == directions-1; t++ {
			sequence[t] = tensor.Concat(1, outputs[t]...)
			outputs[t] = nil
			if number < cells-1 {
				sequence[t] = c.dropout(sequence[t], rate)
			}
		}
	}
	c.skipsShapeChecks = len(initial) > 1 // An LSTM's last states get an axis too many.
	c.addResults(tensor.Concat(time, tensor.Each(sequence, func(n *node) *node { return n.Unsqueeze(time) })...))
	for _, states := range final {
		c.addResults(tensor.Concat(0, states...))
	}
	return nil
}
