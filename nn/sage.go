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
	Min  Aggregation = "min"
	// add is PyG's other name for Sum.
	add Aggregation = "add"
)

func (a Aggregation) reducer() (edgewise.Reducer, error) {
	reducer, known := map[Aggregation]edgewise.Reducer{
		Mean: edgewise.Mean, Max: edgewise.Max, Min: edgewise.Min, Sum: edgewise.Sum, add: edgewise.Sum,
	}[cmp.Or(a, Mean)]
	if !known {
		return 0, fmt.Errorf("the aggregation is %.40q, want mean, max, min or sum", a)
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
	normalize        bool
}

// SAGEConfig describes a [SAGE].
type SAGEConfig struct {
	// DstIn is the width of the destinations' features, if it is not In.
	In, DstIn, Out int
	Aggregation    Aggregation
	NoBias         bool
	// NoRoot leaves lin_r out, and Normalize scales each result to length 1.
	NoRoot, Normalize bool
}

// NewSAGE adds the layer's tensors to the store.
func NewSAGE(store *Store, c SAGEConfig) SAGE {
	reducer, err := c.Aggregation.reducer()
	store.fail("", err)
	l := SAGE{reducer: reducer, normalize: c.Normalize}
	l.neighbours = NewLinear(store.Sub("lin_l"), LinearConfig{In: c.In, Out: c.Out, NoBias: c.NoBias})
	if !c.NoRoot {
		l.root = NewLinear(store.Sub("lin_r"), LinearConfig{In: cmp.Or(c.DstIn, c.In), Out: c.Out, NoBias: true})
	}
	return l
}

// Forward takes no edge features.
func (l SAGE) Forward(s *Scope, in Input) autodiff.Value {
	if !s.ready(l.neighbours.store) {
		return autodiff.Value{}
	}
	s.checkEdge(in, false)
	aggregate := func(x autodiff.Value) autodiff.Value { return autodiff.Reduce(in.Graph, l.reducer, autodiff.Src(x)) }
	var out autodiff.Value
	if l.reducer == edgewise.Max || l.reducer == edgewise.Min {
		out = l.neighbours.project(s, aggregate(in.Src))
	} else {
		out = l.neighbours.aggregated(s, in.Src, aggregate)
	}
	switch {
	case l.root.weight == nil:
	case s.isSparse(in.Src) && !given(in.Dst):
		out = out.Add(in.Graph.DstRows(l.root.project(s, in.Src)))
	default:
		out = out.Add(l.root.project(s, in.dst()))
	}
	out = s.addBias(out, l.neighbours.bias)
	if !l.normalize {
		return out
	}
	const shortest = 1e-12 // PyTorch's normalize divides by no less.
	squares := out.Mul(out).Sum(1).ExpandDims(1)
	return out.Div(squares.Maximum(autodiff.Scalar(shortest * shortest)).Sqrt())
}
