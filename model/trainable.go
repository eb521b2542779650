package model

import (
	"slices"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/internal/core/tensorfile"
	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/torch/aten"
	"github.com/edgewise/edgewise/internal/torch/opened"
)

// A Trainable is a model with both of PyTorch's modes, whichever it was exported in.
// Its Model evaluates, and a [Trainer] has dropout on and lets batch norm learn. They share the weights.
type Trainable struct {
	*Model
	training *aten.Model
}

// LoadTrainable is [LoadFrom] for a model that is to be trained. A parameter without requires_grad stays as it is.
func LoadTrainable(file *formats.File) (*Trainable, error) {
	if file.Format() == 0 {
		return nil, fault.New("model: the file is nil, or not open")
	}
	name, tensors := opened.Tensors(file)
	m, err := lowerBoth(tensors)
	if err != nil {
		return nil, fault.Errorf("%s: %w", name, err)
	}
	return m, nil
}

func lowerBoth(tensors *tensorfile.File) (*Trainable, error) {
	training, err := aten.LowerFor(tensors, aten.Training)
	if err != nil {
		return nil, err
	}
	evaluation, err := aten.LowerFor(tensors, aten.Evaluation)
	if err != nil {
		return nil, err
	}
	c, err := newCompiled(evaluation)
	return &Trainable{c.newModel(0, nil), training}, err
}

func (m *Trainable) valid() bool { return m != nil && m.Model.valid() && m.training != nil }

// TakesSparse reports whether an input may be [Sparse]. That is so if the model reads it only in
// linear layers, with at most dropout, scaling and sums over neighbours before those.
func (m *Trainable) TakesSparse(input string) bool {
	if !m.valid() {
		return false
	}
	m.lock.Lock()
	defer m.lock.Unlock()
	return !slices.ContainsFunc([]*aten.Model{m.graph, m.training}, func(g *aten.Model) bool {
		return trySparse(g, input) != nil
	})
}

func trySparse(g *aten.Model, input string) (err error) {
	defer tensor.Catch(&err)
	defer g.Branch()()
	b := &objective{Model: g}
	b.sparsen(input, aten.Nodes(g.Results))
	return nil
}
