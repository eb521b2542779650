package trace

import (
	"cmp"
	"errors"
	"slices"
)

// The rules take and return nil for zero. An op without one cannot be derived that way, unless it is constant.
type (
	tangentRule interface {
		tangent(b *Builder, n *Node, tangents []*Node) *Node
	}
	adjointRule interface {
		adjoint(b *Builder, n, grad *Node, wanted []bool) []*Node
	}
)

// Changes holds the tangent, or the gradient, of each node that has one.
type Changes map[*Node]*Node

func (n *Node) isConstant() bool {
	switch op := n.Op.(type) {
	case Number, Full, Length, OneHot, DropoutMask, StopGradient:
		return true
	case Custom:
		return op.Constant || !n.Type.IsFloat()
	}
	return !n.Type.IsFloat()
}

// PushForward extends the tangents through the nodes from the given one on.
func (b *Builder) PushForward(first int, tangents Changes) Changes {
	for _, n := range b.Nodes[first:] {
		in := make([]*Node, len(n.Inputs))
		for i, input := range n.Inputs {
			if n.Reads(i) {
				in[i] = tangents[input]
			}
		}
		if b.Where = n.Where; b.Err != nil || n.isConstant() || cmp.Or(in...) == nil {
			continue
		}
		switch rule, hasRule := n.Op.(tangentRule); {
		case n.Results != nil:
			b.pushToResults(n, in, tangents)
		case hasRule:
			tangents[n] = rule.tangent(b, n, in)
		default:
			tangents[n] = b.underivable(n, n)
		}
	}
	return tangents
}

func (b *Builder) pushToResults(n *Node, in []*Node, tangents Changes) {
	var changes []*Node
	if op, isCustom := n.Op.(Custom); isCustom {
		changes = op.gradientTangents(b, n, in)
	}
	for i, result := range n.Results {
		switch {
		case result == nil:
		case changes == nil:
			tangents[result] = b.underivable(n, result)
		default:
			tangents[result] = changes[i]
		}
	}
}

func (b *Builder) underivable(n, like *Node) *Node { return b.AddShaped(missing{Of: n.Op}, 0, like) }

// PullBack extends the gradients back through the first so many nodes, to those that depend on the leaves.
// A leaf is an argument, or any node whose own gradient is wanted.
func (b *Builder) PullBack(count int, leaves []*Node, grads Changes) {
	varies := map[*Node]bool{}
	for _, leaf := range leaves {
		varies[leaf] = true
	}
	wantedOf := func(n *Node) []bool {
		wanted := make([]bool, len(n.Inputs))
		for i, input := range n.Inputs {
			wanted[i] = n.Reads(i) && varies[input]
		}
		return wanted
	}
	for _, n := range b.Nodes[:count] {
		varies[n] = varies[n] || !n.isConstant() && slices.Contains(wantedOf(n), true)
	}
	for _, n := range slices.Backward(b.Nodes[:count]) {
		b.Where = n.Where
		wanted := wantedOf(n)
		if grads[n] == nil || !varies[n] || !slices.Contains(wanted, true) || b.Err != nil {
			continue
		}
		var parts []*Node
		if rule, hasRule := n.Op.(adjointRule); hasRule {
			parts = rule.adjoint(b, n, grads[n], wanted)
		}
		if parts == nil {
			b.Note(n.Fail(errors.New("it has no gradient")))
		}
		for i, part := range parts {
			if wanted[i] {
				grads[n.Inputs[i]] = b.Plus(grads[n.Inputs[i]], part)
			}
		}
	}
}

// linear is for an op that is linear in its first input, and has no other that varies.
type linear struct{}

func (linear) tangent(b *Builder, n *Node, tangents []*Node) *Node {
	return b.repeat(n, 0, tangents[0])
}

// repeat adds a copy of n with one input replaced. It is nil if that input is.
func (b *Builder) repeat(n *Node, input int, with *Node) *Node {
	if with == nil {
		return nil
	}
	again := *n
	again.Inputs = slices.Clone(n.Inputs)
	again.Inputs[input] = with
	return b.Insert(&again)
}

// Plus is a sum in which nil is zero.
func (b *Builder) Plus(x, y *Node) *Node {
	if x == nil || y == nil {
		return cmp.Or(x, y)
	}
	return b.Add(Map{Function: Add}, x, y)
}

// OrZeros returns x, or in place of nil zeros like the other node.
func (b *Builder) OrZeros(x, like *Node) *Node {
	if x == nil {
		return b.AddShaped(Full{}, 0, like)
	}
	return x
}

func (b *Builder) allOrZeros(changes, likes []*Node) (all []*Node) {
	for i, like := range likes {
		all = append(all, b.OrZeros(changes[i], like))
	}
	return all
}
