package graph_test

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/edgewise/edgewise/graph"
	check "github.com/edgewise/edgewise/internal/testutil/expect"
)

// freePairs lists the negatives, by destination and then by source.
func freePairs(g *graph.Graph) (free [][2]int) {
	edges := pairsOf(g.Edges())
	for i := range g.NumSrc() * g.NumDst() {
		pair := [2]int{i % g.NumSrc(), i / g.NumSrc()}
		if edges[pair] == 0 && (g.IsBipartite() || pair[0] != pair[1]) {
			free = append(free, pair)
		}
	}
	return free
}

func TestASeedDecidesTheRanksOfTheNegatives(t *testing.T) {
	for _, g := range []*graph.Graph{
		seededGraph(1, 2, 0), seededGraph(2, 2, 0), seededGraph(9, 9, 200), seededGraph(90, 70, 20_000),
		seededGraph(300, 300, 2000), seededGraph(40, 500, 3), seededGraph(7, 50, 300).Reverse(), skewed(),
	} {
		free := freePairs(g)
		random := rand.NewPCG(7, math.MaxUint64)
		src, dst, err := graph.NewLinkSampler(g).Negatives(3000, 7)
		check.NoError(t, err)
		for i := range 3000 {
			rank, _ := bits.Mul64(random.Uint64(), uint64(len(free)))
			if got := [2]int{src[i], dst[i]}; got != free[rank] {
				t.Fatalf("%v: negative %d is %v, want %v", g, i, got, free[rank])
			}
		}
	}
}

func TestNegativesForASourceAreEvenOverItsOtherDestinations(t *testing.T) {
	for _, g := range []*graph.Graph{
		seededGraph(1, 1, 0), seededGraph(3, 0, 0), seededGraph(6, 6, 0), seededGraph(6, 6, 70),
		seededGraph(4, 7, 15), seededGraph(30, 3, 120), seededGraph(50, 60, 6000).Reverse(),
	} {
		free := freePairs(g)
		choices := make([]int, g.NumSrc())
		for _, pair := range free {
			choices[pair[0]]++
		}
		var sources []int
		for u, n := range choices {
			sources = append(sources, slices.Repeat([]int{u}, max(n, 1))...)
			if n == 0 {
				free = append(free, [2]int{u, -1})
			}
		}
		src := slices.Repeat(sources, 1000)
		drawn := pairsOf(src, check.Must(graph.NewLinkSampler(g).NegativesFor(src, 1)))
		isUneven := func(pair [2]int) bool { return drawn[pair] < 850 || drawn[pair] > 1150 }
		if len(drawn) != len(free) || slices.ContainsFunc(free, isUneven) {
			t.Errorf("%v: got %v, want about 1000 of each of %v", g, drawn, free)
		}
	}
	_, err := graph.NewLinkSampler(seededGraph(4, 7, 15)).NegativesFor([]int{0, 4}, 0)
	check.Error(t, err, "src[1] is 4")
	_, err = new(graph.LinkSampler).Clone().NegativesFor(nil, 0)
	check.Error(t, err, "needs a graph")
}

func TestClonesGiveTheSameNegativesAtOnce(t *testing.T) {
	g := seededGraph(90, 70, 2000)
	src, _ := g.Edges()
	sampler := graph.NewLinkSampler(g)
	sampler.HideLinks = true
	var results [2][]int
	var group sync.WaitGroup
	for i, own := range []*graph.LinkSampler{sampler, sampler.Clone()} {
		expect(t, "HideLinks", own.HideLinks, true)
		group.Go(func() { results[i] = check.Must(own.NegativesFor(src, 3)) })
	}
	group.Wait()
	expect(t, "the draws are equal", slices.Equal(results[0], results[1]), true)
	expect(t, "allocations", testing.AllocsPerRun(3, func() {
		_, _ = sampler.NegativesFor(src, 4)
		_, _, _ = sampler.Negatives(100, 4)
	}), 0)
}

func BenchmarkNegatives(b *testing.B) {
	g := seededGraph(50_000, 20_000, 1_000_000)
	sampler := graph.NewLinkSampler(g)
	src, _ := g.Edges()
	b.Run("first", func(b *testing.B) {
		for b.Loop() {
			_, _, _ = graph.NewLinkSampler(g).Negatives(1, 0)
		}
	})
	b.Run("pairs=1024", func(b *testing.B) {
		_, _, _ = sampler.Negatives(1024, 0)
		for seed := uint64(0); b.Loop(); seed++ {
			_, _, _ = sampler.Negatives(1024, seed)
		}
	})
	b.Run("sources=1024", func(b *testing.B) {
		check.Must(sampler.NegativesFor(src[:1024], 0))
		for seed := 0; b.Loop(); seed++ {
			check.Must(sampler.NegativesFor(src[seed%900*1024:][:1024], uint64(seed)))
		}
	})
}
