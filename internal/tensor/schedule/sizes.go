package schedule

import (
	"slices"

	"github.com/edgewise/edgewise/internal/tensor"
)

// sizes knows which of a program's sizes count edges.
type sizes struct {
	// isEdges holds sizes, by their text.
	isEdges map[string]bool
}

func sizesOf(nodes []*tensor.Node) sizes {
	s := sizes{isEdges: map[string]bool{}}
	for _, n := range nodes {
		if n.Op == tensor.OpFold {
			s.isEdges[n.Index().Length().String()] = true
		}
	}
	// What is folded is edges, unless whole rows are folded into it too, as with nodes that are pooled.
	for _, n := range nodes {
		if n.Op == tensor.OpFold && isWide(n) {
			delete(s.isEdges, n.Rows().String())
		}
	}
	return s
}

func (s sizes) countsEdges(size tensor.Size) bool { return s.isEdges[size.String()] }

// estimate returns a size's value for a graph of usual proportions.
func (s sizes) estimate(size tensor.Size) (sum float64) {
	const nodes, degree = 100_000, 8
	for _, t := range size {
		term := float64(t.Factor)
		for _, atom := range t.Of {
			term *= nodes
			if !atom.IsSymbol() || isLengthOfList(atom) {
				term *= degree
			}
		}
		sum += term
	}
	return sum
}

func isLengthOfList(symbol *tensor.Node) bool {
	return slices.ContainsFunc(symbol.Inputs, func(in *tensor.Node) bool {
		return in.IsInteger() && in.Rank() == 2 && slices.Contains(in.Dims[1].Atoms(), symbol)
	})
}
