package model

import (
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/schedule"
	"github.com/edgewise/edgewise/nn"
)

// Schedule returns that of the forward program.
func (m *Model) Schedule() *schedule.Schedule { return m.forward.Schedule }

// NewDotPredictor scores a pair by the dot product of its nodes' rows of the model's output.
// That makes each fixture with an output on nodes an encoder.
func (m *Model) NewDotPredictor(c nn.PredictorConfig, inputs ...Input) (*nn.Predictor, error) {
	h := m.graph.Results[0].Node
	defer h.Branch()()
	pairs := h.Input("pairs", tensor.TypesOf(dtype.I64), tensor.Fixed(2), h.Symbol("the pairs"))
	at := func(side tensor.Size) *tensor.Node { return h.Take(tensor.Index{Entries: pairs.Select(0, side)}) }
	p, err := m.serveAll([]*tensor.Node{at(nil).Times(at(tensor.One)).Sum(1)}, c, inputs)
	return (*nn.Predictor)(p), err
}
