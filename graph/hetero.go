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
	// Times, if set, has each edge's time. It is for [Targets] that have times.
	Times []int64
	// Incoming and Outgoing are for [HeteroSampler.Subgraph]: the number of hops for which nodes get their incoming
	// edges, and their outgoing edges. A node that is fewer than so many hops from a target gets up to the hop's
	// fanout of them. If both are 0, the relation stays empty.
	Incoming, Outgoing int
	// Unnumbered lets a [Subgraph] leave out the numbers of this relation's edges, which saves a cache miss for each.
	Unnumbered bool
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
	draw      draw
	subgraphState
}

type sampledKind struct {
	name string
	// builder numbers the nodes of blocks, and nodes numbers the nodes of a subgraph.
	builder Builder
	nodes   numbering
	// count is the kind's number of nodes. The present hop draws for the nodes from expanded up to numDst.
	count, expanded, numDst int
}

// advance starts a hop, when the kind has so many nodes.
func (k *sampledKind) advance(numNodes int) {
	k.expanded = k.numDst
	k.numDst = numNodes
}

type sampledRelation struct {
	Relation
	// adjacent holds the edges by source and by destination, as far as they are followed. Clones share it.
	adjacent *[2]adjacency
	// version is the one that the graph had when adjacent was made.
	version uint64

	from, to       *sampledKind
	src, dst       []int32
	edges          []int
	degrees, loops []int
	// hops has the graph of each.
	hops []*built

	subgraph topology.Graph
	// reached holds the edges of a subgraph, if they can be reached from both ends.
	reached numbering
}

// NewHeteroSampler returns a sampler. The relations must agree on the number of nodes of each kind.
func NewHeteroSampler(relations ...Relation) (*HeteroSampler, error) {
	s := new(HeteroSampler)
	for i, r := range relations {
		if r.Graph == nil {
			return nil, fault.Errorf("graph: relations[%d] has no graph", i)
		}
		err := errors.Join(s.checkKind(r.Src, r.Graph.NumSrc()), s.checkKind(r.Dst, r.Graph.NumDst()), r.check())
		if err != nil {
			return nil, fault.Errorf("graph: relations[%d]: %w", i, err)
		}
		adjacent, err := r.adjacencies()
		if err != nil {
			return nil, fault.Errorf("graph: relations[%d]: %w", i, err)
		}
		r.Fanouts = slices.Clone(r.Fanouts)
		r.Times = nil // The adjacencies have their own copy.
		s.addRelation(r, adjacent, r.Graph.topology().Version())
	}
	return s, nil
}

// Clone returns a sampler for another goroutine. It shares what has been derived from the relations,
// and may be called while s is in use.
func (s *HeteroSampler) Clone() *HeteroSampler {
	if s == nil {
		return nil
	}
	clone := new(HeteroSampler)
	for i := range s.relations {
		r := &s.relations[i]
		clone.addRelation(r.Relation, r.adjacent, r.version)
	}
	return clone
}

func (r *Relation) check() error {
	switch {
	case r.Times != nil && len(r.Times) != r.Graph.NumEdges():
		return fmt.Errorf("it has %d times, want one for each of its %d edges", len(r.Times), r.Graph.NumEdges())
	case r.Incoming < 0 || r.Outgoing < 0:
		return fmt.Errorf("it has %d incoming and %d outgoing hops, want 0 or more", r.Incoming, r.Outgoing)
	}
	return checkFanouts(r.Fanouts)
}

func (r *Relation) adjacencies() (*[2]adjacency, error) {
	adjacent := new([2]adjacency)
	for end, hops := range [...]int{abi.Src: r.Outgoing, abi.Dst: r.Incoming} {
		if hops == 0 {
			continue
		}
		adjacent[end] = r.Graph.adjacency(abi.Target(end))
		if r.Times != nil {
			if err := adjacent[end].sortByTime(r.Times); err != nil {
				return nil, err
			}
		}
		// Without the list of edges, a draw gives positions, which serve just as well for counting.
		if r.Unnumbered && !r.isTwoWay() {
			adjacent[end].edges = index.List{}
		}
	}
	return adjacent, nil
}

func (r *Relation) isTwoWay() bool { return r.Incoming > 0 && r.Outgoing > 0 }

// fanouts returns the relation's own fanouts, or else the call's.
func (r *Relation) fanouts(ofCall []int) []int {
	if r.Fanouts != nil {
		return r.Fanouts
	}
	return ofCall
}

// relationSeed gives the relations into one node unrelated draws.
func relationSeed(seed uint64, relation int) uint64 { return seed + uint64(relation)*golden }

func (s *HeteroSampler) addRelation(r Relation, adjacent *[2]adjacency, version uint64) {
	from, to := s.addKind(r.Src, r.Graph.NumSrc()), s.addKind(r.Dst, r.Graph.NumDst())
	sampled := sampledRelation{Relation: r, adjacent: adjacent, version: version, from: from, to: to}
	s.relations = append(s.relations, sampled)
}

