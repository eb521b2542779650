package train

import (
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/core/index"
)

var ownerNames = []string{"batch", "graph_ids", "graph_id", "graph_index", "graph_indicator"}

// readGraphs takes small graphs that lie side by side, as in PyG's Batch.
func (l *Loader) readGraphs() error {
	if err := l.readTargets(labelNames...); err != nil {
		return err
	}
	d := &l.data
	err := l.readOwners()
	if d.numNodes == 0 {
		d.numNodes = len(d.owners)
	}
	if err == nil {
		err = d.checkOwners()
	}
	if err != nil {
		return fmt.Errorf("reading which graph has each node: %w", err)
	}
	return l.readSplit()
}

func (l *Loader) readOwners() error {
	d, names := &l.data, slices.Concat(ownerNames, []string{"ptr"})
	if in, isTaken := l.signature.find(nodeOwners); isTaken && !slices.Contains(names, itemName(in.Name)) {
		names = append([]string{itemName(in.Name)}, names...)
	}
	it, err := l.find(names...)
	if err != nil {
		return err
	}
	values, err := l.readIntegers(it)
	if err != nil {
		return err
	}

	graphs := d.numExamples()
	if it.name == "ptr" {
		if len(values) != graphs+1 {
			return fmt.Errorf("%v has %d entries, want one more than the %d labels", it, len(values), graphs)
		}
		owners, err := index.Owners(values, graphs, d.numNodes, true)
		if err == nil {
			d.owners = index.Entries[int64](owners)
		}
		return err
	}
	if d.owners = values; len(values) > 0 && slices.Min(values) == 1 && slices.Max(values) == int64(graphs) {
		l.note(it.path, "the graphs are counted from 1")
		for i := range values {
			values[i]--
		}
	}
	return nil
}

func (d *Dataset) checkOwners() error {
	graphs := int64(d.numExamples())
	switch {
	case len(d.owners) != d.numNodes || d.numNodes == 0:
		return fmt.Errorf("it has %d entries, want one for each of the %d nodes", len(d.owners), d.numNodes)
	case slices.Min(d.owners) < 0 || slices.Max(d.owners) != graphs-1:
		return fmt.Errorf("the graphs go from %d to %d, and there are labels for %d, want one for each",
			slices.Min(d.owners), slices.Max(d.owners), graphs)
	}
	src, dst := d.Graph.Edges()
	for edge, u := range src {
		if v := dst[edge]; d.owners[u] != d.owners[v] {
			return fmt.Errorf("edge %d joins the graphs %d and %d; nodes must be numbered through all graphs, as in PyG's Batch",
				edge, d.owners[u], d.owners[v])
		}
	}
	return nil
}

// graphTask makes batches of whole graphs.
type graphTask struct {
	*Dataset
	// nodesOf and edgesOf list each graph's.
	nodesOf, edgesOf [][]int
	// src and dst hold each edge's ends, counted within its graph.
	src, dst []int32
	// fixed, if positive, is the number of graphs that the model pools into.
	fixed int
}

func newGraphTask(d *Dataset, fixed int) *graphTask {
	graphs := d.numExamples()
	t := &graphTask{Dataset: d, nodesOf: make([][]int, graphs), edgesOf: make([][]int, graphs), fixed: fixed}
	places := make([]int32, d.numNodes)
	for node, owner := range d.owners {
		places[node] = int32(len(t.nodesOf[owner]))
		t.nodesOf[owner] = append(t.nodesOf[owner], node)
	}
	src, dst := d.Graph.Edges()
	_, order := d.Graph.SortByDst() // Each batch's edges are then in the order that its sums take.
	for _, edge := range order {
		owner := d.owners[src[edge]]
		t.edgesOf[owner] = append(t.edgesOf[owner], edge)
	}
	t.src, t.dst = pick(places, src), pick(places, dst)
	return t
}

// batch fills a fixed number up with more of the part's graphs, unscored. Empty ones would upset a batch norm.
func (t *graphTask) batch(part Part, examples []int64, _ uint64) (b *batch, err error) {
	b = &batch{graphs: slices.Clone(examples), offsets: []int64{0}}
	if len(examples) < t.fixed {
		b.rows = upTo[int64](len(examples))
	}
	for all := *t.part(part); len(b.graphs) < t.fixed; {
		b.graphs = append(b.graphs, all[len(b.graphs)%len(all)])
	}

	var numNodes, numEdges int
	for _, g := range b.graphs {
		numNodes, numEdges = numNodes+len(t.nodesOf[g]), numEdges+len(t.edgesOf[g])
	}
	b.nodes, b.owners, b.edges = make([]int, 0, numNodes), make([]int64, 0, numNodes), make([]int, 0, numEdges)
	src, dst := make([]int32, 0, numEdges), make([]int32, 0, numEdges)
	for place, g := range b.graphs {
		first := int32(len(b.nodes))
		for _, edge := range t.edgesOf[g] {
			src, dst = append(src, first+t.src[edge]), append(dst, first+t.dst[edge])
		}
		for range t.nodesOf[g] {
			b.owners = append(b.owners, int64(place))
		}
		b.nodes, b.edges = append(b.nodes, t.nodesOf[g]...), append(b.edges, t.edgesOf[g]...)
		b.offsets = append(b.offsets, int64(len(b.nodes)))
	}
	if b.graph, err = graph.New(numNodes, src, dst); err != nil {
		return nil, err
	}
	b.targets, err = t.targetsOf(examples)
	return b, err
}
