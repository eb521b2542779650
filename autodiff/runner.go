package autodiff

import (
	"github.com/edgewise/edgewise/generated"
	"github.com/edgewise/edgewise/internal/compute/dense"
	"github.com/edgewise/edgewise/internal/compute/engine"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/frontend/symbolic"
	"github.com/edgewise/edgewise/ndarray"
)

// This file takes a session's arrays to and from the runner of the compiled program.
// The runner has only contiguous arrays of f32, f64 and int64, so all others are copied.

// port is an input or an output of the runner.
type port struct {
	// buffer holds the array's copy, if it needs one.
	buffer
	// direct is the array that the runner reads or writes.
	direct *strided.Array
	// handedOut is what the session last returned for an output.
	handedOut *ndarray.Array
}

// bind checks the program on the present shapes and graphs, and sets the inputs that follow from those alone.
func (s *Session) bind() (err error) {
	c := s.program.compiled
	if s.runner == nil {
		runner, err := engine.NewRunner(c.Program)
		if err != nil {
			return err
		}
		s.runner = runner
		s.runner.SetCaller(&s.calls)
	}
	if s.binding, err = c.Bind(arguments(s.leaves)); err != nil {
		return err
	}
	s.calls.reset(s)

	for i, source := range c.Sources {
		switch source.Role {
		case symbolic.Integers:
			flow.SetIntegers(s.runner, i, s.binding.Integers[i], s.binding.Dims[i])
		case symbolic.EdgeList:
			s.graphs[i] = source.Graph.Of(arguments(s.leaves))
		default:
		}
	}
	s.binding.Integers = nil
	return nil
}

// runPrimal runs all steps that need no seed.
func (s *Session) runPrimal() error {
	defer s.runner.Release()
	c := s.program.compiled
	for i, source := range c.Sources {
		switch source.Role {
		case symbolic.Integers:
			s.runner.KeepIntegers(i)
		case symbolic.EdgeList:
			s.runner.SetGraph(i, s.graphs[i])
		case symbolic.LeafArray:
			leaf := &s.leaves[source.Leaf]
			from := dense.Input{Array: raw(leaf.array), Number: leaf.number}
			// The derivative needs what a written array held before.
			if err := s.feed(i, from, s.binding.Dims[i], c.Leaves[source.Leaf].IsWritten()); err != nil {
				return err
			}
		default:
		}
	}
	return s.runner.Run(s.ctx, s.threads)
}

// runDerivative runs the other steps. The function gives each seed.
func (s *Session) runDerivative(seeds func(symbolic.Source) dense.Input) error {
	defer s.runner.Release()
	c := s.program.compiled
	for i, source := range c.Sources {
		var err error
		switch source.Role {
		case symbolic.Seed:
			err = s.feed(i, seeds(source), s.valueDims(), false)
		case symbolic.LeafShadow:
			err = s.feed(i, seeds(source), s.leaves[source.Leaf].dims, false)
		case symbolic.LeafArray:
			if c.Arrays[i].Type.IsFloat() {
				s.runner.SetFloats(i, s.inputs[i].direct.Base(), s.binding.Dims[i])
			}
		default:
		}
		if err != nil {
			return err
		}
	}
	return s.runner.RunDerivative(s.ctx)
}

// feed sets an input to an array with as many elements, or else to a constant.
func (s *Session) feed(input int, from dense.Input, dims []int, mustCopy bool) (err error) {
	p, a, want := &s.inputs[input], from.Array, s.program.compiled.Arrays[input].Type
	if a != nil && a.Type() == dtype.I32 && want == dtype.I64 {
		want = dtype.I32
	}
	if a == nil || mustCopy || a.Type() != want || !a.ContiguousFrom(0) || s.owns(a) {
		own := dims
		if a != nil {
			own = a.Dims()
		}
		if a, err = p.reserve(want, own); err != nil {
			return err
		}
		if err := s.dense.Copy(a, from); err != nil {
			return err
		}
	}

	if p.direct == nil {
		p.direct = new(strided.Array)
	}
	p.direct.Rebind(a.Base(), want, dims)
	engine.SetInput(s.runner, input, p.direct)
	return nil
}

// valueDims returns the shape of the last run's value.
func (s *Session) valueDims() []int {
	if value := s.program.compiled.Value; value != symbolic.None {
		return s.view(value).Dims()
	}
	return s.binding.ValueDims
}

// view returns an output in the runner's memory.
func (s *Session) view(out symbolic.Output) *strided.Array {
	c, p := s.program.compiled, &s.outputs[out]
	base, dims := s.runner.Output(int(out))
	p.direct = header(p.direct, base, c.Arrays[c.Outputs[out]].Type, dims)
	return p.direct
}

// result returns an output for the user, in the given dtype.
func (s *Session) result(out symbolic.Output, t dtype.Type) (*ndarray.Array, error) {
	c, p := s.program.compiled, &s.outputs[out]
	a := s.view(out)
	// The runner does not write an output again that cannot change, and the user might write to it.
	if a.Type() != t || !c.Nodes[c.Outputs[out]].DependsOn.IsEachRun() {
		own, err := p.reserve(t, a.Dims())
		if err != nil {
			return nil, err
		}
		if err := s.dense.Copy(own, dense.Input{Array: a}); err != nil {
			return nil, err
		}
		a = own
	}
	p.handedOut = (*ndarray.Array)(a)
	return p.handedOut, nil
}

// like returns an output in the shape of an array with as many elements. That is a scalar for the shape (1).
func like(out, a *strided.Array) dense.Input {
	if len(out.Dims()) != len(a.Dims()) {
		out = strided.Wrap(out.Base(), out.Type(), a.Dims())
	}
	return dense.Input{Array: out}
}

func (s *Session) copyOutput(to *strided.Array, out symbolic.Output) error {
	return s.dense.Copy(to, like(s.view(out), to))
}

func (s *Session) addOutput(to *strided.Array, out symbolic.Output) error {
	converted, err := s.result(out, to.Type())
	if err != nil {
		return err
	}
	return s.dense.Map(&generated.ArrayAdd, to, [2]float64{}, dense.Input{Array: to}, like(raw(converted), to))
}
