package tensor

import "slices"

// A Substitution rebuilds nodes with some of what they depend on replaced, sizes included.
// An input whose shape changes by that becomes a new input of the same name.
type Substitution struct {
	into    *Builder
	replace func(*Node) *Node
	made    map[*Node]*Node
}

// Substitute returns a substitution into the builder. The function returns nil for a node that is only to be rebuilt.
// It must replace each input that belongs to another builder.
func (b *Builder) Substitute(replace func(*Node) *Node) *Substitution {
	return &Substitution{into: b, replace: replace, made: map[*Node]*Node{}}
}

// Node returns the counterpart of a node.
func (s *Substitution) Node(n *Node) *Node {
	if s.made[n] == nil {
		made := s.replace(n)
		if made == nil {
			made = s.rebuild(n)
		}
		s.made[n] = made
	}
	return s.made[n]
}

// Size returns the counterpart of a size.
func (s *Substitution) Size(size Size) Size {
	return size.Substitute(func(atom *Node) Size { return s.Node(atom).AsSize() })
}

func (s *Substitution) rebuild(n *Node) *Node {
	operands := n.Args
	if n.Op == OpSurrogate {
		operands = operands[:1]
	}
	args := Each(operands, s.Node)
	var dims []Size
	for _, length := range n.Dims {
		dims = append(dims, s.Size(length))
	}

	switch {
	case n.Builder == s.into && slices.Equal(args, operands) && SameShape(dims, n.Dims) && s.Size(n.Size).Equal(n.Size):
		return n
	case n.Op == OpInput:
		return s.into.Input(n.Text, n.Types, dims...)
	}
	return s.into.Rebuild(n, args, s.Size)
}
