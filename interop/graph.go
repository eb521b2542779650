package interop

import (
	"slices"

	gonum "gonum.org/v1/gonum/graph"

	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/ndarray"
)

// FromGraph copies a gonum graph. Node i has gonum's id ids[i], in ascending
// order, and edges come sorted by source and destination. An undirected edge
// becomes one in each direction, and a multigraph's lines between two nodes become one.
func FromGraph(from gonum.Graph) (g *graph.Graph, ids []int64, err error) {
	if from == nil {
		return nil, nil, fault.New("interop: the graph is nil")
	}
	ids = sortedIDs(from.Nodes())
	var src, dst []int
	for u, id := range ids {
		for _, neighbour := range sortedIDs(from.From(id)) {
			v, found := slices.BinarySearch(ids, neighbour)
			if !found {
				return nil, nil, fault.Errorf("interop: node %d has an edge to %d, which is not among the graph's nodes", id, neighbour)
			}
			src, dst = append(src, u), append(dst, v)
		}
	}
	g, err = graph.New(len(ids), src, dst)
	return g, ids, err
}

// FromWeighted is [FromGraph], and also returns each edge's weight in an f64 array.
func FromWeighted(from gonum.Weighted) (g *graph.Graph, weights *ndarray.Array, ids []int64, err error) {
	if g, ids, err = FromGraph(from); err != nil {
		return nil, nil, nil, err
	}
	src, dst := g.Edges()
	values := make([]float64, len(src))
	for i := range values {
		// Weight would give a self-loop the graph's "self" value, not its own.
		edge := from.WeightedEdge(ids[src[i]], ids[dst[i]])
		if edge == nil {
			return nil, nil, nil, fault.Errorf("interop: the edge from %d to %d has no weight", ids[src[i]], ids[dst[i]])
		}
		values[i] = edge.Weight()
	}
	weights, err = ndarray.From(values)
	return g, weights, ids, err
}

func sortedIDs(nodes gonum.Nodes) []int64 {
	var ids []int64
	for nodes != nil && nodes.Next() {
		ids = append(ids, nodes.Node().ID())
	}
	slices.Sort(ids)
	return ids
}
