package cuda

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/compute/engine"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/exported"
	"github.com/edgewise/edgewise/internal/gpu/executor"
	"github.com/edgewise/edgewise/internal/tensor/lower"
	"github.com/edgewise/edgewise/ndarray"
)

// A Session runs a model in memory that it keeps. With the same sizes and the same graph as before, a run only
// launches kernels. Its results are read-only, and last until it runs again. They can be inputs of that run.
type Session struct {
	model             *Model
	forward, backward pass
	// gradient is for the outputs that isSeeded marks.
	gradient *exported.Gradient
	isSeeded []bool
	isClosed bool
}

// NewSession returns a Session that has no memory yet.
func (m *Model) NewSession() *Session {
	if m == nil {
		return nil
	}
	return &Session{model: m, forward: pass{Model: m, program: m.forward}}
}

func (s *Session) do(call string, work func() error) error {
	if s == nil {
		s = new(Session)
	}
	return s.model.do(call, func() error {
		if s.isClosed {
			return errors.New("the session was closed")
		}
		return work()
	})
}

// Run returns an array for each of the model's outputs.
func (s *Session) Run(ctx context.Context, inputs ...Input) (outputs []*Array, err error) {
	err = s.do("Run", func() error {
		outputs, err = s.run(ctx, inputs)
		return err
	})
	if err != nil {
		return nil, err
	}
	return outputs, nil
}

func (s *Session) run(ctx context.Context, inputs []Input) ([]*Array, error) {
	return s.forward.run(orBackground(ctx), inputs, nil)
}

