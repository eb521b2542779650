// Package reach finds where the values of a tensor program lie in a graph, and how much of the graph each depends on.
//
// An input of two rows of integers, with an open length, is an edge list. Each other open length of an input counts
// one kind of nodes. A value then has a row for each node or each edge, or is shared by all.
//
// A value without an error is the same however the nodes are numbered. So a part of the graph, numbered anew, gives
// the same rows as all of it, if it has what [Analysis.Hops] asks for and keeps the order of each node's edges.
//
// [Analyze] needs one symbol for each kind of nodes and each list. [Survey] takes any program. It infers which axes
// stand for the same rows, and analyses a copy of the program that has such symbols.
//
// The passes and the scheduler ask only what a size counts. [SizesOf] answers that for any program, gradients included.
package reach

import (
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/tensor"
)

// Place says what the rows of a value stand for.
type Place uint8

// A Shared value has no open axis, or only repeats itself along one. Only [Survey] tells Pairs from Edges, and
// finds Graphs.
const (
	Shared Place = iota
	Nodes
	Edges
	Pairs
	Graphs
)

// Value is what is known of one node of the program.
type Value struct {
	// Rows is nil for a shared value. They run along the only open axis, which may have several places for each.
	Rows *Rows
	// Numbers is nil unless the elements are numbers of rows.
	Numbers *Numbers
	// Whole is a sum, an extreme or a count over the whole graph that the value depends on, or nil.
	Whole *tensor.Node
	// Err is set if the value depends on how the graph is numbered. The fields above are then empty.
	Err error

	needs needs
	// likely stands in for Numbers in a value with an error.
	likely *Numbers
}

// Place returns what the value's rows stand for.
func (v Value) Place() Place {
	if v.Rows == nil {
		return Shared
	}
	return v.Rows.Place
}

// List is an edge list among the inputs.
type List struct {
	Input *tensor.Node
	// Kinds has the symbol that counts the sources, and the symbol of the destinations. An unread side has nil.
	Kinds [2]*tensor.Node
}

// Analysis belongs to one goroutine. It adds nothing to the builder.
type Analysis struct {
	Lists []List

	values map[*tensor.Node]Value
	// rows holds the rows of each symbol, each selection, and each joined length.
	rows map[string]*Rows
}

func newAnalysis() *Analysis {
	return &Analysis{values: map[*tensor.Node]Value{}, rows: map[string]*Rows{}}
}

// New returns an analysis that has found the builder's edge lists, and nothing else yet.
func New(b *tensor.Builder) *Analysis {
	a := newAnalysis()
	for _, in := range b.Inputs {
		if in.IsEdgeList() && in.Dims[1].IsOpen() {
			a.Lists = append(a.Lists, List{Input: in})
		}
	}
	return a
}

// Follow analyses an output back to the inputs, and returns its error.
func (a *Analysis) Follow(output *tensor.Node) error {
	for _, n := range tensor.Needed([]*tensor.Node{output}, Operands) {
		a.Of(n)
	}
	return a.Of(output).Err
}

// Analyze follows the outputs back to the inputs. It returns the first of their errors.
func Analyze(b *tensor.Builder, outputs []*tensor.Node) (*Analysis, error) {
	a := New(b)
	for _, out := range outputs {
		if err := a.Follow(out); err != nil {
			return nil, err
		}
	}
	return a, nil
}

// Of describes any node of the builder, such as an input.
func (a *Analysis) Of(n *tensor.Node) Value {
	v, isKnown := a.values[n]
	if !isKnown {
		v = a.derive(n)
		a.values[n] = v
	}
	return v
}

// Operands returns the nodes that a node's elements are computed from.
func Operands(n *tensor.Node) []*tensor.Node { return n.ValueArgs() }

// OpenAxis returns the axis that a node's rows run along, or -1.
func OpenAxis(n *tensor.Node) int { return slices.IndexFunc(n.Dims, tensor.Size.IsOpen) }

// Alike is the error for two symbols that count the same rows, though the program does not say so.
// It can be analysed once Other has been replaced by Symbol.
type Alike struct {
	error
	Symbol, Other *tensor.Node
}

// refuseAlike is refuse for rows that must be the same. The edges of a list keep their symbol.
func refuseAlike(n *tensor.Node, rows, other *Rows, does string) {
	if rows == nil || other == nil || rows.Symbol == nil || other.Symbol == nil || rows == other {
		refuse(n, does)
	}
	if other.Place == Edges {
		rows, other = other, rows
	}
	tensor.Fail("%w", Alike{Refusal(n, does), rows.Symbol, other.Symbol})
}

// Refusal says what a node does that a part of the graph cannot, and in which module.
func Refusal(n *tensor.Node, does string) error {
	if n.Where == "" {
		return fmt.Errorf("the model %s", does)
	}
	return fmt.Errorf("the model, in %s, %s", n.Where, does)
}
