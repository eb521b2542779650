package model

import (
	"errors"
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/exported"
	"github.com/edgewise/edgewise/internal/frontend/aten"
	"github.com/edgewise/edgewise/internal/live"
	"github.com/edgewise/edgewise/internal/serving"
	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/internal/sys/mapped"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/unroll"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/nn"
)

// NewPredictor serves the model's first output, which must have a row for each node, or for each pair of a list.
// It fails if that depends on the whole graph, as with pooling or a norm over all nodes, and names the module.
// It also serves other outputs that are the first for their kind of node, or for pairs. The pairs are no input here.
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
	case config.EdgeWeights != nil || config.Pairs != nn.PairSet{}:
		return nil, errors.New("an exported model takes edge weights and pairs as inputs, and not in the config")
	}

	others := aten.Nodes(c.graph.Results)
	first := []*tensor.Node{others[chosen]}
	others = slices.Delete(others, chosen, chosen+1)
	if len(others) > 0 {
		// The other outputs may need inputs that the caller has left out.
		if p, err := c.serveAll(slices.Concat(first, others), config, inputs); err == nil {
			return p, nil
		}
	}
	return c.serveAll(first, config, inputs)
}

func (c *compiled) serveAll(
	outputs []*tensor.Node, config nn.PredictorConfig, inputs []Input,
) (*serving.Predictor, error) {
	schema, err := unroll.Describe(outputs, exported.Hinted(c.graph.Arguments))
	if err != nil {
		return nil, err
	}
	given, g, err := c.sortInputs(inputs)
	if err != nil {
		return nil, err
	}
	if g == nil {
		g, err = newLive(schema, given)
		if err != nil {
			return nil, err
		}
	} else if name := firstOfGraph(schema, given); name != "" {
		return nil, fmt.Errorf("the input %s is given beside a live graph, which stands for it", name)
	}

	m := serving.Model{Schema: schema, Constants: map[*tensor.Node]*strided.Array{}}
	for i, w := range c.graph.Weights {
		m.Constants[w.Node] = (*strided.Array)(c.weights[i])
	}
	for _, p := range c.graph.Arguments {
		m.Constants[p.Node] = (*strided.Array)(given[p.Node.Name].array)
	}
	limits := serving.Limits{
		Edges: config.MaxEdges, Threads: config.Threads, Bytes: config.MaxBytes, SamplesHubs: config.SampleHubs,
	}
	return serving.New(m, (*live.Graph)(g), limits)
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
			return nil, nil, fmt.Errorf("%s belongs to a program of package autodiff, and so only Apply takes it",
				in.name)
		case in.graph != nil && !port.IsEdgeList():
			return nil, nil, fmt.Errorf("%s is no edge list, so it cannot be a graph", in.name)
		case in.graph == nil:
			in.array, err = conform(in.array, port)
			if err != nil {
				return nil, nil, err
			}
		}
		given[port.Node.Name] = in
	}
	return given, g, nil
}

// conform returns the array contiguous, and with the type that the model computes in.
func conform(array *ndarray.Array, port aten.Port) (*ndarray.Array, error) {
	a := (*strided.Array)(array)
	name := port.Node.Name
	want := port.Node.Storage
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
