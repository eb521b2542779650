// Package graph holds the graphs that kernels run on.
//
// Edge (u, v) sends from u to v. Edges are numbered in the order given, and
// edge data and per-edge results follow those numbers. Parallel edges and
// self-loops are ordinary edges.
//
// A graph copies and checks its indices once, takes time linear in its nodes
// and edges to build, and is safe to share between goroutines. It never changes,
// unless its memory is used again: by [Reset], or by the [Builder] or the [Sampler]
// that made it.
package graph

import (
	"fmt"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/topology"
)

// Graph is a directed multigraph. The zero Graph has no nodes.
type Graph topology.Graph

// Index is a type in which node, edge and row numbers can be given.
type Index interface{ ~int | ~int32 | ~int64 }

func (g *Graph) topology() *topology.Graph { return (*topology.Graph)(g).OrEmpty() }

// NumSrc returns the number of nodes that edges can start from.
func (g *Graph) NumSrc() int { return g.topology().Count(abi.Src) }

// NumDst returns the number of nodes that edges can end at. It is NumSrc unless the graph is bipartite.
func (g *Graph) NumDst() int { return g.topology().Count(abi.Dst) }

// NumEdges returns the number of edges.
func (g *Graph) NumEdges() int { return g.topology().Count(abi.Edge) }

// IsBipartite reports whether sources and destinations are separate sets of nodes.
func (g *Graph) IsBipartite() bool { return g.topology().Bipartite() }

// IsBlock reports whether g is the graph of a [Block]: bipartite, with its first sources for destinations.
func (g *Graph) IsBlock() bool { return g.topology().Origin() != nil }

// IndexBits returns the width of the stored indices, 32 or 64.
func (g *Graph) IndexBits() int {
	if g.topology().Wide() {
		return 64
	}
	return 32
}

// Edges returns a copy of each edge's source and destination.
func (g *Graph) Edges() (src, dst []int) {
	return g.topology().Rows(abi.Src).Ints(), g.topology().Rows(abi.Dst).Ints()
}

// InDegrees returns the number of edges into each destination.
func (g *Graph) InDegrees() []int { return g.degrees(abi.Dst) }

// OutDegrees returns the number of edges out of each source.
func (g *Graph) OutDegrees() []int { return g.degrees(abi.Src) }

func (g *Graph) degrees(end abi.Target) []int {
	nodes := g.topology().Rows(end)
	degrees := make([]int, g.topology().Count(end))
	for edge := range nodes.Len() {
		degrees[nodes.At(edge)]++
	}
	return degrees
}

// String returns the graph's size.
func (g *Graph) String() string {
	if g.IsBipartite() {
		return fmt.Sprintf("bipartite graph with %d sources, %d destinations and %d edges",
			g.NumSrc(), g.NumDst(), g.NumEdges())
	}
	return fmt.Sprintf("graph with %d nodes and %d edges", g.NumSrc(), g.NumEdges())
}

func assemble(numSrc, numDst int, src, dst index.List, bipartite bool) *Graph {
	return sortIncoming(topology.New(numSrc, numDst, src, dst, bipartite))
}

// sortIncoming builds the direction that forward passes use. The other waits until it is needed.
func sortIncoming(t *topology.Graph) *Graph {
	incoming := t.By(abi.Dst)
	incoming.Stream(abi.Src, index.List{})
	return (*Graph)(t)
}

func (g *Graph) orderedBy(order *ordering) *Graph {
	if order != nil && !g.IsBipartite() {
		schedule := *order
		schedule(g.topology())
	}
	return g
}