// addKind returns the named kind, which has count nodes if it is new.
func (s *HeteroSampler) addKind(name string, count int) *sampledKind {
	if s.kinds == nil {
		s.kinds = map[string]*sampledKind{}
	}
	if s.kinds[name] == nil {
		s.kinds[name] = &sampledKind{name: name, count: count}
	}
	return s.kinds[name]
}

func (s *HeteroSampler) checkKind(name string, count int) error {
	if known := s.addKind(name, count).count; known != count {
		return fmt.Errorf("it has %d nodes of the kind %q, of which there are %d elsewhere", count, name, known)
	}
	return nil
}

// Sample is [Sampler.Sample] for the targets of each kind. A node gets up to the fanout from each relation.
func (s *HeteroSampler) Sample(targets map[string][]int, fanouts []int, seed uint64) ([]HeteroBlock, error) {
	err := s.start(targets, fanouts)
	for hop := 0; hop < len(fanouts) && err == nil; hop++ {
		err = s.grow(hop, fanouts, seed)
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
	if err := s.reset(fanouts); err != nil {
		return err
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
	return nil
}

// reset ends what the last call returned, and checks the fanouts of the next.
func (s *HeteroSampler) reset(fanouts []int) error {
	s.blocks = s.blocks[:0]
	for _, kind := range s.kinds {
		kind.builder.Reset()
		kind.numDst = 0
	}
	for i := range s.relations {
		r := &s.relations[i]
		if r.Graph.topology().Version() != r.version {
			return fmt.Errorf("relations[%d]: %w", i, errReset)
		}
		if r.Fanouts != nil && len(r.Fanouts) != len(fanouts) {
			return fmt.Errorf("relations[%d] has %d fanouts, want %d like the call", i, len(r.Fanouts), len(fanouts))
		}
		r.reset()
	}
	return checkFanouts(fanouts)
}

func (r *sampledRelation) reset() {
	r.src = r.src[:0]
	r.dst = r.dst[:0]
	r.edges = resize(r.edges, 0)
	r.degrees = r.degrees[:0]
	r.loops = r.loops[:0]
	none := index.Wrap(r.src)
	for _, old := range r.hops {
		old.graph.Refill(0, 0, none, none, false)
	}
	r.subgraph.Refill(0, 0, none, none, false)
}

// grow adds the block of one more hop.
func (s *HeteroSampler) grow(hop int, fanouts []int, seed uint64) (err error) {
	for _, kind := range s.kinds {
		kind.advance(len(kind.builder.Nodes()))
	}
	for i := range s.relations {
		r := &s.relations[i]
		if err := s.expand(r, r.fanouts(fanouts)[hop], relationSeed(seed, i)); err != nil {
			return err
		}
	}

	block := HeteroBlock{Kinds: make(map[string]Block, len(s.kinds))}
	for name, kind := range s.kinds {
		block.Kinds[name], err = kind.builder.Block(kind.numDst)
		if err != nil {
			return err
		}
	}
	for i := range s.relations {
		block.Relations = append(block.Relations, s.relations[i].block(hop))
	}
	s.blocks = append(s.blocks, block)
	return nil
}

func (s *HeteroSampler) expand(r *sampledRelation, fanout int, seed uint64) error {
	incoming := r.Graph.adjacency(abi.Dst)
	f := frontier{nodes: r.to.builder.Nodes()[r.to.expanded:r.to.numDst]}
	if err := s.draw.fill(&incoming, f, fanout, seed, math.MaxInt32-1-len(r.edges)); err != nil {
		return err
	}
	for i, source := range s.draw.neighbours {
		src, _ := r.from.builder.AddNode(source)
		r.src = append(r.src, int32(src))
		r.dst = append(r.dst, int32(r.to.expanded)+s.draw.owners[i])
	}
	r.edges = append(r.edges, s.draw.edges...)
	return nil
}

func (r *sampledRelation) block(hop int) Block {
	if hop == len(r.hops) {
		r.hops = append(r.hops, new(built))
	}
	g := r.hops[hop]
	nodes := r.from.builder.Nodes()
	g.graph.Refill(len(nodes), r.to.numDst, index.Wrap(r.src), index.Wrap(r.dst), true)
	if r.from == r.to {
		incoming := r.Graph.topology().By(abi.Dst)
		loops := r.Graph.topology().Loops()
		for _, u := range nodes[len(r.degrees):] {
			r.degrees = append(r.degrees, incoming.Degree(u))
			r.loops = append(r.loops, loops.At(u))
		}
		g.origin = topology.Origin{Nodes: nodes, Degrees: clip(r.degrees), Loops: clip(r.loops)}
		g.graph.SetOrigin(&g.origin)
	}
	return Block{(*Graph)(&g.graph), nodes, clip(r.edges), g.origin.Degrees}
}
