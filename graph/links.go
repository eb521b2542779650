package graph

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"math/rand/v2"
	"sync"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/internal/sys/memory"
)

// A LinkSampler makes the batches of link prediction: pairs of nodes that are linked, pairs that
// are not, and the blocks that compute their ends. What it returns lasts until its next call.
// Each goroutine needs its own.
type LinkSampler struct {
	// HideLinks leaves a batch's links and their opposites out of its blocks, so that a model cannot read its answers.
	HideLinks bool

	sampler Sampler
	// free returns the negatives, in rows by source and by destination. Clones share it.
	free  [2]func() (*freePairs, error)
	ranks []uint64
	ends  index.Numbering[int]
	links Links
}

// Links is a batch of pairs.
type Links struct {
	// Blocks are what [Sampler.Sample] returns, with the ends of the pairs for targets.
	Blocks []Block
	// Src and Dst hold each pair's ends, as numbers among the last block's destinations. The negatives come last.
	Src, Dst []int
	// Labels is 1 for a link, and 0 for a negative.
	Labels []float32
}

// NewLinkSampler returns a sampler for the graph, which for [LinkSampler.Sample] must not be bipartite.
func NewLinkSampler(g *Graph) *LinkSampler {
	s := &LinkSampler{sampler: Sampler{graph: g}}
	version := g.topology().Version()
	for _, by := range [...]abi.Target{abi.Src, abi.Dst} {
		free := sync.OnceValues(func() (*freePairs, error) { return newFreePairs(g, by) })
		s.free[by] = func() (*freePairs, error) {
			if g.topology().Version() != version {
				return nil, errReset
			}
			return free()
		}
	}
	return s
}

// Clone returns a sampler for another goroutine. It shares what has been or will be derived from the graph.
func (s *LinkSampler) Clone() *LinkSampler {
	if s == nil {
		return nil
	}
	return &LinkSampler{HideLinks: s.HideLinks, sampler: Sampler{graph: s.sampler.graph}, free: s.free}
}

// Negatives draws so many pairs, evenly and independently, from those that are no edge of the graph and no self-loop.
// It takes no longer if nearly all pairs are edges.
func (s *LinkSampler) Negatives(count int, seed uint64) (src, dst []int, err error) {
	if s == nil || s.sampler.graph == nil {
		return nil, nil, fault.New("graph: a sampler needs a graph")
	}
	s.links.Src = s.links.Src[:0]
	s.links.Dst = s.links.Dst[:0]
	if err := s.appendNegatives(count, seed); err != nil {
		return nil, nil, fault.Errorf("graph: %w", err)
	}
	return s.links.Src, s.links.Dst, nil
}

// NegativesFor draws, for each source, a destination evenly from those that it has no edge to
// and that make no self-loop. The destination is -1 for a source that is linked to all.
func (s *LinkSampler) NegativesFor(src []int, seed uint64) (dst []int, err error) {
	if s == nil || s.sampler.graph == nil {
		return nil, fault.New("graph: a sampler needs a graph")
	}
	if err := index.Check("src", src, s.sampler.graph.NumSrc()); err != nil {
		return nil, fault.Errorf("graph: %w", err)
	}
	free, err := s.free[abi.Src]()
	if err != nil {
		return nil, fault.Errorf("graph: %w", err)
	}

	var random rand.PCG
	random.Seed(seed, math.MaxUint64-1) // No node has this stream, and neither has Negatives.
	s.ranks = s.ranks[:0]
	for _, u := range src {
		first, end := free.rowStarts[u], free.rowStarts[u+1]
		if rank, _ := bits.Mul64(random.Uint64(), end-first); first < end {
			s.ranks = append(s.ranks, first+rank)
		}
	}
	free.find(s.ranks)

	s.links.Dst = resize(s.links.Dst, len(src))
	pairs := s.ranks
	for i, u := range src {
		s.links.Dst[i] = -1
		if free.rowStarts[u] < free.rowStarts[u+1] {
			s.links.Dst[i] = int(pairs[0] - uint64(u)*free.width)
			pairs = pairs[1:]
		}
	}
	return s.links.Dst, nil
}

// Sample returns the links from src[i] to dst[i], so many [LinkSampler.Negatives], and a sample around them all.
func (s *LinkSampler) Sample(src, dst []int, negatives int, fanouts []int, seed uint64) (Links, error) {
	if err := s.start(src, dst, negatives, seed); err != nil {
		return Links{}, fault.Errorf("graph: %w", err)
	}
	l := &s.links
	l.Labels = l.Labels[:0]
	s.ends.Reset()
	for i := range l.Src {
		l.Src[i], _ = s.ends.Add(l.Src[i])
		l.Dst[i], _ = s.ends.Add(l.Dst[i])
		l.Labels = append(l.Labels, 0)
	}
	for i := range src {
		l.Labels[i] = 1
	}

	var err error
	l.Blocks, err = s.sampler.Sample(s.ends.IDs, fanouts, seed)
	if err != nil {
		return Links{}, err
	}
	return *l, nil
}

// start lists the pairs by their numbers in the graph.
func (s *LinkSampler) start(src, dst []int, negatives int, seed uint64) error {
	switch {
	case s == nil || s.sampler.graph == nil:
		return errors.New("a sampler needs a graph")
	case len(src) != len(dst):
		return fmt.Errorf("dst has %d entries, want %d like src", len(dst), len(src))
	}
	g := s.sampler.graph
	if err := cmp.Or(index.Check("src", src, g.NumSrc()), index.Check("dst", dst, g.NumDst())); err != nil {
		return err
	}

	s.sampler.hidden = nil
	if s.HideLinks {
		s.sampler.hidden = make(map[[2]int]bool, 2*len(src))
		for i, u := range src {
			s.sampler.hidden[[2]int{u, dst[i]}] = true
			s.sampler.hidden[[2]int{dst[i], u}] = true
		}
	}
	s.links.Src = append(s.links.Src[:0], src...)
	s.links.Dst = append(s.links.Dst[:0], dst...)
	return s.appendNegatives(negatives, seed)
}

func (s *LinkSampler) appendNegatives(count int, seed uint64) error {
	if count < 0 {
		return fmt.Errorf("the number of negatives is %d, want 0 or more", count)
	}
	if count == 0 {
		return nil
	}
	if err := memory.CheckIndices(3, count, true); err != nil {
		return err
	}
	free, err := s.free[abi.Dst]()
	if err != nil {
		return err
	}
	if free.count() == 0 {
		return errors.New("every pair of nodes is an edge, so there are no negatives")
	}

	var random rand.PCG
	random.Seed(seed, math.MaxUint64) // No node has this stream.
	s.ranks = resize(s.ranks, count)
	for i := range s.ranks {
		s.ranks[i], _ = bits.Mul64(random.Uint64(), free.count())
	}
	free.find(s.ranks)
	for _, pair := range s.ranks {
		s.links.Src = append(s.links.Src, int(pair%free.width))
		s.links.Dst = append(s.links.Dst, int(pair/free.width))
	}
	return nil
}
