package graph_test

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/graph"
	check "github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/ndarray"
)

// kindSizes has a kind, "tag", that randomRelations never uses.
var kindSizes = map[string]int{"user": 14, "item": 5, "shop": 5, "tag": 1000}

func randomInts(random *rand.Rand, n, limit int) []int {
	list := make([]int, n)
	for i := range list {
		list[i] = random.IntN(limit)
	}
	return list
}

func randomTimes(random *rand.Rand, n int) []int64 {
	choices := []int64{math.MinInt64, -7, -1, 0, 3, 4, 1 << 60, 1<<60 + 1, math.MaxInt64}
	times := make([]int64, n)
	for i := range times {
		times[i] = choices[random.IntN(len(choices))]
	}
	return times
}

func randomFanouts(random *rand.Rand, hops int) []int {
	if random.IntN(3) == 0 {
		return slices.Repeat([]int{graph.AllEdges}, hops)
	}
	fanouts := randomInts(random, hops, 6)
	for i := range fanouts {
		fanouts[i]--
	}
	return fanouts
}

func randomRelations(random *rand.Rand, hops int) []graph.Relation {
	kinds := []string{"user", "item", "shop"}
	relations := make([]graph.Relation, random.IntN(5))
	for i := range relations {
		r := graph.Relation{Src: kinds[random.IntN(3)], Dst: kinds[random.IntN(3)]}
		numEdges := random.IntN(50)
		src := randomInts(random, numEdges, kindSizes[r.Src])
		dst := randomInts(random, numEdges, kindSizes[r.Dst])
		var options []graph.Option
		if random.IntN(4) == 0 {
			options = append(options, graph.Int64Indices())
		}
		if random.IntN(4) == 0 {
			slices.Sort(dst)
		}
		r.Graph = check.Must(graph.NewBipartite(kindSizes[r.Src], kindSizes[r.Dst], src, dst, options...))
		if random.IntN(4) == 0 {
			r.Src, r.Dst = r.Dst, r.Src
			r.Graph = r.Graph.Reverse()
		}
		if random.IntN(4) > 0 {
			r.Times = randomTimes(random, numEdges)
		}
		if random.IntN(4) == 0 {
			slices.Sort(r.Times)
		}
		if random.IntN(4) == 0 {
			r.Fanouts = randomFanouts(random, hops)
		}
		r.Incoming = random.IntN(5)
		r.Outgoing = random.IntN(2) * random.IntN(4)
		relations[i] = r
	}
	return relations
}

func randomTargets(random *rand.Rand) []graph.Targets {
	kinds := []string{"user", "item", "shop", "tag"}
	isTimed := random.IntN(2) == 0
	targets := make([]graph.Targets, random.IntN(4))
	for i := range targets {
		kind := kinds[random.IntN(len(kinds))]
		targets[i] = graph.Targets{Kind: kind, Nodes: randomInts(random, random.IntN(4), kindSizes[kind])}
		if isTimed {
			targets[i].Before = randomTimes(random, len(targets[i].Nodes))
		}
	}
	return targets
}

func TestUnnumberedRelationsGiveTheSameSubgraphs(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 1))
		hops := random.IntN(4)
		relations := randomRelations(random, hops)
		targets := randomTargets(random)
		fanouts := randomFanouts(random, hops)
		want := check.Must(check.Must(graph.NewHeteroSampler(relations...)).Subgraph(targets, fanouts, seed))
		for i := range relations {
			relations[i].Unnumbered = true
		}
		got := check.Must(check.Must(graph.NewHeteroSampler(relations...)).Subgraph(targets, fanouts, seed))

		if !maps.EqualFunc(got.Nodes, want.Nodes, slices.Equal) {
			t.Fatalf("seed %d: the nodes are %v, want %v", seed, got.Nodes, want.Nodes)
		}
		for i := range relations {
			if got.Edges[i] != nil || fmt.Sprint(got.Graphs[i].Edges()) != fmt.Sprint(want.Graphs[i].Edges()) {
				t.Fatalf("seed %d: relation %d has other edges, or their numbers %v", seed, i, got.Edges[i])
			}
		}
	}
}

