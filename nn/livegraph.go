package nn

import (
	"fmt"

	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/frontend/symbolic"
	"github.com/edgewise/edgewise/internal/live"
	"github.com/edgewise/edgewise/internal/serving"
	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/unroll"
	"github.com/edgewise/edgewise/ndarray"
)

// NewLivePredictor serves any function of a graph that changes. The function is written for the whole graph, and
// returns a row for each node of one kind. Its arguments are the relations and the features that args names.
// If one of them is the config's Pairs, the function returns a row for each edge of that.
//
// It copies the weights, so training may go on; new ones take a new predictor on the same graph.
// It fails if a node's result depends on the whole graph, or on an autodiff.Op, which it cannot see into.
func NewLivePredictor(
	f func(*Scope) autodiff.Value, g *graph.Live, args []string, c PredictorConfig,
) (*Predictor, error) {
	switch {
	case f == nil || g == nil:
		return nil, fault.New("nn: the function or the graph is nil")
	case c.EdgeWeights != nil:
		return nil, fault.New("nn: a live graph has its edge weights among its features, and not in EdgeWeights")
	}
	return newPredictor(f, (*live.Graph)(g), args, c, false)
}

func newPredictor(
	f func(*Scope) autodiff.Value, g *live.Graph, names []string, c PredictorConfig, follows bool,
) (*Predictor, error) {
	m, err := describe(f, g, names, c.Pairs)
	if err != nil {
		return nil, fault.Errorf("nn: %w", err)
	}
	m.Follows = follows
	p, err := serving.New(m, g, c.limits())
	if err != nil {
		return nil, fault.Errorf("nn: %w", err)
	}
	return (*Predictor)(p), nil
}

// relationOf returns the relation that an argument names. The pairs get one that is no part of the graph.
func relationOf(g *live.Graph, name string, pairs PairSet) (r *live.Relation, err error) {
	if name == "" || name != pairs.Name {
		if r, err = g.Relation(name); err != nil {
			return nil, fmt.Errorf("the argument %.60q is none of the graph's features, and %w", name, err)
		}
		return r, nil
	}

	r = &live.Relation{Set: live.Set{Name: name}}
	for end, kind := range [...]string{pairs.Src, pairs.Dst} {
		if r.Kinds[end], err = g.Kind(kind); err != nil {
			return nil, fmt.Errorf("the pairs: %w", err)
		}
	}
	return r, nil
}

// describe traces the function, with a symbol for the size of each kind of node and of each relation.
func describe(
	f func(*Scope) autodiff.Value, g *live.Graph, names []string, pairs PairSet,
) (m serving.Model, err error) {
	defer tensor.Catch(&err)
	b := tensor.NewBuilder()
	sizes := map[*live.Set]tensor.Size{}
	size := func(s *live.Set) tensor.Size {
		if sizes[s] == nil {
			sizes[s] = b.Symbol(s.Name)
		}
		return sizes[s]
	}
	inputs := map[string]*tensor.Node{}
	input := func(name string, t dtype.Type, dims ...tensor.Size) *tensor.Node {
		if inputs[name] == nil {
			inputs[name] = b.Input(name, symbolic.Stored(t), dims...)
		}
		return inputs[name]
	}

	w := symbolic.Whole{Builder: b}
	for _, name := range names {
		if table := g.Table(name); table != nil {
			dims := append([]tensor.Size{size(table.Of)}, tensor.FixedShape(table.Dims...)...)
			n := input(name, table.Type, dims...)
			w.Arguments = append(w.Arguments, symbolic.WholeArgument{Node: n, DType: table.Type})
			continue
		}
		r, err := relationOf(g, name, pairs)
		if err != nil {
			return m, err
		}
		list := input(r.Name, dtype.I64, tensor.Fixed(2), size(&r.Set))
		edges := symbolic.EdgesOf(list, size(&r.Kinds[abi.Src].Set), size(&r.Kinds[abi.Dst].Set))
		w.Arguments = append(w.Arguments, symbolic.WholeArgument{Graph: edges})
	}

	m.Constants = map[*tensor.Node]*strided.Array{}
	w.Capture = func(a *strided.Array) *tensor.Node {
		n := b.Input("", symbolic.Stored(a.Type()), tensor.FixedShape(a.Dims()...)...)
		constant, err := plain(a, n.Storage)
		if err != nil {
			tensor.Fail("%w", err)
		}
		m.Constants[n] = constant
		return n
	}
	value, err := w.Trace(func(s *symbolic.Scope) symbolic.Value {
		return symbolic.Value(f(Inference((*autodiff.Scope)(s))))
	})
	if err != nil {
		return m, err
	}
	m.Schema, err = unroll.Describe([]*tensor.Node{value}, nil)
	return m, err
}

func plain(a *strided.Array, t dtype.Type) (*strided.Array, error) {
	if a.Type() == t && a.ContiguousFrom(0) {
		return a, nil
	}
	converted, err := (*ndarray.Array)(a).Convert(ndarray.DType(t))
	return (*strided.Array)(converted), err
}
