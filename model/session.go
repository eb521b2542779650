package model

import (
	"context"
	"slices"

	"github.com/edgewise/edgewise/internal/exported"
	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/ndarray"
)

// A Session runs a model for one goroutine, in memory that it keeps. A run allocates nothing once the session has
// met a request that is at least as large. With graph.Reset, neither does building the request's graph.
//
// Its results are read-only, and they and their shapes last until it runs again. They can be inputs of that run.
type Session struct {
	model   *Model
	forward *pass
	// backward is for the outputs that isSeeded marks.
	backward pass
	gradient *exported.Gradient
	isSeeded []bool
	seeds    []extra
	grads    map[string]*ndarray.Array
}

// NewSession returns a session with the model's threads.
func (m *Model) NewSession() *Session {
	if !m.valid() {
		return nil
	}
	return &Session{model: m, forward: m.newForwardPass(), grads: map[string]*ndarray.Array{}}
}

// Run returns an array for each of [Model.Outputs].
func (s *Session) Run(ctx context.Context, inputs ...Input) ([]*ndarray.Array, error) {
	if s == nil || !s.model.valid() {
		return nil, errNoModel
	}
	if err := s.forward.run(ctx, s.model.threads, inputs, nil); err != nil {
		return nil, err
	}
	return s.forward.outputs, nil
}

// Gradient returns each parameter's gradient by its name, given each output's gradient, which may be nil.
// It needs no run before it, since it computes again what it needs of one.
func (s *Session) Gradient(
	ctx context.Context, gradOutputs []*ndarray.Array, inputs ...Input,
) (map[string]*ndarray.Array, error) {
	if s == nil || !s.model.valid() {
		return nil, errNoModel
	}
	m := s.model
	if len(gradOutputs) != len(m.graph.Results) {
		return nil, fault.Errorf("model: there are %d gradients for %d outputs", len(gradOutputs), len(m.graph.Results))
	}
	if !slices.EqualFunc(s.isSeeded, gradOutputs, func(is bool, a *ndarray.Array) bool { return is == (a != nil) }) {
		if err := s.prepareGradient(gradOutputs); err != nil {
			return nil, err
		}
	}
	s.seeds = s.seeds[:0]
	for i, a := range gradOutputs {
		if a != nil {
			s.seeds = append(s.seeds, extra{s.gradient.Seeds[i], a})
		}
	}
	defer clear(s.seeds)
	if err := s.backward.run(ctx, m.threads, inputs, s.seeds); err != nil {
		return nil, err
	}
	for _, w := range m.graph.Weights {
		if w.IsParameter {
			s.grads[w.Name] = s.backward.outputs[slices.Index(s.gradient.Leaves, w.Node)]
		}
	}
	return s.grads, nil
}

func (s *Session) prepareGradient(gradOutputs []*ndarray.Array) error {
	m := s.model
	isSeeded := make([]bool, len(gradOutputs))
	for i, a := range gradOutputs {
		isSeeded[i] = a != nil
	}
	g, err := m.differentiate(isSeeded, exported.Parameters(m.graph))
	if err == nil {
		s.gradient = g
		s.isSeeded = isSeeded
		s.backward = pass{compiled: m.compiled, program: g.Program}
	}
	return err
}
