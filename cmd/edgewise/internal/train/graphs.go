package train

import (
	"slices"

	"github.com/edgewise/edgewise/cmd/edgewise/internal/dataset"
	"github.com/edgewise/edgewise/graph"
)

// graphBatcher makes batches of whole graphs. It changes nothing of its own, so goroutines can share it.
type graphBatcher struct {
	*Problem
	// nodesOf lists each graph's nodes, kind by kind.
	nodesOf   [][][]int
	relations []graphEdges
	// fixed, if positive, is the number of graphs that the model pools into.
	fixed int
}

// graphEdges is one relation, graph by graph.
type graphEdges struct {
	from, to int
	edgesOf  [][]int
	// src and dst hold each edge's ends, counted within its graph.
	src, dst []int32
}

func (p *Problem) newGraphBatcher(whole *view) *graphBatcher {
	set := p.data.Set
	t := &graphBatcher{Problem: p, fixed: p.trained().Dims[0]}
	places := make([][]int32, len(set.Kinds))
	for k, kind := range set.Kinds {
		nodesOf := make([][]int, set.Graphs.Count)
		for node, owner := range kind.Owners {
			places[k] = append(places[k], int32(len(nodesOf[owner])))
			nodesOf[owner] = append(nodesOf[owner], node)
		}
		t.nodesOf = append(t.nodesOf, nodesOf)
	}

	for r, g := range whole.Graphs {
		list := set.Lists[r]
		edges := graphEdges{
			from:    list.From,
			to:      list.To,
			edgesOf: make([][]int, set.Graphs.Count),
			src:     dataset.Pick(places[list.From], list.Src),
			dst:     dataset.Pick(places[list.To], list.Dst),
		}
		_, order := g.SortByDst() // Each batch's edges are then in the order that its sums take.
		for _, edge := range order {
			owner := set.Kinds[list.From].Owners[list.Src[edge]]
			edges.edgesOf[owner] = append(edges.edgesOf[owner], edge)
		}
		t.relations = append(t.relations, edges)
	}
	return t
}

// batch fills a fixed number up with more of the part's graphs, unscored. Empty ones would upset a batch norm.
func (t *graphBatcher) batch(part Part, examples []int, _ uint64) (b *batch, err error) {
	b = new(batch)
	b.Members = slices.Clone(examples)
	if len(examples) < t.fixed {
		b.rows = dataset.UpTo(len(examples))
	}
	for all := t.Parts[part]; len(b.Members) < t.fixed; {
		b.Members = append(b.Members, all[len(b.Members)%len(all)])
	}

	// firsts has, for each kind, where each member's nodes start.
	firsts := make([][]int32, len(t.nodesOf))
	for k, nodesOf := range t.nodesOf {
		nodes := joined(nodesOf, b.Members)
		owners := make([]int64, 0, len(nodes))
		for place, member := range b.Members {
			firsts[k] = append(firsts[k], int32(len(owners)))
			for range nodesOf[member] {
				owners = append(owners, int64(place))
			}
		}
		b.Nodes = append(b.Nodes, nodes)
		b.Owners = append(b.Owners, owners)
	}
	for _, r := range t.relations {
		if err := b.addEdges(r, firsts); err != nil {
			return nil, err
		}
	}
	b.targets, err = t.of(examples)
	return b, err
}

// joined returns the lists of some graphs, one after the other. It is never nil.
func joined(listOf [][]int, members []int) []int {
	length := 0
	for _, member := range members {
		length += len(listOf[member])
	}
	all := make([]int, 0, length)
	for _, member := range members {
		all = append(all, listOf[member]...)
	}
	return all
}

func (b *batch) addEdges(r graphEdges, firsts [][]int32) (err error) {
	edges := joined(r.edgesOf, b.Members)
	src := make([]int32, 0, len(edges))
	dst := make([]int32, 0, len(edges))
	for place, member := range b.Members {
		firstSrc, firstDst := firsts[r.from][place], firsts[r.to][place]
		for _, edge := range r.edgesOf[member] {
			src = append(src, firstSrc+r.src[edge])
			dst = append(dst, firstDst+r.dst[edge])
		}
	}

	var g *graph.Graph
	if r.from == r.to {
		g, err = graph.New(len(b.Nodes[r.from]), src, dst)
	} else {
		g, err = graph.NewBipartite(len(b.Nodes[r.from]), len(b.Nodes[r.to]), src, dst)
	}
	b.Edges = append(b.Edges, edges)
	b.Graphs = append(b.Graphs, g)
	return err
}
