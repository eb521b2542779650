package live

import (
	"fmt"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/topology"
)

// Relation is a set of edges from one kind of node to another, or to the same.
// Its arrays are indexed by abi.Src and abi.Dst.
//
// An edge has a number, which names its features, and a serial, which orders the edges by age.
// The initial edges have their place in the input as both. The numbers of later edges are used again.
type Relation struct {
	Set
	Kinds [2]*Kind
	// ends has no lists for the sources until somebody follows them.
	ends [2]adjacency
	// loops counts each destination's self-loops.
	loops []int32

	// serials holds the serial of each edge number from the initial count on. spare holds the numbers that no edge has.
	serials    []int64
	spare      []int32
	nextSerial int64
}

// Edges returns the edges that have the node at an end, for a reader that holds the lock or has frozen the graph.
// See also [Graph.Follow].
func (r *Relation) Edges(end abi.Target, node int32) []Entry { return r.ends[end].list(node) }

// Loops counts a node's self-loops.
func (r *Relation) Loops(node int32) int {
	if r.Kinds[abi.Src] != r.Kinds[abi.Dst] {
		return 0
	}
	return int(r.loops[node])
}

func (r *Relation) serial(edge int32) int64 {
	if int(edge) < r.initial {
		return int64(edge)
	}
	return r.serials[int(edge)-r.initial]
}

func (r *Relation) fill(edges *topology.Graph) error {
	src, dst := edges.Rows(abi.Src), edges.Rows(abi.Dst)
	for edge := range r.count {
		u, v := src.At(edge), dst.At(edge)
		if u >= r.Kinds[abi.Src].count || v >= r.Kinds[abi.Dst].count {
			const format = "edge %d of %s goes from node %d to node %d, " +
				"but there are only %d sources and %d destinations"
			return fmt.Errorf(format, edge, r.Name, u, v, r.Kinds[abi.Src].count, r.Kinds[abi.Dst].count)
		}
	}
	r.nextSerial = int64(r.count)
	return r.setIncoming(func(yield func(int32, Entry) bool) {
		for edge := range r.count {
			if !yield(int32(dst.At(edge)), Entry{int32(src.At(edge)), int32(edge)}) {
				return
			}
		}
	})
}

// setIncoming takes each edge's destination and its entry there, from the oldest edge of a destination on.
func (r *Relation) setIncoming(each func(yield func(int32, Entry) bool)) error {
	incoming, err := newAdjacency(r.Kinds[abi.Dst].count, r.count, each)
	if err != nil {
		return err
	}
	r.ends[abi.Dst] = incoming

	r.loops = make([]int32, len(incoming.spans), cap(incoming.spans))
	for v, e := range r.eachIncoming {
		if e.Other == v {
			r.loops[v]++
		}
	}
	return nil
}

// eachIncoming yields each edge's destination, and its entry there.
func (r *Relation) eachIncoming(yield func(int32, Entry) bool) {
	incoming := &r.ends[abi.Dst]
	for v := range int32(len(incoming.spans)) {
		for _, e := range incoming.list(v) {
			if !yield(v, e) {
				return
			}
		}
	}
}

func (r *Relation) newOutgoing() (adjacency, error) {
	return newAdjacency(r.Kinds[abi.Src].count, r.count, func(yield func(int32, Entry) bool) {
		for v, e := range r.eachIncoming {
			if !yield(e.Other, Entry{v, e.Edge}) {
				return
			}
		}
	})
}

// Follow makes [Relation.Edges] work for an end. The destinations need no call.
func (g *Graph) Follow(r *Relation, end abi.Target) error {
	if g.follows(r, end) { // This spares the wait for a batch.
		return nil
	}
	g.writing.Lock()
	defer g.writing.Unlock()
	if g.follows(r, end) {
		return nil
	}
	outgoing, err := r.newOutgoing()
	if err != nil {
		return err
	}

	g.committing.Lock()
	defer g.committing.Unlock()
	g.state.Lock()
	defer g.publish()
	r.ends[abi.Src] = outgoing
	return nil
}

func (g *Graph) follows(r *Relation, end abi.Target) bool {
	g.state.RLock()
	defer g.state.RUnlock()
	return r.ends[end].isKept()
}

// extend gives new nodes their lists.
func (r *Relation) extend() {
	for end, k := range r.Kinds {
		r.ends[end].extend(k.count)
	}
	r.loops = append(r.loops, make([]int32, r.Kinds[abi.Dst].count-len(r.loops))...)
}

// link returns the new edge's number.
func (r *Relation) link(u, v int32) (edge int32) {
	if last := len(r.spare) - 1; last >= 0 {
		edge = r.spare[last]
		r.spare = r.spare[:last]
		r.serials[int(edge)-r.initial] = r.nextSerial
	} else {
		edge = int32(r.initial + len(r.serials))
		r.serials = append(r.serials, r.nextSerial)
	}
	r.nextSerial++
	r.count++

	r.ends[abi.Dst].add(v, Entry{u, edge})
	if r.ends[abi.Src].isKept() {
		r.ends[abi.Src].add(u, Entry{v, edge})
	}
	if u == v {
		r.loops[v]++
	}
	return edge
}

// release is for an edge that has been taken out of the lists.
func (r *Relation) release(u, v, edge int32) {
	r.count--
	if int(edge) >= r.initial {
		r.spare = append(r.spare, edge)
	}
	if u == v {
		r.loops[v]--
	}
}

func (r *Relation) bytes() int64 {
	const perSerial, perLoopCount = 10, 4
	numbers := perSerial*int64(len(r.serials)-len(r.spare)) + perLoopCount*int64(cap(r.loops))
	return numbers + r.ends[abi.Src].bytes() + r.ends[abi.Dst].bytes()
}
