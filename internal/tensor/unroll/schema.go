// Package unroll turns a model of a whole graph into one that computes a few nodes from their neighbourhood.
//
// The neighbourhood has levels. Level 0 holds the targets. The edges of a level are those of its nodes, and the next
// level adds the nodes at their other ends. Nodes are numbered as they come, so each level is a prefix of the next.
//
// Each value is computed only for the level that needs it. Two layers of GraphSAGE have their first layer's result
// at level 1 and their output at level 0, and read the features of level 2 where they lie.
//
// A model that scores pairs is split into embeddings of nodes and a [Decoder]. The embeddings are split again, into
// layers whose results can be kept.
package unroll

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/passes"
	"github.com/edgewise/edgewise/internal/tensor/reach"
)

// Schema says what graph a model reads.
type Schema struct {
	// Kinds has the symbol that counts each kind of node. The first is that of the first output.
	Kinds []*tensor.Node
	// Lists has an entry for each edge list among the inputs.
	Lists  []List
	Tables []Table
	// Outputs have a row for each node, and each is for another kind. They include the embeddings of any pairs.
	Outputs []*tensor.Node
	// Decoder is nil unless the model scores pairs.
	Decoder *Decoder
	// IsForPairs is true if the first output is the decoder's.
	IsForPairs bool
	// Requirements lists what the model demands of single rows of features.
	Requirements []Requirement

	analysis *reach.Analysis
}

// List is an edge list, with the kinds of its sources and of its destinations.
type List struct {
	Input *tensor.Node
	// Vectors is set if the model takes the sources and the destinations apart.
	Vectors [2]*tensor.Node
	Kinds   [2]int
	// IsUsed is true if the list passes messages that an output needs.
	IsUsed bool
}

// Table is an input with a row for each node of a kind, or for each edge of a list.
type Table struct {
	Input   *tensor.Node
	OnEdges bool
	Of      int
	// Counts is positive for a table that the model did not have. Its rows are integers below that, from 0 on.
	Counts int
	// IsKept is true of the result of a [Layer], which is no part of the graph.
	IsKept bool
	// IsSparse is for the caller to set, if few of its elements are not 0.
	IsSparse bool
}

// Describe fails unless the first output has a row for each node or pair, which depends only on the nodes around it.
// Of the other outputs, it takes those that have too, and that are the first for their kind of node, or for pairs.
// The arguments are the inputs that are no weights. It may add nodes to their builder.
func Describe(outputs []*tensor.Node, arguments []reach.Argument) (_ *Schema, err error) {
	defer tensor.Catch(&err)
	b := outputs[0].Builder
	if !slices.ContainsFunc(b.Inputs, (*tensor.Node).IsSymbol) {
		return nil, errors.New("the model takes a graph of one size only; " +
			"export it with dynamic_shapes for its nodes and edges")
	}
	defer b.Branch()()

	outputs, vectors := withLists(arguments, passes.Distribute(outputs))
	outputs, counts := withOneSymbolEach(outputs, arguments)
	outputs = withKnownPeaks(outputs)

	s := &Schema{analysis: reach.New(b)}
	if err := s.addOutput(outputs[0]); err != nil {
		return nil, err
	}
	s.IsForPairs = s.Decoder != nil
	for _, out := range outputs[1:] {
		_ = s.addOutput(out) // The caller has not asked for this one.
	}
	s.addEmbeddings()

	needed := s.needed()
	for _, l := range s.analysis.Lists {
		s.addList(l, vectors[l.Input], needed[l.Input])
	}
	if err := s.addTables(b.Inputs, counts); err != nil {
		return nil, err
	}
	s.findRequirements(b.Checks)
	if s.Decoder != nil {
		s.splitLayers()
	}
	return s, nil
}

// withOneSymbolEach gives each kind of node and each list a symbol. It also returns the counts of [withOpenNodes].
func withOneSymbolEach(outputs []*tensor.Node, arguments []reach.Argument) (_ []*tensor.Node, counts map[string]int) {
	if arguments == nil { // The caller has chosen each symbol, so two different ones are a mistake.
		return withOpenNodes(outputs, nil)
	}
	var nodes []*tensor.Node
	for _, a := range arguments {
		nodes = append(nodes, a.Node)
	}
	_, outputs = reach.Unify(nil, outputs)
	outputs, counts = withOpenNodes(outputs, nodes)
	if counts != nil { // The nodes of an embedding may have features too.
		_, outputs = reach.Unify(nil, outputs)
	}
	return outputs, counts
}

