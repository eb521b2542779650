package graph

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/topology"
	"github.com/edgewise/edgewise/internal/sys/fault"
)

// A Relation is the edges of one kind, from one kind of node to another or to the same.
type Relation struct {
	Src, Dst string
	Graph    *Graph
	// Fanouts, if set, replace those of a call for this relation.
	Fanouts []int
}

// A HeteroBlock is the part of a graph with several relations that one layer of a model needs.
type HeteroBlock struct {
	// Kinds has a block without edges for each kind of node. Its sources are the nodes whose
	// features the layer takes, and its destinations those that it computes.
	Kinds map[string]Block
	// Relations has a bipartite graph for each, in their order: from the sources of one kind to the
	// destinations of the other. One within a kind is a block, with that relation's degrees.
	Relations []Block
}

// A HeteroSampler is a [Sampler] for several kinds of node and relation.
type HeteroSampler struct {
	relations []sampledRelation
	kinds     map[string]*sampledKind
	blocks    []HeteroBlock
	lottery
}

type sampledKind struct {
	builder Builder
	// count is the kind's number of nodes. The present hop draws for those from expanded up to numDst.
	count, expanded, numDst int
}

type sampledRelation struct {
	Relation
	from, to       *sampledKind
	src, dst       []int32
	edges          []int
	degrees, loops []int
	// hops has the graph of each.
	hops []*built
}

// NewHeteroSampler returns a sampler. The relations must agree on the number of nodes of each kind.
func NewHeteroSampler(relations ...Relation) (*HeteroSampler, error) {
	s := &HeteroSampler{kinds: map[string]*sampledKind{}}
	for i, r := range relations {
		if r.Graph == nil {
			return nil, fault.Errorf("graph: relations[%d] has no graph", i)
		}
		from, fromErr := s.addKind(r.Src, r.Graph.NumSrc())
		to, toErr := s.addKind(r.Dst, r.Graph.NumDst())
		if err := errors.Join(fromErr, toErr, checkFanouts(r.Fanouts)); err != nil {
			return nil, fault.Errorf("graph: relations[%d]: %w", i, err)
		}
		r.Fanouts = slices.Clone(r.Fanouts)
		s.relations = append(s.relations, sampledRelation{Relation: r, from: from, to: to})
	}
	return s, nil
}

func (s *HeteroSampler) addKind(name string, count int) (*sampledKind, error) {
	if s.kinds[name] == nil {
		s.kinds[name] = &sampledKind{count: count}
	}
	if known := s.kinds[name].count; known != count {
		return nil, fmt.Errorf("it has %d nodes of the kind %q, of which there are %d elsewhere", count, name, known)
	}
	return s.kinds[name], nil
}

// Sample is [Sampler.Sample] for the targets of each kind. A node gets up to the fanout from each relation.
func (s *HeteroSampler) Sample(targets map[string][]int, fanouts []int, seed uint64) ([]HeteroBlock, error) {
	err := s.start(targets, fanouts)
	for hop := 0; hop < len(fanouts) && err == nil; hop++ {
		err = s.grow(hop, fanouts[hop], seed)
	}
	if err != nil {
		return nil, fault.Errorf("graph: %w", err)
	}
	slices.Reverse(s.blocks)
	return s.blocks, nil
}

func (s *HeteroSampler) start(targets map[string][]int, fanouts []int) error {
	switch {
	case s == nil || len(s.relations) == 0:
		return errors.New("a sampler needs a relation")
	case len(fanouts) < 1 || len(fanouts) > maxHops:
		return fmt.Errorf("the number of hops is %d, want from 1 to %d", len(fanouts), maxHops)
	}
	s.blocks = s.blocks[:0]
	for _, kind := range s.kinds {
		kind.builder.Reset()
		kind.numDst = 0
	}
	for i := range s.relations {
		r := &s.relations[i]
		if r.Fanouts != nil && len(r.Fanouts) != len(fanouts) {
			return fmt.Errorf("relations[%d] has %d fanouts, want %d like the call", i, len(r.Fanouts), len(fanouts))
		}
		r.reset()
	}
	for _, name := range slices.Sorted(maps.Keys(targets)) {
		kind := s.kinds[name]
		if kind == nil {
			return fmt.Errorf("no relation has nodes of the kind %q", name)
		}
		if err := kind.builder.addTargets(targets[name], kind.count); err != nil {
			return fmt.Errorf("%q: %w", name, err)
		}
	}
	return checkFanouts(fanouts)
}

