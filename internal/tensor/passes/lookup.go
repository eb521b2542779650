package passes

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/tensor"
)

// lookUpRows reads a table wherever an input that is some of its rows was read, so that the rows are not copied first.
//
//	x[:n]       becomes    table[rows[:n]]
//	x[index]    becomes    table[rows[index]]
func lookUpRows(p *program) {
	// selections holds each node that is only a choice among the rows of such an input.
	selections := map[*node]Lookup{}
	for _, l := range p.Lookups {
		selections[l.input] = l
	}
	p.rewrite(func(_ *rewriter, n *node) *node {
		l, isInput := selections[n]
		if len(n.Args) > 0 {
			l = selections[n.Args[0]]
		}
		switch {
		case l.Table == nil:
			return nil
		case isInput:
		case n.Op == tensor.OpTake:
			l.Rows = l.Rows.Take(n.Index())
		case n.Op == tensor.OpSlice && n.Axis == 0:
			l.Rows = l.Rows.Step(0, n.Start, n.Rows(), n.Stride)
		default:
			return nil
		}
		selections[n] = l
		return l.Table.Take(tensor.Index{Entries: l.Rows})
	})
}

// A Lookup stands for an input that is some rows of a larger table, as a sample's features are.
type Lookup struct {
	input *tensor.Node
	// Table and Rows are the two inputs that take its place.
	Table, Rows *tensor.Node
}

// CanLookUp reports whether an input has a varying number of fixed rows of floats, on which no integer depends.
func CanLookUp(input *tensor.Node, outputs []*tensor.Node) bool {
	if input.IsInteger() || input.Rank() < 2 || !input.Rows().IsOpen() || width(input).IsOpen() {
		return false
	}
	all := tensor.Needed(slices.Concat(outputs, input.Checks), tensor.Dependencies)
	integers := slices.DeleteFunc(all, func(n *node) bool { return !n.IsInteger() })
	return !slices.Contains(tensor.Needed(integers, tensor.Dependencies), input)
}

// NewLookup replaces an input of its builder by the list of its rows, and adds the table.
// The program must then be compiled with the result among its [Options.Lookups].
func NewLookup(input *tensor.Node) Lookup {
	b := input.Builder
	rows := b.ReplaceInput(input, "the rows of "+input.Name, tensor.TypesOf(dtype.I64), input.Rows())
	table := b.Input(input.Name, input.Types, input.With(0, b.Symbol("the rows of the table "+input.Name))...)
	return Lookup{input: input, Table: table, Rows: rows}
}
