package graph

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"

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
	// freeBefore has an entry for each pair that is no negative, in order: the number of negatives before it.
	freeBefore []uint64
	ends       index.Numbering[int]
	links      Links
}

// Links is a batch of pairs.
type Links struct {
	// Blocks are those of [Sampler.Sample], with the ends of the pairs for targets.
	Blocks []Block
	// Src and Dst hold each pair's ends, as numbers among the last block's destinations. The negatives come last.
	Src, Dst []int
	// Labels is 1 for a link, and 0 for a negative.
	Labels []float32
}

// NewLinkSampler returns a sampler for the graph, which for [LinkSampler.Sample] must not be bipartite.
func NewLinkSampler(g *Graph) *LinkSampler { return &LinkSampler{sampler: Sampler{graph: g}} }

// Negatives draws so many pairs, evenly and independently, from those that are no edge of the graph and no self-loop.
// It takes no longer if nearly all pairs are edges.
func (s *LinkSampler) Negatives(count int, seed uint64) (src, dst []int, err error) {
	if s == nil || s.sampler.graph == nil {
		return nil, nil, fault.New("graph: a sampler needs a graph")
	}
	s.links.Src, s.links.Dst = s.links.Src[:0], s.links.Dst[:0]
	if err := s.appendNegatives(count, seed); err != nil {
		return nil, nil, fault.Errorf("graph: %w", err)
	}
	return s.links.Src, s.links.Dst, nil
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
	if l.Blocks, err = s.sampler.Sample(s.ends.IDs, fanouts, seed); err != nil {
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
	s.links.Src, s.links.Dst = append(s.links.Src[:0], src...), append(s.links.Dst[:0], dst...)
	return s.appendNegatives(negatives, seed)
}

// appendNegatives numbers all pairs, draws a rank among the free ones, and skips the taken ones below it.
func (s *LinkSampler) appendNegatives(count int, seed uint64) error {
	if count < 0 {
		return fmt.Errorf("the number of negatives is %d, want 0 or more", count)
	}
	if count == 0 {
		return nil
	}
	if err := cmp.Or(memory.CheckIndices(2, count, true), s.listTaken()); err != nil {
		return err
	}
	numSrc := uint64(s.sampler.graph.NumSrc())
	free := numSrc*uint64(s.sampler.graph.NumDst()) - uint64(len(s.freeBefore))
	if free == 0 {
		return errors.New("every pair of nodes is an edge, so there are no negatives")
	}

	var random rand.PCG
	random.Seed(seed, math.MaxUint64) // No node has this stream.
	for range count {
		rank, _ := bits.Mul64(random.Uint64(), free)
		pair := rank + countUpTo(s.freeBefore, rank)
		s.links.Src = append(s.links.Src, int(pair%numSrc))
		s.links.Dst = append(s.links.Dst, int(pair/numSrc))
	}
	return nil
}

// countUpTo is a binary search without branches, half of which random keys would mispredict.
func countUpTo(sorted []uint64, key uint64) (count uint64) {
	for n := uint64(len(sorted)); n > 0; n /= 2 {
		half := n - n/2
		_, isAbove := bits.Sub64(key, sorted[count+half-1], 0)
		count += half & (isAbove - 1)
	}
	return count
}

func (s *LinkSampler) listTaken() error {
	if s.freeBefore != nil {
		return nil
	}
	g, loops := s.sampler.graph, 0
	if g.topology().SharesNodes() {
		loops = g.NumDst()
	}
	numSrc := uint64(g.NumSrc())
	if high, _ := bits.Mul64(numSrc, uint64(g.NumDst())); high != 0 {
		return fault.TooLarge(errors.New("the graph has 2⁶⁴ pairs of nodes or more"))
	}
	taken, err := memory.Make[uint64](g.NumEdges() + loops)
	if err != nil {
		return err
	}

	src, dst := g.ends()
	for edge := range g.NumEdges() {
		taken[edge] = uint64(dst.At(edge))*numSrc + uint64(src.At(edge))
	}
	for node := range loops {
		taken[g.NumEdges()+node] = uint64(node) * (numSrc + 1)
	}
	slices.Sort(taken)
	s.freeBefore = slices.Compact(taken)
	for i := range s.freeBefore {
		s.freeBefore[i] -= uint64(i)
	}
	return nil
}
