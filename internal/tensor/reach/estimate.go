package reach

import (
	"cmp"

	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
)

// estimate describes a node that the rules refuse. It still counts the hops, by assuming that integers which were
// computed from the ends of edges name those ends, and that other rows stay where they are.
func (a *Analysis) estimate(n *tensor.Node, err error) Value {
	var v Value
	operands := a.operands(n)
	switch n.Op {
	case tensor.OpTake:
		table, index := operands[0], operands[1]
		v.needs = table.needs
		if at := index.likelyEnds(); at != nil {
			v.needs = table.needs.gathered(at.Ends)
		}
		v.include(index)
		v.likely = cmp.Or(table.likelyEnds(), index.likelyEnds())
	case tensor.OpFold:
		index := operands[1]
		v.include(operands[0])
		v.include(index)
		if at := index.likelyEnds(); at != nil {
			v.needs = v.needs.folded(at.Ends, index.Rows != nil && index.Rows.AreLoops)
		}
	default:
		for _, operand := range operands {
			v.include(operand)
		}
		v.likely = likelyEnds(n, operands)
	}

	if !n.IsInteger() {
		v.likely = nil
	}
	return Value{Err: err, needs: v.needs, likely: v.likely}
}

// likelyEnds returns nil unless the value was computed from the ends of edges.
func (v Value) likelyEnds() *Numbers {
	numbers := cmp.Or(v.Numbers, v.likely)
	if numbers == nil || len(numbers.Ends.OfLists()) == 0 {
		return nil
	}
	return numbers
}

// likelyEnds is for an operation that has no index.
func likelyEnds(n *tensor.Node, operands []Value) *Numbers {
	var parts []*Numbers
	for _, operand := range operands {
		if part := operand.likelyEnds(); part != nil {
			parts = append(parts, part)
		}
	}

	switch {
	case parts == nil || !keepsNumbers(n):
		return nil
	case n.Op == tensor.OpSlice && n.Axis == 0 && n.Args[0].IsEdgeList() && parts[0].pair[0] != nil:
		row, _ := n.Start.Constant()
		return &Numbers{Ends: parts[0].pair[row&1]}
	case len(parts) == 1:
		return parts[0]
	}
	all := new(Numbers)
	for _, part := range parts {
		all.Ends = all.Ends.union(part.Ends)
	}
	if n.Op == tensor.OpConcat && n.Axis == 0 && n.IsEdgeList() {
		all.pair = [2]Ends{parts[0].Ends, parts[1].Ends}
	}
	return all
}

// keepsNumbers reports whether the result of an operation without an index may still name what its operands name.
func keepsNumbers(n *tensor.Node) bool {
	switch n.Op {
	case tensor.OpCompute:
		return n.Function != flow.Equal && n.Function != flow.Less
	case tensor.OpReduce, tensor.OpNonzero, tensor.OpSort, tensor.OpScan:
		return false
	default:
		return n.IsInteger()
	}
}
