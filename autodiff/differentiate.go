package autodiff

import (
	"cmp"
	"errors"
	"slices"
)

// derivation is where a program's results are, once it has been differentiated.
type derivation struct {
	value *node
	// seed is the gradient of the value in reverse mode, and tangent its change in forward mode.
	seed, tangent *node
	// firstDerived is the first node that runs once for each shadow.
	firstDerived int
}

// differentiate appends the nodes of the mode's derivative.
func differentiate(s *Scope, value *node, mode Mode) (d derivation) {
	d.value = s.ownMemory(value)
	var leaves []*leaf
	for _, l := range s.leaves {
		if l.activity == duplicated || l.activity == active {
			leaves = append(leaves, l)
		}
	}
	if mode != Primal && !value.Type.IsFloat() {
		s.note(value.fail(errors.New("the result is not a float, so it has no derivative")))
	}
	traced := len(s.nodes)
	switch d.firstDerived = traced; {
	case s.err != nil:
	case mode == Forward:
		tangents := s.pushForward(0, s.readShadows(leaves))
		d.tangent = s.orZeros(tangents[value], value)
		for _, l := range leaves {
			if l.written() {
				l.shadowOut = s.orZeros(tangents[l.current], l.current)
			}
		}
	case mode == Reverse:
		d.seed = s.addShaped(external, 0, value)
		grads := map[*node]*node{value: d.seed}
		for _, l := range leaves {
			if l.written() { // Its shadow holds the gradient of what was written.
				l.shadowIn = s.addShaped(external, 0, l.initial)
				grads[l.current] = s.plus(grads[l.current], l.shadowIn)
			}
		}
		s.pullBack(traced, leaves, grads)
		for _, l := range leaves {
			if l.shadowOut = grads[l.initial]; l.written() {
				l.shadowOut = s.orZeros(l.shadowOut, l.initial)
			}
		}
	case mode == HessianVector:
		grads := map[*node]*node{value: s.full(1, value)}
		s.pullBack(traced, leaves, grads)
		d.firstDerived = len(s.nodes)
		var gradients []*node
		for _, l := range leaves {
			gradients = append(gradients, grads[l.initial])
		}
		tangents := s.pushForward(0, s.readShadows(leaves))
		for i, l := range leaves {
			l.shadowOut = s.ownMemory(s.orZeros(tangents[gradients[i]], l.initial))
		}
	}
	return d
}

func (b *builder) readShadows(leaves []*leaf) map[*node]*node {
	tangents := map[*node]*node{}
	for _, l := range leaves {
		l.shadowIn = b.addShaped(external, 0, l.initial)
		tangents[l.initial] = l.shadowIn
	}
	return tangents
}

// underivable stands for a derivative that has no rule. It is an error only if it is needed.
func (b *builder) underivable(n, like *node, what string) *node {
	op := &operator{name: n.op.name, infer: likeFirst, missing: what}
	return b.addShaped(op, 0, like)
}

// pushForward extends the tangents through the nodes from the given one on.
func (b *builder) pushForward(first int, tangents map[*node]*node) map[*node]*node {
	for _, n := range b.nodes[first:] {
		source := n
		if n.op == result {
			source = n.after
		}
		in := make([]*node, len(source.inputs))
		for i, input := range source.inputs {
			if source.reads(i) {
				in[i] = tangents[input]
			}
		}
		switch b.where = n.where; {
		case b.err != nil || n.op.constant || !n.Type.IsFloat() || n.results != nil || !slices.ContainsFunc(in, func(t *node) bool { return t != nil }):
		case n.op.tangent == nil:
			tangents[n] = b.underivable(source, n, "tangent")
		default:
			tangents[n] = n.op.tangent(b, n, in)
		}
	}
	return tangents
}

// pullBack extends the gradients back through the first so many nodes, to those that depend on the leaves.
func (b *builder) pullBack(count int, leaves []*leaf, grads map[*node]*node) {
	varies := map[*node]bool{}
	for _, l := range leaves {
		varies[l.initial] = true
	}
	wantedOf := func(n *node) []bool {
		wanted := make([]bool, len(n.inputs))
		for i, input := range n.inputs {
			wanted[i] = n.reads(i) && varies[input]
		}
		return wanted
	}
	for _, n := range b.nodes[:count] {
		varies[n] = varies[n] || !n.op.constant && n.Type.IsFloat() && slices.Contains(wantedOf(n), true)
	}
	for _, n := range slices.Backward(b.nodes[:count]) {
		if b.where = n.where; grads[n] == nil || !varies[n] || n.op == argument || b.err != nil {
			continue
		}
		wanted := wantedOf(n)
		if n.op.adjoint == nil {
			b.note(n.fail(errors.New("it has no gradient")))
			return
		}
		for i, part := range n.op.adjoint(b, n, grads[n], wanted) {
			if wanted[i] {
				grads[n.inputs[i]] = b.plus(grads[n.inputs[i]], part)
			}
		}
	}
}

// linear is the tangent rule of an operator that is linear in its first input, and reads no other.
func linear(b *builder, n *node, tangents []*node) *node { return b.repeat(n, 0, tangents[0]) }

// repeat adds a copy of n with one input replaced. It is nil if that input is.
func (b *builder) repeat(n *node, input int, with *node) *node {
	if with == nil {
		return nil
	}
	again := *n
	again.inputs = slices.Clone(n.inputs)
	if again.inputs[input] = with; n.op.keepsOrder {
		again.inputs[input] = b.contiguous(with)
	}
	return b.insert(&again)
}

// plus is a sum in which nil is zero.
func (b *builder) plus(x, y *node) *node {
	if x == nil || y == nil {
		return cmp.Or(x, y)
	}
	return b.add(addOp, x, y)
}

func (b *builder) orZeros(x, like *node) *node {
	if x == nil {
		return b.full(0, like)
	}
	return x
}
