package engine

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/edgewise/edgewise/internal/abi"
	"github.com/edgewise/edgewise/internal/sched"
	"github.com/edgewise/edgewise/internal/strided"
	"github.com/edgewise/edgewise/internal/topology"
	"github.com/edgewise/edgewise/shape"
)

// Score says how attention scores an edge.
type Score struct {
	// Dot selects Src·Dst/√depth + Bias. Otherwise it is leaky(Src + Dst + Bias).
	Dot      bool
	Src, Dst *strided.Array
	// Bias counts if Biased is set.
	Bias   *strided.Array
	Biased bool
	Slope  float64
}

// The places of attention's operands in slots.inputs and slots.grads.
const (
	srcSlot = iota
	dstSlot
	valueSlot
	biasSlot
)

// attention scores, normalises and aggregates a few rows at a time.
type attention struct {
	*env
	*slots
	dot bool
	// width is the length of a head's values, and depth that of its keys.
	heads, width, depth int
	// scale is the slope, or one over the root of depth.
	scale   *buffer
	dropout dropout

	aggregate, report *rowSoftmax
	gradients         *attentionGradients
}

// NewAttention plans fused attention.
func NewAttention(g *topology.Graph, score Score, value *strided.Array, opts Options) (*Plan, error) {
	inputs, err := attentionInputs(g, score, value)
	if err != nil {
		return nil, err
	}
	e, err := newEnv(g, value.Type(), opts)
	if err != nil {
		return nil, err
	}
	a := &attention{env: e, dot: score.Dot}
	if a.dropout, err = newDropout(opts.Dropout); err != nil {
		return nil, err
	}
	if a.slots, err = newSlots(inputs, slices.Concat(shape.Shape{g.Count(abi.Dst)}, value.Dims()[1:]), false); err != nil {
		return nil, err
	}
	a.seed, a.dropout.seed = opts.Seed, opts.Seed
	if err := a.measure(); err != nil {
		return nil, err
	}
	if a.scale = newConstant(e.wide, score.Slope); a.dot {
		a.scale = newConstant(e.wide, 1/math.Sqrt(float64(max(a.depth, 1))))
	}
	if opts.Weights != nil {
		if err := a.planReport(opts.Weights); err != nil {
			return nil, err
		}
	}
	if opts.DerivativesOnly {
		return e.newPlan(a.slots, a, opts), nil
	}
	if err := a.planAggregate(); err != nil {
		return nil, err
	}
	return e.newPlan(a.slots, a, opts), nil
}

func attentionInputs(g *topology.Graph, score Score, value *strided.Array) ([]*slot, error) {
	names := []string{"source score", "destination score", "value", "bias"}
	if score.Dot {
		names[srcSlot], names[dstSlot] = "key", "query"
	}
	operands := []Operand{{Array: score.Src, Target: abi.Src}, {Array: score.Dst, Target: abi.Dst}, {Array: value, Target: abi.Src}}
	if score.Biased {
		operands = append(operands, Operand{Array: score.Bias, Target: abi.Edge})
	}
	var inputs []*slot
	for i, o := range operands {
		if err := checkOperand(names[i], o.Array, names[0], score.Src); err != nil {
			return nil, err
		}
		if err := checkRows(g, names[i], o.Array, o.Target); err != nil {
			return nil, err
		}
		inputs = append(inputs, newInput(names[i], o.Array, o.Target == abi.Edge))
	}
	return inputs, nil
}

// measure finds the numbers of heads and columns, and checks the operands against them.
func (a *attention) measure() (err error) {
	src, dst := a.inputs[srcSlot], a.inputs[dstSlot]
	if a.heads, a.width, err = splitHeads(a.inputs[valueSlot]); err != nil {
		return err
	}
	perHead := a.inputs[biasSlot:]
	if a.dot {
		var heads int
		if heads, a.depth, err = splitHeads(src); err != nil {
			return err
		}
		if heads != a.heads {
			return fmt.Errorf("key has %d heads, want %d like value", heads, a.heads)
		}
		if !slices.Equal(src.dims[1:], dst.dims[1:]) {
			return fmt.Errorf("query has rows of shape %v, want %v like key", dst.dims[1:], src.dims[1:])
		}
	} else {
		perHead = slices.Concat(a.inputs[:valueSlot], perHead)
	}
	for _, s := range perHead {
		if err := a.checkOnePerHead(s.name, s.dims, s.dims[0]); err != nil {
			return err
		}
	}
	return nil
}

