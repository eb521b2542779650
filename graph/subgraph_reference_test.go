package graph_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/edgewise/edgewise/graph"
	check "github.com/edgewise/edgewise/internal/testutil/expect"
)

// A visit is a node of a subgraph. All visits of a call without times have the time 0.
type visit struct {
	kind string
	node int
	time int64
}

// A reference is a breadth-first search with maps. It takes the draws from a subgraph, and checks everything else.
type reference struct {
	t         *testing.T
	relations []graph.Relation
	fanouts   []int
	got       graph.Subgraph
	isTimed   bool
	// visits holds each kind's nodes in the order of their places.
	visits map[string][]visit
	// listed holds each relation's edges so far: the number, the source's place and the destination's place.
	listed [][][3]int
}

func (r *reference) place(v visit) int {
	if !slices.Contains(r.visits[v.kind], v) {
		r.visits[v.kind] = append(r.visits[v.kind], v)
	}
	return slices.Index(r.visits[v.kind], v)
}

func (r *reference) rows(relation int) [][3]int {
	src, dst := r.got.Graphs[relation].Edges()
	rows := make([][3]int, len(src))
	for i := range rows {
		rows[i] = [3]int{r.got.Edges[relation][i], src[i], dst[i]}
	}
	return rows
}

func (r *reference) fanoutsOf(relation graph.Relation) []int {
	if relation.Fanouts != nil {
		return relation.Fanouts
	}
	return r.fanouts
}

// expand lists the edges of a node, which is their source if end is 1 and their destination if end is 2.
func (r *reference) expand(i int, v visit, end, fanout int) {
	relation := r.relations[i]
	src, dst := relation.Graph.Edges()
	near := [][]int{1: src, 2: dst}[end]
	var eligible, fresh []int
	for edge, node := range near {
		if node != v.node || r.isTimed && relation.Times != nil && relation.Times[edge] >= v.time {
			continue
		}
		eligible = append(eligible, edge)
		isListed := func(row [3]int) bool { return row[0] == edge && row[end] == r.place(v) }
		if !slices.ContainsFunc(r.listed[i], isListed) {
			fresh = append(fresh, edge)
		}
	}

	if fanout != graph.AllEdges && fanout < len(eligible) {
		// Some of the drawn edges may have been there already, so only the rest come next.
		var drawn []int
		for _, row := range r.rows(i)[min(len(r.listed[i]), len(r.got.Edges[i])):] {
			if len(drawn) == fanout || row[end] != r.place(v) || !slices.Contains(fresh, row[0]) ||
				slices.Contains(drawn, row[0]) {
				break
			}
			drawn = append(drawn, row[0])
		}
		if len(drawn) < fanout-(len(eligible)-len(fresh)) {
			r.t.Fatalf("relation %d gives %v the edges %v, want %d of %v", i, v, drawn, fanout, eligible)
		}
		fresh = drawn
	}
	for _, edge := range fresh {
		from, to := visit{relation.Src, src[edge], v.time}, visit{relation.Dst, dst[edge], v.time}
		r.listed[i] = append(r.listed[i], [3]int{edge, r.place(from), r.place(to)})
	}
}

func (r *reference) search(targets []graph.Targets) {
	for i, list := range targets {
		places := []int{}
		for j, node := range list.Nodes {
			v := visit{kind: list.Kind, node: node}
			if list.Before != nil {
				v.time = list.Before[j]
				r.isTimed = true
			}
			places = append(places, r.place(v))
		}
		expect(r.t, "the targets' places", fmt.Sprint(r.got.Targets[i]), fmt.Sprint(places))
	}

	expanded := map[string]int{}
	for hop := range r.fanouts {
		frontier := map[string][]visit{}
		for kind, visits := range r.visits {
			frontier[kind] = visits[expanded[kind]:]
			expanded[kind] = len(visits)
		}
		for i, relation := range r.relations {
			for _, v := range frontier[relation.Dst] {
				if hop < relation.Incoming {
					r.expand(i, v, 2, r.fanoutsOf(relation)[hop])
				}
			}
			for _, v := range frontier[relation.Src] {
				if hop < relation.Outgoing {
					r.expand(i, v, 1, r.fanoutsOf(relation)[hop])
				}
			}
		}
	}
}

func (r *reference) compareNodes(kind string) {
	var want []int
	for _, v := range r.visits[kind] {
		want = append(want, v.node)
	}
	if got := r.got.Nodes[kind]; got == nil || !slices.Equal(got, want) {
		r.t.Fatalf("the nodes of %s are %#v, want %v", kind, got, want)
	}
}

func (r *reference) compareRelation(i int) {
	relation, g := r.relations[i], r.got.Graphs[i]
	r.compareNodes(relation.Src)
	r.compareNodes(relation.Dst)
	expect(r.t, "the sizes", fmt.Sprint(g.NumSrc(), g.NumDst(), g.IsBipartite(), r.got.Edges[i] != nil),
		fmt.Sprint(len(r.visits[relation.Src]), len(r.visits[relation.Dst]), relation.Src != relation.Dst, true))

	fanouts := r.fanoutsOf(relation)[:min(max(relation.Incoming, relation.Outgoing), len(r.fanouts))]
	isWhole := !slices.ContainsFunc(fanouts, func(fanout int) bool { return fanout != graph.AllEdges })
	if isWhole && relation.Incoming > 0 && relation.Outgoing > 0 {
		slices.SortFunc(r.listed[i], func(a, b [3]int) int {
			return slices.Compare([]int{a[0], a[2]}, []int{b[0], b[2]})
		})
	}
	if got := r.rows(i); !slices.Equal(got, r.listed[i]) {
		r.t.Fatalf("relation %d has the edges %v, want %v", i, got, r.listed[i])
	}
}

// isAmbiguous reports whether a relation is drawn from both ends. A reader of the subgraph
// cannot then always tell where the edges of one draw end, and so cannot replay the search.
func isAmbiguous(r graph.Relation, fanouts []int) bool {
	if r.Fanouts != nil {
		fanouts = r.Fanouts
	}
	return r.Incoming > 0 && r.Outgoing > 0 && slices.ContainsFunc(fanouts, func(fanout int) bool { return fanout > 0 })
}

func TestSubgraphsMatchAPlainSearch(t *testing.T) {
	for seed := range uint64(400) {
		random := rand.New(rand.NewPCG(seed, 0))
		hops := random.IntN(4)
		relations := randomRelations(random, hops)
		sampler := check.Must(graph.NewHeteroSampler(relations...))
		for range 6 {
			targets := randomTargets(random)
			fanouts := randomFanouts(random, hops)
			got := check.Must(sampler.Subgraph(targets, fanouts, random.Uint64()))
			if slices.ContainsFunc(relations, func(r graph.Relation) bool { return isAmbiguous(r, fanouts) }) {
				continue
			}
			r := reference{t: t, relations: relations, fanouts: fanouts, got: got, visits: map[string][]visit{}}
			r.listed = make([][][3]int, len(relations))
			r.search(targets)
			for _, list := range targets {
				r.compareNodes(list.Kind)
			}
			for i := range relations {
				r.compareRelation(i)
			}
			for _, nodes := range got.Nodes {
				clear(nodes) // What a caller does to a subgraph must not harm the next.
			}
			clear(got.Graphs)
		}
	}
}
