package model

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/compute/strided"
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
// other inputs with a dynamic axis are features, and a kind of node has the name of its first features.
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
	m := serving.Model{Output: c.graph.Results[chosen].Node, Constants: map[*tensor.Node]*strided.Array{}}
	for i, w := range c.graph.Weights {
		m.Constants[w.Node] = (*strided.Array)(c.weights[i])
	}
	schema, err := unroll.Describe(m.Output)
	if err != nil {
		return nil, err
	}

	given, g, err := c.sortInputs(inputs, m.Constants)
	switch {
	case err != nil:
	case g == nil:
		g, err = newLive(schema, given)
	case len(given) > 0:
		err = errors.New("beside a live graph, only inputs without a dynamic axis may be given")
	}
	if err != nil {
		return nil, err
	}
	limits := serving.Limits{Edges: config.MaxEdges, Threads: config.Threads, Bytes: config.MaxBytes, SamplesHubs: config.SampleHubs}
	return serving.New(m, (*live.Graph)(g), limits)
}

// sortInputs adds those without a dynamic axis to the constants, and returns the others.
func (c *compiled) sortInputs(inputs []Input, constants map[*tensor.Node]*strided.Array) (map[*tensor.Node]Input, *graph.Live, error) {
	given, g := map[*tensor.Node]Input{}, (*graph.Live)(nil)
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
		if slices.Contains(port.Dims(), -1) {
			given[port.Node] = in
		} else {
			constants[port.Node] = (*strided.Array)(in.array)
		}
	}
	return given, g, nil
}

// conform returns the array contiguous, and with the type that the model computes in.
func conform(array *ndarray.Array, port aten.Port) (*ndarray.Array, error) {
	a, name, want := (*strided.Array)(array), port.Node.Text, serving.TypeOf(port.Node)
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

func newLive(s *unroll.Schema, given map[*tensor.Node]Input) (*graph.Live, error) {
	nodes, relations := make([]graph.NodeSet, len(s.Kinds)), make([]graph.EdgeSet, len(s.Lists))
	for _, t := range s.Tables {
		in, isGiven := given[t.Input]
		if !isGiven {
			return nil, fmt.Errorf("the input %s is missing", t.Input.Text)
		}
		features := featuresOf(t.Input.Text, in.array)
		if t.OnEdges {
			relations[t.Of].Features = append(relations[t.Of].Features, features)
			continue
		}
		kind := &nodes[t.Of]
		if kind.Features = append(kind.Features, features); kind.Kind == "" {
			kind.Kind, kind.Count = t.Input.Text, in.array.Shape()[0]
		}
	}

	var used []graph.EdgeSet
	for i, l := range s.Lists {
		if !l.IsUsed {
			continue
		}
		edges, err := edgesOf(l.Input.Text, given[l.Input], nodes[l.Kinds[0]].Count, nodes[l.Kinds[1]].Count)
		if err != nil {
			return nil, err
		}
		r := relations[i]
		r.Name, r.Src, r.Dst, r.Edges = l.Input.Text, nodes[l.Kinds[0]].Kind, nodes[l.Kinds[1]].Kind, edges
		used = append(used, r)
	}
	return graph.NewLive(nodes, used)
}

func featuresOf(name string, array *ndarray.Array) graph.Features {
	a := (*strided.Array)(array)
	return graph.Features(live.ValuesIn(name, a.Type(), a.Bytes(), a.Dims()[1:]))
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
