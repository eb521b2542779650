package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/edgewise/edgewise/internal/abi"
	"github.com/edgewise/edgewise/internal/dtype"
	"github.com/edgewise/edgewise/internal/index"
	"github.com/edgewise/edgewise/internal/strided"
	"github.com/edgewise/edgewise/internal/topology"
	"github.com/edgewise/edgewise/shape"
)

// Options holds the settings of all operations. Each reads those that concern it.
type Options struct {
	// Threads is 0 for GOMAXPROCS.
	Threads int
	Fill    *float64
	// OutputMapping, from index.Copy, leads to an output with OutputRows rows.
	OutputMapping index.List
	OutputRows    int
	// Keep makes Forward save what Backward would otherwise compute again.
	Keep bool
	// Winners and Weights are further outputs of Forward.
	Winners, Weights *strided.Array
	Dropout          float64
	Seed             uint64
	// Once says that the plan serves a one-shot call.
	Once bool

	// Trusted drops the checks of each call, for a caller that has inferred the
	// shapes and planned the memory. Its arrays may move between calls.
	Trusted bool
	// DerivativesOnly says that Forward will not be called. Primal then has the
	// winners or products, in a plan made with Keep.
	DerivativesOnly bool
	Primal          *Plan

	// caches lets tests take the paths for large graphs on small ones.
	caches abi.Caches
}

// operation computes on the arrays that a plan's slots hold.
type operation interface {
	forward(ctx context.Context) error
	// backward writes each gradient whose slot holds an array.
	backward(ctx context.Context, accumulate bool) error
	kernel() string
}

// slots are an operation's arrays.
type slots struct {
	inputs, grads   []*slot
	output, gradOut *slot
	// extra is a second output of forward, or nil.
	extra *slot
	// seed is dropout's for the next forward pass.
	seed uint64
}

// Plan checks arrays against an operation and runs it.
type Plan struct {
	*slots
	op      operation
	trusted bool
	// version is the graph's when the plan was made.
	graph   *topology.Graph
	version uint64
	// busy turns use from two goroutines, which could corrupt memory, into an error.
	busy atomic.Bool
}

var (
	errBusy    = errors.New("the plan is in use by another goroutine")
	errRebuilt = errors.New("the plan's graph is gone, since its builder was reset")
)

func (e *env) newPlan(s *slots, op operation, opts Options) *Plan {
	return &Plan{slots: s, op: op, trusted: opts.Trusted, graph: e.graph, version: e.graph.Version()}
}

// enter marks the plan as busy, unless it fails.
func (p *Plan) enter() error {
	switch {
	case p.graph.Version() != p.version:
		return errRebuilt
	case !p.busy.CompareAndSwap(false, true):
		return errBusy
	}
	return nil
}

// newSlots gives the inputs an output, and each of them a gradient.
func newSlots(inputs []*slot, dims shape.Shape, perEdge bool) (*slots, error) {
	if _, err := strided.Count(dims); err != nil {
		return nil, fmt.Errorf("output: %w", err)
	}
	t := inputs[0].dtype
	s := &slots{inputs: inputs, output: newSlot("output", t, dims, perEdge), gradOut: newSlot("output gradient", t, dims, perEdge)}
	for _, in := range inputs {
		s.grads = append(s.grads, newSlot("gradient of "+in.name, t, in.dims, in.perEdge))
	}
	return s, nil
}

// Output returns the dtype and shape of the result.
func (p *Plan) Output() (dtype.Type, shape.Shape) { return p.output.dtype, slices.Clone(p.output.dims) }

// Kernel returns the symbol of the forward pass's main kernel.
func (p *Plan) Kernel() string { return p.op.kernel() }

// SetSeed changes the seed of later forward passes.
func (p *Plan) SetSeed(seed uint64) { p.seed = seed }

// Hold gives a trusted plan its operands.
func (p *Plan) Hold(operands []*strided.Array) {
	for i, in := range p.inputs {
		in.hold(operands[i])
	}
}

