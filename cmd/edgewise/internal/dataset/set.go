package dataset

import (
	"fmt"
	"strconv"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/sys/intern"
	"github.com/edgewise/edgewise/ndarray"
)

// Place says what the rows of a column stand for.
type Place uint8

// A Shared array has no row for each of anything. The pairs to score count as Edges.
const (
	Shared Place = iota
	Nodes
	Edges
	Graphs
)

// Rows are the nodes of one kind, the edges of one list, or the graphs.
type Rows struct {
	Place Place
	// Of is the place of the kind or of the list in the request.
	Of int
}

// A Set has an entry for each of a request's kinds, lists, columns and splits.
// An optional one that the data lack is nil.
type Set struct {
	Kinds   []*Kind
	Lists   []*List
	Columns []*Column
	Splits  []*Split
	// Graphs numbers the small graphs. It is nil unless a kind has Owners, or a column lies on graphs.
	Graphs *Kind
	// Merged is set if the request has one kind and one list for the data's several.
	Merged *Merged
}

// Merged lists the pieces of such a kind and such a list, in the order in which they lie there.
type Merged struct {
	Kinds     []MergedKind
	Relations []MergedRelation
	// PairKinds are the places among the kinds of the ends of any pairs.
	PairKinds [2]int
}

// A MergedKind is one of the data's kinds. Prefix comes before each of its ids.
type MergedKind struct {
	Name, Prefix string
	Count        int
}

// A MergedRelation is one of the data's relations, or the reverse that was derived from the preceding relation.
type MergedRelation struct {
	Name string
	// From and To are places among the kinds.
	From, To, Count int
	IsDerived       bool
}

// A Kind is a set of nodes, or the set of small graphs.
type Kind struct {
	Name  string
	Count int
	// IDs is nil if the members go by their numbers. IDColumn is the heading above the ids.
	IDs      []string
	IDColumn string
	// Owners holds the graph that each node is in, if the request has asked for that.
	Owners []int64
	// Parts holds the first node of each kind of the data, if several were merged into this one.
	Parts []int

	// numbers finds a member by its id.
	numbers *intern.Table
	// hasTable says that a table has given the ids, and not only the edges.
	hasTable bool
}

// ID returns a member as the user knows it.
func (k *Kind) ID(member int) string {
	if k.IDs != nil {
		return k.IDs[member]
	}
	return strconv.Itoa(member)
}

// A List is the edges of a relation, or pairs to score.
type List struct {
	// Name is the relation's, and Source the file that it came from.
	Name, Source string
	// From and To are places among the kinds.
	From, To int
	Src, Dst []int
	// Opposites counts the edges at the end that [Options.Undirected] has added.
	Opposites int
	// IsDerived says that the list has no file of its own, and is the reverse of another.
	IsDerived bool
	// Forward is then the place of that other list, or -1 if the request has not asked for it.
	Forward int
	// WeightsErr says why the file has no weights. It is nil if there are some, whether or not a column takes them.
	WeightsErr error
	// Raw takes the place of Src and Dst for integers that no graph has, under [Request.LeavesSizes].
	Raw *ndarray.Array

	// graph is set if it had to be built already.
	graph *graph.Graph
}

// Graph returns the graph of a list.
func (s *Set) Graph(l *List) (g *graph.Graph, err error) {
	if l.graph != nil {
		return l.graph, nil
	}
	if l.From == l.To {
		g, err = graph.New(s.Kinds[l.From].Count, l.Src, l.Dst)
	} else {
		g, err = graph.NewBipartite(s.Kinds[l.From].Count, s.Kinds[l.To].Count, l.Src, l.Dst)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", l.Source, err)
	}
	return g, nil
}

// DropEdges frees the memory of a list whose edges are no longer needed.
func (l *List) DropEdges() { l.Src, l.Dst, l.graph = nil, nil, nil }

// Only returns a list of some of the edges.
func (l *List) Only(edges []int) *List {
	return &List{
		Name: l.Name, Source: l.Source, From: l.From, To: l.To,
		Src: Pick(l.Src, edges), Dst: Pick(l.Dst, edges),
	}
}

// Count returns the number of some rows.
func (s *Set) Count(rows Rows) int {
	switch rows.Place {
	case Nodes:
		return s.Kinds[rows.Of].Count
	case Edges:
		return len(s.Lists[rows.Of].Src)
	case Graphs:
		return s.Graphs.Count
	default:
		return 0
	}
}

// A Column has a row for each node, edge or graph, in the order of their numbers.
// Only a partial column has Words and Blank rows.
type Column struct {
	formats.Column
	// Source names the file, and any member or column of it.
	Source string
	// Names lists the table's columns that the values come from, or nil.
	Names  []string
	Format formats.Format
	// IsWholeFile says that the file holds nothing else.
	IsWholeFile bool
	// NumbersPieces says that the column has no file, and holds each row's place among the pieces of [Merged].
	NumbersPieces bool

	// ids names the rows until they are joined.
	ids []string
}

// NumRows is 1 for a single number.
func (c *Column) NumRows() int { return rowsOf(c.Values) }

// Width returns the number of values in a row.
func (c *Column) Width() int {
	width := 1
	for axis, length := range c.Values.Shape() {
		if axis > 0 {
			width *= length
		}
	}
	return width
}

// Text returns one of the column's values as the file has it.
func (c *Column) Text(value float64) string {
	if c.Words != nil {
		return c.Words[int(value)]
	}
	return strconv.FormatFloat(value, 'f', -1, 64)
}

func rowsOf(a *ndarray.Array) int {
	if len(a.Shape()) == 0 {
		return a.Size()
	}
	return a.Shape()[0]
}
