package graph

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/topology"
	"github.com/edgewise/edgewise/internal/sys/fault"
)

// A Block is the part of a larger graph that one layer of a model needs. It is
// bipartite, and its destinations are its first sources.
type Block struct {
	Graph *Graph
	// Nodes holds each source's number in the larger graph, and Edges each edge's.
	Nodes, Edges []int
	// Degrees holds each source's in-degree there, or -1 where it was not set.
	// The block's graph knows them too, so that a GCN finds them by itself.
	Degrees []int
}

// A Builder makes a small graph, or the blocks of a model, from a store of the
// caller's. Once it has grown to the size of the work, it allocates nothing.
//
// What it returns lasts until [Builder.Reset], which empties those graphs and
// makes their plans fail. The zero Builder is ready. It serves one goroutine at a time.
type Builder struct {
	nodes          index.Numbering[int]
	degrees, loops []int
	src, dst       []int32
	edges          []int
	// built[:used] are the graphs returned since the last reset.
	built []*built
	used  int
	err   error
}

type built struct {
	graph  topology.Graph
	origin topology.Origin
}

var errNoBuilder = errors.New("the builder is nil")

// Reset forgets all nodes and edges, and keeps the memory.
func (b *Builder) Reset() {
	if b == nil {
		return
	}
	none := index.Wrap(b.src[:0])
	for _, old := range b.built[:b.used] {
		old.graph.Refill(0, 0, none, none, false)
	}
	b.nodes.Reset()
	b.degrees = b.degrees[:0]
	b.loops = b.loops[:0]
	b.src = b.src[:0]
	b.dst = b.dst[:0]
	b.edges = b.edges[:0]
	b.used = 0
	b.err = nil
}

// AddNode returns the number of the node with the given id, counting from 0 in
// the order in which they first came, and whether it is new.
func (b *Builder) AddNode(id int) (node int, added bool) {
	if b == nil {
		return 0, false
	}
	node, added = b.nodes.Add(id)
	if added {
		b.degrees = append(b.degrees, -1)
		b.loops = append(b.loops, 0)
	}
	return node, added
}

// Nodes returns the id of each node so far.
func (b *Builder) Nodes() []int {
	if b == nil {
		return nil
	}
	return clip(b.nodes.IDs)
}

func clip(s []int) []int { return s[:len(s):len(s)] }

// SetDegree records how many edges lead into a node in the full graph, and how
// many of them are self-loops. A GCN needs it for every node, before a block is taken.
func (b *Builder) SetDegree(node, inDegree, selfLoops int) {
	switch {
	case b == nil || !b.has("SetDegree", node):
	case selfLoops < 0 || inDegree < selfLoops:
		const format = "node %d has the degree %d with %d self-loops, want no more loops than edges, and 0 or more"
		b.err = cmp.Or(b.err, fmt.Errorf(format, node, inDegree, selfLoops))
	default:
		b.degrees[node], b.loops[node] = inDegree, selfLoops
	}
}

// AddEdge adds an edge between two numbers from [Builder.AddNode]. Its id goes
// into [Block.Edges]. A fault is reported when a graph is next asked for.
func (b *Builder) AddEdge(src, dst, id int) {
	if b != nil && b.has("AddEdge", src) && b.has("AddEdge", dst) {
		b.src = append(b.src, int32(src))
		b.dst = append(b.dst, int32(dst))
		b.edges = append(b.edges, id)
	}
}

func (b *Builder) has(method string, node int) bool {
	known := node >= 0 && node < len(b.degrees)
	if !known && b.err == nil {
		b.err = fmt.Errorf("%s got the node %d, want one of the %d that AddNode has returned",
			method, node, len(b.degrees))
	}
	return known
}

// Graph returns the graph of all nodes and edges so far. Its degrees are its own.
func (b *Builder) Graph() (*Graph, error) {
	g, err := b.build(len(b.Nodes()), false)
	if err != nil {
		return failure(err)
	}
	return (*Graph)(&g.graph), nil
}

// Block returns all nodes and edges so far, with the first numDst nodes for
// destinations. For a model's blocks, add the targets and their incoming edges
// and take the last layer's block; add the new nodes' edges and take the one before; and so on.
func (b *Builder) Block(numDst int) (Block, error) {
	g, err := b.build(numDst, true)
	if err != nil {
		return Block{}, fault.Errorf("graph: %w", err)
	}
	g.origin = topology.Origin{Nodes: b.Nodes(), Degrees: clip(b.degrees), Loops: clip(b.loops)}
	g.graph.SetOrigin(&g.origin)
	incoming := g.graph.By(abi.Dst)
	for v, degree := range b.degrees[:numDst] {
		if degree >= 0 && degree < incoming.Degree(v) {
			const format = "graph: the node with the id %d has %d incoming edges, more than its degree of %d"
			return Block{}, fault.Errorf(format, b.nodes.IDs[v], incoming.Degree(v), degree)
		}
	}
	return Block{(*Graph)(&g.graph), g.origin.Nodes, clip(b.edges), g.origin.Degrees}, nil
}

func (b *Builder) build(numDst int, bipartite bool) (*built, error) {
	if b == nil {
		return nil, errNoBuilder
	}
	numSrc := len(b.degrees)
	switch {
	case b.err != nil:
		return nil, b.err
	case numDst < 0 || numDst > numSrc:
		return nil, fmt.Errorf("the number of destinations is %d, want from 0 to the %d nodes", numDst, numSrc)
	case max(numSrc, len(b.src)) >= math.MaxInt32:
		return nil, fault.TooLarge(errors.New("a builder holds fewer than 2³¹ nodes and edges"))
	}
	if err := index.Check("dst", b.dst, numDst); err != nil {
		return nil, err
	}
	if b.used == len(b.built) {
		b.built = append(b.built, new(built))
	}
	g := b.built[b.used]
	b.used++
	g.graph.Refill(numSrc, numDst, index.Wrap(b.src), index.Wrap(b.dst), bipartite)
	return g, nil
}
