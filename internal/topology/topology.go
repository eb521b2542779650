// Package topology is the representation of a graph: its edges as the user
// numbered them, and the same edges grouped by either end.
package topology

import (
	"fmt"
	"sync"

	"github.com/edgewise/edgewise/internal/abi"
	"github.com/edgewise/edgewise/internal/index"
	"github.com/edgewise/edgewise/internal/memory"
)

// Graph is immutable. What it builds on first use, it builds once for all
// goroutines and shares with its reverse.
type Graph struct {
	ends      [2]*end
	bipartite bool
	// counting is 0, 1, ..., the number of edges.
	counting func() index.List
}

// end is the sources or the destinations.
type end struct {
	count int
	// nodes holds each edge's node.
	nodes index.List
	// groups sorts the edges by this end. own and other list the two ends' nodes in that order.
	groups     func() (offsets, order index.List)
	own, other func() index.List
}

// New takes ownership of two checked lists of the same length and width.
func New(numSrc, numDst int, src, dst index.List, bipartite bool) *Graph {
	return &Graph{
		ends:      [2]*end{abi.Src: newEnd(numSrc, src, dst), abi.Dst: newEnd(numDst, dst, src)},
		bipartite: bipartite,
		counting:  sync.OnceValue(func() index.List { return index.Iota(src.Len()+1, src.Wide()) }),
	}
}

func newEnd(count int, nodes, opposite index.List) *end {
	e := &end{count: count, nodes: nodes}
	e.groups = sync.OnceValues(func() (index.List, index.List) { return index.Group(nodes, count) })
	inOrder := func(l index.List) func() index.List {
		return sync.OnceValue(func() index.List {
			_, order := e.groups()
			return l.Take(order)
		})
	}
	e.own, e.other = inOrder(nodes), inOrder(opposite)
	return e
}

// OrEmpty returns g, or a graph without nodes in place of nil and the zero Graph.
func (g *Graph) OrEmpty() *Graph {
	if g == nil || g.counting == nil {
		return New(0, 0, index.Make(0, false), index.Make(0, false), false)
	}
	return g
}

// Reverse returns the graph with each edge turned around, in constant time.
func (g *Graph) Reverse() *Graph {
	return &Graph{ends: [2]*end{g.ends[1], g.ends[0]}, bipartite: g.bipartite, counting: g.counting}
}

// Bipartite reports whether sources and destinations are different nodes.
func (g *Graph) Bipartite() bool { return g.bipartite }

// Wide reports whether indices have 64 bits.
func (g *Graph) Wide() bool { return g.ends[abi.Src].nodes.Wide() }

// Count returns the number of sources, destinations or edges.
func (g *Graph) Count(t abi.Target) int {
	if t == abi.Edge {
		return g.ends[abi.Src].nodes.Len()
	}
	return g.ends[t].count
}

// Rows returns each edge's source or destination. For abi.Edge the list is absent: the identity.
func (g *Graph) Rows(t abi.Target) index.List {
	if t == abi.Edge {
		return index.List{}
	}
	return g.ends[t].nodes
}

// Counting returns 0, 1, ..., the number of edges.
func (g *Graph) Counting() index.List { return g.counting() }

// CheckCount returns an error unless n nodes or edges could be indexed on this machine.
func CheckCount(name string, n int) error {
	if n < 0 {
		return fmt.Errorf("%s is %d, want 0 or more", name, n)
	}
	if err := memory.Check(n, 8); err != nil {
		return fmt.Errorf("%s is %d: %w", name, n, memory.ErrTooLarge)
	}
	return nil
}
