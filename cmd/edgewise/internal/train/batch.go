package train

import (
	"math"
	"slices"

	"github.com/edgewise/edgewise/cmd/edgewise/internal/binding"
	"github.com/edgewise/edgewise/cmd/edgewise/internal/dataset"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/ndarray"
)

// A batch is a part of the data set, and the examples in it.
type batch struct {
	binding.Batch
	// rows, if set, are those of the output that are scored. Otherwise the examples are the pairs, or all graphs.
	rows    []int
	targets *ndarray.Array
}

// A batcher makes the batch for some of a part's examples. It lasts until the next call. Only training samples.
type batcher interface {
	batch(part Part, examples []int, seed uint64) (*batch, error)
}

type nodeBatcher struct {
	*Problem
	whole   *view
	sampler *sampler
}

func (t *nodeBatcher) batch(part Part, examples []int, seed uint64) (b *batch, err error) {
	b = &batch{Batch: t.whole.Batch, rows: examples}
	b.targets, err = t.of(examples)
	if err != nil || part != Training || t.sampler == nil {
		return b, err
	}
	targets := []graph.Targets{{Kind: kindName(t.trained().Rows.Of), Nodes: examples}}
	sample, places, err := t.sampler.sample(targets, seed)
	if err != nil {
		return nil, err
	}
	b.Batch = sample
	b.rows = places[0]
	b.NumTargets = len(examples)
	return b, nil
}

// edgeBatcher is for an output on the edges that pass the messages.
type edgeBatcher struct{ *Problem }

func (t edgeBatcher) batch(part Part, examples []int, _ uint64) (b *batch, err error) {
	v := t.links.views[part]
	b = &batch{Batch: v.Batch, rows: dataset.Pick(t.links.rows, examples)}
	for i, edge := range b.rows {
		b.rows[i], _ = slices.BinarySearch(v.Edges[t.trained().Rows.Of], edge)
	}
	b.targets, err = t.of(examples)
	return b, err
}

type linkBatcher struct {
	*Problem
	sampler   *sampler
	negatives *negativeSampler
	// negativesPerLink is the number to draw.
	negativesPerLink float64
}

func (t *linkBatcher) batch(part Part, examples []int, seed uint64) (b *batch, err error) {
	l := t.links
	b = &batch{Batch: l.views[part].Batch}
	b.Src = dataset.Pick(l.src, examples)
	b.Dst = dataset.Pick(l.dst, examples)
	b.PairRows = dataset.Pick(l.rows, examples)

	var drawn negatives
	if part == Training && l.drawsNegatives {
		count := int(min(math.Ceil(t.negativesPerLink*float64(len(examples))), math.MaxInt32))
		drawn, err = t.negatives.draw(b.Src, b.Dst, count, seed)
		if err != nil {
			return nil, err
		}
		b.Src = append(b.Src, drawn.src...)
		b.Dst = append(b.Dst, drawn.dst...)
		b.targets, err = t.targetsWith(len(examples), drawn)
	} else {
		b.targets, err = t.of(examples)
	}
	if err != nil || part != Training || t.sampler == nil {
		return b, err
	}

	// A negative is sampled at the time of its link, so that the age of their edges does not tell them apart.
	var before []int64
	if l.times != nil {
		before = dataset.Pick(l.times, examples)
		before = append(before, dataset.Pick(before, drawn.links)...)
	}
	sample, places, err := t.sampler.sample([]graph.Targets{
		{Kind: kindName(l.from), Nodes: b.Src, Before: before},
		{Kind: kindName(l.to), Nodes: b.Dst, Before: before},
	}, seed)
	if err != nil {
		return nil, err
	}
	sample.Src, sample.Dst = places[0], places[1]
	sample.PairRows = b.PairRows
	b.Batch = sample
	return b, nil
}

// targetsWith returns the targets of some links, and of the negatives after them.
func (t *linkBatcher) targetsWith(links int, drawn negatives) (*ndarray.Array, error) {
	count := len(drawn.links)
	if t.Loss == model.BPR {
		worse := dataset.UpTo(links + count)[links:]
		return binding.PairArray(drawn.links, worse)
	}
	labels := append(slices.Repeat([]int64{1}, links), make([]int64, count)...)
	if t.Loss == model.CrossEntropy {
		return ndarray.From(labels)
	}
	column, err := ndarray.From(labels, len(labels), 1)
	if err != nil {
		return nil, err
	}
	return column.Convert(t.targets.DType())
}
