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
	memory := index.Make(2*len(src), form.Wide)
	memory = g.end(abi.Src).nodes.room.Carve(memory, len(src))
	g.end(abi.Dst).nodes.room.Carve(memory, len(src))
	if err := copyEdges(g, form, src, dst); err != nil {
		return nil, err
	}
	g.shared.isFresh = true
	return g, nil
}

// IsCheapToSort reports whether g has come from [FromEdges], and is so small that whoever has memory in the cache
// had better sort the edges there, in a twin, than have g allocate for that.
func (g *Graph) IsCheapToSort() bool {
	const small = 1 << 15
	s := g.shared
	return s.isFresh && s.schedule.Absent() && max(s.count, s.ends[0].count, s.ends[1].count) <= small
}

// Reset is [FromEdges] in the memory of g, which may be the zero Graph, and which nothing may be reading.
// Once g has had as many nodes and edges, neither Reset nor sorting the edges allocates. An error leaves g empty.
func Reset[I index.Int](g *Graph, form Form, src, dst []I) error {
	if g.flip != 0 {
		// A reverse gets memory of its own, so that the graph that it came from stays as it is.
		*g = Graph{shared: &edges{version: g.shared.version}}
	}
	g.forget()
	if err := copyEdges(g, form, src, dst); err != nil {
		return err
	}
	s := g.shared
	s.isFresh = false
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
