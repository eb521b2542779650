package graph

import (
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/sys/fault"
)

// Batch returns the graphs side by side as one, with their nodes and edges in
// order, so that their features can be concatenated. segments joins each
// destination to the number of its graph, for a read-out.
func Batch(graphs ...*Graph) (batch, segments *Graph, err error) {
	var numSrc, numDst, numEdges int
	lengths := make([]int, len(graphs))
	bipartite := false
	for i, g := range graphs {
		if g == nil {
			return nil, nil, fault.Errorf("graph: graphs[%d] is nil", i)
		}
		numSrc += g.NumSrc()
		numDst += g.NumDst()
		numEdges += g.NumEdges()
		lengths[i] = g.NumDst()
		bipartite = bipartite || g.IsBipartite()
	}
	o, err := settle(numSrc, numDst, numEdges, []Option{{bipartite: bipartite}})
	if err != nil {
		return nil, nil, fault.Errorf("graph: %w", err)
	}
	src, dst := index.Make(numEdges, o.wide), index.Make(numEdges, o.wide)
	var firstSrc, firstDst, firstEdge int
	for _, g := range graphs {
		from, to := g.ends()
		for edge := range g.NumEdges() {
			src.Set(firstEdge+edge, firstSrc+from.At(edge))
			dst.Set(firstEdge+edge, firstDst+to.At(edge))
		}
		firstSrc += g.NumSrc()
		firstDst += g.NumDst()
		firstEdge += g.NumEdges()
	}
	segments, err = FromLengths(lengths)
	return assemble(numSrc, numDst, src, dst, o.bipartite), segments, err
}
