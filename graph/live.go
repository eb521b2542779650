package graph

import (
	"errors"
	"unsafe"

	"github.com/edgewise/edgewise/internal/live"
	"github.com/edgewise/edgewise/internal/sys/fault"
)

// Live is a graph with features that takes updates while predictors read it. Any number of goroutines may use it.
//
// Each update is seen whole or not at all, and one that fails has changed nothing. A prediction sees
// one state of the graph, which has every update that returned before it began.
//
// Its methods name a kind of node or a relation. Where there is only one, the name may be empty.
type Live live.Graph

// A NodeSet holds the nodes of one kind, numbered from 0.
type NodeSet struct {
	Kind     string
	Count    int
	Features []Features
}

// An EdgeSet is a relation: the edges from one kind of node to another, or to the same.
type EdgeSet struct {
	Name string
	// Src and Dst name the kinds.
	Src, Dst string
	// Edges has the edges to start with. It may be nil, or have fewer nodes than the kinds.
	Edges    *Graph
	Features []Features
}

// Features are a row of numbers for each of some nodes or edges, under a name.
type Features live.Values

// FeaturesOf refers to values that lie row after row. A [Live] copies them.
// The shape of a row is for [NewLive]; without one, a row is a single number.
func FeaturesOf[T float32 | float64 | int64](name string, values []T, rowShape ...int) Features {
	return Features(live.ValuesOf(name, values, rowShape))
}

func valuesOf(features []Features) []live.Values {
	return unsafe.Slice((*live.Values)(unsafe.SliceData(features)), len(features))
}

// NewLive copies the edges and the features. No two relations or features may have the same name.
func NewLive(nodes []NodeSet, relations []EdgeSet) (*Live, error) {
	g := new(live.Graph)
	for _, n := range nodes {
		if err := g.AddKind(n.Kind, n.Count, valuesOf(n.Features)); err != nil {
			return nil, liveFailure(err)
		}
	}
	for _, r := range relations {
		if err := g.AddRelation(r.Name, r.Src, r.Dst, r.Edges.topology(), valuesOf(r.Features)); err != nil {
			return nil, liveFailure(err)
		}
	}
	return (*Live)(g), nil
}

func liveFailure(err error) error {
	if err == nil {
		return nil
	}
	return fault.Errorf("graph: %w", err)
}

var errNoLive = errors.New("the live graph is nil")

func (l *Live) kind(name string) (*live.Kind, error) {
	if l == nil {
		return nil, errNoLive
	}
	return (*live.Graph)(l).Kind(name)
}

func (l *Live) relation(name string) (*live.Relation, error) {
	if l == nil {
		return nil, errNoLive
	}
	return (*live.Graph)(l).Relation(name)
}

// NumNodes returns how many there are of a kind, or 0 if the graph does not have it.
func (l *Live) NumNodes(kind string) int {
	k, err := l.kind(kind)
	if err != nil {
		return 0
	}
	return (*live.Graph)(l).Size(&k.Set)
}

// NumEdges is NumNodes for a relation.
func (l *Live) NumEdges(relation string) int {
	r, err := l.relation(relation)
	if err != nil {
		return 0
	}
	return (*live.Graph)(l).Size(&r.Set)
}

// changeNodes returns the number of the kind's nodes afterwards.
func (l *Live) changeNodes(kind string, c live.Change) (count int, err error) {
	c.Kind, err = l.kind(kind)
	if err == nil {
		count, err = (*live.Graph)(l).Apply(c)
	}
	return count, liveFailure(err)
}

func (l *Live) changeEdges(op live.Op, relation string, src, dst []int, features []Features) error {
	r, err := l.relation(relation)
	if err == nil {
		change := live.Change{Op: op, Relation: r, Src: src, Dst: dst, Features: valuesOf(features)}
		_, err = (*live.Graph)(l).Apply(change)
	}
	return liveFailure(err)
}

// AddNodes adds nodes without edges, and returns the number of the first. It needs all features of their kind.
func (l *Live) AddNodes(kind string, count int, features ...Features) (first int, err error) {
	total, err := l.changeNodes(kind, live.Change{Op: live.AddNodes, Count: count, Features: valuesOf(features)})
	if err != nil {
		return 0, err
	}
	return total - count, nil
}

// SetFeatures replaces the given features of some nodes, and keeps their others.
func (l *Live) SetFeatures(kind string, nodes []int, features ...Features) error {
	_, err := l.changeNodes(kind, live.Change{Op: live.SetFeatures, Nodes: nodes, Features: valuesOf(features)})
	return err
}

// AddEdges adds an edge from each src[i] to dst[i], even if the two are already joined.
// It needs all features of the relation.
func (l *Live) AddEdges(relation string, src, dst []int, features ...Features) error {
	return l.changeEdges(live.AddEdges, relation, src, dst, features)
}

// RemoveEdges removes one from each src[i] to dst[i]: of parallel edges, the oldest. It is an error if there is none.
func (l *Live) RemoveEdges(relation string, src, dst []int) error {
	return l.changeEdges(live.RemoveEdges, relation, src, dst, nil)
}

// SetEdgeFeatures replaces the given features of the edges that [Live.RemoveEdges] would remove.
func (l *Live) SetEdgeFeatures(relation string, src, dst []int, features ...Features) error {
	return l.changeEdges(live.SetEdgeFeatures, relation, src, dst, features)
}
