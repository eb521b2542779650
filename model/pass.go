package model

import (
	"context"
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/compute/engine"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/core/topology"
	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/internal/sys/mapped"
	"github.com/edgewise/edgewise/internal/tensor/lower"
	"github.com/edgewise/edgewise/ndarray"
)

// pass runs the forward program, or one for gradients.
type pass struct {
	*compiled
	program *lower.Compiled
	// constants is set for a forward program, and unfrozen then lists the weights that are not among them.
	constants *constantCache
	unfrozen  []int
	runner    *flow.Runner
	// outputs are views of the runner's memory.
	outputs []*ndarray.Array
}

// extra is an array for an input of the program, in the place of any weight.
type extra struct {
	input int
	array *ndarray.Array
}

// Holds implements flow.Holder.
func (p *pass) Holds(g *topology.Graph) bool { return p.runner != nil && p.runner.Holds(g) }

func (p *pass) run(ctx context.Context, threads int, inputs []Input, extras []extra) error {
	if err := p.try(ctx, threads, inputs, extras); err != nil {
		return fault.Errorf("model: %w", err)
	}
	for i, out := range p.program.Outputs {
		base, dims := p.runner.Output(i)
		t := p.program.Arrays[out].Type
		if i == len(p.outputs) {
			p.outputs = append(p.outputs, (*ndarray.Array)(strided.Wrap(base, t, dims)))
		}
		(*strided.Array)(p.outputs[i]).RebindReadOnly(base, t, dims)
	}
	return nil
}

func (p *pass) try(ctx context.Context, threads int, inputs []Input, extras []extra) (err error) {
	defer mapped.Arm().Catch(&err)
	if p.runner == nil {
		runner, err := engine.NewRunner(p.program.Program)
		if err != nil {
			return err
		}
		p.runner = runner
	}
	defer p.runner.Release()
	err = p.setWeights()
	for i := 0; i < len(extras) && err == nil; i++ {
		err = p.set(extras[i].input, extras[i].array)
	}
	for i := 0; i < len(inputs) && err == nil; i++ {
		err = p.setArgument(inputs[:i+1])
	}
	if err != nil {
		return err
	}
	return p.runner.Run(ctx, threads)
}

func (p *pass) setWeights() (err error) {
	set := func(weight int) error { return p.set(p.graph.Weights[weight].Node.Position, p.weights[weight]) }
	if p.constants == nil {
		for i := 0; i < len(p.weights) && err == nil; i++ {
			err = set(i)
		}
		return err
	}
	constants, err := p.constants.current(p.compiled, &p.program.Program)
	if err == nil {
		p.runner.SetConstants(constants)
	}
	for i := 0; i < len(p.unfrozen) && err == nil; i++ {
		err = set(p.unfrozen[i])
	}
	return err
}

// setArgument sets the last of some inputs.
func (p *pass) setArgument(inputs []Input) error {
	port, err := p.argument(inputs)
	switch in := inputs[len(inputs)-1]; {
	case err != nil:
		return err
	case in.value != nil || in.scopeGraph != nil:
		return fmt.Errorf("%s belongs to a program of package autodiff, and so only Apply takes it", in.name)
	case in.graph == nil:
		return p.set(port.Node.Position, in.array)
	case !port.IsEdgeList():
		return fmt.Errorf("%s is no edge list, so it cannot be a graph", in.name)
	default:
		p.runner.SetGraph(port.Node.Position, (*topology.Graph)(in.graph).OrEmpty())
		return nil
	}
}

func (p *pass) set(input int, array *ndarray.Array) (err error) {
	a := (*strided.Array)(array)
	name := p.program.Inputs[input].Name
	want := p.program.Arrays[input].Type
	if !a.Valid() {
		return fmt.Errorf("the input %s is nil", name)
	}
	if want == dtype.I64 && a.Type() == dtype.I32 {
		want = dtype.I32
	}
	if a.Type().IsComplex() || a.Type().IsFloat() && !want.IsFloat() {
		return fmt.Errorf("%s has the type %v, want %v", name, a.Type(), want)
	}
	// The run would overwrite an output of the one before while it still needs it.
	isOwn := slices.ContainsFunc(p.outputs, func(out *ndarray.Array) bool {
		return strided.Overlap(a, (*strided.Array)(out))
	})
	if a.Type() != want || !a.ContiguousFrom(0) || isOwn {
		array, err = array.Convert(ndarray.DType(want))
		if err != nil {
			return err
		}
		a = (*strided.Array)(array)
	}
	engine.SetInput(p.runner, input, a)
	return nil
}
