package serving

import (
	"math/bits"
	"math/rand/v2"
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/live"
	"github.com/edgewise/edgewise/internal/tensor/unroll"
)

// neighbourhood holds the levels around some targets, as package unroll describes them, in memory that it uses again.
type neighbourhood struct {
	nodes []nodes
	// edges has an entry for each end of each list.
	edges [][2]edges
	// fanout, if positive, is the most edges that a node has at one end.
	fanout int
	random rand.PCG
}

// nodes are a neighbourhood's nodes of one kind.
type nodes struct {
	index.Numbering[int32]
	// sizes has an entry for each level.
	sizes []int
	// isInexact marks the nodes that have only a sample of their edges, or that depend on such a node.
	isInexact []bool
}

// edges are those that were followed from one end of a relation.
type edges struct {
	route
	// near and far hold the ends' numbers in the neighbourhood, and numbers the edges' own in the graph.
	near, far, numbers []int32
	sizes              []int
	// offsets holds where the edges of each node so far start, and where the last one's end.
	offsets []int32
}

// route says how far a model follows a relation from one end.
type route struct {
	relation *live.Relation
	end      abi.Target
	// from and to are the kinds at that end and at the other.
	from, to int
	// The edges of so many levels are collected, and those of so many hops are at least counted.
	levels, hops int
}

func (r *route) farEnd() abi.Target { return abi.Src + abi.Dst - r.end }

func newNeighbourhood(kinds int, routes [][2]route) neighbourhood {
	n := neighbourhood{nodes: make([]nodes, kinds)}
	for _, pair := range routes {
		n.edges = append(n.edges, [...]edges{{route: pair[0]}, {route: pair[1]}})
	}
	return n
}

// start sets the first level, and appends each target's number in it.
func (n *neighbourhood) start(numbers []int32, kind int, targets []int, fanout int) []int32 {
	n.fanout = fanout
	for i := range n.nodes {
		n.nodes[i].Reset()
		n.nodes[i].sizes = n.nodes[i].sizes[:0]
	}
	for e := range n.eachEnd {
		e.near = e.near[:0]
		e.far = e.far[:0]
		e.numbers = e.numbers[:0]
		e.sizes = e.sizes[:0]
		e.offsets = append(e.offsets[:0], 0)
	}
	for _, target := range targets {
		number, _ := n.nodes[kind].Add(int32(target))
		numbers = append(numbers, number)
	}
	n.closeLevel()
	return numbers
}

func (n *neighbourhood) eachEnd(yield func(*edges) bool) {
	for i := range n.edges {
		for end := range n.edges[i] {
			if !yield(&n.edges[i][end]) {
				return
			}
		}
	}
}

func (n *neighbourhood) closeLevel() {
	for i := range n.nodes {
		n.nodes[i].sizes = append(n.nodes[i].sizes, len(n.nodes[i].IDs))
	}
}

// waiting returns the nodes of a level whose edges are still to be followed.
func (n *neighbourhood) waiting(e *edges, level int) []int32 {
	if level >= e.levels {
		return nil
	}
	return n.nodes[e.from].IDs[len(e.offsets)-1 : n.nodes[e.from].sizes[level]]
}

// measure returns the number of edges that a level adds, and the most that one node does.
func (n *neighbourhood) measure(level int) (total, most int) {
	for e := range n.eachEnd {
		for _, node := range n.waiting(e, level) {
			degree := len(e.relation.Edges(e.end, node))
			if n.fanout > 0 {
				degree = min(degree, n.fanout)
			}
			total += degree
			most = max(most, degree)
		}
	}
	return total, most
}

// grow adds a level's edges, of which there are so many, and the nodes of the next.
func (n *neighbourhood) grow(level, edges int) {
	for e := range n.eachEnd {
		others := &n.nodes[e.to]
		if len(n.waiting(e, level)) > 0 {
			others.ExpectBelow(edges, e.relation.Kinds[e.farEnd()].Count())
		}
		for _, node := range n.waiting(e, level) {
			own := int32(len(e.offsets) - 1)
			list := e.relation.Edges(e.end, node)
			count := len(list)
			if n.fanout > 0 && count > n.fanout {
				count = n.fanout
				n.random.Seed(uint64(node), uint64(len(list)))
			}
			for rank := range count {
				if count < len(list) {
					rank = n.draw(rank, len(list))
				}
				other, _ := others.Add(list[rank].Other)
				e.near = append(e.near, own)
				e.far = append(e.far, other)
				e.numbers = append(e.numbers, list[rank].Edge)
			}
			e.offsets = append(e.offsets, int32(len(e.near)))
		}
		e.sizes = append(e.sizes, len(e.near))
	}
	n.closeLevel()
}

// draw cuts a list into as many stretches as the fanout, and picks a place in one of them. That keeps the edges' order.
func (n *neighbourhood) draw(stretch, length int) int {
	bound := func(stretch int) int { return int(int64(stretch) * int64(length) / int64(n.fanout)) }
	place, _ := bits.Mul64(n.random.Uint64(), uint64(bound(stretch+1)-bound(stretch)))
	return bound(stretch) + int(place)
}

// markInexact finds the nodes whose results a sample may have changed, within so many hops.
func (n *neighbourhood) markInexact(hops int) {
	for i := range n.nodes {
		kind := &n.nodes[i]
		kind.isInexact = append(kind.isInexact[:0], make([]bool, len(kind.IDs))...)
	}
	// The marks of a round wait for its end, so that they spread by one hop in it.
	var reached [][2]int32
	for hop := range hops {
		for e := range n.eachEnd {
			for own := range int32(len(e.offsets) - 1) {
				far := e.far[e.offsets[own]:e.offsets[own+1]]
				isSampled := hop == 0 && len(far) < len(e.relation.Edges(e.end, n.nodes[e.from].IDs[own]))
				if isSampled || slices.ContainsFunc(far, func(u int32) bool { return n.nodes[e.to].isInexact[u] }) {
					reached = append(reached, [...]int32{int32(e.from), own})
				}
			}
		}
		for _, node := range reached {
			n.nodes[node[0]].isInexact[node[1]] = true
		}
		reached = reached[:0]
	}
}

// members returns the numbers that the graph has for a set.
func (n *neighbourhood) members(s unroll.Set) []int32 {
	if s.OnEdges {
		e := &n.edges[s.End.List][s.End.Side]
		return e.numbers[:e.sizes[s.Level]]
	}
	kind := &n.nodes[s.Kind]
	return kind.IDs[:kind.sizes[s.Level]]
}

// appendTallies appends the degree of each node of a set, or its number of self-loops. A sample counts as all there is.
func (n *neighbourhood) appendTallies(tallies []int32, f *unroll.Feed) []int32 {
	e := &n.edges[f.End.List][f.End.Side]
	for own, node := range n.members(f.Set) {
		var tally int
		switch isFollowed := own < len(e.offsets)-1; {
		case f.What == unroll.Degrees && isFollowed:
			tally = int(e.offsets[own+1] - e.offsets[own])
		case f.What == unroll.Degrees:
			tally = len(e.relation.Edges(e.end, node))
		case n.fanout == 0 || !isFollowed || e.from != e.to:
			tally = e.relation.Loops(node)
		default:
			for _, other := range e.far[e.offsets[own]:e.offsets[own+1]] {
				if int(other) == own {
					tally++
				}
			}
		}
		tallies = append(tallies, int32(tally))
	}
	return tallies
}
