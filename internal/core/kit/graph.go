package kit

import (
	"cmp"
	"errors"
	"math"
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/topology"
)

// Graph is a directed multigraph whose indices have been checked. Edge (u, v)
// sends from u to v. A Graph is safe to share between goroutines.
type Graph struct {
	edges *topology.Graph
	plans *plans
}

// NewGraph returns the graph whose edge i goes from src[i] to dst[i]. It copies them.
func NewGraph[I ~int | ~int32 | ~int64](numNodes int, src, dst []I) (*Graph, error) {
	return NewBipartite(numNodes, numNodes, src, dst)
}

// NewBipartite is NewGraph for sources and destinations that are numbered apart.
func NewBipartite[I ~int | ~int32 | ~int64](numSrc, numDst int, src, dst []I) (*Graph, error) {
	form, err := formOf(numSrc, numDst, len(src), len(dst))
	if err != nil {
		return nil, err
	}
	sources, srcErr := index.Checked("src", src, 0, numSrc, form.Wide)
	destinations, dstErr := index.Checked("dst", dst, 0, numDst, form.Wide)
	if err := cmp.Or(srcErr, dstErr); err != nil {
		return nil, err
	}
	return &Graph{topology.New(numSrc, numDst, sources, destinations, form.Bipartite), new(plans)}, nil
}

// formOf checks the counts of the nodes, and the lengths of the two lists.
func formOf(numSrc, numDst, sources, destinations int) (topology.Form, error) {
	wide := !hasNarrow || index.NeedsWide(numSrc, numDst, sources)
	form := topology.Form{NumSrc: numSrc, NumDst: numDst, Wide: wide, Bipartite: numSrc != numDst}
	if sources != destinations {
		return form, index.Errorf("dst has %d entries, want %d like src", destinations, sources)
	}
	return form, checkSize(numSrc, numDst, wide)
}

// FromCSC returns the graph in which destination v receives from
// src[offsets[v]:offsets[v+1]]. Edges are numbered as src is. It keeps the
// slices without copying them, so they must not change afterwards.
//
// These are also the CSR arrays of a matrix A, for a sum that computes A·x.
func FromCSC[I int32 | int64](numSrc, numDst int, offsets, src []I) (*Graph, error) {
	return compressed(numSrc, numDst, abi.Dst, offsets, src)
}

// FromCSR is FromCSC for a graph in which source u sends to dst[offsets[u]:offsets[u+1]].
// The first kernel that reduces builds the other direction, once.
func FromCSR[I int32 | int64](numSrc, numDst int, offsets, dst []I) (*Graph, error) {
	return compressed(numSrc, numDst, abi.Src, offsets, dst)
}

func compressed[I int32 | int64](numSrc, numDst int, by abi.Target, offsets, others []I) (*Graph, error) {
	counts := [...]int{numSrc, numDst}
	wide := unsafe.Sizeof(I(0)) == 8
	if !wide && index.NeedsWide(numSrc, numDst, len(others)) {
		return nil, errors.New("the graph is too large for int32 indices")
	}
	err := checkSize(numSrc, numDst, wide)
	if err == nil {
		err = index.CheckOffsets(offsets, counts[by], len(others))
	}
	if err == nil {
		err = index.Check([...]string{"dst", "src"}[by], others, counts[1-by])
	}
	if err != nil {
		return nil, err
	}
	return &Graph{topology.Compressed(numSrc, numDst, by, index.Wrap(offsets), index.Wrap(others)), new(plans)}, nil
}

func checkSize(numSrc, numDst int, wide bool) error {
	switch {
	case min(numSrc, numDst) < 0 || max(numSrc, numDst) > min(math.MaxInt/16, 1<<40):
		return index.Errorf("the graph has %d sources and %d destinations, want 0 or more, and few enough for memory",
			numSrc, numDst)
	case wide && !hasWide:
		return errors.New("the graph needs int64 indices; generate this package with -index int32,int64")
	case !wide && !hasNarrow:
		return errors.New("the graph has int32 indices; generate this package with -index int32,int64")
	}
	return nil
}

func (g *Graph) topology() *topology.Graph {
	if g == nil || g.edges == nil {
		return topology.New(0, 0, index.Make(0, !hasNarrow), index.Make(0, !hasNarrow), false)
	}
	return g.edges
}

// NumSrc returns the number of nodes that edges can start from.
func (g *Graph) NumSrc() int { return g.topology().Count(abi.Src) }

// NumDst returns the number of nodes that edges can end at.
func (g *Graph) NumDst() int { return g.topology().Count(abi.Dst) }

// NumEdges returns the number of edges.
func (g *Graph) NumEdges() int { return g.topology().Count(abi.Edge) }

// Reverse returns the graph with every edge turned around and keeping its number. It shares g's memory.
func (g *Graph) Reverse() *Graph { return &Graph{g.topology().Reverse(), new(plans)} }

// Borrow returns a graph on another's checked lists, or nil if there are no kernels for their
// type. It calls each function at most once, for the edges in the order of that end.
func Borrow[I int32 | int64](numSrc, numDst int, src, dst []I, bySrc, byDst func() (_, _, _ []I)) *Graph {
	if checkSize(numSrc, numDst, unsafe.Sizeof(I(0)) == 8) != nil {
		return nil
	}
	g := topology.New(numSrc, numDst, index.Wrap(src), index.Wrap(dst), numSrc != numDst)
	g.Lend(func(by abi.Target) (offsets, others, order index.List) {
		starts, nodes, edges := [...]func() (_, _, _ []I){bySrc, byDst}[by]()
		if edges != nil {
			order = index.Wrap(edges)
		}
		return index.Wrap(starts), index.Wrap(nodes), order
	})
	return &Graph{g, new(plans)}
}