func TestEdgesDrawnFromBothEndsAreThereOnce(t *testing.T) {
	const fanout = 3
	g := seededGraph(12, 12, 70)
	allSrc, allDst := g.Edges()
	times := randomTimes(rand.New(rand.NewPCG(1, 1)), g.NumEdges())
	relation := graph.Relation{Src: "user", Dst: "user", Graph: g, Times: times, Incoming: 2, Outgoing: 2}
	sampler := check.Must(graph.NewHeteroSampler(relation))
	for seed := range uint64(100) {
		targets := graph.Targets{Kind: "user", Nodes: []int{int(seed % 12), 3}}
		if seed%2 == 0 {
			targets.Before = []int64{4, 5}
		}
		isEligible := func(edge int) bool { return targets.Before == nil || times[edge] < 5 }
		got := check.Must(sampler.Subgraph([]graph.Targets{targets}, []int{fanout, fanout}, seed))
		src, dst := got.Graphs[0].Edges()
		nodes := got.Nodes["user"]
		seen := map[[2]int]bool{}
		for i, edge := range got.Edges[0] {
			key := [2]int{edge, dst[i]}
			if seen[key] || nodes[src[i]] != allSrc[edge] || nodes[dst[i]] != allDst[edge] || !isEligible(edge) {
				t.Fatalf("seed %d: edge %d is there twice, too late, or between other nodes", seed, edge)
			}
			seen[key] = true
		}

		incoming, outgoing := 0, 0
		for edge := range g.NumEdges() {
			if isEligible(edge) && allDst[edge] == 3 {
				incoming++
			}
			if isEligible(edge) && allSrc[edge] == 3 {
				outgoing++
			}
		}
		place := got.Targets[0][1]
		if got.Graphs[0].InDegrees()[place] < min(incoming, fanout) ||
			got.Graphs[0].OutDegrees()[place] < min(outgoing, fanout) {
			t.Fatalf("seed %d: a target has too few edges", seed)
		}
	}
}

func TestEarlierEdgesAreDrawnEvenly(t *testing.T) {
	// The sizes reach each way of ordering the drawn ranks.
	for _, earlier := range []int{10, 100, 600} {
		const fanout, each = 3, 600
		times := make([]int64, 2*earlier)
		for i, time := range rand.New(rand.NewPCG(2, 2)).Perm(len(times)) {
			times[i] = int64(time)
		}
		star := check.Must(graph.NewBipartite(1, 1, make([]int, len(times)), make([]int, len(times))))
		relation := graph.Relation{Src: "user", Dst: "item", Graph: star, Times: times, Incoming: 1}
		sampler := check.Must(graph.NewHeteroSampler(relation))
		targets := []graph.Targets{{Kind: "item", Nodes: []int{0}, Before: []int64{int64(earlier)}}}
		counts := make([]int, len(times))
		for seed := range uint64(each * earlier / fanout) {
			for _, edge := range check.Must(sampler.Subgraph(targets, []int{fanout}, seed)).Edges[0] {
				counts[times[edge]]++
			}
		}
		// The deviation is at most 25.
		if slices.Min(counts[:earlier]) < each-100 || slices.Max(counts[:earlier]) > each+100 ||
			slices.Max(counts[earlier:]) > 0 {
			t.Errorf("in the order of time, the edges were drawn %v times", counts)
		}
	}
}

func ratings(users, items, numEdges int) []graph.Relation {
	rates := seededGraph(users, items, numEdges)
	times := make([]int64, numEdges)
	for i, time := range rand.New(rand.NewPCG(3, 3)).Perm(numEdges) {
		times[i] = int64(time)
	}
	return []graph.Relation{
		{Src: "user", Dst: "item", Graph: rates, Times: times, Incoming: 2},
		{Src: "item", Dst: "user", Graph: rates.Reverse(), Times: times, Incoming: 2},
	}
}

// pairTargets returns the ends of random pairs, with a time for each pair if isTimed.
func pairTargets(random *rand.Rand, rates *graph.Graph, pairs int, isTimed bool) []graph.Targets {
	var before []int64
	for i := 0; i < pairs && isTimed; i++ {
		before = append(before, int64(random.IntN(rates.NumEdges())))
	}
	return []graph.Targets{
		{Kind: "user", Nodes: randomInts(random, pairs, rates.NumSrc()), Before: before},
		{Kind: "item", Nodes: randomInts(random, pairs, rates.NumDst()), Before: before},
	}
}

func TestClonesGiveTheSameSubgraphsAtOnce(t *testing.T) {
	relations := ratings(200, 50, 3000)
	sampler := check.Must(graph.NewHeteroSampler(relations...))
	var results [3]string
	var group sync.WaitGroup
	for i := range results {
		group.Go(func() {
			own := sampler
			if i > 0 {
				own = sampler.Clone()
			}
			random := rand.New(rand.NewPCG(4, 4))
			for seed := range uint64(20) {
				targets := pairTargets(random, relations[0].Graph, 5, seed%2 == 0)
				got := check.Must(own.Subgraph(targets, []int{3, 2}, seed))
				results[i] += fmt.Sprint(got.Nodes, got.Targets, got.Edges)
			}
		})
	}
	group.Wait()
	if results[1] != results[0] || results[2] != results[0] {
		t.Error("a clone drew other subgraphs")
	}
}

func TestSamplingASubgraphAgainAllocatesNothing(t *testing.T) {
	relations := ratings(200, 50, 3000)
	relations[0].Outgoing = 1
	sampler := check.Must(graph.NewHeteroSampler(relations...))
	random := rand.New(rand.NewPCG(5, 5))
	calls := [][]graph.Targets{
		pairTargets(random, relations[0].Graph, 20, true),
		append(pairTargets(random, relations[0].Graph, 20, false), graph.Targets{Kind: "tag", Nodes: []int{7}}),
	}
	fanouts := [][]int{{4, 3}, {graph.AllEdges, graph.AllEdges}}
	expect(t, "allocations", testing.AllocsPerRun(5, func() {
		for i := range 4 {
			check.Must(sampler.Subgraph(calls[i%2], fanouts[i/2], 1))
		}
	}), 0)
}

