// Package topology is the representation of a graph: its edges as the user
// numbered them, and the same edges grouped by either end.
package topology

import (
	"sync"
	"sync/atomic"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/index"
)

// Graph is immutable, except to the builder that owns it. What it builds on
// first use, it builds once for all goroutines and shares with its reverse.
type Graph struct {
	shared *edges
	// flip is 1 in a reverse.
	flip abi.Target
}

type edges struct {
	ends            [2]end
	count           int
	wide, bipartite bool
	// isFresh is true of a result of FromEdges that has not been reset.
	isFresh bool
	// version counts the times that the graph was filled.
	version uint64
	// beforeSort is nil, or reserveAll for a graph that will be filled again.
	beforeSort func(*Graph, *end)
	// mostNodes and mostEdges are the largest counts that Reset has met.
	mostNodes, mostEdges int
	// counting is 0, 1, ..., count.
	counting lazyList
	// origin is set for a block, and looped holds each direction's twin with self-loops.
	origin *Origin
	looped [2]lazyGraph
	// lender, if set, returns groups that its owner has sorted already.
	lender func(by abi.Target) (offsets, others, order index.List)
	// schedule, unless it is absent, is the order in which to visit the nodes. scheduled then groups the edges so.
	schedule  index.List
	scheduled [2][2]func() Grouping
	plans     atomic.Value
}

// end is the sources or the destinations.
type end struct {
	count int
	// nodes holds each edge's node. own and other list the two ends' nodes in the order of the groups.
	nodes, own, other lazyList
	// loops counts each node's self-loops.
	loops lazyList
	// crossing leads from a position among these groups to that among the other end's.
	crossing lazyList

	// The groups sort the edges by this end.
	grouped        sync.Once
	offsets, order index.List
	rooms          [2]index.Room
}

// lazyList is a list that is built on first use, in memory that outlasts a refill.
type lazyList struct {
	once sync.Once
	list index.List
	room index.Room
}

func (l *lazyList) get(build func(*index.Room) index.List) index.List {
	l.once.Do(func() { l.list = build(&l.room) })
	return l.list
}

func (l *lazyList) set(list index.List) { l.once.Do(func() { l.list = list }) }

// New takes ownership of two checked lists of the same length and width.
func New(numSrc, numDst int, src, dst index.List, bipartite bool) *Graph {
	g := &Graph{shared: new(edges)}
	g.fill(numSrc, numDst, src, dst, bipartite)
	return g
}

// Rows returns a graph of so many edges without ends, for a sweep that has no use for ends.
func Rows(n int, wide bool) *Graph { return &Graph{shared: &edges{count: n, wide: wide}} }

// SetRows changes the number of edges in a result of [Rows] that nothing is reading.
func (g *Graph) SetRows(n int) {
	g.shared.count = n
	g.shared.counting.once = sync.Once{}
}

// Refill is New in the memory of g, which nothing may be reading.
func (g *Graph) Refill(numSrc, numDst int, src, dst index.List, bipartite bool) {
	// Beyond so many edges, memory that may never be used costs more than an allocation.
	const mostReserved = 1 << 20
	g.forget()
	g.fill(numSrc, numDst, src, dst, bipartite)
	g.shared.beforeSort = nil
	if src.Len() <= mostReserved {
		g.shared.beforeSort = reserveAll
	}
}

func (g *Graph) fill(numSrc, numDst int, src, dst index.List, bipartite bool) {
	g.start(numSrc, numDst, src, bipartite)
	g.end(abi.Src).nodes.set(src)
	g.end(abi.Dst).nodes.set(dst)
}

// Compressed is New for checked lists that are already grouped by one end. It keeps them, and copies nothing.
func Compressed(numSrc, numDst int, by abi.Target, offsets, others index.List) *Graph {
	g := &Graph{shared: new(edges)}
	g.start(numSrc, numDst, others, numSrc != numDst)
	g.end(by.OtherEnd()).nodes.set(others)
	grouped := g.end(by)
	grouped.grouped.Do(func() { grouped.offsets = offsets })
	return g
}

// Lend makes a new graph take its groups, and the other end's nodes in their order, from a function.
func (g *Graph) Lend(lender func(by abi.Target) (offsets, others, order index.List)) {
	g.shared.lender = lender
}

// start gives a graph its sizes. The graph must be new, or have forgotten its edges.
func (g *Graph) start(numSrc, numDst int, like index.List, bipartite bool) {
	s := g.shared
	s.count, s.wide = like.Len(), like.Wide()
	s.ends[abi.Src].count, s.ends[abi.Dst].count = numSrc, numDst
	s.bipartite = bipartite
	s.version++
}

// forget drops all that has been derived from the edges, and keeps its memory.
func (g *Graph) forget() {
	if g.shared == nil {
		g.shared = new(edges)
	}
	s := g.shared
	s.origin = nil
	s.schedule = index.List{}
	s.counting.once = sync.Once{}
	for t := range s.ends {
		e := &s.ends[t]
		e.grouped = sync.Once{}
		s.looped[t].once = sync.Once{}
		for _, list := range [...]*lazyList{&e.nodes, &e.own, &e.other, &e.loops, &e.crossing} {
			list.once = sync.Once{}
		}
	}
}

func (g *Graph) end(t abi.Target) *end { return &g.shared.ends[t^g.flip] }

// OrEmpty returns g, or a graph without nodes in place of nil and the zero Graph.
func (g *Graph) OrEmpty() *Graph {
	if g == nil || g.shared == nil {
		empty := New(0, 0, index.Make(0, false), index.Make(0, false), false)
		empty.shared.version = 0 // The zero Graph must get another version when it is first filled.
		return empty
	}
	return g
}

// Reverse returns the graph with each edge turned around, in constant time.
func (g *Graph) Reverse() *Graph { return &Graph{g.shared, g.flip ^ 1} }

// Version changes when the graph is refilled, which makes every plan for it unsafe.
func (g *Graph) Version() uint64 { return g.shared.version }

// Plans returns the place where the library keeps plans for the graph and its reverse, so that they go with it.
func (g *Graph) Plans() *atomic.Value { return &g.shared.plans }

// Bipartite reports whether sources and destinations are numbered apart.
func (g *Graph) Bipartite() bool { return g.shared.bipartite }

// Wide reports whether indices have 64 bits.
func (g *Graph) Wide() bool { return g.shared.wide }

// Count returns the number of sources, destinations or edges.
func (g *Graph) Count(t abi.Target) int {
	if t == abi.Edge {
		return g.shared.count
	}
	return g.end(t).count
}

// Rows returns each edge's source or destination. For abi.Edge the list is absent: the identity.
func (g *Graph) Rows(t abi.Target) index.List {
	if t == abi.Edge {
		return index.List{}
	}
	e := g.end(t)
	return e.nodes.get(func(*index.Room) index.List { return index.Expand(e.offsets) })
}

// Counting returns 0, 1, ..., the number of edges.
func (g *Graph) Counting() index.List { return g.shared.counting.get(g.count) }

func (g *Graph) count(room *index.Room) index.List {
	l := room.Reserve(g.shared.count+1, g.Wide())
	for i := range l.Len() {
		l.Set(i, i)
	}
	return l
}
