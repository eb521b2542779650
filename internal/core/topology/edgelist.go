package topology

import (
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/index"
)

// This file builds graphs from the caller's lists of sources and destinations, which it checks and copies.

// Form is what a graph is apart from its edges. The counts must be 0 or more, and fit the width of the indices.
type Form struct {
	NumSrc, NumDst  int
	Wide, Bipartite bool
}

// FromEdges returns the graph whose edge i goes from src[i] to dst[i]. The two must have the same length.
func FromEdges[I index.Int](form Form, src, dst []I) (*Graph, error) {
	both := new(struct {
		graph Graph
		edges edges
	})
	g := &both.graph
	g.shared = &both.edges
	// For a small graph, allocating takes longer than sorting. So the lists of a forward pass share one allocation.
	const small = 1 << 12
	if count := len(src); max(count, form.NumDst) <= small {
		sources, destinations := g.end(abi.Src), g.end(abi.Dst)
		memory := index.Make(6*count+form.NumDst+3, form.Wide)
		memory = sources.nodes.room.Carve(memory, count)
		memory = destinations.nodes.room.Carve(memory, count)
		memory = g.shared.counting.room.Carve(memory, count+1)
		memory = destinations.own.room.Carve(memory, count)
		memory = destinations.other.room.Carve(memory, count)
		memory = destinations.rooms[1].Carve(memory, count)
		destinations.rooms[0].Carve(memory, form.NumDst+2)
	}
	if err := copyEdges(g, form, src, dst); err != nil {
		return nil, err
	}
	return g, nil
}

// Reset is [FromEdges] in the memory of g, which may be the zero Graph, and which nothing may be reading.
// Once g has had as many nodes and edges, neither Reset nor sorting the edges allocates. An error leaves g empty.
func Reset[I index.Int](g *Graph, form Form, src, dst []I) error {
	if g.flip != 0 {
		// A reverse gets memory of its own, so that the graph that it came from stays as it is.
		*g = Graph{shared: &edges{version: g.shared.version}}
	}
	if g.shared == nil {
		g.shared = new(edges)
	}
	if err := copyEdges(g, form, src, dst); err != nil {
		return err
	}
	s := g.shared
	s.beforeSort = reserveAll
	s.mostNodes = max(s.mostNodes, form.NumSrc, form.NumDst)
	s.mostEdges = max(s.mostEdges, len(src))
	return nil
}

// HasHeld reports whether [Reset] has given g at least so many nodes, and at least so many edges.
func (g *Graph) HasHeld(nodes, edges int) bool {
	return g.shared != nil && g.flip == 0 && nodes <= g.shared.mostNodes && edges <= g.shared.mostEdges
}

func copyEdges[I index.Int](g *Graph, form Form, src, dst []I) error {
	sources := g.end(abi.Src).nodes.room.Reserve(len(src), form.Wide)
	destinations := g.end(abi.Dst).nodes.room.Reserve(len(src), form.Wide)
	err := index.CopyChecked(sources, "src", src, 0, form.NumSrc)
	if err == nil {
		err = index.CopyChecked(destinations, "dst", dst, 0, form.NumDst)
	}
	if err != nil {
		g.fill(0, 0, sources.Prefix(0), destinations.Prefix(0), false)
		return err
	}
	g.fill(form.NumSrc, form.NumDst, sources, destinations, form.Bipartite)
	return nil
}
