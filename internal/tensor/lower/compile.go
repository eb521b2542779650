// Package lower turns a schedule into a program of package flow, for one target.
//
// It gives each stored node an array, and each sweep its stages. A stage is a formula, which the target turns into
// loops. Last, arrays whose lives do not overlap get the same memory.
package lower

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/formula"
	"github.com/edgewise/edgewise/internal/tensor/schedule"
)

// Compiled is a program whose Kernels are still to be set, from its Loops.
type Compiled struct {
	flow.Program
	Loops    []Loop
	Schedule *schedule.Schedule

	// Notes describes each stage of each step.
	Notes [][]string
	// Unguarded has the program's Fallback, if there is one. It runs some of the same Loops.
	Unguarded *Compiled
	// Nodes has the node of each array.
	Nodes []*tensor.Node

	// counts lists the atoms that descriptions have named.
	counts      []*tensor.Node
	readsOutput bool
}

// Options says what to compile for.
type Options struct {
	Target Target
	// Guards lists guards to run. If one of them fails, the run starts again with the Fallback.
	Guards   []*tensor.Node
	Fallback *Compiled
	// OwnBuffers gives each array memory of its own.
	OwnBuffers bool
	// Kernel makes the generator's program one for flow.NewKernelRunner, which passes messages on that graph.
	// With ReadsOutputs, the program may read an output that it has written.
	Kernel       *formula.Graph
	ReadsOutputs bool
}

// Compile schedules and lowers the program that computes some nodes of a builder, from all of its inputs.
// It applies no rewrite; package passes does that first.
func Compile(b *tensor.Builder, outputs []*tensor.Node, o Options) (c *Compiled, err error) {
	defer tensor.Catch(&err)
	target := backends[o.Target]
	readsOutput := false
	if o.Kernel == nil {
		outputs = tensor.Each(outputs, inOwnArray)
	} else {
		k := newKernel(*o.Kernel, tensor.Each(outputs, (*tensor.Node).Plain), o.ReadsOutputs)
		target = k
		outputs = k.outputs
		readsOutput = k.ReadBack != nil
	}

	c = &Compiled{
		Schedule: schedule.New(slices.Concat(b.Checks, o.Guards, outputs), target.costs()),
		Loops:    target.loops(),

		readsOutput: readsOutput,
	}
	if o.Fallback != nil {
		c.Unguarded = o.Fallback
		c.Fallback = &o.Fallback.Program
		c.Loops = o.Fallback.Loops
	}

	l := newLowering(b, c, target)
	steps := l.lowerAll()
	for _, out := range outputs {
		c.Outputs = append(c.Outputs, l.array(out))
	}
	l.linkLayers(steps)
	for _, s := range steps {
		c.Steps = append(c.Steps, s.Step)
		c.Notes = append(c.Notes, s.notes)
	}
	l.planBuffers(steps, o)
	return c, nil
}

// inOwnArray returns an output's values in an array that the program writes.
func inOwnArray(n *tensor.Node) *tensor.Node {
	if n.Stored().Op == tensor.OpInput {
		return n.Copy()
	}
	return n.Stored()
}

func describeInput(n *tensor.Node) flow.Input {
	in := flow.Input{Name: n.Name, IsSymbol: n.IsSymbol(), IsSeed: n.DependsOn == flow.Seeded, Type: n.Type}
	if in.IsSeed {
		return in
	}
	for _, size := range n.Dims {
		length, isFixed := size.Constant()
		if !isFixed {
			length = ^size.Atoms()[0].Position
		}
		in.Dims = append(in.Dims, length)
	}
	return in
}
