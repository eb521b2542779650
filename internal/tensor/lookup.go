package tensor

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/flow"
)

// A Lookup stands for an input that is some rows of a larger table, as a sample's features are.
type Lookup struct {
	input *Node
	// Table and Rows are the two inputs that take its place.
	Table, Rows *Node
}

// CanLookUp reports whether an input has a varying number of fixed rows of floats, on which no integer depends.
func CanLookUp(input *Node, outputs []*Node) bool {
	if input.IsInteger() || input.Rank() < 2 || !input.Rows().IsOpen() || Count(input.Inner()).IsOpen() {
		return false
	}
	all := Needed(slices.Concat(outputs, input.Checks), Dependencies)
	var integers []*Node
	for _, n := range all {
		if n.IsInteger() {
			integers = append(integers, n)
		}
	}
	return !slices.Contains(Needed(integers, Dependencies), input)
}

// LookUp replaces an input by the list of its rows, and adds the table. [Lookup.Pass] must then rewrite the program.
func (b *Builder) LookUp(input *Node) Lookup {
	rows := b.add(Node{
		Op: OpInput, Types: integers, Name: "the rows of " + input.Name, Position: input.Position,
		Dims: []Size{input.Rows()}, DependsOn: flow.ChangeOf(input.Position),
	})
	b.Inputs[input.Position] = rows
	table := b.Input(input.Name, input.Types, input.With(0, b.Symbol("the rows of the table "+input.Name))...)
	return Lookup{input: input, Table: table, Rows: rows}
}

// Pass is a [Pass] that reads the table wherever the input was read, so that the rows are not copied first.
//
//	x[:n]       becomes    table[rows[:n]]
//	x[index]    becomes    table[rows[index]]
func (l Lookup) Pass(outputs []*Node, guards *Guards) []*Node {
	// rowsOf holds the table's rows for each node that is only a choice among the input's.
	rowsOf := map[*Node]*Node{}
	return rewrite(outputs, guards, func(_ *rewriter, n *Node) *Node {
		switch {
		case n == l.input:
			rowsOf[n] = l.Rows
		case len(n.Args) == 0 || rowsOf[n.Args[0]] == nil:
			return nil
		case n.Op == OpTake:
			rowsOf[n] = rowsOf[n.Args[0]].Take(n.Index())
		case n.Op == OpSlice && n.Axis == 0:
			rowsOf[n] = rowsOf[n.Args[0]].Step(0, n.Start, n.Rows(), n.Stride)
		default:
			return nil
		}
		return l.Table.Take(Index{Entries: rowsOf[n]})
	})
}
