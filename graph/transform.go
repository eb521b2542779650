package graph

import (
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/sys/fault"
)

// Reverse returns the graph with every edge turned around and keeping its
// number. It takes constant time and shares g's memory.
func (g *Graph) Reverse() *Graph { return (*Graph)(g.topology().Reverse()) }

// SortByDst returns the graph with its edges renumbered by destination, and
// otherwise in their old order. New edge i is old edge order[i].
//
// Kernels read edge data fastest in this order, so sort a graph and its edge
// data once if they are used many times.
func (g *Graph) SortByDst() (sorted *Graph, order []int) {
	incoming := g.topology().By(abi.Dst)
	order = make([]int, g.NumEdges())
	for i := range order {
		order[i] = incoming.Order.Map(i)
	}
	return g.pick(order), order
}

// RemoveSelfLoops returns the graph without edges from a node to itself. New
// edge i is old edge kept[i]. A bipartite graph has no such edges.
func (g *Graph) RemoveSelfLoops() (loopless *Graph, kept []int) {
	src, dst := g.ends()
	kept = make([]int, 0, g.NumEdges())
	for edge := range g.NumEdges() {
		if g.IsBipartite() || src.At(edge) != dst.At(edge) {
			kept = append(kept, edge)
		}
	}
	return g.pick(kept), kept
}

// AddSelfLoops returns the graph with a loop on each node that lacks one. The
// old edges keep their numbers, and the loops follow in the order of their
// nodes. A bipartite graph comes back unchanged.
func (g *Graph) AddSelfLoops() *Graph {
	if g.IsBipartite() {
		return g
	}
	src, dst := g.ends()
	looped := make([]bool, g.NumSrc())
	for edge := range g.NumEdges() {
		if node := src.At(edge); node == dst.At(edge) {
			looped[node] = true
		}
	}
	var missing []int
	for node, has := range looped {
		if !has {
			missing = append(missing, node)
		}
	}
	return g.extend(len(missing), func(i int) (int, int) { return missing[i], missing[i] })
}

// Undirected returns the graph with an opposite added for each edge that lacks
// one. The old edges keep their numbers, and new edge i is a copy or the
// opposite of old edge origin[i]. It fails on a bipartite graph.
func (g *Graph) Undirected() (undirected *Graph, origin []int, err error) {
	if g.IsBipartite() {
		return nil, nil, fault.New("graph: a bipartite graph cannot be made undirected")
	}
	origin = index.Iota(g.NumEdges(), g.topology().Wide()).Ints()
	for edge, lacks := range g.lacksOpposite() {
		if lacks {
			origin = append(origin, edge)
		}
	}
	src, dst := g.ends()
	added := origin[g.NumEdges():]
	return g.extend(len(added), func(i int) (int, int) { return dst.At(added[i]), src.At(added[i]) }), origin, nil
}

// lacksOpposite pairs each node's outgoing edges with its incoming ones, and marks those left over.
func (g *Graph) lacksOpposite() []bool {
	src, dst := g.ends()
	incoming, outgoing := g.topology().By(abi.Dst), g.topology().By(abi.Src)
	lacks := make([]bool, g.NumEdges())
	unpaired := make([]int, g.NumSrc())
	for node := range g.NumSrc() {
		for p := incoming.Offset(node); p < incoming.Offset(node+1); p++ {
			unpaired[src.At(incoming.Order.Map(p))]++
		}
		for p := outgoing.Offset(node); p < outgoing.Offset(node+1); p++ {
			edge := outgoing.Order.Map(p)
			if neighbour := dst.At(edge); unpaired[neighbour] > 0 {
				unpaired[neighbour]--
			} else {
				lacks[edge] = true
			}
		}
		for p := incoming.Offset(node); p < incoming.Offset(node+1); p++ {
			unpaired[src.At(incoming.Order.Map(p))] = 0
		}
	}
	return lacks
}

func (g *Graph) ends() (src, dst index.List) {
	return g.topology().Rows(abi.Src), g.topology().Rows(abi.Dst)
}

// pick returns the graph of the given edges.
func (g *Graph) pick(edges []int) *Graph {
	src, dst := g.ends()
	return g.withEdges(len(edges), func(i int) (int, int) { return src.At(edges[i]), dst.At(edges[i]) })
}

// extend returns the graph with n more edges.
func (g *Graph) extend(n int, added func(i int) (src, dst int)) *Graph {
	src, dst := g.ends()
	return g.withEdges(src.Len()+n, func(i int) (int, int) {
		if i < src.Len() {
			return src.At(i), dst.At(i)
		}
		return added(i - src.Len())
	})
}

func (g *Graph) withEdges(n int, edge func(i int) (src, dst int)) *Graph {
	wide := g.topology().Wide() || index.NeedsWide(n)
	src, dst := index.Make(n, wide), index.Make(n, wide)
	for i := range n {
		u, v := edge(i)
		src.Set(i, u)
		dst.Set(i, v)
	}
	derived := assemble(g.NumSrc(), g.NumDst(), src, dst, g.IsBipartite())
	derived.topology().SetSchedule(g.topology().Schedule())
	return derived
}
