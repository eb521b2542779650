package tensor

import "slices"

// Tangent returns the change of each output, given a change of each leaf: forward mode.
// A leaf's change may be nil. An output that no change reaches gets zeros.
//
// The outputs may come from [Gradient], which gives second derivatives. See [ForHigherOrder].
func Tangent(outputs, leaves, changes []*Node) []*Node {
	tangents := map[*Node]*Node{}
	for i, leaf := range leaves {
		tangents[leaf] = changes[i]
	}
	tangentOf := func(n *Node) *Node { return tangents[n] }

	for _, n := range Needed(outputs, (*Node).differentiable) {
		operands := Each(n.differentiable(), tangentOf)
		if tangents[n] != nil || !slices.ContainsFunc(operands, func(change *Node) bool { return change != nil }) {
			continue
		}
		n.Module = n.Where
		if change := n.tangent(operands); change != nil {
			tangents[n] = change.Reshape(n.Dims...)
		}
	}
	return OrZeros(Each(outputs, tangentOf), outputs)
}

// tangent returns the node's change, or nil, given the change of each differentiable operand. One at least is not nil.
func (n *Node) tangent(changes []*Node) (sum *Node) {
	n.refuseProduct()
	switch {
	case n.Op == OpCall:
		return n.Callee.Rules.Tangent(n, changes)
	case n.Op == OpConvert:
		return changes[0].Convert(n.Storage)
	case n.Op == OpConcat:
		return Concat(n.Axis, OrZeros(changes, n.Args)...)
	case n.Op == OpFold:
		return changes[0].Fold(n.Function, n.Index(), n.Rows(), 0)
	case n.Op == OpCopy || n.Op == OpSurrogate:
		return changes[0]
	case ops[n.Op].isLinear:
		return n.withOperand(0, changes[0])
	}

	// A map's Jacobian is diagonal, so its adjoint serves here too. A product is linear in each factor.
	for i, change := range changes {
		switch {
		case change == nil:
		case n.Op != OpMap:
			sum = accumulate(sum, n.withOperand(i, change))
		default:
			if part := n.mapAdjoint(i, change); part != nil {
				sum = accumulate(sum, part)
			}
		}
	}
	return sum
}

// withOperand returns the same operation with one operand replaced.
func (n *Node) withOperand(i int, operand *Node) *Node {
	args := slices.Clone(n.Args)
	args[i] = operand
	return n.Rebuild(n, args, func(size Size) Size { return size })
}

// ForHigherOrder returns the same values, in nodes whose gradient can be differentiated again.
// It replaces each first-order surrogate by its value.
func ForHigherOrder(outputs []*Node) []*Node {
	var s *Substitution
	s = outputs[0].Substitute(func(n *Node) *Node {
		if n.IsFirstOrder {
			return s.Node(n.Args[0])
		}
		return nil
	})
	s.KeepsGradients = true
	return Each(outputs, s.Node)
}
