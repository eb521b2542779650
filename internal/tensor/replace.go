package tensor

import "github.com/edgewise/edgewise/internal/core/flow"

// ReplaceInput gives an input's position to a new input. A pass must rewrite all that reads the old input.
func (b *Builder) ReplaceInput(old *Node, name string, t Types, dims ...Size) *Node {
	input := Node{Op: OpInput, Name: name, Position: old.Position, Types: t, Dims: dims, DependsOn: flow.Always}
	if t.IsInteger() {
		input.DependsOn = flow.ChangeOf(old.Position)
	}
	b.Inputs[old.Position] = b.add(input)
	return b.Inputs[old.Position]
}

// Freeze gives the position of an input of floats to a constant, whose readers have no gradient.
// A pass must rewrite all that reads the old input.
func (b *Builder) Freeze(old *Node) *Node {
	defer b.In(old.Where)()
	input := Node{Op: OpInput, Name: old.Name, Position: old.Position, Types: old.Types, Dims: old.Dims, IsFrozen: true}
	b.Inputs[old.Position] = b.add(input)
	return b.Inputs[old.Position]
}
