package tensor

import "slices"

// A Substitution rebuilds nodes with some of what they depend on replaced, sizes included.
// An input whose shape changes by that becomes a new input of the same name.
type Substitution struct {
	// KeepsGradients rebuilds surrogates with their proxies. Otherwise only the values carry over.
	KeepsGradients bool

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

// Check adds the counterpart of a check.
func (s *Substitution) Check(check *Node) {
	args := Each(check.Args, s.Node)
	defer s.into.In(check.Where)()
	args[0].Check(check.Complaint, args[1:]...)
}

func (s *Substitution) rebuild(n *Node) *Node {
	operands := n.ValueArgs()
	if s.KeepsGradients {
		operands = n.Args
	}
	args := Each(operands, s.Node)
	var dims []Size
	for _, length := range n.Dims {
		dims = append(dims, s.Size(length))
	}

	changes := func(size Size) bool { return !s.Size(size).Equal(size) }
	switch {
	case n.Builder == s.into && slices.Equal(args, operands) && !n.HasSize(changes):
		return n
	case n.Op == OpInput:
		return s.into.Input(n.Name, n.Types, dims...)
	case n.Op == OpSurrogate && s.KeepsGradients:
		defer s.into.In(n.Where)()
		return n.WithSurrogateArgs(args)
	}
	return s.into.Rebuild(n, args, s.Size)
}
