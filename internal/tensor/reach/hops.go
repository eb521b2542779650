package reach

import (
	"iter"
	"maps"
	"math/bits"

	"github.com/edgewise/edgewise/internal/tensor"
)

// Side is a row of an edge list.
type Side uint8

// The sources are the first row.
const (
	Source Side = iota
	Destination
)

// End is one side of the list that has the given place in [Analysis.Lists].
type End struct {
	List int
	Side Side
}

// Ends is a set of them, and perhaps of [Self].
type Ends uint64

// Self stands for a row itself, or for the node that an added self-loop belongs to.
const Self Ends = 1 << 62

const (
	mostLists = 31

	sources      Ends = 0x1555555555555555
	destinations      = sources << 1
)

// Set has only this end.
func (e End) Set() Ends { return 1 << (2*e.List + int(e.Side)) }

func (s Ends) end() End {
	bit := bits.TrailingZeros64(uint64(s))
	return End{bit / 2, Side(bit % 2)}
}

// each yields the sets of one member.
func (s Ends) each() iter.Seq[Ends] {
	return func(yield func(Ends) bool) {
		for rest := s; rest != 0; rest &= rest - 1 {
			if !yield(rest & -rest) {
				return
			}
		}
	}
}

func (s Ends) opposite() Ends { return s&sources<<1 | s&destinations>>1 | s&Self }

// areOpposite reports whether two lists of nodes are sure to be the two ends of the same edges.
func (s Ends) areOpposite(t Ends) bool { return s.opposite() == t && s&t&^Self == 0 && s != Self }

// ofLoops returns the ends of self-loops, which count among the edges that come in.
func (s Ends) ofLoops() Ends { return s&^sources | s&sources<<1 }

// Hops says which edges a node's row depends on. A node that is fewer than Hops[end] edges away needs all edges that
// have it at that end, and so brings in the nodes at their other ends. Messages come from sources, so most models
// have only a Destination: two layers of GraphSAGE have 2, and those of GCN 3, since it reads its sources' degrees.
type Hops map[End]int

// Hops returns what the rows of an output need. A row on an edge needs that of both of its nodes, and itself.
// It is an error if they depend on the whole graph.
func (a *Analysis) Hops(output *tensor.Node) (Hops, error) {
	v := a.Of(output)
	switch {
	case v.Err != nil:
		return nil, v.Err
	case v.Whole != nil && v.Whole.Op == tensor.OpLength:
		return nil, Refusal(v.Whole, "counts the nodes or edges, so each answer depends on the whole graph")
	case v.Whole != nil:
		return nil, Refusal(v.Whole, "reduces over all nodes or edges, so each answer depends on the whole graph")
	}

	hops := Hops{}
	for n, depth := range v.needs {
		hops[n.follows.end()] = max(hops[n.follows.end()], depth)
	}
	return hops, nil
}

// needs is Hops for the node at each end of a row. It is shared among values, and so never changed.
type needs map[need]int

type need struct{ at, follows Ends }

func (n needs) add(at, follows Ends, depth int) {
	n[need{at, follows}] = max(n[need{at, follows}], depth)
}

// include makes the value depend on all that another does.
func (v *Value) include(other Value) {
	if v.Whole == nil {
		v.Whole = other.Whole
	}
	if len(v.needs) == 0 || len(other.needs) == 0 {
		if len(other.needs) > 0 {
			v.needs = other.needs
		}
		return
	}
	v.needs = maps.Clone(v.needs)
	for n, depth := range other.needs {
		v.needs.add(n.at, n.follows, depth)
	}
}

// gathered returns the needs of rows that were looked up at some ends.
func (n needs) gathered(ends Ends) needs {
	moved := needs{}
	for old, depth := range n {
		if old.at != Self {
			moved.add(old.at, old.follows, depth)
			continue
		}
		for at := range ends.each() {
			moved.add(at, old.follows, depth)
		}
	}
	return moved
}

// folded returns the needs of the nodes at some ends, into which the rows were folded.
func (n needs) folded(ends Ends, areLoops bool) needs {
	moved := needs{}
	for end := range (ends &^ Self).each() {
		moved.add(Self, end, 1)
	}
	for old, depth := range n {
		// What is not surely at the node itself is an edge away.
		if isOwn := old.at == Self || ends&^Self == old.at; !isOwn && !areLoops {
			depth++
		}
		moved.add(Self, old.follows, depth)
	}
	return moved
}