// Gradient returns each parameter's gradient by name, given each output's gradient, which may be nil.
// It needs no run before it, since it computes the forward values that it needs.
func (s *Session) Gradient(ctx context.Context, gradOutputs []*Array, inputs ...Input) (map[string]*Array, error) {
	grads := map[string]*Array{}
	err := s.do("Gradient", func() error {
		if err := s.prepareGradient(gradOutputs); err != nil {
			return err
		}
		seeds := map[int]*Array{}
		for i, a := range gradOutputs {
			if a != nil {
				seeds[s.gradient.Seeds[i]] = a
			}
		}
		outputs, err := s.backward.run(orBackground(ctx), inputs, seeds)
		for _, w := range s.model.host.Graph.Weights {
			if w.IsParameter && err == nil {
				grads[w.Name] = outputs[slices.Index(s.gradient.Leaves, w.Node)]
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return grads, nil
}

func (s *Session) prepareGradient(gradOutputs []*Array) error {
	if outputs := len(s.model.host.Graph.Results); len(gradOutputs) != outputs {
		return fmt.Errorf("there are %d gradients for %d outputs", len(gradOutputs), outputs)
	}
	isSeeded := make([]bool, len(gradOutputs))
	for i, a := range gradOutputs {
		isSeeded[i] = a != nil
	}
	if slices.Equal(isSeeded, s.isSeeded) {
		return nil
	}
	g, err := s.model.differentiate(isSeeded)
	if err != nil {
		return err
	}
	err = s.backward.free()
	s.gradient = g
	s.isSeeded = isSeeded
	s.backward = pass{Model: s.model, program: g.Program}
	return err
}

// Close frees the session's memory, and so its results.
func (s *Session) Close() error {
	if s == nil || s.model == nil {
		return nil
	}
	return s.model.device.release(s.free)
}

func (s *Session) free() error {
	s.isClosed = true
	return cmp.Or(s.forward.free(), s.backward.free())
}

// pass runs the forward program, or one for gradients.
type pass struct {
	*Model
	program *lower.Compiled
	runner  *executor.Runner
	// outputs lie in the runner's memory.
	outputs []*Array
	// integers has the host's array that each input of integers had last.
	integers map[int]*ndarray.Array
	// copies has the outputs of the run before that the present run reads.
	copies []*Array
}

// run takes further arrays by the numbers of their inputs.
func (p *pass) run(ctx context.Context, inputs []Input, seeds map[int]*Array) (_ []*Array, err error) {
	if p.runner == nil {
		p.runner = p.device.raw().NewRunner(p.program)
		p.integers = map[int]*ndarray.Array{}
	}
	defer func() { err = cmp.Or(err, p.freeCopies()) }()
	defer p.runner.Host.Release()
	if err := p.setInputs(inputs, seeds); err != nil {
		return nil, err
	}

	previous := p.outputs
	p.dropOutputs()
	if err := p.runner.Run(ctx); err != nil {
		return nil, err
	}
	for i, array := range p.program.Outputs {
		address, dims := p.runner.Output(i)
		out := &Array{device: p.device, dtype: ndarray.DType(p.program.Arrays[array].Type), isResult: true}
		// A result that has not moved stays usable, as on the CPU.
		if i < len(previous) && previous[i].address == address && slices.Equal(previous[i].dims, dims) {
			out = previous[i]
		} else {
			out.address = address
			out.dims = slices.Clone(dims)
		}
		out.isClosed = false
		p.outputs = append(p.outputs, out)
	}
	return slices.Clone(p.outputs), nil
}

func (p *pass) setInputs(inputs []Input, seeds map[int]*Array) error {
	for i, w := range p.host.Graph.Weights {
		if err := p.set(w.Node.Position, p.weights[i]); err != nil {
			return err
		}
	}
	for input, a := range seeds {
		if err := p.set(input, a); err != nil {
			return err
		}
	}
	for i, in := range inputs {
		if slices.ContainsFunc(inputs[:i], func(other Input) bool { return other.name == in.name }) {
			return fmt.Errorf("the input %s is given twice", in.name)
		}
		if err := p.setArgument(in); err != nil {
			return err
		}
	}
	return nil
}

func (p *pass) setArgument(in Input) error {
	port, err := exported.Argument(p.host.Graph, in.name)
	switch {
	case err != nil:
		return err
	case in.graph == nil:
		return p.set(port.Node.Position, in.array)
	case !port.IsEdgeList():
		return fmt.Errorf("%s is no edge list, so it cannot be a graph", in.name)
	}
	if err := in.graph.check(p.device); err != nil {
		return fmt.Errorf("%s: %w", in.name, err)
	}
	delete(p.integers, port.Node.Position)
	p.runner.Host.SetGraph(port.Node.Position, in.graph.host)
	return nil
}

func (p *pass) set(input int, a *Array) (err error) {
	name, want := p.program.Inputs[input].Name, p.program.Arrays[input].Type
	if err := a.check("the input "+name, p.device); err != nil {
		return err
	}
	switch t := dtype.Type(a.dtype); {
	case want == dtype.I64 && (t.IsInteger() || t == dtype.Bool):
		return p.setIntegers(input, a)
	case t != want:
		return fmt.Errorf("%s has the type %v, want %v", name, t, want)
	}

	// The run would overwrite an output of the one before while it still needs it.
	if slices.Contains(p.outputs, a) {
		a, err = a.clone()
		if err != nil {
			return err
		}
		p.copies = append(p.copies, a)
	}
	p.runner.SetFloats(input, a.address, a.dims)
	return nil
}

// setIntegers spares the runner from comparing integer inputs that have not changed.
func (p *pass) setIntegers(input int, a *Array) error {
	if a.integers == nil {
		host, err := a.read()
		if err == nil && host.DType() != ndarray.I64 && host.DType() != ndarray.I32 {
			host, err = host.Convert(ndarray.I64)
		}
		if err != nil {
			return err
		}
		a.integers = host
	}
	if p.integers[input] != a.integers || !p.runner.Host.KeepIntegers(input) {
		engine.SetInput(p.runner.Host, input, (*strided.Array)(a.integers))
		p.integers[input] = a.integers
	}
	return nil
}

func (p *pass) dropOutputs() {
	for _, out := range p.outputs {
		out.isClosed, out.integers = true, nil
	}
	p.outputs = nil
}

func (p *pass) freeCopies() (err error) {
	for _, a := range p.copies {
		err = cmp.Or(err, p.device.raw().Wait(), a.free())
	}
	p.copies = nil
	return err
}

func (p *pass) free() error {
	p.dropOutputs()
	if p.runner == nil {
		return nil
	}
	return p.runner.Free()
}