// Forward computes the result. With no operands, it uses those that it had last.
func (p *Plan) Forward(ctx context.Context, out *strided.Array, operands []*strided.Array) error {
	if err := p.enter(); err != nil {
		return err
	}
	defer p.busy.Store(false)

	if err := p.bindForward(out, operands); err != nil {
		return err
	}
	if err := p.straightenInputs(ctx); err != nil {
		return err
	}
	return p.op.forward(ctx)
}

func (p *Plan) bindForward(out *strided.Array, operands []*strided.Array) error {
	if p.trusted {
		p.output.hold(out)
		return nil
	}
	if len(operands) != 0 && len(operands) != len(p.inputs) {
		return fmt.Errorf("got %d operands, want %s", len(operands), describe(p.inputs))
	}
	// Arrays are immutable, so those that passed once need no second look.
	same := out != nil && out == p.output.array
	for i, a := range operands {
		same = same && a == p.inputs[i].array
	}
	if same {
		return nil
	}

	if err := p.output.checkWritable(out); err != nil {
		return err
	}
	for i, in := range p.inputs {
		a := in.array
		if len(operands) > 0 {
			a = operands[i]
		}
		if err := in.check(a); err != nil {
			return err
		}
		if err := p.checkOutputsApart(out, in, a); err != nil {
			return err
		}
	}
	if p.extra != nil {
		if err := p.output.checkApart(out, p.extra, p.extra.array); err != nil {
			return err
		}
	}
	p.output.hold(out)
	for i, a := range operands {
		p.inputs[i].hold(a)
	}
	return nil
}

func (p *Plan) checkOutputsApart(out *strided.Array, in *slot, a *strided.Array) error {
	if err := p.output.checkApart(out, in, a); err != nil || p.extra == nil {
		return err
	}
	return p.extra.checkApart(p.extra.array, in, a)
}

func (p *Plan) straightenInputs(ctx context.Context) error {
	for _, in := range p.inputs {
		if err := in.straighten(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Backward computes the gradients that are not nil, at the operands that the plan had last.
func (p *Plan) Backward(ctx context.Context, gradOut *strided.Array, grads []*strided.Array, accumulate bool) error {
	if err := p.enter(); err != nil {
		return err
	}
	defer p.busy.Store(false)

	if err := p.checkBackward(gradOut, grads, accumulate); err != nil {
		return err
	}
	p.gradOut.hold(gradOut)
	for i, grad := range grads {
		p.grads[i].hold(grad)
	}
	if err := p.straightenInputs(ctx); err != nil {
		return err
	}
	if err := p.gradOut.straighten(ctx); err != nil {
		return err
	}
	return p.op.backward(ctx, accumulate)
}

func (p *Plan) checkBackward(gradOut *strided.Array, grads []*strided.Array, accumulate bool) error {
	if p.trusted {
		return nil
	}
	if len(grads) != len(p.inputs) {
		return fmt.Errorf("got %d gradients, want %s, with nil for any not needed", len(grads), describe(p.inputs))
	}
	if err := p.gradOut.check(gradOut); err != nil {
		return err
	}
	for i, grad := range grads {
		if grad == nil {
			continue
		}
		s := p.grads[i]
		if err := s.checkWritable(grad); err != nil {
			return err
		}
		if err := s.checkApart(grad, p.gradOut, gradOut); err != nil {
			return err
		}
		for j, in := range p.inputs {
			if err := s.checkApart(grad, in, in.array); err != nil {
				return err
			}
			// Gradients are added one after another, so they may share memory.
			if j < i && !accumulate {
				if err := s.checkApart(grad, p.grads[j], grads[j]); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func describe(inputs []*slot) string {
	names := make([]string, len(inputs))
	for i, in := range inputs {
		names[i] = in.name
	}
	return fmt.Sprintf("%d (%s)", len(names), strings.Join(names, ", "))
}
