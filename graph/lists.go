package graph

import (
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/topology"
	"github.com/edgewise/edgewise/internal/sys/fault"
)

// Lists gives kernels outside the library a graph's own indices, without a copy. The
// slices must not be changed, and those of a [Builder]'s graph last until it is reset.
type Lists[I int32 | int64] struct{ graph *topology.Graph }

// ListsOf returns an error unless I has the graph's [Graph.IndexBits].
func ListsOf[I int32 | int64](g *Graph) (Lists[I], error) {
	if bits := 8 * int(unsafe.Sizeof(I(0))); bits != g.IndexBits() {
		return Lists[I]{}, fault.Errorf("graph: the indices have %d bits, not %d", g.IndexBits(), bits)
	}
	return Lists[I]{(*topology.Graph)(g).OrEmpty()}, nil
}

// COO returns each edge's source and destination.
func (l Lists[I]) COO() (src, dst []I) {
	g := l.graph.OrEmpty()
	return elements[I](g.Rows(abi.Src)), elements[I](g.Rows(abi.Dst))
}

// CSC returns the edges in the order of their destinations, and within those of their numbers.
// Destination v has the places from offsets[v] up to offsets[v+1]. src holds the source at
// each place, and edges the edge's number. It is nil if the edges are in that order already.
func (l Lists[I]) CSC() (offsets, src, edges []I) { return l.sorted(abi.Dst) }

// CSR is CSC for the order of the sources.
func (l Lists[I]) CSR() (offsets, dst, edges []I) { return l.sorted(abi.Src) }

func (l Lists[I]) sorted(by abi.Target) (offsets, others, edges []I) {
	groups := l.graph.OrEmpty().By(by)
	nodes, _ := groups.Stream(1-by, index.List{})
	return elements[I](groups.Offsets), elements[I](nodes), elements[I](groups.Order)
}

func elements[I int32 | int64](l index.List) []I {
	switch {
	case l.Absent():
		return nil
	case l.Wide() != (unsafe.Sizeof(I(0)) == 8): // The zero Lists has no edges.
		return make([]I, l.Len())
	}
	return index.Entries[I](l)
}
