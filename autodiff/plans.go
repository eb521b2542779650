package autodiff

import (
	"math/bits"
	"unsafe"

	"github.com/edgewise/edgewise/generated"
	"github.com/edgewise/edgewise/internal/compute/engine"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/trace"
)

// This file has the steps that run on a graph. A derivative's last input is a change.

func (s *site) forward(plan *engine.Plan) step {
	return func() error {
		plan.Hold(s.in)
		return plan.Forward(s.ctx, s.out, nil)
	}
}

func (s *site) backward(plan *engine.Plan, grads ...*strided.Array) step {
	return func() error {
		plan.Hold(s.in)
		return plan.Backward(s.ctx, s.in[len(grads)], grads, false)
	}
}

func (s *site) tangent(plan *engine.Plan, operand int) step {
	return func() error {
		plan.Hold(s.in)
		return plan.Tangent(s.ctx, s.out, operand, s.in[len(s.in)-1])
	}
}

func (s *site) kernel() (step, error) {
	switch op := s.node.Op.(type) {
	case trace.KernelGradient:
		plan, err := s.reducePlan(op.Of, true)
		grads := make([]*strided.Array, len(op.Of.Targets))
		grads[op.Side] = s.out
		return s.backward(plan, grads...), err
	case trace.KernelTangent:
		plan, err := s.reducePlan(op.Of, true)
		return s.tangent(plan, op.Side), err
	default:
		plan, err := s.reducePlan(op.(trace.Kernel), false)
		return s.forward(plan), err
	}
}

// planKey is equal for steps that can share a plan.
type planKey struct {
	name       string
	graph      trace.Graph
	dtype      dtype.Type
	dims       [2]string
	fill       *float64
	outputRows int
	// mappings holds those of the operands and the output.
	mappings [3]unsafe.Pointer
	// owner is set for a plan with a state.
	owner *trace.Node
}

func encodeDims(dims []int) string {
	return string(unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(dims))), len(dims)*bits.UintSize/8))
}

var messageOps = map[string]*abi.Op{
	trace.CopyOp: &generated.CopyLHS, trace.AddOp: &generated.Add, trace.SubOp: &generated.Sub,
	trace.MulOp: &generated.Mul, trace.DivOp: &generated.Div, trace.DotOp: &generated.Dot,
}

// reducePlan returns the engine's plan for a step. Steps without a state of their own share one where they can.
func (s *site) reducePlan(k trace.Kernel, isDerivative bool) (_ *engine.Plan, err error) {
	n := s.node
	opts := engine.Options{
		Threads: s.threads, Trusted: true, Fill: k.Fill, OutputMapping: k.OutputMapping, OutputRows: k.OutputRows,
		Keep: s.program.schedule.Saves[n.ID], DerivativesOnly: isDerivative, Primal: s.plans[n.After],
	}
	key := planKey{name: n.Op.String(), graph: *n.Graph, dtype: s.in[0].Type(), fill: k.Fill, outputRows: k.OutputRows}
	key.mappings[2] = k.OutputMapping.Pointer(0)
	operands := make([]engine.Operand, len(k.Targets))
	for i, target := range k.Targets {
		operands[i] = engine.Operand{Array: s.in[i], Target: target, Mapping: k.Mappings[i]}
		key.dims[i], key.mappings[i] = encodeDims(s.in[i].Dims()), k.Mappings[i].Pointer(0)
	}
	if opts.Keep || opts.Primal != nil {
		key.owner = n
	}
	if s.shared[key] == nil {
		s.shared[key], err = engine.NewReduce(s.topology(), messageOps[k.Op], k.Reducer, operands, opts)
	}
	s.plans[n] = s.shared[key]
	return s.shared[key], err
}

func (s *site) softmax() (step, error) {
	plan, err := engine.NewSoftmax(s.topology(), s.in[0], engine.Options{Threads: s.threads, Trusted: true})
	if len(s.in) == 1 {
		return s.forward(plan), err
	}
	return s.backward(plan, s.out), err
}

func (s *site) attention() (step, error) {
	switch op := s.node.Op.(type) {
	case trace.AttentionGradient:
		plan, seed, err := s.attentionPlan(op.Of, len(s.in)-1)
		return seed.then(s.backward(plan, s.results()...)), err
	case trace.AttentionTangent:
		plan, seed, err := s.attentionPlan(op.Of, len(s.in)-1)
		return seed.then(s.tangent(plan, op.Operand)), err
	default:
		plan, seed, err := s.attentionPlan(op.(trace.Attention), len(s.in))
		return seed.then(s.forward(plan)), err
	}
}

// attentionPlan also returns the step that gives the plan a run's seed.
func (s *site) attentionPlan(a trace.Attention, operands int) (*engine.Plan, step, error) {
	score := engine.Score{Dot: a.Dot, Src: s.in[0], Dst: s.in[1], Slope: a.Slope}
	score.Bias, score.Biased = s.in[operands-1], operands > 3
	opts := engine.Options{Threads: s.threads, Trusted: true, Dropout: a.Rate, DerivativesOnly: operands < len(s.in)}
	plan, err := engine.NewAttention(s.topology(), score, s.in[2], opts)
	return plan, func() error {
		plan.SetSeed(s.vary(a.Seed))
		return nil
	}, err
}
