package unroll

import (
	"slices"

	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/reach"
)

// A Decoder is the part of a model that computes a pair's output from rows of its two nodes.
//
//	head(h[pairs[0]] * h[pairs[1]])    has the embedding h on both sides, and computes head(a * b)
type Decoder struct {
	// Kinds has the kind of the sources and the kind of the destinations.
	Kinds   [2]int
	Lookups []Lookup
	// Columns are the further inputs with a row for each pair.
	Columns []*tensor.Node
	Output  *tensor.Node
	// Layers compute the embeddings. Each comes after those whose results it reads.
	Layers []Layer
}

// A Lookup is the place at which a decoder reads an embedding.
type Lookup struct {
	Side reach.Side
	// Rows has a row for each pair, and Embedding a row for each node of the side's kind.
	Rows, Embedding *tensor.Node
	// Kept is the table in which a layer keeps the embedding.
	Kept *tensor.Node
}

// sides is a set of the ends of pairs.
type sides uint8

const (
	onSources sides = 1 << iota
	onDestinations
	// onPairs marks what depends on a column, or on a lookup. It is the decoder's own.
	onPairs
)

// newDecoder takes an output that has a row for each entry of a list.
func (s *Schema) newDecoder(output *tensor.Node, hops reach.Hops) *Decoder {
	list := slices.IndexFunc(s.analysis.Lists, func(l reach.List) bool { return l.Input.Dims[1].Equal(output.Rows()) })
	pairs := s.analysis.Lists[list]
	if hops[reach.End{List: list}]+hops[reach.End{List: list, Side: reach.Destination}] > 0 {
		tensor.Fail("the model's output has a row for each edge of %s, which also passes messages; "+
			"give it the pairs to score as an input of their own", pairs.Input.Name)
	}
	if slices.Contains(pairs.Kinds[:], nil) {
		tensor.Fail("the model's output has a row for each edge of %s, but does not read both of its nodes",
			pairs.Input.Name)
	}

	d := &Decoder{Output: output}
	depends := map[*tensor.Node]sides{}
	for _, n := range tensor.Needed([]*tensor.Node{output}, reach.Operands) {
		depends[n] = s.sidesOf(n, list, depends)
		isRow := n.Rows().Equal(output.Rows()) && !slices.ContainsFunc(n.Inner(), tensor.Size.IsOpen)
		switch {
		case n.Op == tensor.OpInput && isRow:
			d.Columns = append(d.Columns, n)
			depends[n] = onPairs
		case isRow && !n.IsInteger() && (depends[n] == onSources || depends[n] == onDestinations):
			side := reach.Source
			if depends[n] == onDestinations {
				side = reach.Destination
			}
			embedding := forEachNode(n, pairs.Input, pairs.Kinds[side])
			if err := s.analysis.Follow(embedding); err != nil {
				tensor.Fail("%w", err)
			}
			d.Lookups = append(d.Lookups, Lookup{Side: side, Rows: n, Embedding: embedding})
			depends[n] = onPairs
		}
	}

	d.NewProgram(false) // This fails if the decoder reads the graph in another way.
	d.Kinds[reach.Destination] = s.addKind(pairs.Kinds[reach.Destination])
	d.Kinds[reach.Source] = s.addKind(pairs.Kinds[reach.Source])
	return d
}

// sidesOf returns the ends of pairs that a node depends on. The map has the answers for the node's operands.
func (s *Schema) sidesOf(n *tensor.Node, list int, known map[*tensor.Node]sides) (found sides) {
	if numbers := s.analysis.Of(n).Numbers; numbers != nil {
		for _, end := range numbers.Ends {
			if end.List == list {
				found |= onSources << end.Side
			}
		}
	}
	if found != 0 {
		return found
	}
	for _, operand := range reach.Operands(n) {
		found |= known[operand]
	}
	return found
}

// forEachNode computes a value of one side as if there were a pair for each node of a kind.
func forEachNode(n, pairs, kind *tensor.Node) *tensor.Node {
	nodes := n.Iota(kind.AsSize()).Unsqueeze(0)
	replaced := map[*tensor.Node]*tensor.Node{pairs: tensor.Concat(0, nodes, nodes), pairs.Dims[1].Atoms()[0]: kind}
	return n.Substitute(func(n *tensor.Node) *tensor.Node { return replaced[n] }).Node(n)
}

// values returns each embedding once.
func (d *Decoder) values() (embeddings []*tensor.Node) {
	for _, l := range d.Lookups {
		if !slices.Contains(embeddings, l.Embedding) {
			embeddings = append(embeddings, l.Embedding)
		}
	}
	return embeddings
}

// addEmbeddings makes all that the decoder reads of a node the output for its kind. Several rows are joined.
func (s *Schema) addEmbeddings() {
	if s.Decoder == nil {
		return
	}
	for _, side := range []reach.Side{reach.Destination, reach.Source} {
		isOfOthers := func(n *tensor.Node) bool { return s.KindOf(n) != s.Decoder.Kinds[side] }
		parts := slices.DeleteFunc(s.Decoder.values(), isOfOthers)
		if len(parts) > 1 {
			asRow := func(n *tensor.Node) *tensor.Node { return n.Reshape(n.Rows(), tensor.Count(n.Inner())) }
			parts = []*tensor.Node{tensor.Concat(1, tensor.Each(parts, asRow)...)}
		}
		for _, embedding := range parts {
			s.addOnNodes(embedding)
		}
	}
}

// NewProgram returns the decoder, with a feed of Data for the Rows of each lookup and for each column.
// For one source, only the destinations' feeds have a row for each pair. The others have one row for all.
func (d *Decoder) NewProgram(isForOneSource bool) (*Program, *tensor.Node) {
	isShared := map[*tensor.Node]bool{}
	for _, l := range d.Lookups {
		isShared[l.Rows] = isForOneSource && l.Side == reach.Source
	}
	for _, column := range d.Columns {
		isShared[column] = isForOneSource
	}
	p, s := newRowwise(d.Output.Rows(), isShared)
	return p, s.Node(d.Output)
}
