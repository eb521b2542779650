package model

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/live"
	"github.com/edgewise/edgewise/internal/serving"
	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/internal/sys/mapped"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/unroll"
	"github.com/edgewise/edgewise/internal/torch/aten"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/nn"
)

// NewPredictor serves the model's first output, which must have a row for each node. It fails if
// that depends on the whole graph, as with pooling or a norm over all nodes, and names the module.
//
// It copies the inputs into a graph that takes updates, [nn.Predictor.Graph]. There an edge list is a relation,
// an input with a row for each node or edge is features, and a kind of node has the name of its first features.
//
// It copies the weights too. For new ones, make another predictor with that graph as its [Live] input.
func (m *Model) NewPredictor(c nn.PredictorConfig, inputs ...Input) (*nn.Predictor, error) {
	return m.NewPredictorOf("", c, inputs...)
}

// NewPredictorOf is [Model.NewPredictor] for the output with the given name.
func (m *Model) NewPredictorOf(output string, c nn.PredictorConfig, inputs ...Input) (*nn.Predictor, error) {
	if !m.valid() {
		return nil, errNoModel
	}
	m.lock.Lock()
	defer m.lock.Unlock()
	p, err := m.serve(output, c, inputs)
	if err != nil {
		return nil, fault.Errorf("model: %w", err)
	}
	return (*nn.Predictor)(p), nil
}

func (c *compiled) serve(output string, config nn.PredictorConfig, inputs []Input) (_ *serving.Predictor, err error) {
	defer mapped.Arm().Catch(&err)
	chosen := slices.IndexFunc(c.graph.Results, func(p aten.Port) bool { return p.Name == output || output == "" })
	switch {
	case chosen < 0:
		return nil, fmt.Errorf("there is no output %.60q", output)
	case config.EdgeWeights != nil:
		return nil, errors.New("an exported model takes its edge weights as an input, and not as EdgeWeights")
	}
	m := serving.Model{Constants: map[*tensor.Node]*strided.Array{}}
	if m.Schema, err = unroll.Describe(c.graph.Results[chosen].Node, aten.Nodes(c.graph.Arguments)); err != nil {
		return nil, err
	}

	given, g, err := c.sortInputs(inputs)
	if err != nil {
		return nil, err
	}
	if g == nil {
		if g, err = newLive(m.Schema, given); err != nil {
			return nil, err
		}
	} else if name := firstOfGraph(m.Schema, given); name != "" {
		return nil, fmt.Errorf("the input %s is given beside a live graph, which stands for it", name)
	}

	for i, w := range c.graph.Weights {
		m.Constants[w.Node] = (*strided.Array)(c.weights[i])
	}
	for _, p := range c.graph.Arguments {
		m.Constants[p.Node] = (*strided.Array)(given[p.Node.Text].array)
	}
	limits := serving.Limits{
		Edges: config.MaxEdges, Threads: config.Threads, Bytes: config.MaxBytes, SamplesHubs: config.SampleHubs,
	}
	return serving.New(m, (*live.Graph)(g), limits)
}

// firstOfGraph returns the name of a given input that is a part of the graph, if there is one.
func firstOfGraph(s *unroll.Schema, given map[string]Input) string {
	var parts []*tensor.Node
	for _, l := range s.Lists {
		parts = append(parts, l.Input)
	}
	for _, t := range s.Tables {
		parts = append(parts, t.Input)
	}
	for _, part := range parts {
		if _, isGiven := given[part.Text]; isGiven {
			return part.Text
		}
	}
	return ""
}