// Localize returns equal outputs without the reductions over the whole graph whose result is known, as [Describe]
// does too. It may add nodes to the builder.
func Localize(outputs []*tensor.Node) (_ []*tensor.Node, err error) {
	defer tensor.Catch(&err)
	defer outputs[0].Branch()()
	return withKnownPeaks(outputs), nil
}

func (s *Schema) addOutput(output *tensor.Node) (err error) {
	defer tensor.Catch(&err)
	if err := s.analysis.Follow(output); err != nil {
		return err
	}
	hops, err := s.analysis.Hops(output)
	if err != nil {
		return err
	}

	switch v := s.analysis.Of(output); {
	case v.Numbers != nil:
		return errors.New("the model's output holds the numbers of nodes or edges")
	case v.Rows == nil || v.Rows.Symbol == nil || !output.Rows().Equal(v.Rows.Size):
		return errors.New("the first axis of the model's output does not have one place for each node or pair")
	case v.Place() == reach.Nodes:
		s.addOnNodes(output)
	case s.Decoder == nil:
		s.Decoder = s.newDecoder(output, hops)
	}
	return nil
}

// addOnNodes passes over an output for a kind that has one already.
func (s *Schema) addOnNodes(output *tensor.Node) {
	kind := s.addKind(s.analysis.Of(output).Rows.Symbol)
	if !slices.ContainsFunc(s.Outputs, func(other *tensor.Node) bool { return s.KindOf(other) == kind }) {
		s.Outputs = append(s.Outputs, output)
	}
}

func (s *Schema) addKind(symbol *tensor.Node) int {
	if !slices.Contains(s.Kinds, symbol) {
		s.Kinds = append(s.Kinds, symbol)
	}
	return slices.Index(s.Kinds, symbol)
}

// KindOf returns the place in Kinds of the nodes that a value has a row for, or -1.
func (s *Schema) KindOf(n *tensor.Node) int {
	return slices.IndexFunc(s.Kinds, func(symbol *tensor.Node) bool { return symbol.AsSize().Equal(n.Rows()) })
}

// onNodes returns all values on nodes that are to be computed.
func (s *Schema) onNodes() []*tensor.Node {
	if s.Decoder == nil {
		return s.Outputs
	}
	return slices.Concat(s.Outputs, s.Decoder.values())
}

// needed returns the set of all nodes that those values depend on.
func (s *Schema) needed() map[*tensor.Node]bool {
	isNeeded := map[*tensor.Node]bool{}
	for _, n := range tensor.Needed(s.onNodes(), reach.Operands) {
		isNeeded[n] = true
	}
	return isNeeded
}

func (s *Schema) addList(l reach.List, vectors [2]*tensor.Node, isNeeded bool) {
	list := List{Input: l.Input, Vectors: vectors, IsUsed: isNeeded && l.Kinds != [2]*tensor.Node{}}
	for side := 0; side < len(l.Kinds) && list.IsUsed; side++ {
		// Nothing looks an end up if only the degrees are counted.
		list.Kinds[side] = s.addKind(cmp.Or(l.Kinds[side], l.Kinds[1-side]))
	}
	s.Lists = append(s.Lists, list)
}

// addTables passes over the inputs that are none, or that are on nodes or edges which no output depends on.
func (s *Schema) addTables(inputs []*tensor.Node, counts map[string]int) error {
	for _, in := range inputs {
		isOfList := func(l List) bool { return l.Input == in || slices.Contains(l.Vectors[:], in) }
		if reach.OpenAxis(in) < 0 || slices.ContainsFunc(s.Lists, isOfList) {
			continue
		}
		if slices.ContainsFunc(in.Inner(), tensor.Size.IsOpen) {
			return fmt.Errorf("the input %s has a dynamic axis beside its first, want a row for each node or edge",
				in.Name)
		}

		list := slices.IndexFunc(s.Lists, func(l List) bool { return l.IsUsed && l.Input.Dims[1].Equal(in.Rows()) })
		switch kind := s.KindOf(in); {
		case kind >= 0:
			s.Tables = append(s.Tables, Table{Input: in, Of: kind, Counts: counts[in.Name]})
		case list >= 0:
			s.Tables = append(s.Tables, Table{Input: in, OnEdges: true, Of: list})
		}
	}
	return nil
}

func (s *Schema) listOf(in *tensor.Node) int {
	return slices.IndexFunc(s.Lists, func(l List) bool { return l.Input == in })
}

func (s *Schema) tableOf(in *tensor.Node) int {
	return slices.IndexFunc(s.Tables, func(t Table) bool { return t.Input == in })
}
