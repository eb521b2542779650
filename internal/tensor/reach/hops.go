package reach

import (
	"maps"

	"github.com/edgewise/edgewise/internal/tensor"
)

// Hops says which edges a node's row depends on. A node that is fewer than Hops[end] edges away needs all edges that
// have it at that end, and so brings in the nodes at their other ends. Messages come from sources, so most models
// have only a Destination: two layers of GraphSAGE have 2, and those of GCN 3, since it reads its sources' degrees.
type Hops map[End]int

// Hops returns what the rows of an output need. A row on an edge needs the hops of both its nodes, and the edge.
// It is an error if they depend on the whole graph.
func (a *Analysis) Hops(output *tensor.Node) (Hops, error) {
	extent := a.extent(output)
	if extent.Cause != nil {
		return nil, extent.Cause
	}
	return extent.Hops, nil
}

// Extent says how much of the graph the rows of an output depend on.
type Extent struct {
	Hops Hops
	// Layers is the most hops over which an input on nodes is read.
	Layers int
	// Cause is nil if the hops are all that a row needs. Otherwise they are an estimate.
	Cause error
}

func (a *Analysis) extent(output *tensor.Node) Extent {
	v := a.Of(output)
	extent := Extent{Hops: Hops{}}
	switch {
	case v.Err != nil:
		extent.Cause = v.Err
	case v.Whole != nil && v.Whole.Op == tensor.OpLength:
		extent.Cause = Refusal(v.Whole, "counts the nodes or edges, so each answer depends on the whole graph")
	case v.Whole != nil:
		extent.Cause = Refusal(v.Whole, "reduces over all nodes or edges, so each answer depends on the whole graph")
	}

	for n, depth := range v.needs {
		if n.follows == self {
			extent.Layers = max(extent.Layers, depth)
		} else {
			extent.Hops[n.follows] = max(extent.Hops[n.follows], depth)
		}
	}
	return extent
}

// needs is Hops for the node at each end of a row. It is shared among values, and so never changed.
type needs map[need]int

// A need that follows self is for the rows of the inputs on nodes.
type need struct{ at, follows End }

func (n needs) add(at, follows End, depth int) {
	n[need{at, follows}] = max(n[need{at, follows}], depth)
}

func (n needs) covers(other needs) bool {
	for key, depth := range other {
		own, has := n[key]
		if !has || own < depth {
			return false
		}
	}
	return true
}

// include makes the value depend on all that another does.
func (v *Value) include(other Value) {
	if v.Whole == nil {
		v.Whole = other.Whole
	}
	switch {
	case other.needs.covers(v.needs):
		v.needs = other.needs
	case !v.needs.covers(other.needs):
		v.needs = maps.Clone(v.needs)
		for n, depth := range other.needs {
			v.needs.add(n.at, n.follows, depth)
		}
	}
}

// gathered returns the needs of rows that were looked up at some ends.
func (n needs) gathered(ends Ends) needs {
	moved := needs{}
	for old, depth := range n {
		if old.at != self {
			moved.add(old.at, old.follows, depth)
			continue
		}
		for _, at := range ends {
			moved.add(at, old.follows, depth)
		}
	}
	return moved
}

// folded returns the needs of the nodes at some ends, into which the rows were folded.
func (n needs) folded(ends Ends, areLoops bool) needs {
	moved := needs{}
	for _, end := range ends.OfLists() {
		moved.add(self, end, 1)
	}
	for old, depth := range n {
		// What is not surely at the node itself is an edge away.
		isOwn := old.at == self || ends.OfLists().is(old.at)
		if !isOwn && !areLoops {
			depth++
		}
		moved.add(self, old.follows, depth)
	}
	return moved
}
