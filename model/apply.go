package model

import (
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/topology"
	"github.com/edgewise/edgewise/internal/frontend/symbolic"
	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/internal/tensor"
)

// Apply adds the model's first output to a program, whose parameters then include those of the [Model.Store].
// The model is compiled with the rest of the program, and has derivatives in every mode: by the parameters, and by
// each float [Value]. An [Array] or a [Graph] is a constant.
func (m *Model) Apply(s *autodiff.Scope, inputs ...Input) autodiff.Value {
	if !m.valid() {
		s.Fail(errNoModel)
		return autodiff.Value{}
	}
	a := application{compiled: m.compiled, scope: (*symbolic.Scope)(s)}
	m.shareWeights()
	a.addWeights()
	for i := range inputs {
		if err := a.addArgument(inputs[:i+1]); err != nil {
			s.Fail(fault.Errorf("model: %w", err))
			return autodiff.Value{}
		}
	}

	result := m.graph.Results[0]
	m.lock.Lock()
	checks := slices.Clone(m.graph.Checks)
	m.lock.Unlock()
	inlined := symbolic.Inlined{
		Name:       "model",
		Inputs:     a.inputs,
		Result:     result.Node,
		Checks:     checks,
		NoGradient: result.CheckGradient(),
	}
	return autodiff.Value(inlined.Op().Apply(a.values...))
}

// application collects the value of each of a model's inputs, for one call of Apply.
type application struct {
	*compiled
	scope  *symbolic.Scope
	inputs []*tensor.Node
	values []symbolic.Value
}

func (a *application) add(input *tensor.Node, value symbolic.Value) {
	a.inputs = append(a.inputs, input)
	a.values = append(a.values, value)
}

func (a *application) addWeights() {
	for _, i := range a.parameters() {
		a.add(a.graph.Weights[i].Node, a.scope.Param((*strided.Array)(a.weights[i])))
	}
	for i, w := range a.graph.Weights {
		if !slices.Contains(a.inputs, w.Node) {
			a.add(w.Node, a.scope.Constant((*strided.Array)(a.weights[i])))
		}
	}
}

// addArgument adds the last of some inputs.
func (a *application) addArgument(inputs []Input) error {
	port, err := a.argument(inputs)
	switch in := inputs[len(inputs)-1]; {
	case err != nil:
		return err
	case in.value != nil:
		a.add(port.Node, symbolic.Value(*in.value))
	case in.graph == nil && in.scopeGraph == nil:
		if !(*strided.Array)(in.array).Valid() {
			return fmt.Errorf("the input %s is nil", in.name)
		}
		a.add(port.Node, a.scope.Constant((*strided.Array)(in.array)))
	case !port.IsEdgeList():
		return fmt.Errorf("%s is no edge list, so it cannot be a graph", in.name)
	case in.graph != nil:
		a.add(port.Node, a.scope.EdgeList(a.scope.ConstantGraph((*topology.Graph)(in.graph).OrEmpty())))
	default:
		a.add(port.Node, a.scope.EdgeList(symbolic.Graph(*in.scopeGraph)))
	}
	return nil
}
