package topology

import (
	"sync"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/index"
)

// Origin is what a block knows of the graph that it was cut from. It has an entry for each source.
type Origin struct {
	Nodes []int
	// Degrees counts the incoming edges, and Loops those of them that are self-loops. An unknown degree is negative.
	Degrees, Loops []int
}

// SetOrigin makes g a block: a bipartite graph whose destinations are its first sources.
func (g *Graph) SetOrigin(o *Origin) { g.shared.origin = o }

// Origin returns nil unless g is a block.
func (g *Graph) Origin() *Origin {
	if g.flip != 0 {
		return nil
	}
	return g.shared.origin
}

// SharesNodes reports whether source i and destination i are the same node.
func (g *Graph) SharesNodes() bool { return !g.Bipartite() || g.shared.origin != nil }

// Loops returns each destination's number of self-loops.
func (g *Graph) Loops() index.List {
	return g.end(abi.Dst).loops.get(func(room *index.Room) index.List {
		loops := room.Make(g.Count(abi.Dst), g.Wide())
		src, dst := g.Rows(abi.Src), g.Rows(abi.Dst)
		for edge := 0; edge < src.Len() && g.SharesNodes(); edge++ {
			if v := dst.At(edge); v == src.At(edge) {
				loops.Set(v, loops.At(v)+1)
			}
		}
		return loops
	})
}

type lazyGraph struct {
	once  sync.Once
	graph Graph
	// from holds each edge's number in the parent, or index.Skip.
	from  index.List
	rooms [3]index.Room
}

// Looped returns the graph with exactly one self-loop on each destination that
// is also a source, sorted by destination with the loop last. from holds each
// edge's old number: for a loop that of the last one it replaces, or index.Skip.
func (g *Graph) Looped() (looped *Graph, from index.List) {
	l := &g.shared.looped[g.flip]
	l.once.Do(func() { l.addLoops(g) })
	return &l.graph, l.from
}

func (l *lazyGraph) addLoops(g *Graph) {
	loops := 0
	if g.SharesNodes() {
		loops = min(g.Count(abi.Src), g.Count(abi.Dst))
	}
	most := g.Count(abi.Edge) + loops
	wide := g.Wide() || index.NeedsWide(most)
	src, dst := l.rooms[0].Reserve(most, wide), l.rooms[1].Reserve(most, wide)
	from := l.rooms[2].Reserve(most, wide)
	n := 0
	add := func(u, v, edge int) {
		src.Set(n, u)
		dst.Set(n, v)
		from.Set(n, edge)
		n++
	}
	incoming := g.By(abi.Dst)
	sources, _ := incoming.Stream(abi.Src, index.List{})
	for v := range incoming.Rows {
		own := index.Skip
		for p := incoming.Offset(v); p < incoming.Offset(v+1); p++ {
			if u := sources.At(p); u == v && v < loops {
				own = incoming.Order.Map(p)
			} else {
				add(u, v, incoming.Order.Map(p))
			}
		}
		if v < loops {
			add(v, v, own)
		}
	}
	l.from = from.Prefix(n)
	l.graph.Refill(g.Count(abi.Src), g.Count(abi.Dst), src.Prefix(n), dst.Prefix(n), g.Bipartite())
	l.graph.SetOrigin(g.Origin())
	l.graph.SetSchedule(g.Schedule())
}
