package aten

import (
	"slices"
	"strings"

	"github.com/edgewise/edgewise/internal/core/tensorfile"
	"github.com/edgewise/edgewise/internal/tensor"
)

// This file follows what a model writes to its buffers: in place, or through the signature of a decomposed export.

// addBuffer returns the variable of a weight that is no parameter. Tied buffers share theirs.
func (e *entry) addBuffer(name string, v *variable) *variable {
	if e.mode == Inference {
		return v
	}
	if e.buffers == nil {
		e.buffers = map[*node]*variable{}
		e.mutated = map[string]*node{}
	}
	for i, spec := range e.program.Module.Signature.Outputs {
		if change, isMutation := spec["buffer_mutation"]; isMutation && change.Buffer == name {
			e.mutated[e.program.Module.Graph.Outputs[i].inner().Name] = v.node
		}
	}
	if e.buffers[v.node] == nil {
		v.isWeight = false
		e.buffers[v.node] = v
	}
	return e.buffers[v.node]
}

// weightNamed returns a weight's input, or nil if no weight has the name.
func (m *Model) weightNamed(name string) *node {
	i := slices.IndexFunc(m.Weights, func(w Weight) bool { return w.Name == name })
	if i < 0 {
		return nil
	}
	return m.Weights[i].Node
}

// mutate takes a buffer's next value from the signature.
func (m *Model) mutate(name string, next *variable) {
	buffer := m.weightNamed(name)
	if m.buffers[buffer] == nil {
		tensor.Fail("the model %s", changesWeights)
	}
	m.update(buffer, next.read())
}

func (m *Model) update(buffer, next *node) {
	if !m.mode.takesSteps() || next == buffer {
		return
	}
	if !tensor.SameShape(buffer.Dims, next.Dims) {
		tensor.Fail("the model gives its buffer %s another shape, so it cannot be kept from step to step", buffer.Name)
	}
	if m.Updates == nil {
		m.Updates = map[*node]*node{}
	}
	m.Updates[buffer] = next.Convert(buffer.Storage)
}

// lowerWithUpdates is [LowerFor], and adds the buffers that were written in place to the updates.
func lowerWithUpdates(f *tensorfile.File, mode Mode) (m *Model, err error) {
	m, err = LowerFor(f, mode)
	if err != nil {
		return nil, err
	}
	defer tensor.Catch(&err)
	for _, w := range m.DistinctWeights() {
		if v := m.buffers[w.Node]; v != nil {
			m.update(w.Node, v.read())
		}
	}
	return m, nil
}

// detachedIfCarried cuts the gradient of a buffer's next value if that is made from the buffer, as a moving average is.
// Decomposing loses detach and no_grad, and without those PyTorch could not have taken a second step.
func (l *Learning) detachedIfCarried(name string, v *variable) *variable {
	buffer := l.mutated[name]
	if buffer == nil || !slices.Contains(tensor.Needed([]*node{v.read()}, tensor.Dependencies), buffer) {
		return v
	}
	return v.viewed(detached)
}

// updatesStatistics reports whether a norm with running statistics takes the statistics of its input.
// The argument is the name of the op's flag.
//
// An export for evaluation looks just like an export for training whose only norms are frozen. So when it is switched
// to training, a norm stays frozen if its scale and shift are.
func (c *call) updatesStatistics(flag string) bool {
	isTraining := c.isTraining(flag)
	if c.model.mode != Training {
		return isTraining
	}
	isFrozen := func(name string) bool {
		isFixed := func(w Weight) bool { return w.Node == c.tensor(name) && !w.IsParameter }
		return !c.has(name) || slices.ContainsFunc(c.model.Weights, isFixed)
	}
	if c.has("weight") && isFrozen("weight") && isFrozen("bias") {
		return false
	}
	return c.bufferName("running_mean") != "" && c.bufferName("running_var") != ""
}

// bufferName is empty unless the argument is a buffer itself.
func (c *call) bufferName(argument string) string {
	isArgument := func(w Weight) bool { return c.model.buffers[w.Node] == c.variable(argument) }
	i := slices.IndexFunc(c.model.Weights, isArgument)
	if i < 0 {
		return ""
	}
	return c.model.Weights[i].Name
}

// countBatch returns a batch norm's momentum. In an export for evaluation, it first counts the batch in
// num_batches_tracked, as PyTorch's module would. An export for training has that step itself.
func (c *call) countBatch() (momentum *node) {
	momentum = c.numberOr("momentum", 0)
	module, isStandard := strings.CutSuffix(c.bufferName("running_mean"), "running_mean")
	counter := c.model.buffers[c.model.weightNamed(module+"num_batches_tracked")]
	if c.model.mode != Training || !isStandard || counter == nil {
		return momentum
	}
	counter.write(counter.read().Plus(c.Integer(1)))
	if c.floatOr("momentum", 0) == 0 { // The export has this for None, which averages all batches.
		return c.number(1).Over(counter.read())
	}
	return momentum
}
