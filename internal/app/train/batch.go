package train

import (
	"math"
	"slices"

	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/ndarray"
)

// A batch is a graph, and the examples in it.
type batch struct {
	graph *graph.Graph
	// blocks is set for a sample, and graph is then the first's.
	blocks []graph.Block
	// nodes, edges and graphs hold the numbers that these have in the data set. Nil is all of them.
	nodes, edges []int
	graphs       []int64
	// owners holds each node's place among the graphs, and offsets where each graph's nodes start.
	owners, offsets []int64

	// The examples are the rows, or else the pairs, or else all graphs.
	rows     []int64
	src, dst []int
	targets  *ndarray.Array
}

func (b *batch) setSample(blocks []graph.Block, of view) {
	b.blocks, b.graph, b.nodes, b.edges = blocks, blocks[0].Graph, blocks[0].Nodes, blocks[0].Edges
	if of.edges != nil {
		b.edges = pick(of.edges, b.edges)
	}
	if b.edges == nil {
		b.edges = []int{}
	}
}

// A task makes the batch for some of a part's examples. It lasts until the next call. Only training samples.
type task interface {
	batch(part Part, examples []int64, seed uint64) (*batch, error)
}

type nodeTask struct {
	*Dataset
	sampler *graph.Sampler
	fanouts []int
}

func (t *nodeTask) batch(part Part, examples []int64, seed uint64) (b *batch, err error) {
	b = &batch{graph: t.Graph, rows: examples}
	if b.targets, err = t.targetsOf(examples); err != nil || part != Training || t.fanouts == nil {
		return b, err
	}
	blocks, err := t.sampler.Sample(recast[int](examples), t.fanouts, seed)
	if err != nil {
		return nil, err
	}
	b.rows = upTo[int64](len(examples))
	b.setSample(blocks, view{})
	return b, nil
}

type linkTask struct {
	*Dataset
	sampler *graph.LinkSampler
	fanouts []int
	// negatives is the number to draw for each link.
	negatives float64
	// last holds the targets of the latest batch with negatives, and lastLinks its number of links.
	last      *ndarray.Array
	lastLinks int
}

func (t *linkTask) batch(part Part, examples []int64, seed uint64) (b *batch, err error) {
	seen := t.views[part]
	b = &batch{graph: seen.graph, edges: seen.edges, src: pick(t.src, examples), dst: pick(t.dst, examples)}
	negatives := 0
	if part == Training && t.lacksNegatives {
		negatives = int(min(math.Ceil(t.negatives*float64(len(examples))), math.MaxInt32))
	}

	switch {
	case part == Training && t.fanouts != nil:
		links, err := t.sampler.Sample(b.src, b.dst, negatives, t.fanouts, seed)
		if err != nil {
			return nil, err
		}
		b.src, b.dst = links.Src, links.Dst
		b.setSample(links.Blocks, seen)
	case negatives > 0:
		src, dst, err := t.sampler.Negatives(negatives, seed)
		if err != nil {
			return nil, err
		}
		b.src, b.dst = append(b.src, src...), append(b.dst, dst...)
	}
	b.targets, err = t.withZeros(examples, negatives)
	return b, err
}

// withZeros returns the targets of some links, and of the negatives after them.
func (t *linkTask) withZeros(examples []int64, negatives int) (_ *ndarray.Array, err error) {
	if negatives == 0 {
		return t.targetsOf(examples)
	}
	if t.lastLinks == len(examples) {
		return t.last, nil
	}
	labels := append(slices.Repeat([]int64{1}, len(examples)), make([]int64, negatives)...)
	if t.Loss == model.CrossEntropy {
		t.last, err = ndarray.From(labels)
	} else if t.last, err = ndarray.From(labels, len(labels), 1); err == nil {
		t.last, err = t.last.Convert(t.Targets.DType())
	}
	if err == nil {
		t.lastLinks = len(examples)
	}
	return t.last, err
}