func TestTheNextCallEndsASubgraph(t *testing.T) {
	sampler := check.Must(graph.NewHeteroSampler(ratings(20, 9, 90)...))
	targets := []graph.Targets{{Kind: "item", Nodes: []int{1}}}
	for _, next := range []func(){
		func() { check.Must(sampler.Subgraph(targets, []int{2}, 1)) },
		func() { check.Must(sampler.Sample(map[string][]int{"user": {3}}, []int{2}, 1)) },
	} {
		g := check.Must(sampler.Subgraph(targets, []int{2}, 0)).Graphs[0]
		x := check.Must(ndarray.Ones(ndarray.F32, g.NumSrc()))
		plan := check.Must(edgewise.PlanReduce(g, edgewise.Sum, edgewise.Src(x)))
		out := check.Must(plan.NewOutput())
		check.NoError(t, plan.Forward(t.Context(), out))
		next()
		check.Error(t, plan.Forward(t.Context(), out), "was reset")
	}
}

func TestBadSubgraphs(t *testing.T) {
	rates := seededGraph(20, 9, 90)
	sample := func(r graph.Relation, fanouts []int, targets ...graph.Targets) error {
		r.Src, r.Dst = "user", "item"
		r.Graph = rates
		sampler, err := graph.NewHeteroSampler(r)
		if err == nil {
			_, err = sampler.Subgraph(targets, fanouts, 0)
		}
		return err
	}
	var plain graph.Relation
	user := graph.Targets{Kind: "user", Nodes: []int{1}}
	timed := graph.Targets{Kind: "user", Nodes: []int{1}, Before: []int64{5}}
	_, nilErr := (*graph.HeteroSampler)(nil).Clone().Subgraph(nil, nil, 0)
	for want, err := range map[string]error{
		"it has 1 times":             sample(graph.Relation{Times: []int64{1}}, nil),
		"-1 outgoing hops":           sample(graph.Relation{Outgoing: -1}, nil),
		"has 1 fanouts, want 2":      sample(graph.Relation{Fanouts: []int{1}}, []int{1, 1}),
		"fanouts[0] is -2":           sample(plain, []int{-2}),
		"hops is 2000":               sample(plain, make([]int, 2000)),
		"targets[1]: Nodes[0] is 9":  sample(plain, nil, user, graph.Targets{Kind: "item", Nodes: []int{9}}),
		"targets[0]: Nodes[0] is -1": sample(plain, nil, graph.Targets{Kind: "tag", Nodes: []int{-1}}),
		"targets[1] has 0 times":     sample(plain, nil, timed, user),
		"1 times for 0 nodes":        sample(plain, nil, graph.Targets{Kind: "user", Before: []int64{5}}),
		"sampler is nil":             nilErr,
	} {
		check.Error(t, err, want)
	}
}

func ExampleHeteroSampler_Subgraph() {
	rates, _ := graph.NewBipartite(3, 2, []int{0, 1, 2, 2}, []int{1, 1, 1, 0})
	times := []int64{10, 30, 20, 5}
	sampler, _ := graph.NewHeteroSampler(
		graph.Relation{Src: "user", Dst: "movie", Graph: rates, Times: times, Incoming: 2},
		graph.Relation{Src: "movie", Dst: "user", Graph: rates.Reverse(), Times: times, Incoming: 2})
	targets := []graph.Targets{{Kind: "movie", Nodes: []int{1}, Before: []int64{30}}}
	sample, _ := sampler.Subgraph(targets, []int{10, 5}, 1)
	fmt.Println(sample.Nodes, sample.Edges)
	// Output: map[movie:[1 0] user:[0 2]] [[0 2] [0 2 3]]
}

func BenchmarkSubgraph(b *testing.B) {
	relations := ratings(50_000, 20_000, 1_000_000)
	b.Run("new", func(b *testing.B) {
		for b.Loop() {
			check.Must(graph.NewHeteroSampler(relations...))
		}
	})
	sampler := check.Must(graph.NewHeteroSampler(relations...))
	fanouts := []int{10, 5}
	for _, isTimed := range []bool{false, true} {
		b.Run(fmt.Sprintf("timed=%v", isTimed), func(b *testing.B) {
			targets := pairTargets(rand.New(rand.NewPCG(6, 6)), relations[0].Graph, 2048, isTimed)
			check.Must(sampler.Subgraph(targets, fanouts, 0))
			b.ReportAllocs()
			edges := 0
			for seed := uint64(0); b.Loop(); seed++ {
				got := check.Must(sampler.Subgraph(targets, fanouts, seed))
				edges += len(got.Edges[0]) + len(got.Edges[1])
			}
			b.ReportMetric(float64(edges)/float64(b.N), "edges/op")
		})
	}
}
