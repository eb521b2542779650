package kit

import (
	"errors"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/sweep"
	"github.com/edgewise/edgewise/internal/core/topology"
)

// This file has what only the package of a model needs.

// ModelCPU returns the code that a model is to run.
func ModelCPU() *sweep.CPU {
	products := [...]*abi.ProductCode{ProductCode(dtype.F32, ISA), ProductCode(dtype.F64, ISA)}
	cpu := &sweep.CPU{Products: products}
	cpu.ISA = ISA
	cpu.Caches = caches
	return cpu
}

// EdgesOf returns nil for a graph that is missing.
func EdgesOf(g *Graph) *topology.Graph {
	if g == nil {
		return nil
	}
	return g.edges
}

// ResetGraph is NewGraph in the memory of g, which may be the zero Graph. It allocates nothing once g has had as many
// nodes and edges. No run may be using g or its reverse, which changes too. An error leaves g without nodes and edges.
func ResetGraph[I ~int | ~int32 | ~int64](g *Graph, numNodes int, src, dst []I) error {
	return ResetBipartite(g, numNodes, numNodes, src, dst)
}

// ResetBipartite is ResetGraph for sources and destinations that are numbered apart.
func ResetBipartite[I ~int | ~int32 | ~int64](g *Graph, numSrc, numDst int, src, dst []I) error {
	if g == nil {
		return errors.New("the graph is nil")
	}
	if g.edges == nil {
		g.edges = new(topology.Graph)
	}
	form, err := formOf(numSrc, numDst, len(src), len(dst))
	if err != nil {
		return errors.Join(err, topology.Reset[I](g.edges, topology.Form{}, nil, nil))
	}
	return topology.Reset(g.edges, form, src, dst)
}
