package aten

import (
	"math"
	"path"
	"slices"
	"strings"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
)

// A Mode says what dropout and batch norm do.
type Mode uint8

// Inference refuses a model that was exported in training mode. The others hold whichever way it was exported.
const (
	Inference Mode = iota
	Evaluation
	Training
)

// Learning is what a model has in training alone.
type Learning struct {
	mode Mode
	// Seed is an input that decides all masks, or nil without dropout.
	Seed  *tensor.Node
	masks int
	// Updates holds the next value of each running statistic.
	Updates map[*tensor.Node]*tensor.Node
}

// isTraining takes the name of the op's own flag.
func (c *call) isTraining(flag string) bool {
	if c.model.mode == Inference && c.flag(flag) {
		tensor.Fail("it was exported in training mode; export model.eval(), and pass training=self.training to dropout")
	}
	return c.model.mode == Training
}

// freeze makes buffers of the parameters without requires_grad, unless that is all of them.
func (e *entry) freeze() {
	if !slices.ContainsFunc(e.Weights, func(w Weight) bool { return w.IsParameter && !w.isFrozen }) {
		return
	}
	for i, w := range e.Weights {
		e.Weights[i].IsParameter = w.IsParameter && !w.isFrozen
	}
}

const batchCount = "num_batches_tracked"

// keepsTrack reports whether [call.track] looks after a buffer, so that what the graph writes to it can be dropped.
func (m *Model) keepsTrack(buffer string) bool {
	own := strings.TrimPrefix(path.Ext("."+buffer), ".")
	return m.mode != Inference && slices.Contains([]string{"running_mean", "running_var", batchCount}, own)
}

// track moves a batch norm's running statistics towards those along the axes.
func (c *call) track(axes []int) {
	m, a, runningMean := c.model, c.self(), c.tensor("running_mean")
	i := slices.IndexFunc(m.Weights, func(w Weight) bool { return w.Node == runningMean })
	if i < 0 || c.tensor("running_var").Op != tensor.OpInput {
		tensor.Fail("its running statistics are no buffers of the model")
	}
	momentum, counter := c.numberOr("momentum", 0), strings.TrimSuffix(m.Weights[i].Name, "running_mean")+batchCount
	if k := slices.IndexFunc(m.Weights, func(w Weight) bool { return w.Name == counter }); k >= 0 {
		batches := m.update(m.Weights[k].Node, func(old *node) *node { return old.Plus(c.Integer(1)) })
		if c.floatOr("momentum", 0) == 0 { // An export in evaluation has this for None, which averages all batches.
			momentum = c.number(1).Over(batches)
		}
	}

	rows := c.floating(count(a, axes))
	centre, _, variance := moments(a, axes)
	unbiased := variance.Times(rows.Over(rows.Minus(c.Integer(1)).Apply(flow.Max, c.Integer(1))))
	move := func(buffer, towards *node) {
		m.update(buffer, func(old *node) *node { return old.Plus(towards.Flat().Minus(old).Times(momentum)) })
	}
	move(runningMean, centre)
	move(c.tensor("running_var"), unbiased)
}

// update allows for a module that is called several times.
func (l *Learning) update(buffer *node, change func(old *node) *node) *node {
	if l.Updates == nil {
		l.Updates = map[*node]*node{}
	}
	if l.Updates[buffer] == nil {
		l.Updates[buffer] = buffer
	}
	l.Updates[buffer] = change(l.Updates[buffer])
	return l.Updates[buffer]
}

// dropoutRate is 0 outside training.
func (c *call) dropoutRate(name string) float64 {
	rate := c.floatOr(name, 0)
	if rate == 0 || !c.isTraining("train") {
		return 0
	}
	return rate
}

// mask has its own draws in each call.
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
	if rate == 0 || c.model.mode != Training {
		return a
	}
	return a.Times(c.mask(rate, a.Dims...))
}

func dropouts() family {
	// masked draws for each element, or for each channel.
	masked := func(byChannel bool, apply func(a, mask *node, rate float64) *node) lowering {
		return func(c *call) *node {
			rate, a := c.dropoutRate("p"), c.self()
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
			a, rate := c.self(), c.dropoutRate("p")
			if rate == 0 {
				return c.give(a, a.Filled(1, a.Dims...))
			}
			mask := c.mask(rate, a.Dims...)
			return c.give(a.Times(mask), less(c.number(0), mask))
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
