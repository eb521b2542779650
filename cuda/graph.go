package cuda

import (
	"cmp"
	"errors"

	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/topology"
	"github.com/edgewise/edgewise/internal/gpu/executor"
)

// A Graph is a device's copy of a graph. The edges are sorted and uploaded when a call first needs them,
// and all later calls and plans share them.
type Graph struct {
	*edges
	host *topology.Graph
	// ends has the sources and the destinations.
	ends [2]*executor.List
}

// edges is what a graph shares with its reverse.
type edges struct {
	device   *Device
	isClosed bool
}

// UploadGraph copies a graph with fewer than 2³¹ nodes and edges. The copy outlasts the reset of a graph's builder.
func (d *Device) UploadGraph(from *graph.Graph) (g *Graph, err error) {
	err = d.do("UploadGraph", func(*executor.Device) error {
		if from == nil {
			return errors.New("the graph is nil")
		}
		if err := executor.CheckRows(from.NumSrc(), from.NumDst(), from.NumEdges()); err != nil {
			return err
		}
		g = &Graph{edges: &edges{device: d}}
		for _, end := range []abi.Target{abi.Src, abi.Dst} {
			nodes := (*topology.Graph)(from).OrEmpty().Rows(end)
			g.ends[end] = executor.NewList(index.Build(nodes.Len(), false, nodes.At))
		}
		src, dst := g.ends[abi.Src].Entries(), g.ends[abi.Dst].Entries()
		g.host = topology.New(from.NumSrc(), from.NumDst(), src, dst, from.IsBipartite())
		return nil
	})
	return orNil(g, err)
}

func (g *Graph) owner() *Device {
	if g == nil || g.edges == nil {
		return nil
	}
	return g.device
}

func (g *Graph) count(t abi.Target) int {
	if g.owner() == nil {
		return 0
	}
	return g.host.Count(t)
}

// NumSrc returns the number of nodes that edges can start from.
func (g *Graph) NumSrc() int { return g.count(abi.Src) }

// NumDst returns the number of nodes that edges can end at.
func (g *Graph) NumDst() int { return g.count(abi.Dst) }

// NumEdges returns the number of edges.
func (g *Graph) NumEdges() int { return g.count(abi.Edge) }

// Reverse returns the graph with each edge turned around. The two share their memory, and closing one closes both.
func (g *Graph) Reverse() *Graph {
	if g.owner() == nil {
		return g
	}
	return &Graph{g.edges, g.host.Reverse(), [...]*executor.List{g.ends[abi.Dst], g.ends[abi.Src]}}
}

// Close frees the graph's memory on the device. Its plans then fail.
func (g *Graph) Close() error {
	return g.owner().release(func() error {
		g.isClosed = true
		return cmp.Or(g.ends[abi.Src].Free(), g.ends[abi.Dst].Free())
	})
}

func (g *Graph) check(d *Device) error {
	switch {
	case g.owner() == nil:
		return errors.New("the graph is nil")
	case g.device != d:
		return errors.New("the graph lies on another device")
	case g.isClosed:
		return errors.New("the graph was closed")
	}
	return nil
}
