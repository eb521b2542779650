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
