package train

import (
	"errors"

	"github.com/edgewise/edgewise/cmd/edgewise/internal/dataset"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/model"
)

// negatives are pairs that are not linked.
type negatives struct {
	src, dst []int
	// links holds the place of the link that each was drawn for.
	links []int
}

// A negativeSampler draws, for a link, a pair that joins the same kinds of node. Each goroutine needs its own.
type negativeSampler struct {
	// ends describes the nodes at the sources and at the destinations.
	ends [2]*members
	// pools has a sampler for each pair of sides that links join.
	pools []pool
	// keepsSource draws only the destination.
	keepsSource bool
}

// members lists a kind's nodes side by side.
type members struct {
	*sides
	// nodes has the nodes of each side, and places each node's place among its side's.
	nodes  [][]int
	places []int
}

type pool struct {
	from, to int
	// isOneSet says that both ends come from the same nodes.
	isOneSet bool
	sampler  *graph.LinkSampler
}

// place and node spare the lookups if there is only one side.
func (m *members) place(node int) int {
	if m.sides == nil {
		return node
	}
	return m.places[node]
}

func (m *members) node(side, place int) int {
	if m.sides == nil {
		return place
	}
	return m.nodes[side][place]
}

func newMembers(s *sides, count int) *members {
	m := &members{sides: s, places: make([]int, count)}
	for node := range count {
		side := s.of(node)
		for side >= len(m.nodes) {
			m.nodes = append(m.nodes, nil)
		}
		m.places[node] = len(m.nodes[side])
		m.nodes[side] = append(m.nodes[side], node)
	}
	return m
}

// newNegativeSampler takes the pairs that must not be drawn. Within one kind, their opposites are not either.
func (p *Problem) newNegativeSampler(s *sides, src, dst []int) (*negativeSampler, error) {
	l, kinds := p.links, p.data.Set.Kinds
	n := &negativeSampler{keepsSource: p.Loss == model.BPR}
	n.ends = [2]*members{newMembers(s, kinds[l.from].Count), newMembers(s, kinds[l.to].Count)}
	for example, u := range l.src {
		if from, to := s.of(u), s.of(l.dst[example]); n.poolOf(from, to) < 0 {
			n.pools = append(n.pools, pool{from: from, to: to, isOneSet: l.from == l.to && from == to})
		}
	}

	for i := range n.pools {
		own := &n.pools[i]
		most := len(src)
		if own.isOneSet {
			most *= 2
		}
		sources := make([]int32, 0, most)
		destinations := make([]int32, 0, most)
		add := func(u, v int) {
			if s.of(u) == own.from && s.of(v) == own.to {
				sources = append(sources, int32(n.ends[0].place(u)))
				destinations = append(destinations, int32(n.ends[1].place(v)))
			}
		}
		for pair, u := range src {
			add(u, dst[pair])
			if l.from == l.to {
				add(dst[pair], u)
			}
		}

		numSrc, numDst := len(n.ends[0].nodes[own.from]), len(n.ends[1].nodes[own.to])
		var taken *graph.Graph
		var err error
		if own.isOneSet {
			taken, err = graph.New(numSrc, sources, destinations)
		} else {
			taken, err = graph.NewBipartite(numSrc, numDst, sources, destinations)
		}
		if err != nil {
			return nil, err
		}
		own.sampler = graph.NewLinkSampler(taken)
	}
	return n, nil
}

func (n *negativeSampler) poolOf(from, to int) int {
	for i, own := range n.pools {
		if own.from == from && own.to == to {
			return i
		}
	}
	return -1
}

func (n *negativeSampler) clone() *negativeSampler {
	if n == nil {
		return nil
	}
	cloned := *n
	cloned.pools = nil
	for _, own := range n.pools {
		own.sampler = own.sampler.Clone()
		cloned.pools = append(cloned.pools, own)
	}
	return &cloned
}

// draw returns so many negatives, for one link after the other and then again from the first.
func (n *negativeSampler) draw(src, dst []int, count int, seed uint64) (drawn negatives, _ error) {
	drawn = negatives{make([]int, 0, count), make([]int, 0, count), make([]int, 0, count)}
	linksOf := make([][]int, len(n.pools))
	linksOf[0] = make([]int, 0, count)
	for i := range count {
		link := i % len(src)
		own := n.poolOf(n.ends[0].of(src[link]), n.ends[1].of(dst[link]))
		linksOf[own] = append(linksOf[own], link)
	}

	for i, own := range n.pools {
		const golden = 0x9e3779b97f4a7c15 // The pools get unrelated draws.
		links := linksOf[i]
		from, to, err := n.drawFrom(own, dataset.Pick(src, links), seed+uint64(i)*golden)
		if err != nil {
			return drawn, err
		}
		for j, link := range links {
			if to[j] < 0 { // The source is linked to all.
				continue
			}
			u, v := n.ends[0].node(own.from, from[j]), n.ends[1].node(own.to, to[j])
			// Many lists name the lower node first, and a model must not tell links by that.
			if own.isOneSet && !n.keepsSource && (u < v) != (src[link] < dst[link]) {
				u, v = v, u
			}
			drawn.src = append(drawn.src, u)
			drawn.dst = append(drawn.dst, v)
			drawn.links = append(drawn.links, link)
		}
	}
	if count > 0 && len(drawn.src) == 0 {
		return drawn, errors.New("the links' sources are linked to all nodes, so there are no negatives")
	}
	return drawn, nil
}

// drawFrom returns places within the pool's sides, for each of some links' sources.
func (n *negativeSampler) drawFrom(own pool, sources []int, seed uint64) (from, to []int, err error) {
	if !n.keepsSource {
		return own.sampler.Negatives(len(sources), seed)
	}
	from = dataset.Pick(n.ends[0].places, sources)
	to, err = own.sampler.NegativesFor(from, seed)
	return from, to, err
}
