package nn

import (
	"fmt"

	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/live"
	"github.com/edgewise/edgewise/internal/serving"
	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/unroll"
	"github.com/edgewise/edgewise/internal/trace"
	"github.com/edgewise/edgewise/internal/trace/layers"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/shape"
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
	args, err := boundsOf(g, names, c.Pairs)
	if err != nil {
		return nil, fault.Errorf("nn: %w", err)
	}
	inference := func(s *autodiff.Scope) autodiff.Value { return f(Inference(s)) }
	program, err := autodiff.Prepare(inference, autodiff.Primal, args)
	if err != nil {
		return nil, err
	}

	m, err := lower(trace.Open(program), g, names, c.Pairs)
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

// boundsOf describes the arguments for a trace, which only needs to know that their rows vary.
func boundsOf(g *live.Graph, names []string, pairs PairSet) (args []autodiff.Arg, err error) {
	rows := shape.UpTo(1 << 12)
	for _, name := range names {
		if t := g.Table(name); t != nil {
			bounds := append(shape.Bounds{rows}, shape.Shape(t.Dims).Bounds()...)
			args = append(args, autodiff.BoundedArray(ndarray.DType(t.Type), bounds...))
			continue
		}
		if _, err := relationOf(g, name, pairs); err != nil {
			return nil, err
		}
		args = append(args, autodiff.BoundedGraph(rows, rows, rows))
	}
	return args, nil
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

// lower gives each kind of node and each relation a symbol for its size.
func lower(t trace.Traced, g *live.Graph, names []string, pairs PairSet) (m serving.Model, err error) {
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
			inputs[name] = b.Input(name, trace.StoredAs(t), dims...)
		}
		return inputs[name]
	}

	w := trace.Whole{Values: map[*trace.Node]*tensor.Node{}, Graphs: map[int]*trace.Edges{}, Rules: layers.Rules}
	for i, name := range names {
		if table := g.Table(name); table != nil {
			dims := append([]tensor.Size{size(table.Of)}, trace.Fixed(table.Dims...)...)
			w.Values[t.Arguments[i]] = input(name, table.Type, dims...)
			continue
		}
		r, _ := relationOf(g, name, pairs) // The trace has found it.
		list := input(r.Name, dtype.I64, tensor.Fixed(2), size(&r.Set))
		w.Graphs[i] = trace.EdgesOf(list, size(&r.Kinds[abi.Src].Set), size(&r.Kinds[abi.Dst].Set))
	}

	m = serving.Model{Constants: map[*tensor.Node]*strided.Array{}}
	for _, p := range t.Parameters {
		n := b.Input("", trace.StoredAs(p.Array.Type()), trace.Fixed(p.Array.Dims()...)...)
		w.Values[p.Node] = n
		m.Constants[n], err = plain(p.Array, n.Storage)
		if err != nil {
			return m, err
		}
	}
	m.Schema, err = unroll.Describe([]*tensor.Node{w.Lower(b, t.Value)}, nil)
	return m, err
}

func plain(a *strided.Array, t dtype.Type) (*strided.Array, error) {
	if a.Type() == t && a.ContiguousFrom(0) {
		return a, nil
	}
	converted, err := (*ndarray.Array)(a).Convert(ndarray.DType(t))
	return (*strided.Array)(converted), err
}