// sortInputs checks them, and returns them by name, apart from any live graph.
func (c *compiled) sortInputs(inputs []Input) (given map[string]Input, g *graph.Live, _ error) {
	given = map[string]Input{}
	for i, in := range inputs {
		if in.live != nil && g == nil {
			g = in.live
			continue
		}
		port, err := c.argument(inputs[:i+1])
		switch {
		case err != nil:
			return nil, nil, err
		case in.value != nil || in.scopeGraph != nil:
			return nil, nil, fmt.Errorf("%s belongs to a program of package autodiff, and so only Apply takes it", in.name)
		case in.graph != nil && !port.IsEdgeList():
			return nil, nil, fmt.Errorf("%s is no edge list, so it cannot be a graph", in.name)
		case in.graph == nil:
			if in.array, err = conform(in.array, port); err != nil {
				return nil, nil, err
			}
		}
		given[port.Node.Text] = in
	}
	return given, g, nil
}

// conform returns the array contiguous, and with the type that the model computes in.
func conform(array *ndarray.Array, port aten.Port) (*ndarray.Array, error) {
	a, name, want := (*strided.Array)(array), port.Node.Text, port.Node.Storage
	switch {
	case !a.Valid():
		return nil, fmt.Errorf("the input %s is nil", name)
	case a.Type().IsComplex() || a.Type().IsFloat() && !want.IsFloat():
		return nil, fmt.Errorf("%s has the type %v, want %v", name, a.Type(), want)
	case !slices.EqualFunc(a.Dims(), port.Dims(), func(got, want int) bool { return want < 0 || got == want }):
		return nil, fmt.Errorf("%s has the shape %v, want %v, where -1 is any length", name, a.Dims(), port.Dims())
	case a.Type() == want && a.ContiguousFrom(0):
		return array, nil
	}
	converted, err := array.Convert(ndarray.DType(want))
	if err != nil {
		return nil, err
	}
	if err := strided.CheckConverted((*strided.Array)(converted), a); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return converted, nil
}

func newLive(s *unroll.Schema, given map[string]Input) (*graph.Live, error) {
	nodes, relations := make([]graph.NodeSet, len(s.Kinds)), make([]graph.EdgeSet, len(s.Lists))
	for _, t := range s.Tables {
		features, count, err := featuresOf(t, given[t.Input.Text].array)
		if err != nil {
			return nil, err
		}
		if t.OnEdges {
			relations[t.Of].Features = append(relations[t.Of].Features, features)
			continue
		}
		kind := &nodes[t.Of]
		if kind.Features = append(kind.Features, features); kind.Kind == "" {
			kind.Kind, kind.Count = t.Input.Text, count
		}
	}

	var used []graph.EdgeSet
	for i, l := range s.Lists {
		if !l.IsUsed {
			continue
		}
		edges, err := edgesOf(l.Input.Text, given[l.Input.Text], nodes[l.Kinds[0]].Count, nodes[l.Kinds[1]].Count)
		if err != nil {
			return nil, err
		}
		r := relations[i]
		r.Name, r.Src, r.Dst, r.Edges = l.Input.Text, nodes[l.Kinds[0]].Kind, nodes[l.Kinds[1]].Kind, edges
		used = append(used, r)
	}
	return graph.NewLive(nodes, used)
}

func featuresOf(t unroll.Table, array *ndarray.Array) (_ graph.Features, rows int, _ error) {
	switch a, name := (*strided.Array)(array), t.Input.Text; {
	case t.Counts > 0:
		return graph.FeaturesOf(name, index.Entries[int64](index.Iota(t.Counts, true))), t.Counts, nil
	case a == nil:
		return graph.Features{}, 0, fmt.Errorf("the input %s is missing", name)
	default:
		return graph.Features(live.ValuesIn(name, a.Type(), a.Bytes(), a.Dims()[1:])), a.Dims()[0], nil
	}
}

func edgesOf(name string, in Input, sources, destinations int) (*graph.Graph, error) {
	switch {
	case in.graph != nil:
		return in.graph, nil
	case in.array == nil:
		return nil, fmt.Errorf("the input %s is missing", name)
	}
	ends, dataErr := ndarray.Data[int64](in.array)
	g, err := graph.NewBipartite(sources, destinations, ends[:len(ends)/2], ends[len(ends)/2:])
	if err := cmp.Or(dataErr, err); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return g, nil
}
