package unroll

import (
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/reach"
)

// A model with a learned row for each node is exported with their number built in. This file gives it a symbol instead.
// Each node gets a feature that names its row of the weights.

// opener rebuilds a model in its own builder, to which it adds inputs.
type opener struct {
	*tensor.Builder
	arguments []*tensor.Node
	counts    []int
	symbols   []tensor.Size
	// rows holds that feature for each count, if it is needed.
	rows map[int]*tensor.Node
}

// withOpenNodes also returns, by the name of each new feature, the number of rows that it can name.
func withOpenNodes(outputs, arguments []*tensor.Node) (_ []*tensor.Node, counts map[string]int) {
	nodes := tensor.Needed(outputs, reach.Operands)
	o := opener{Builder: outputs[0].Builder, arguments: arguments, rows: map[int]*tensor.Node{}}
	for _, n := range nodes {
		if count := o.nodesOf(n); count > 1 && !slices.Contains(o.counts, count) {
			o.counts = append(o.counts, count)
			o.symbols = append(o.symbols, o.Symbol(fmt.Sprint(count, " nodes")))
		}
	}
	if o.counts == nil {
		return outputs, nil
	}

	made := map[*tensor.Node]*tensor.Node{}
	for _, n := range nodes {
		made[n] = o.open(n, tensor.Each(reach.Operands(n), func(arg *tensor.Node) *tensor.Node { return made[arg] }))
	}
	counts = map[string]int{}
	for count, rows := range o.rows {
		counts[rows.Name] = count
	}
	return tensor.Each(outputs, func(n *tensor.Node) *tensor.Node { return made[n] }), counts
}

// nodesOf returns the fixed number of rows that a take or a fold goes through by the ends of edges, or 0.
func (o *opener) nodesOf(n *tensor.Node) (count int) {
	for i, in := range o.Inputs {
		switch {
		case !in.IsEdgeList() || !in.Dims[1].IsOpen():
		case n.Op == tensor.OpTake && n.Args[1].View.Base == in:
			count, _ = n.Args[0].Rows().Constant()
		case n.Op == tensor.OpFold && n.Args[1].DependsOn&flow.ChangeOf(i) != 0:
			count, _ = n.Rows().Constant()
		}
	}
	return count
}

// resize knows the nodes, and edges with a self-loop for each node.
func (o *opener) resize(length tensor.Size) tensor.Size {
	for _, term := range length {
		if kind := slices.Index(o.counts, term.Factor); kind >= 0 && len(term.Of) == 0 {
			return length.Minus(tensor.Size{term}).Plus(o.symbols[kind])
		}
	}
	return length
}

func (o *opener) open(n *tensor.Node, operands []*tensor.Node) *tensor.Node {
	changes := func(length tensor.Size) bool { return !o.resize(length).Equal(length) }
	if n.Op == tensor.OpInput && slices.ContainsFunc(n.Inner(), changes) {
		tensor.Fail("the model has a fixed number of nodes, which %s has for a width; export it with a dynamic number",
			n.Name)
	}
	isMadeToSize := n.Op == tensor.OpIota || n.Op == tensor.OpBroadcast || n.Op == tensor.OpFold
	switch {
	case !slices.Equal(operands, reach.Operands(n)), isMadeToSize && slices.ContainsFunc(n.Dims, changes):
		return o.Rebuild(n, operands, o.resize)
	case !changes(n.Rows()) || n.Rows().IsOpen():
		return n
	case slices.Contains(o.arguments, n):
		return o.Input(n.Name, n.Types, n.With(0, o.resize(n.Rows()))...)
	}

	count, _ := n.Rows().Constant()
	if o.rows[count] == nil {
		name := "weight_row"
		if len(o.rows) > 0 {
			name += fmt.Sprint(len(o.rows) + 1)
		}
		o.rows[count] = o.Input(name, tensor.TypesOf(dtype.I64), o.resize(n.Rows()))
	}
	return n.Take(tensor.Index{Entries: o.rows[count]})
}
