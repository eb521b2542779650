package unroll

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/reach"
)

// A popular node's neighbourhood of two hops is most of the graph. So whoever keeps embeddings also keeps the values
// that nodes send along their edges. An embedding is then computed again from one hop.

// A Layer computes some values for the nodes of one kind, from the features and from the results of earlier layers.
type Layer struct {
	Outputs []*tensor.Node
	// Kept has the input of the table that holds each output.
	Kept []*tensor.Node
}

// splitLayers groups the values to keep by their kind, and by the number of aggregations that come before them.
func (s *Schema) splitLayers() {
	d := s.Decoder
	depths := s.depths(d.values())
	values := d.values()
	for _, n := range s.sentValues(values) {
		if depths[n] > 0 && !slices.Contains(values, n) {
			values = append(values, n)
		}
	}
	compare := func(a, b *tensor.Node) int {
		return cmp.Or(cmp.Compare(depths[a], depths[b]), cmp.Compare(s.KindOf(a), s.KindOf(b)))
	}
	slices.SortStableFunc(values, compare)

	kept := map[*tensor.Node]*tensor.Node{}
	for len(values) > 0 {
		length := 1
		for length < len(values) && compare(values[0], values[length]) == 0 {
			length++
		}
		d.Layers = append(d.Layers, s.newLayer(values[:length], kept))
		values = values[length:]
	}
	for i := range d.Lookups {
		d.Lookups[i].Kept = kept[d.Lookups[i].Embedding]
	}
}

// newLayer reads the values that the map has a table for from that table, and then adds its own.
func (s *Schema) newLayer(values []*tensor.Node, kept map[*tensor.Node]*tensor.Node) Layer {
	b := values[0].Builder
	l := Layer{Outputs: tensor.Each(values, b.Substitute(func(n *tensor.Node) *tensor.Node { return kept[n] }).Node)}
	for i, n := range values {
		if err := s.analysis.Follow(l.Outputs[i]); err != nil {
			tensor.Fail("%w", err)
		}
		kept[n] = b.Input(fmt.Sprint("the kept value ", len(kept)), n.Types, n.Dims...)
		l.Kept = append(l.Kept, kept[n])
		s.Tables = append(s.Tables, Table{Input: kept[n], Of: s.KindOf(n), IsKept: true})
	}
	return l
}

// depths returns the most aggregations over edges that lie on a path to each node which some values need.
func (s *Schema) depths(values []*tensor.Node) map[*tensor.Node]int {
	depths := map[*tensor.Node]int{}
	for _, n := range tensor.Needed(values, tensor.Dependencies) {
		for _, operand := range reach.Operands(n) {
			depths[n] = max(depths[n], depths[operand])
		}
		if n.Op == tensor.OpFold && len(s.endsOf(n)) > 0 {
			depths[n]++
		}
	}
	return depths
}

// sentValues returns the floats on nodes that are read from the far end of an edge, on the way to some values.
func (s *Schema) sentValues(values []*tensor.Node) (sent []*tensor.Node) {
	isSeen := map[instance]bool{}
	var visit func(n *tensor.Node, within scope)
	visit = func(n *tensor.Node, within scope) {
		if s.analysis.Of(n).Place() != reach.Edges {
			within = scope{}
		}
		if isSeen[within.instance(n)] {
			return
		}
		isSeen[within.instance(n)] = true

		switch {
		case n.Op == tensor.OpFold && len(s.endsOf(n)) > 0:
			within.ends = s.endsOf(n)
		case n.Op == tensor.OpTake && within.isLeftBy(s.endsOf(n)):
			if table := peeled(n.Args[0]); s.canKeep(table) {
				sent = append(sent, table)
			}
		}
		for _, operand := range reach.Operands(n) {
			visit(operand, within)
		}
	}
	for _, n := range values {
		visit(n, scope{})
	}
	return sent
}

func (s *Schema) canKeep(n *tensor.Node) bool {
	return !n.IsInteger() && s.KindOf(n) >= 0 && !slices.ContainsFunc(n.Inner(), tensor.Size.IsOpen)
}

// peeled sees through the views that only cut a row into other axes.
func peeled(n *tensor.Node) *tensor.Node {
	for n.Op == tensor.OpReshape && n.Args[0].Rows().Equal(n.Rows()) || n.Op == tensor.OpSurrogate {
		n = n.Args[0]
	}
	return n
}
