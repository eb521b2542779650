package aten

import (
	"math"
	"slices"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/tensorfile"
	"github.com/edgewise/edgewise/internal/tensor"
)

// A Mode says what dropout and batch norm do.
type Mode uint8

const (
	// Inference refuses a model that was exported in training mode, or that writes a buffer.
	Inference Mode = iota
	// Evaluation turns dropout off and lets norms take their running statistics, whichever way they were exported.
	// What the model writes to a buffer lasts only to the end of the run.
	Evaluation
	// Training turns dropout on and lets norms learn, likewise.
	Training
	// asExported leaves each op in its own mode.
	asExported
)

func (m Mode) takesSteps() bool { return m == Training || m == asExported }

// Learning is what a model has in training alone.
type Learning struct {
	mode Mode
	// hasTrainingOp is set once an op has turned out to be exported in training mode.
	hasTrainingOp bool
	// Seed is an input that decides all masks, or nil without dropout.
	Seed  *tensor.Node
	masks int
	// Updates holds the next value of each buffer that a step changes.
	Updates map[*tensor.Node]*tensor.Node
	// buffers holds the variable of each buffer's input.
	buffers map[*node]*variable
	// mutated holds the input of the buffer that a value of a decomposed export is to replace, by the value's name.
	mutated map[string]*node
}

// LowerForSteps reads a model as a training step runs it. An export in which an op is in training mode, or a buffer
// is written, stays as it is. Any other was exported for evaluation, and is switched to [Training].
func LowerForSteps(f *tensorfile.File) (*Model, error) {
	m, err := lowerWithUpdates(f, asExported)
	if err != nil || m.hasTrainingOp || len(m.Updates) > 0 {
		return m, err
	}
	return lowerWithUpdates(f, Training)
}

// isTraining reports whether the op runs in training mode, given the name of the op's own flag.
func (c *call) isTraining(flag string) bool {
	c.noteMode(c.flag(flag))
	switch mode := c.model.mode; {
	case mode == Inference && c.flag(flag):
		tensor.Fail("it was exported in training mode; export model.eval(), and pass training=self.training to dropout")
	case mode == asExported:
		return c.flag(flag)
	}
	return c.model.mode == Training
}

func (c *call) noteMode(isTraining bool) { c.model.hasTrainingOp = c.model.hasTrainingOp || isTraining }

// freeze makes buffers of the parameters without requires_grad, unless that is all of them.
func (e *entry) freeze() {
	if !slices.ContainsFunc(e.Weights, func(w Weight) bool { return w.IsParameter && !w.isFrozen }) {
		return
	}
	for i, w := range e.Weights {
		e.Weights[i].IsParameter = w.IsParameter && !w.isFrozen
	}
}

// dropoutRate is 0 outside training.
func (c *call) dropoutRate(name string) float64 {
	c.noteMode(c.flag("train")) // Even a rate of 0 shows the mode, as in each of PyG's attention layers.
	rate := c.floatOr(name, 0)
	if rate == 0 || !c.isTraining("train") {
		return 0
	}
	return rate
}

// mask returns dropout's factors. Each call of mask draws them from a seed of its own.
func (c *call) mask(rate float64, dims ...tensor.Size) *node {
	if isRate := rate >= 0 && rate <= 1; !isRate {
		tensor.Fail("its rate is %v, want from 0 to 1", rate)
	}
	m := c.model
	if m.Seed == nil {
		m.Seed = c.Input("the seed", tensor.TypesOf(dtype.I64))
	}
	m.masks++
	seed := m.Seed.Plus(c.Integer(m.masks))
	if len(dims) == 0 {
		return tensor.Mask(seed, c.resultType(), rate, tensor.One).Reshape()
	}
	return tensor.Mask(seed, c.resultType(), rate, dims...)
}

func (c *call) dropout(a *node, rate float64) *node {
	if rate == 0 || !c.model.mode.takesSteps() {
		return a
	}
	return a.Times(c.mask(rate, a.Dims...))
}

func dropouts() family {
	// masked draws for each element, or for each channel.
	masked := func(byChannel bool, apply func(a, mask *node, rate float64) *node) lowering {
		return func(c *call) *node {
			rate := c.dropoutRate("p")
			a := c.self()
			if rate == 0 {
				return c.alias(alias{same, func(_, part *node) *node { return part }})
			}
			dims := slices.Clone(a.Dims)
			for axis := 2; byChannel && axis < len(dims); axis++ {
				dims[axis] = tensor.One
			}
			return apply(a, c.mask(rate, dims...), rate)
		}
	}
	plain := func(a, mask *node, _ float64) *node { return a.Times(mask) }
	return family{
		"dropout: input p train":               masked(false, plain),
		"feature_dropout: input p train":       masked(true, plain),
		"alpha_dropout: input p train":         masked(false, alphaDropout),
		"feature_alpha_dropout: input p train": masked(true, alphaDropout),
		"native_dropout: input p train": func(c *call) *node {
			a := c.self()
			rate := c.dropoutRate("p")
			if rate == 0 {
				return c.addResults(a, a.Filled(1, a.Dims...))
			}
			mask := c.mask(rate, a.Dims...)
			return c.addResults(a.Times(mask), less(c.number(0), mask))
		},
	}
}

// alphaDropout sets what it drops to SELU's least value, and restores the mean and the variance.
func alphaDropout(a, mask *node, rate float64) *node {
	const least = -1.7580993408473766
	if rate == 1 {
		return a.Times(mask)
	}
	scale := 1 / math.Sqrt((least*least*rate+1)*(1-rate))
	kept := expr.Select(expr.Less(zero, y), x, expr.Const(least))
	return tensor.Map(times(expr.Sub(kept, expr.Const(least*rate)), scale), a, mask)
}
