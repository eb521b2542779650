package unroll

import (
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/reach"
)

// newRowwise starts a program that computes each row from the same row of some given values, and from constants.
// The values are the map's keys, and true marks a value with a single row for all. A Count feed has the rows.
// The substitution carries nodes of the whole model over into the program.
func newRowwise(rows tensor.Size, isShared map[*tensor.Node]bool) (*Program, *tensor.Substitution) {
	p := new(newProgram())
	count := p.count(Set{})
	return p, p.Substitute(func(n *tensor.Node) *tensor.Node {
		isOneRow, isGiven := isShared[n]
		switch {
		case isGiven && isOneRow:
			return p.given(n, tensor.One).Broadcast(n.With(0, count)...)
		case isGiven:
			return p.given(n, count)
		case n == rows.Atoms()[0]:
			return count.Atoms()[0]
		case n.Op != tensor.OpInput:
			return nil
		case reach.OpenAxis(n) >= 0 || n.IsSymbol():
			tensor.Fail("the model uses %s for its pairs in another way than by looking up rows of floats", n.Name)
		}
		return p.feed(Feed{What: Constant, Of: n})
	})
}

// given adds the Data feed for a value, with so many rows.
func (p *Program) given(n *tensor.Node, rows tensor.Size) *tensor.Node {
	in := p.Input(n.Name, n.Types, n.With(0, rows)...)
	in.DependsOn = flow.Always
	p.Feeds = append(p.Feeds, Feed{What: Data, Of: n})
	return in
}
