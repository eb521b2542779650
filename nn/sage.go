package nn

import (
	"cmp"
	"fmt"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/autodiff"
)

// An Aggregation combines rows. The values are PyG's, and the empty one is Mean.
type Aggregation string

// The aggregations.
const (
	Mean Aggregation = "mean"
	Max  Aggregation = "max"
	Sum  Aggregation = "sum"
)

func (a Aggregation) reducer() (edgewise.Reducer, error) {
	reducer, known := map[Aggregation]edgewise.Reducer{Mean: edgewise.Mean, Max: edgewise.Max, Sum: edgewise.Sum, "add": edgewise.Sum}[cmp.Or(a, Mean)]
	if !known {
		return 0, fmt.Errorf("the aggregation is %.40q, want mean, max or sum", a)
	}
	return reducer, nil
}

// ReadOut pools the rows of x by graph, given the segments from graph.Batch.
func ReadOut(s *Scope, segments autodiff.Graph, a Aggregation, x autodiff.Value) autodiff.Value {
	reducer, err := a.reducer()
	if s != nil && s.Scope != nil {
		s.Fail(err)
	}
	return autodiff.Reduce(segments, reducer, autodiff.Src(x))
}

// SAGE is PyG's SAGEConv. Its tensors are lin_l.weight, lin_l.bias and lin_r.weight.
type SAGE struct {
	neighbours, root Linear
	reducer          edgewise.Reducer
}

// SAGEConfig describes a [SAGE].
type SAGEConfig struct {
	// DstIn is the width of the destinations' features, if it is not In.
	In, DstIn, Out int
	Aggregation    Aggregation
	NoBias         bool
}

// NewSAGE adds the layer's tensors to the store.
func NewSAGE(store *Store, c SAGEConfig) SAGE {
	reducer, err := c.Aggregation.reducer()
	store.fail("", err)
	return SAGE{
		NewLinear(store.Sub("lin_l"), LinearConfig{In: c.In, Out: c.Out, NoBias: c.NoBias}),
		NewLinear(store.Sub("lin_r"), LinearConfig{In: cmp.Or(c.DstIn, c.In), Out: c.Out, NoBias: true}),
		reducer,
	}
}

// Forward takes no edge features.
func (l SAGE) Forward(s *Scope, in Input) autodiff.Value {
	if !s.ready(l.root.store) {
		return autodiff.Value{}
	}
	s.checkEdge(in, false)
	aggregate := func(x autodiff.Value) autodiff.Value { return autodiff.Reduce(in.Graph, l.reducer, autodiff.Src(x)) }
	var neighbours autodiff.Value
	if l.reducer == edgewise.Max {
		neighbours = l.neighbours.project(s, aggregate(in.Src))
	} else {
		neighbours = l.neighbours.around(s, in.Src, aggregate)
	}
	var root autodiff.Value
	if s.isSparse(in.Src) && !given(in.Dst) {
		root = in.Graph.DstRows(l.root.project(s, in.Src))
	} else {
		root = l.root.project(s, in.dst())
	}
	return s.addBias(neighbours.Add(root), l.neighbours.bias)
}
