package live

import (
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/topology"
	"github.com/edgewise/edgewise/internal/sys/memory"
)

// Relation is a set of edges from one kind of node to another, or to the same.
// Its arrays are indexed by abi.Src and abi.Dst.
type Relation struct {
	Set
	Kinds [2]*Kind
	// lists holds the edges that have each node at that end, the oldest first. Those of the sources may be nil.
	lists [2][][]Entry
	// loops counts each destination's self-loops.
	loops []int32
	// The edges' numbers are those below count + len(spare) that are not spare.
	spare []int32
}

// Entry is an edge as one of its ends sees it.
type Entry struct{ Other, Edge int32 }

// Edges returns those that have the node at an end, for a reader that holds the lock. See also [Graph.Follow].
func (r *Relation) Edges(end abi.Target, node int32) []Entry { return r.lists[end][node] }

// Loops counts the self-loops among them.
func (r *Relation) Loops(node int32) int {
	if r.Kinds[abi.Src] != r.Kinds[abi.Dst] {
		return 0
	}
	return int(r.loops[node])
}

func (r *Relation) fill(edges *topology.Graph) (err error) {
	src, dst := edges.Rows(abi.Src), edges.Rows(abi.Dst)
	for edge := range r.count {
		if u, v := src.At(edge), dst.At(edge); u >= r.Kinds[abi.Src].count || v >= r.Kinds[abi.Dst].count {
			return fmt.Errorf("edge %d of %s goes from node %d to node %d, but there are only %d sources and %d destinations",
				edge, r.Name, u, v, r.Kinds[abi.Src].count, r.Kinds[abi.Dst].count)
		}
	}

	r.lists[abi.Dst], err = group(r.Kinds[abi.Dst].count, r.count, func(yield func(int32, Entry)) {
		for edge := range r.count {
			yield(int32(dst.At(edge)), Entry{int32(src.At(edge)), int32(edge)})
		}
	})
	if err != nil {
		return err
	}

	r.loops = make([]int32, r.Kinds[abi.Dst].count, cap(r.lists[abi.Dst]))
	for edge := range r.count {
		if v := dst.At(edge); v == src.At(edge) {
			r.loops[v]++
		}
	}
	return nil
}

// withRoom is the capacity at which a list starts, so that the first updates need not move it.
func withRoom(length int) int { return length + length/8 + 2 }

// group makes each node's list of some edges, which it goes through twice.
func group(nodes, edges int, each func(yield func(node int32, e Entry))) ([][]Entry, error) {
	lists, err := memory.Make[[]Entry](withRoom(nodes))
	if err != nil {
		return nil, err
	}
	entries, err := memory.Make[Entry](withRoom(edges) + 2*nodes)
	if err != nil {
		return nil, err
	}

	degrees := make([]int32, nodes)
	each(func(node int32, _ Entry) { degrees[node]++ })
	for node, degree := range degrees {
		room := withRoom(int(degree))
		lists[node], entries = entries[:0:room], entries[room:]
	}
	each(func(node int32, e Entry) { lists[node] = append(lists[node], e) })
	return lists[:nodes], nil
}

// Follow makes [Relation.Edges] work for an end. The destinations need no call.
func (g *Graph) Follow(r *Relation, end abi.Target) error {
	g.writing.Lock()
	defer g.writing.Unlock()
	if r.lists[end] != nil {
		return nil
	}

	outgoing, err := group(r.Kinds[abi.Src].count, r.count, func(yield func(int32, Entry)) {
		for v, incoming := range r.lists[abi.Dst] {
			for _, e := range incoming {
				yield(e.Other, Entry{int32(v), e.Edge})
			}
		}
	})
	g.state.Lock()
	defer g.publish()
	r.lists[abi.Src] = outgoing
	return err
}

// extend gives new nodes their lists.
func (r *Relation) extend() {
	for end, lists := range r.lists {
		if lists != nil {
			r.lists[end] = append(lists, make([][]Entry, r.Kinds[end].count-len(lists))...)
		}
	}
	r.loops = append(r.loops, make([]int32, r.Kinds[abi.Dst].count-len(r.loops))...)
}

// link returns the new edge's number.
func (r *Relation) link(u, v int32) int32 {
	edge := int32(r.count)
	if last := len(r.spare) - 1; last >= 0 {
		edge, r.spare = r.spare[last], r.spare[:last]
	}
	r.count++

	r.lists[abi.Dst][v] = append(r.lists[abi.Dst][v], Entry{u, edge})
	if outgoing := r.lists[abi.Src]; outgoing != nil {
		outgoing[u] = append(outgoing[u], Entry{v, edge})
	}
	if u == v {
		r.loops[v]++
	}
	return edge
}

func (r *Relation) unlink(u, v, edge int32) {
	r.count, r.spare = r.count-1, append(r.spare, edge)

	r.lists[abi.Dst][v] = without(r.lists[abi.Dst][v], edge)
	if outgoing := r.lists[abi.Src]; outgoing != nil {
		outgoing[u] = without(outgoing[u], edge)
	}
	if u == v {
		r.loops[v]--
	}
}

// without keeps the order, and gives back the memory of a list that was once far longer.
func without(list []Entry, edge int32) []Entry {
	const short = 16
	place := slices.IndexFunc(list, func(e Entry) bool { return e.Edge == edge })
	list = slices.Delete(list, place, place+1)
	if cap(list) > 4*len(list)+short {
		return append(make([]Entry, 0, withRoom(len(list))), list...)
	}
	return list
}
