// Package signature says what graph an exported model takes: its kinds of node, its relations, where each input and
// output lies, and how many hops an output needs. It asks package reach, and adds the names that Python has for them.
package signature

import (
	"errors"
	"fmt"

	"github.com/edgewise/edgewise/internal/exported"
	"github.com/edgewise/edgewise/internal/frontend/aten"
	"github.com/edgewise/edgewise/internal/tensor/reach"
	"github.com/edgewise/edgewise/internal/tensor/unroll"
	"github.com/edgewise/edgewise/model"
)

// Place says what rows stand for.
type Place uint8

// A Shared array has no rows that belong to a part of the graph.
const (
	Shared = Place(reach.Shared)
	Nodes  = Place(reach.Nodes)
	Edges  = Place(reach.Edges)
	Pairs  = Place(reach.Pairs)
	Graphs = Place(reach.Graphs)
)

// String returns the name of the place, in lower case.
func (p Place) String() string {
	names := [...]string{Shared: "shared", Nodes: "nodes", Edges: "edges", Pairs: "pairs", Graphs: "graphs"}
	if int(p) >= len(names) {
		return fmt.Sprintf("Place(%d)", uint8(p))
	}
	return names[p]
}

// Rows says what the first axis of an array (the second of a list) stands for.
type Rows struct {
	Place Place
	// Of is the place in Kinds for Nodes, in Relations for Edges, and in Pairs for Pairs. It is 0 otherwise.
	Of int
}

// Role says what the elements of an input are.
type Role uint8

const (
	// Column is data: features, weights, categories, or numbers for an embedding.
	Column = Role(reach.Column)
	// List has the shape [2, n], and holds a relation's edges or the pairs, as Rows says.
	List = Role(reach.Linked)
	// Sources is a vector with one end of a relation's edges or of pairs.
	// A model that only picks nodes has no other end.
	Sources = Role(reach.Sources)
	// Destinations is the other end. A model that takes its negatives apart has several for the same pairs.
	Destinations = Role(reach.Destinations)
	// Owners is PyG's batch. It lies on nodes or edges, and names the graph of each.
	Owners = Role(reach.Owners)
	// Offsets is PyG's ptr. Rows names the kind of nodes that it divides.
	Offsets = Role(reach.Offsets)
	// Count is a dynamic int. Rows says what it counts, and is Shared if the program does not tell.
	Count = Role(reach.Count)
)

// Input describes an input. Its Name is what [model.Array] and [model.Graph] take.
type Input struct {
	model.Port
	// Argument is the Python argument or field, such as x_dict or x. A dict that holds a whole graph, such as
	// {"x": ..., "edge_index": ...}, has fields.
	Argument string
	// Key is the input's key in a dict of kinds or relations, exactly as in Python, or else nil.
	Key  []string
	Role Role
	Rows Rows
	// TableRows is the number of rows of the parameter that a Column looks up, as an embedding does, or else 0.
	TableRows int
	// IsUsed reports whether any output depends on the elements.
	IsUsed bool
}

// Output describes an output.
type Output struct {
	model.Port
	Rows Rows
}

// Kind is a kind of nodes.
type Kind struct {
	// Name comes from the keys of dicts, and is empty if the model has no dicts.
	Name string
	// Fixed is the number of nodes if the program fixes it, and otherwise -1. A static export fixes it, and so does an
	// embedding whose whole weight is the features.
	Fixed int
}

// Relation is a list of edges or of pairs.
type Relation struct {
	// Name is the middle of a key of three, a key of one, or else the input's name.
	Name string
	// Src and Dst are places in Kinds.
	Src, Dst int
	// Fixed is the number of edges if the program fixes it, and otherwise -1.
	Fixed int
}

// Signature describes a model. It is safe to share between goroutines.
type Signature struct {
	Inputs  []Input
	Outputs []Output
	Kinds   []Kind
	// Relations are the lists that pass messages.
	Relations []Relation
	// Pairs are the lists that only pick the rows to score. Nothing is folded by them.
	Pairs []Relation
	// FixedGraphs is the constant size= of pooling, or 1 for a model that pools all its nodes, or else -1.
	FixedGraphs int

	results []reach.Result
}

