package cut

import (
	"math"
	"slices"

	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/reach"
)

// narrowest returns the values with the fewest bytes in a row from which some on nodes can be computed. Of equally
// narrow ones it takes those that leave the least to compute. They are a minimum cut between those and the leaves.
func (g *graph) narrowest(wanted []*node) (cut []*node) {
	operands := func(n *node) []*node {
		if g.isLeaf(n) {
			return nil
		}
		return slices.DeleteFunc(g.operands(n), func(operand *node) bool { return g.place(operand) != reach.Nodes })
	}
	nodes := tensor.Needed(wanted, operands)

	// A value is an arc from its entry to the vertex after that.
	const source, sink, unlimited = 0, 1, math.MaxInt / 2
	net := make(network, 2+2*len(nodes))
	entry := map[*node]int{}
	for i, n := range nodes {
		entry[n] = 2 + 2*i
		capacity := unlimited
		if g.isStorable(n) {
			capacity = max(g.describe(n).Bytes, 1)
		}
		net.connect(entry[n], entry[n]+1, capacity)
		for _, operand := range operands(n) {
			net.connect(entry[n]+1, entry[operand], unlimited)
		}
		if g.isLeaf(n) {
			net.connect(entry[n]+1, sink, unlimited)
		}
	}
	for _, n := range wanted {
		net.connect(source, entry[n], unlimited)
	}

	reached := net.saturate(source, sink)
	return slices.DeleteFunc(nodes, func(n *node) bool {
		return reached[entry[n]] == nil || reached[entry[n]+1] != nil
	})
}

// network holds the arcs that leave each vertex.
type network [][]*arc

type arc struct {
	to, room int
	back     *arc
}

func (net network) connect(from, to, capacity int) {
	forth := &arc{to: to, room: capacity, back: &arc{to: from}}
	forth.back.back = forth
	net[from] = append(net[from], forth)
	net[to] = append(net[to], forth.back)
}

// saturate is Edmonds and Karp's maximum flow. It returns an arc into each vertex that the source still reaches.
func (net network) saturate(source, sink int) []*arc {
	for {
		via := make([]*arc, len(net))
		via[source] = new(arc)
		for queue := []int{source}; len(queue) > 0; queue = queue[1:] {
			for _, a := range net[queue[0]] {
				if a.room > 0 && via[a.to] == nil {
					via[a.to] = a
					queue = append(queue, a.to)
				}
			}
		}
		if via[sink] == nil {
			return via
		}

		flow := math.MaxInt
		for at := sink; at != source; at = via[at].back.to {
			flow = min(flow, via[at].room)
		}
		for at := sink; at != source; at = via[at].back.to {
			via[at].room -= flow
			via[at].back.room += flow
		}
	}
}
