package unroll

import (
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/reach"
)

// A Program is a builder whose inputs are all feeds.
type Program struct {
	*tensor.Builder
	// Feeds has an entry for each of the builder's inputs.
	Feeds []Feed

	fed map[Feed]*tensor.Node
}

func newProgram() Program { return Program{Builder: tensor.NewBuilder(), fed: map[Feed]*tensor.Node{}} }

// A Feed says what a run must give an input of a program.
type Feed struct {
	What What
	// Of is the node of the whole model that it stands for, if there is one.
	Of *tensor.Node
	Set
}

// Set is the nodes of a kind up to a level, or the edges of a list that have those at one end.
type Set struct {
	OnEdges bool
	Kind    int
	End     reach.End
	Level   int
}

// What is the kind of a feed.
type What uint8

// The comments say what a run gives for each.
const (
	// Constant is an input without an open axis, such as a weight.
	Constant What = iota
	// Data is any rows of a table, and Height their number.
	Data
	Height
	// Count is the size of the set.
	Count
	// Rows lists the row of a table's Data for each member of the set.
	Rows
	// Near and Far list the number of each edge's node at the set's end, and at the other.
	Near
	Far
	// Degrees counts, for each node of the set, the edges that have it at the End, and Loops its self-loops.
	Degrees
	Loops
	// Entries is the number of nonzero elements in a table's Rows. The others list the place and the value of each.
	Entries
	EntryRows
	EntryColumns
	EntryValues
)

// feed returns the input for a feed. It adds the input if the feed is new.
func (p *Program) feed(f Feed) *tensor.Node {
	if known := p.fed[f]; known != nil {
		return known
	}
	var n *tensor.Node
	types := tensor.TypesOf(dtype.I64)
	switch f.What {
	case Constant:
		n = p.Input(f.Of.Name, f.Of.Types, f.Of.Dims...)
	case Data:
		n = p.Input(f.Of.Name, f.Of.Types, f.Of.With(0, p.feed(Feed{What: Height, Of: f.Of}).AsSize())...)
	case Height, Count, Entries:
		n = p.Symbol("a length").Atoms()[0]
	case EntryRows, EntryColumns, EntryValues:
		if f.What == EntryValues {
			types = f.Of.Types
		}
		n = p.Input(f.Of.Name, types, p.feed(Feed{What: Entries, Of: f.Of, Set: f.Set}).AsSize())
	case Degrees, Loops:
		n = p.Input("the degrees", types, p.count(Set{Kind: f.Kind, Level: f.Level}))
	default:
		n = p.Input("the neighbourhood", types, p.count(f.Set))
	}

	// Steps that run equally often can share a sweep, and keep their plans.
	n.DependsOn = flow.Always
	if f.What == Constant {
		n.DependsOn = flow.Once
	}
	p.fed[f] = n
	p.Feeds = append(p.Feeds, f)
	return n
}

func (p *Program) count(s Set) tensor.Size { return p.feed(Feed{What: Count, Set: s}).AsSize() }
