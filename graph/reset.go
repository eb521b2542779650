package graph

import (
	"errors"

	"github.com/edgewise/edgewise/internal/core/topology"
	"github.com/edgewise/edgewise/internal/sys/fault"
)

// Reset is [New] in the memory of g, for a service that gets another graph in each request. g may be the zero Graph.
// Once g has had as many nodes and as many edges, Reset allocates nothing, unless [Reorder] is among the options.
//
// No other goroutine may be using g. A session or a model that meets g again takes it for a new graph. The plans
// that were made for g fail from then on, as do its link and hetero samplers. Its [Lists] and its [Graph.Reverse]
// share the memory, and so lose the old edges. After an error, g has no nodes.
func Reset[I Index](g *Graph, numNodes int, src, dst []I, options ...Option) error {
	return reset(g, numNodes, numNodes, src, dst, merge(options))
}

// ResetBipartite is [Reset] for sources and destinations that are numbered apart.
func ResetBipartite[I Index](g *Graph, numSrc, numDst int, src, dst []I, options ...Option) error {
	o := merge(options)
	o.bipartite = true
	return reset(g, numSrc, numDst, src, dst, o)
}

func reset[I Index](g *Graph, numSrc, numDst int, src, dst []I, o Option) error {
	if g == nil {
		return fault.New("graph: the graph to reset is nil")
	}
	t := (*topology.Graph)(g)
	o = o.implied(numSrc, numDst, len(src))
	err := checkLengths(len(src), len(dst))
	// Checking for room counts as taking it, and in the end makes the runtime measure its heap.
	if err == nil && (min(numSrc, numDst) < 0 || !t.HasHeld(max(numSrc, numDst), len(src))) {
		err = o.checkRoom(numSrc, numDst, len(src))
	}
	if err == nil {
		err = topology.Reset(t, o.form(numSrc, numDst), src, dst)
	} else {
		err = errors.Join(err, topology.Reset[I](t, topology.Form{}, nil, nil))
	}
	if err != nil {
		return fault.Errorf("graph: %w", err)
	}
	g.orderedBy(o.ordering)
	return nil
}

// errReset is for a sampler that has derived lists from the edges that its graph had before.
var errReset = errors.New("the sampler's graph has been reset since the sampler was made")