func splitHeads(s *slot) (heads, width int, err error) {
	switch len(s.dims) {
	case 2:
		return 1, s.dims[1], nil
	case 3:
		return s.dims[1], s.dims[2], nil
	}
	return 0, 0, fmt.Errorf("%s has shape %v, want (nodes, heads, width) or (nodes, width)", s.name, s.dims)
}

func (a *attention) checkOnePerHead(name string, dims shape.Shape, rows int) error {
	want := shape.Shape{rows, a.heads, 1}
	if len(dims) == 0 || len(dims) > len(want) || !slices.Equal(dims, want[:len(dims)]) || len(dims) == 1 && a.heads != 1 {
		return fmt.Errorf("%s has shape %v, want %v or %v: one number for each head of value", name, dims, want[:2], want)
	}
	return nil
}

func (a *attention) biased() bool { return len(a.inputs) > biasSlot }

func (a *attention) scoreBytes() int { return a.inputs[srcSlot].width * a.wide.Size() }

// scoreRoles returns the inputs of a kernel that computes scores.
func (a *attention) scoreRoles(p *pass) roles {
	var perHead []int
	if a.dot {
		perHead = multiples(a.heads, a.depth)
	}
	given := roles{
		abi.LHS:   p.read(&a.inputs[srcSlot].buffer, abi.Src).from(perHead),
		abi.RHS:   p.read(&a.inputs[dstSlot].buffer, abi.Dst).from(perHead),
		abi.Scale: inOrder(a.scale),
	}
	if a.biased() {
		given[abi.Bias] = p.read(&a.inputs[biasSlot].buffer, abi.Edge).from(multiples(a.heads, 1))
	}
	return given
}

func (a *attention) score(p *pass) (*step, *buffer) {
	helper, biased, r := abi.AdditiveScore, abi.AdditiveScoreBiased, oneRun(a.heads)
	if a.dot {
		helper, biased, r = abi.DotScore, abi.DotScoreBiased, runs{a.depth, multiples(a.heads, 1)}
	}
	if a.biased() {
		helper = biased
	}
	return p.newStep(a.helper(helper, a.data), r, a.scoreRoles(p)), nil
}

// weightedSum makes the pass sum rows of heads, each head times its own weight.
func (a *attention) weightedSum(p *pass, rows, weights input) *pass {
	length := rows.width / max(a.heads, 1)
	perHead := multiples(a.heads, length)
	return p.compute(a.helper(abi.WeightedSum, a.data), runs{length, perHead}, rows.width,
		roles{abi.LHS: rows.from(perHead), abi.Weight: weights.from(multiples(a.heads, 1))})
}

func (a *attention) planAggregate() error {
	value := a.inputs[valueSlot]
	s, err := a.newRowSoftmax(a.heads, a.scoreBytes()+value.width*a.wide.Size(), a.score)
	if err != nil {
		return err
	}
	// The weights take the place of the scores, which are no longer needed.
	normalize := s.newStep(s.normalize())
	s.prepare = func(w *worker, t *sched.Task) {
		s.prepareTask(w, t)
		normalize.into(w, t, s.scores)
		a.dropout.apply(s.pass, s.scores, w, t)
	}
	a.weightedSum(s.pass, s.read(&value.buffer, abi.Src), inOrder(s.scores))
	a.aggregate = s
	return nil
}

func (a *attention) planReport(weights *strided.Array) (err error) {
	const name = "weights"
	if err := checkOperand(name, weights, "value", a.inputs[valueSlot].array); err != nil {
		return err
	}
	if err := a.checkOnePerHead(name, weights.Dims(), a.graph.Count(abi.Edge)); err != nil {
		return err
	}
	a.extra = newInput(name, weights, true)
	if err := a.extra.checkWritable(weights); err != nil {
		return err
	}
	if a.report, err = a.newRowSoftmax(a.heads, a.scoreBytes(), a.score); err != nil {
		return err
	}
	a.report.yieldWeights()
	a.report.inUserOrder()
	return nil
}

func (a *attention) kernel() string { return a.aggregate.main.code.Name() }

func (a *attention) forward(ctx context.Context) error {
	a.dropout.seed = a.seed
	if err := a.aggregate.run(ctx, &a.output.buffer, false); err != nil || a.report == nil {
		return err
	}
	return a.report.run(ctx, &a.extra.buffer, false)
}
