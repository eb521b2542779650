package cuda

import (
	"cmp"
	"context"

	"github.com/edgewise/edgewise/internal/gpu/executor"
	"github.com/edgewise/edgewise/internal/gpu/ptx"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/lower"
	"github.com/edgewise/edgewise/internal/tensor/passes"
)

// This file compiles and runs the programs of a plan.

type programs struct {
	// The forward program's outputs are the result, and then what is saved or else any weights.
	forwardRunner *executor.Runner
	gradients     map[gradientKey]*gradientProgram
	// saved has a buffer for each array that the operation saves. hasSaved says that they fit the present operands.
	saved    []executor.Buffer
	hasSaved bool
	// seed is the seed of the latest Forward.
	seed, nextSeed uint64
}

// gradientKey says what a call of Backward wants.
type gradientKey struct {
	// operands has a bit for each operand whose gradient is wanted.
	operands       uint8
	adds, hasSaved bool
}

type gradientProgram struct {
	*executor.Runner
	seed, old *tensor.Node
	saved     []*tensor.Node
}

func (p *Plan) compile(outputs []*tensor.Node) (*executor.Runner, error) {
	compiled, err := passes.Compile(p.builder, outputs, passes.Options{Target: lower.GPU})
	if err != nil {
		return nil, err
	}
	return p.device.raw().NewRunner(compiled), nil
}

func (p *Plan) compileForward() (err error) {
	outputs := []*tensor.Node{p.operation.Result.StoredAs(p.floats())}
	switch {
	case p.settings.Weights != nil:
		outputs = append(outputs, p.operation.Report.StoredAs(p.floats()))
	case p.settings.Winners != nil || p.settings.Keep:
		outputs = append(outputs, p.operation.Saved...)
		p.saved = make([]executor.Buffer, len(p.operation.Saved))
	}
	p.gradients = map[gradientKey]*gradientProgram{}
	p.forwardRunner, err = p.compile(outputs)
	return err
}

func (p *Plan) forward(ctx context.Context, out *Array, operands []*Array) error {
	if len(operands) == 0 {
		operands = p.operands
	}
	if err := p.checkForward(out, operands); err != nil {
		return err
	}
	copy(p.operands, operands)
	p.seed, p.hasSaved = p.nextSeed, false

	r := p.forwardRunner
	r.SetTarget(0, out.address)
	if p.settings.Weights != nil {
		r.SetTarget(1, p.settings.report.address)
	}
	for i := range p.saved {
		if err := p.device.raw().Reserve(&p.saved[i], out.Size()*p.floats().Wide().Size()); err != nil {
			return err
		}
		r.SetTarget(1+i, p.saved[i].Address)
	}
	if err := p.run(ctx, r, len(p.saved) > 0); err != nil {
		return err
	}
	p.hasSaved = len(p.saved) > 0

	if winners := p.settings.report; p.settings.Winners != nil {
		winners.integers = nil
		kernel := ptx.DecodeEdges(p.floats().Wide())
		return p.device.raw().RunForEach(kernel, winners.Size(), uint64(winners.address), uint64(p.saved[0].Address))
	}
	return nil
}

func (p *Plan) run(ctx context.Context, r *executor.Runner, readsCodes bool) error {
	if readsCodes && p.codes.node != nil {
		if err := p.fillCodes(); err != nil {
			return err
		}
	}
	if err := p.drawMask(p.seed); err != nil {
		return err
	}
	p.setInputs(r)
	return r.Run(ctx)
}

func (p *Plan) backward(ctx context.Context, gradOut *Array, grads []*Array, adds bool) error {
	if err := p.checkBackward(gradOut, grads, adds); err != nil {
		return err
	}
	var wanted uint8
	for i, grad := range grads {
		if grad != nil && grad.Size() > 0 {
			wanted |= 1 << i
		}
	}
	if !adds {
		return p.runGradient(ctx, gradientKey{wanted, false, p.hasSaved}, gradOut, grads)
	}
	for i := range grads {
		if err := p.runGradient(ctx, gradientKey{wanted & (1 << i), true, p.hasSaved}, gradOut, grads); err != nil {
			return err
		}
	}
	return nil
}

// chosen returns the elements that belong to the key's operands.
func chosen[T *Array | *tensor.Node](key gradientKey, all []T) (some []T) {
	for i, element := range all {
		if key.operands&(1<<i) != 0 {
			some = append(some, element)
		}
	}
	return some
}

func (p *Plan) runGradient(ctx context.Context, key gradientKey, gradOut *Array, grads []*Array) (err error) {
	if key.operands == 0 {
		return nil
	}
	g := p.gradients[key]
	if g == nil {
		g, err = p.compileGradient(key)
		if err != nil {
			return err
		}
		p.gradients[key] = g
	}

	g.SetFloats(g.seed.Position, gradOut.address, p.dimsOf(g.seed))
	for i, input := range g.saved {
		g.SetFloats(input.Position, p.saved[i].Address, p.dimsOf(input))
	}
	for i, grad := range chosen(key, grads) {
		g.SetTarget(i, grad.address)
		if key.adds {
			g.SetFloats(g.old.Position, grad.address, p.dimsOf(g.old))
		}
	}
	return p.run(ctx, g.Runner, true)
}

func (p *Plan) compileGradient(key gradientKey) (g *gradientProgram, err error) {
	defer tensor.Catch(&err)
	defer p.builder.Branch()()
	g = &gradientProgram{seed: p.addInput("output gradient", p.floats(), p.operation.Result.Dims...)}
	saved := p.operation.Saved
	if key.hasSaved {
		for _, n := range saved {
			g.saved = append(g.saved, p.addInput("saved", n.Storage, n.Dims...))
		}
		saved = g.saved
	}

	leaves := chosen(key, p.leaves)
	outputs := p.operation.Gradient(g.seed.Widened(), saved, leaves)
	if key.adds {
		g.old = p.addInput("old gradient", p.floats(), leaves[0].Dims...)
		outputs[0] = outputs[0].Plus(g.old.Widened())
	}
	g.Runner, err = p.compile(tensor.Each(outputs, func(n *tensor.Node) *tensor.Node { return n.StoredAs(p.floats()) }))
	if err == nil && key.adds {
		g.MarkUpdated(g.old.Position)
	}
	return g, err
}

func (p *programs) free() (err error) {
	if p.forwardRunner != nil {
		err = p.forwardRunner.Free()
	}
	for _, g := range p.gradients {
		err = cmp.Or(err, g.Free())
	}
	for i := range p.saved {
		err = cmp.Or(err, p.saved[i].Free())
	}
	return err
}