// Of returns the signature of a model.
func Of(m *model.Model) (*Signature, error) {
	if m.Outputs() == nil {
		return nil, errors.New("the model is nil, or not from Load")
	}
	opened := exported.Open(m)
	program := opened.Graph
	labels := exported.Labels(program.Arguments)
	layout, err := survey(opened, exported.Hinted(program.Arguments))
	if err != nil {
		return nil, fmt.Errorf("the model cannot be analysed: %w", err)
	}

	s := &Signature{FixedGraphs: layout.Graphs.Fixed, results: layout.Results}
	findColumnKeys(labels, layout)
	for i, port := range m.Inputs() {
		use := layout.Uses[i]
		s.Inputs = append(s.Inputs, Input{
			Port: port, Argument: labels[i].Field, Key: labels[i].Key,
			Role: Role(use.Role), Rows: rowsOf(use.Rows), TableRows: use.TableRows, IsUsed: use.IsUsed,
		})
	}
	for i, port := range m.Outputs() {
		s.Outputs = append(s.Outputs, Output{port, rowsOf(layout.Results[i].Rows)})
	}
	for _, kind := range layout.Kinds {
		s.Kinds = append(s.Kinds, Kind{kind.Key, kind.Fixed})
	}
	s.nameKindsByOutputs(program.Results)
	s.Relations = relationsOf(layout.Relations, labels)
	s.Pairs = relationsOf(layout.Pairs, labels)
	return s, nil
}

func survey(m exported.Model, arguments []reach.Argument) (*reach.Layout, error) {
	m.Lock.Lock()
	defer m.Lock.Unlock()
	outputs, err := unroll.Localize(aten.Nodes(m.Graph.Results))
	if err != nil {
		return nil, err
	}
	return reach.Survey(m.Graph.Builder, arguments, outputs)
}

func rowsOf(d *reach.Domain) Rows {
	if d == nil {
		return Rows{}
	}
	return Rows{Place(d.Place), d.Index}
}

func relationsOf(lists []*reach.Domain, labels []exported.Label) (relations []Relation) {
	for _, l := range lists {
		src, dst := l.Ends[reach.Source], l.Ends[reach.Destination]
		relations = append(relations, Relation{relationName(labels[l.Argument]), src.Index, dst.Index, l.Fixed})
	}
	return relations
}

// Reach says how much of the graph the rows of some outputs depend on.
type Reach struct {
	// Hops has, for each relation, for how many hops nodes need their outgoing edges ([0])
	// and their incoming ones ([1]).
	Hops [][2]int
	// Layers is the most hops over which any input on nodes, or any embedding, is read. A last hop that only counts
	// degrees or sums edge weights is in Hops and not here: two layers of GCN have 2 Layers and 3 Hops.
	Layers int
	// IsLocal is true if a subgraph with those hops gives exactly the whole graph's rows.
	// Otherwise Hops and Layers are the best that can be told, and Cause says why.
	IsLocal bool
	Cause   error
}

// Reach takes places in Outputs. Without any, it is for all outputs.
func (s *Signature) Reach(outputs ...int) Reach {
	r := Reach{Hops: make([][2]int, len(s.Relations))}
	if len(outputs) == 0 {
		for _, result := range s.results {
			r.include(result.Extent)
		}
	}
	for _, i := range outputs {
		if i < 0 || i >= len(s.results) {
			r.include(reach.Extent{Cause: fmt.Errorf("the model has no output number %d", i)})
			continue
		}
		r.include(s.results[i].Extent)
	}
	r.IsLocal = r.Cause == nil
	return r
}

func (r *Reach) include(extent reach.Extent) {
	for end, hops := range extent.Hops {
		if end.List < len(r.Hops) {
			r.Hops[end.List][end.Side] = max(r.Hops[end.List][end.Side], hops)
		}
	}
	r.Layers = max(r.Layers, extent.Layers)
	if r.Cause == nil {
		r.Cause = extent.Cause
	}
}