func (r *sampledRelation) reset() {
	r.src, r.dst, r.edges, r.degrees, r.loops = r.src[:0], r.dst[:0], r.edges[:0], r.degrees[:0], r.loops[:0]
	for _, old := range r.hops {
		old.graph.Refill(0, 0, index.Wrap(r.src), index.Wrap(r.dst), false)
	}
}

// grow adds the block of one more hop.
func (s *HeteroSampler) grow(hop, fanout int, seed uint64) (err error) {
	for _, kind := range s.kinds {
		kind.expanded, kind.numDst = kind.numDst, len(kind.builder.Nodes())
	}
	for i := range s.relations {
		const golden = 0x9e3779b97f4a7c15 // Relations into one node get unrelated draws.
		r, fanout := &s.relations[i], fanout
		if r.Fanouts != nil {
			fanout = r.Fanouts[hop]
		}
		s.expand(r, fanout, seed+uint64(i)*golden)
		if len(r.edges) >= math.MaxInt32 {
			return ErrTooManyEdges
		}
	}

	block := HeteroBlock{Kinds: make(map[string]Block, len(s.kinds))}
	for name, kind := range s.kinds {
		if block.Kinds[name], err = kind.builder.Block(kind.numDst); err != nil {
			return err
		}
	}
	for i := range s.relations {
		block.Relations = append(block.Relations, s.relations[i].block(hop))
	}
	s.blocks = append(s.blocks, block)
	return nil
}

func (s *HeteroSampler) expand(r *sampledRelation, fanout int, seed uint64) {
	incoming := r.Graph.topology().By(abi.Dst)
	sources, _ := incoming.Stream(abi.Src, index.List{})
	for dst := r.to.expanded; dst < r.to.numDst; dst++ {
		v := r.to.builder.Nodes()[dst]
		first, count := incoming.Offset(v), incoming.Degree(v)
		isDrawn := fanout != AllEdges && fanout < count
		if isDrawn {
			s.draw(fanout, count, seed, v)
			count = fanout
		}
		for rank := range count {
			if isDrawn {
				rank = s.chosen[rank]
			}
			src, _ := r.from.builder.AddNode(sources.At(first + rank))
			r.src, r.dst = append(r.src, int32(src)), append(r.dst, int32(dst))
			r.edges = append(r.edges, incoming.Order.Map(first+rank))
		}
	}
}

func (r *sampledRelation) block(hop int) Block {
	if hop == len(r.hops) {
		r.hops = append(r.hops, new(built))
	}
	g, nodes := r.hops[hop], r.from.builder.Nodes()
	g.graph.Refill(len(nodes), r.to.numDst, index.Wrap(r.src), index.Wrap(r.dst), true)
	if r.from == r.to {
		incoming, loops := r.Graph.topology().By(abi.Dst), r.Graph.topology().Loops()
		for _, u := range nodes[len(r.degrees):] {
			r.degrees, r.loops = append(r.degrees, incoming.Degree(u)), append(r.loops, loops.At(u))
		}
		g.origin = topology.Origin{Nodes: nodes, Degrees: clip(r.degrees), Loops: clip(r.loops)}
		g.graph.SetOrigin(&g.origin)
	}
	return Block{(*Graph)(&g.graph), nodes, clip(r.edges), g.origin.Degrees}
}
