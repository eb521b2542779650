package model

import (
	"maps"
	"slices"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/internal/core/tensorfile"
	"github.com/edgewise/edgewise/internal/frontend/aten"
	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/internal/sys/opened"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/passes"
	"github.com/edgewise/edgewise/internal/tensor/reach"
)

// A Trainable is a model with both of PyTorch's modes, which share the weights. Its Model evaluates, and changes no
// buffer. A [Trainer] runs an export for training as it is, and in any other turns dropout on and lets norms learn.
type Trainable struct {
	*Model
	training *aten.Model
	// sampled is training in the order that suits a sample, whose layers have far fewer destinations than sources.
	sampled *aten.Model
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
	training, err := aten.LowerForSteps(tensors)
	if err != nil {
		return nil, err
	}
	evaluation, err := aten.LowerFor(tensors, aten.Evaluation)
	if err != nil {
		return nil, err
	}
	c, err := newCompiled(evaluation)
	if err != nil {
		return nil, err
	}
	c.shareWeights()
	return &Trainable{Model: c.newModel(0, nil), training: training, sampled: training}, nil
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

// TakesLookup reports whether an input may be a [Lookup]. That is so for
// rows of floats whose number may vary, unless an index or a size is computed from them.
func (m *Trainable) TakesLookup(input string) bool {
	if !m.valid() {
		return false
	}
	m.lock.Lock()
	defer m.lock.Unlock()
	return !slices.ContainsFunc([]*aten.Model{m.graph, m.training, m.sampled}, func(g *aten.Model) bool {
		i := slices.IndexFunc(g.Arguments, func(p aten.Port) bool { return p.Name == input })
		return i < 0 || !passes.CanLookUp(g.Arguments[i].Node, resultsAndUpdates(g))
	})
}

func resultsAndUpdates(g *aten.Model) []*tensor.Node {
	return slices.AppendSeq(aten.Nodes(g.Results), maps.Values(g.Updates))
}

// MixesRows reports whether a training step updates a buffer, or takes statistics over all nodes or edges where
// evaluation does not, as batch norm does. A neighbourhood then does not give the whole graph's step.
func (m *Trainable) MixesRows() bool {
	if !m.valid() {
		return false
	}
	totals := func(g *aten.Model) int { return len(reach.Totals(aten.Nodes(g.Results))) }
	return len(m.training.Updates) > 0 || totals(m.training) > totals(m.graph)
}

func trySparse(g *aten.Model, input string) (err error) {
	defer tensor.Catch(&err)
	defer g.Branch()()
	o := &objective{Model: g}
	passes.BeforeGradient(resultsAndUpdates(g), passes.Options{Sparse: o.sparse(input)})
	return nil
}
