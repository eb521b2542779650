package graph

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/sys/fault"
)

// A Sampler cuts the blocks for some target nodes out of a graph. They last
// until its next call, which uses their memory again. Each goroutine needs its own sampler.
type Sampler struct {
	// MaxEdges, if positive, makes a larger neighbourhood fail with [ErrTooManyEdges].
	MaxEdges int

	graph   *Graph
	builder Builder
	blocks  []Block
	draw    draw
	// hidden holds the sources and destinations of edges to leave out.
	hidden map[[2]int]bool
}

// ErrTooManyEdges reports a neighbourhood beyond [Sampler.MaxEdges]. It matches edgewise.ErrTooLarge.
var ErrTooManyEdges = fault.ErrTooManyEdges

// AllEdges is the fanout that takes every edge.
const AllEdges = -1

// maxHops is far beyond any model, and keeps a mistake from taking all memory.
const maxHops = 1 << 10

// NewSampler returns a sampler for a graph that is not bipartite.
func NewSampler(g *Graph) *Sampler { return &Sampler{graph: g} }

// Neighbourhood returns every edge that a model of so many layers reads to
// compute the targets. The first block is for the first layer, and its Nodes say
// which features to take. The last block's destinations are the targets, in their order.
func (s *Sampler) Neighbourhood(targets []int, hops int) ([]Block, error) {
	return s.grow(targets, hops, nil, 0)
}

// Sample is [Sampler.Neighbourhood] with at most fanouts[0] edges into each target,
// fanouts[1] into each node that those add, and so on. They are drawn without
// replacement. The seed, a node and its fanout decide its draw.
func (s *Sampler) Sample(targets, fanouts []int, seed uint64) ([]Block, error) {
	if err := checkFanouts(fanouts); err != nil {
		return nil, fault.Errorf("graph: %w", err)
	}
	return s.grow(targets, len(fanouts), fanouts, seed)
}

func checkFanouts(fanouts []int) error {
	if i := slices.IndexFunc(fanouts, func(n int) bool { return n < AllEdges }); i >= 0 {
		return fmt.Errorf("fanouts[%d] is %d, want 0 or more, or AllEdges", i, fanouts[i])
	}
	return nil
}

func (s *Sampler) grow(targets []int, hops int, fanouts []int, seed uint64) ([]Block, error) {
	if err := s.start(targets, hops); err != nil {
		return nil, fault.Errorf("graph: %w", err)
	}
	b := &s.builder
	incoming := s.graph.adjacency(abi.Dst)
	loops := s.graph.topology().Loops()
	expanded := 0
	described := 0
	most := math.MaxInt32 - 1
	if s.MaxEdges > 0 {
		most = min(most, s.MaxEdges)
	}
	for hop := range hops {
		fanout := AllEdges
		if fanouts != nil {
			fanout = fanouts[hop]
		}
		numDst := len(b.Nodes())
		nodes := b.Nodes()[expanded:]
		if err := s.draw.fill(&incoming, frontier{nodes: nodes}, fanout, seed, most-len(b.edges)); err != nil {
			return nil, err
		}
		for i, source := range s.draw.neighbours {
			owner := int(s.draw.owners[i])
			if hop == 0 && len(s.hidden) > 0 && s.hidden[[2]int{source, nodes[owner]}] {
				continue
			}
			u, _ := b.AddNode(source)
			b.AddEdge(u, expanded+owner, s.draw.edges[i])
		}
		expanded = numDst

		for ; described < len(b.Nodes()); described++ {
			u := b.Nodes()[described]
			b.SetDegree(described, incoming.degree(u), loops.At(u))
		}
		block, err := b.Block(numDst)
		if err != nil {
			return nil, err
		}
		s.blocks = append(s.blocks, block)
	}
	slices.Reverse(s.blocks)
	return s.blocks, nil
}

func (s *Sampler) start(targets []int, hops int) error {
	switch {
	case s == nil || s.graph == nil || s.graph.IsBipartite():
		return errors.New("a sampler needs a graph that is not bipartite")
	case hops < 1 || hops > maxHops:
		return fmt.Errorf("the number of hops is %d, want from 1 to %d", hops, maxHops)
	}
	s.builder.Reset()
	s.blocks = s.blocks[:0]
	return s.builder.addTargets(targets, s.graph.NumDst())
}

// addTargets makes the first nodes out of some from a graph of so many.
func (b *Builder) addTargets(targets []int, numNodes int) error {
	if err := index.Check("targets", targets, numNodes); err != nil {
		return err
	}
	for i, target := range targets {
		if first, added := b.AddNode(target); !added {
			return fmt.Errorf("targets[%d] and targets[%d] are both %d, want each node once", first, i, target)
		}
	}
	return nil
}
