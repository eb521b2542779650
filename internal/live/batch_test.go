package live_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/live"
	"github.com/edgewise/edgewise/internal/testutil/expect"
)

// edgesAt lists the ends of all edges as one end's lists have them, in sorted order.
func edgesAt(r *live.Relation, end abi.Target) (all [][2]int) {
	for node := range r.Kinds[end].Count() {
		for _, e := range r.Edges(end, int32(node)) {
			ends := [2]int{int(e.Other), int(e.Other)}
			ends[end] = node
			all = append(all, ends)
		}
	}
	return sorted(all)
}

func sorted(edges [][2]int) [][2]int {
	return slices.SortedFunc(slices.Values(edges), func(a, b [2]int) int { return slices.Compare(a[:], b[:]) })
}

func changeOf(op live.Op, r *live.Relation, edges [][2]int) live.Change {
	c := live.Change{Op: op, Relation: r}
	for _, e := range edges {
		c.Src = append(c.Src, e[0])
		c.Dst = append(c.Dst, e[1])
	}
	return c
}

func withEdges(t *testing.T, nodes int, edges [][2]int) (*live.Graph, *live.Relation) {
	c := changeOf(live.AddEdges, nil, edges)
	relation := graph.EdgeSet{Name: "edges", Edges: expect.Must(graph.New(nodes, c.Src, c.Dst))}
	g := (*live.Graph)(expect.Must(graph.NewLive([]graph.NodeSet{{Count: nodes}}, []graph.EdgeSet{relation})))
	expect.NoError(t, g.Follow(g.Relations()[0], abi.Src))
	return g, g.Relations()[0]
}

func checkEdges(t *testing.T, r *live.Relation, want [][2]int) {
	t.Helper()
	want = sorted(want)
	if !slices.Equal(edgesAt(r, abi.Src), want) || !slices.Equal(edgesAt(r, abi.Dst), want) || r.Count() != len(want) {
		t.Fatalf("the graph's %d edges are not the %d that it should have", r.Count(), len(want))
	}
}

// The lists grow out of their room and shrink again, and some batches are taken back.
func TestBatchesLeaveTheEdgesThatAListWould(t *testing.T) {
	const nodes, rounds = 12, 600
	random := rand.New(rand.NewPCG(3, 0))
	draw := func(count int) (edges [][2]int) {
		for range count {
			edges = append(edges, [2]int{random.IntN(nodes), random.IntN(1 + random.IntN(nodes))})
		}
		return edges
	}
	edges := draw(40)
	g, r := withEdges(t, nodes, edges)
	for round := range rounds {
		b := g.Begin()
		kept := slices.Clone(edges)
		random.Shuffle(len(kept), func(i, j int) { kept[i], kept[j] = kept[j], kept[i] })
		var added [][2]int
		for range random.IntN(6) {
			count := random.IntN(8)
			if isGrowing := round < rounds/2; isGrowing == (random.IntN(4) > 0) {
				more := draw(count)
				expect.NoError(t, b.Add(changeOf(live.AddEdges, r, more)))
				added = append(added, more...)
				continue
			}
			count = min(count, len(kept))
			if err := b.Add(changeOf(live.RemoveEdges, r, kept[:count])); !errors.Is(err, live.ErrConflict) {
				expect.NoError(t, err)
				kept = kept[count:]
			}
		}
		if random.IntN(5) == 0 {
			b.Abort()
		} else {
			b.Commit()
			edges = slices.Concat(kept, added)
		}
		checkEdges(t, r, edges)
	}
}

func TestAnUpdateThatFailsLeavesNoneOfItsChanges(t *testing.T) {
	edges := [][2]int{{0, 1}, {1, 0}}
	g, r := withEdges(t, 2, edges)
	b := g.Begin()
	err := b.Add(changeOf(live.RemoveEdges, r, edges[:1]), changeOf(live.RemoveEdges, r, [][2]int{{1, 1}}))
	expect.Error(t, err, "from 1 to 1")
	expect.NoError(t, b.Add(changeOf(live.RemoveEdges, r, edges[:1])))
	b.Commit()
	checkEdges(t, r, edges[1:])
}

// A hub's list is shortened in a copy, since readers would wait too long for that in place.
func TestAHubLosesJustTheNamedEdges(t *testing.T) {
	const nodes, degree = 5000, 300_000
	edges := make([][2]int, degree)
	for i := range edges {
		edges[i] = [2]int{i % nodes, 1}
	}
	g, r := withEdges(t, nodes, edges)
	expect.Must(g.Apply(changeOf(live.RemoveEdges, r, edges[:nodes+10])))
	checkEdges(t, r, edges[nodes+10:])
}
