package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/exec"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/core/topology"
	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/internal/sys/mapped"
	"github.com/edgewise/edgewise/internal/sys/memory"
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
	// Once says that the plan will not meet its graph again, so that no strategy would pay.
	Once bool

	// ChecksOnly says that the plan will never run, since a device does the work.
	ChecksOnly bool

	// Caches lets tests take the paths for large graphs on small ones.
	Caches abi.Caches
}

// Plan checks arrays against an operation and runs it.
type Plan struct {
	exec            *exec.Plan
	inputs, grads   []*slot
	output, gradOut *slot
	// extra is a second output of Forward, or nil.
	extra *slot
	// wanted marks the gradients of the current call.
	wanted []bool

	// kernel is the symbol of the forward pass's main kernel.
	kernel string
	// seed decides which weights drop out in the next forward pass.
	seed uint64
	// version is the version that the graph had when the plan was made.
	graph   *topology.Graph
	version uint64
	// busy turns use from two goroutines, which could corrupt memory, into an error.
	busy atomic.Bool
	// differentiated is set once Backward has begun, whose first call groups the edges by source.
	differentiated bool
}

var (
	errBusy    = fault.Foreign(errors.New("the plan is in use by another goroutine"))
	errRebuilt = errors.New("the plan's graph is gone, since it or its builder was reset")
)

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

func (p *Plan) addOutput(dims shape.Shape, axis abi.Target) error {
	if _, err := strided.Count(dims); err != nil {
		return fmt.Errorf("output: %w", err)
	}
	p.output = newSlot("output", p.inputs[0].Type, dims, axis)
	return nil
}

func (p *Plan) signature() program.Signature {
	operands := make([]*program.Value, len(p.inputs))
	for i, in := range p.inputs {
		operands[i] = in.Value
	}
	s := program.NewSignature(p.output.Value, operands...)
	if p.extra != nil {
		s.Report = p.extra.Value
	}
	return s
}

// attach gives each slot its buffer, and each input a slot for its gradient.
func (p *Plan) attach(op program.Operation, host exec.Host, opts Options) {
	p.exec = exec.New(p.graph, op, host)
	p.version = p.graph.Version()
	p.seed, p.exec.Seed = opts.Seed, opts.Seed
	p.wanted = make([]bool, len(p.inputs))
	p.gradOut = &slot{Value: op.Arrays().GradResult, name: "output gradient", dims: p.output.dims}
	for i, in := range p.inputs {
		p.grads = append(p.grads, &slot{Value: op.Arrays().Changes[i], name: "gradient of " + in.name, dims: in.dims})
	}
	for _, s := range slices.Concat(p.inputs, p.grads, []*slot{p.output, p.gradOut, p.extra}) {
		if s != nil {
			s.buffer = p.exec.Buffer(s.Value)
			s.hold(s.array)
		}
	}
}

func (p *Plan) prepare(opts Options) error {
	if opts.ChecksOnly {
		return nil
	}
	if err := p.exec.Prepare(); err != nil {
		return err
	}
	p.kernel = p.exec.MainKernel()
	return nil
}

// Output returns the dtype and shape of the result.
func (p *Plan) Output() (dtype.Type, shape.Shape) { return p.output.Type, slices.Clone(p.output.dims) }

// Kernel returns the symbol of the forward pass's main kernel.
func (p *Plan) Kernel() string { return p.kernel }

// String lists the programs that have been compiled so far, and how each of their sweeps runs.
func (p *Plan) String() string { return p.exec.String() }

// SetSeed changes the seed of later forward passes.
func (p *Plan) SetSeed(seed uint64) { p.seed = seed }

// Forward computes the result. With no operands, it uses those that it had last.
func (p *Plan) Forward(ctx context.Context, out *strided.Array, operands []*strided.Array) (err error) {
	if err := p.enter(); err != nil {
		return err
	}
	defer p.busy.Store(false)
	defer mapped.Arm().Catch(&err)

	if err := p.bindForward(out, operands); err != nil {
		return err
	}
	if err := p.packInputs(ctx); err != nil {
		return err
	}
	p.exec.Seed = p.seed
	return p.exec.Forward(ctx, false)
}

func (p *Plan) bindForward(out *strided.Array, operands []*strided.Array) error {
	if len(operands) != 0 && len(operands) != len(p.inputs) {
		return fmt.Errorf("got %d operands, want %s", len(operands), describe(p.inputs))
	}
	// An array that has passed once needs no second look, unless it may be a session's result, whose shape changes.
	same := out != nil && out == p.output.array
	for i, a := range operands {
		same = same && a == p.inputs[i].array && !a.ReadOnly()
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

func (p *Plan) packInputs(ctx context.Context) error {
	for _, in := range p.inputs {
		if err := in.pack(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Backward computes the gradients that are not nil, at the operands that the plan had last.
func (p *Plan) Backward(ctx context.Context, gradOut *strided.Array, grads []*strided.Array, adds bool) (err error) {
	if err := p.enter(); err != nil {
		return err
	}
	defer p.busy.Store(false)
	defer mapped.Arm().Catch(&err)

	if err := p.checkBackward(gradOut, grads, adds); err != nil {
		return err
	}
	if !p.differentiated {
		if err := memory.CheckIndices(3, p.graph.Count(abi.Edge)+p.graph.Count(abi.Src), p.graph.Wide()); err != nil {
			return err
		}
		p.differentiated = true
	}
	p.gradOut.hold(gradOut)
	for i, grad := range grads {
		p.grads[i].hold(grad)
		p.wanted[i] = grad != nil
	}
	if err := p.packInputs(ctx); err != nil {
		return err
	}
	if err := p.gradOut.pack(ctx); err != nil {
		return err
	}
	return p.exec.Backward(ctx, p.wanted, adds)
}

func (p *Plan) checkBackward(gradOut *strided.Array, grads []*strided.Array, adds bool) error {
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
			if j < i && !adds {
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
