package unroll

import (
	"slices"

	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/reach"
)

// This file brings the ways in which models take their edges and pairs to the one that the analysis follows.
//
//	src, dst      become     list[0], list[1]
//	h[list]       becomes    stack(h[list[0]], h[list[1]])

// withLists also returns the two vectors that each new list stands for. Such a list has the name of its sources.
func withLists(
	arguments []reach.Argument, outputs []*tensor.Node,
) (_ []*tensor.Node, vectors map[*tensor.Node][2]*tensor.Node) {
	b := outputs[0].Builder
	vectors = map[*tensor.Node][2]*tensor.Node{}
	replaced := map[*tensor.Node]*tensor.Node{}
	for _, pair := range findVectors(arguments, outputs) {
		src, dst := pair[reach.Source], pair[reach.Destination]
		list := b.Input(src.Name, src.Types, tensor.Fixed(2), src.Rows())
		vectors[list] = pair
		replaced[src] = list.Select(0, nil)
		replaced[dst] = list.Select(0, tensor.One)
		replaced[dst.Rows().Atoms()[0]] = src.Rows().Atoms()[0]
	}

	var s *tensor.Substitution
	s = b.Substitute(func(n *tensor.Node) *tensor.Node {
		table, list := takenAtBothEnds(n)
		if list == nil {
			return replaced[n]
		}
		at := func(side tensor.Size) *tensor.Node {
			index := tensor.Index{Entries: list.Select(0, side), Wraps: n.Args[0].Wraps}
			return s.Node(table).Take(index).Unsqueeze(0)
		}
		return tensor.Concat(0, at(nil), at(tensor.One))
	})
	return tensor.Each(outputs, s.Node), vectors
}

// findVectors returns the sources and the destinations of each list that is given as one vector of each.
func findVectors(arguments []reach.Argument, outputs []*tensor.Node) (pairs [][2]*tensor.Node) {
	isVector := func(a reach.Argument) bool {
		return a.Node.IsInteger() && a.Node.Rank() == 1 && a.Node.Rows().IsOpen()
	}
	if !slices.ContainsFunc(arguments, isVector) {
		return nil
	}
	layout, err := reach.Survey(outputs[0].Builder, arguments, outputs)
	if err != nil { // The analysis will say what is wrong.
		return nil
	}

	for _, list := range slices.Concat(layout.Relations, layout.Pairs) {
		ends := map[reach.Role][]*tensor.Node{}
		for i, use := range layout.Uses {
			if use.Rows == list && use.IsUsed && isVector(arguments[i]) {
				ends[use.Role] = append(ends[use.Role], arguments[i].Node)
			}
		}
		if src, dst := ends[reach.Sources], ends[reach.Destinations]; len(src) == 1 && len(dst) == 1 {
			pairs = append(pairs, [2]*tensor.Node{src[0], dst[0]})
		}
	}
	return pairs
}

// takenAtBothEnds returns the operands of table[list], or nil if the node is anything else.
func takenAtBothEnds(n *tensor.Node) (table, list *tensor.Node) {
	if n.Op != tensor.OpReshape || n.Args[0].Op != tensor.OpTake || n.Args[0].Args[1].Op != tensor.OpReshape {
		return nil, nil
	}
	take := n.Args[0]
	list = take.Args[1].Args[0]
	if list.Op != tensor.OpInput || !list.IsEdgeList() || !tensor.SameShape(n.Dims, take.With(0, list.Dims...)) {
		return nil, nil
	}
	return take.Args[0], list
}
