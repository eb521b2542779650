// Package fuse turns a graph of tensors into a program of package flow.
//
// It decides which nodes are stored, and gives each a step. It joins the steps that share work into
// sweeps, whose other values stay in the cache. Then it lets arrays take over each other's memory.
package fuse

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
)

// Compiled is a program whose Kernels are still to be set, from its Loops.
type Compiled struct {
	flow.Program
	Loops []Loop

	// Notes describes each stage of each step.
	Notes [][]string
	// Unguarded has the program's Fallback, if there is one. It runs some of the same Loops.
	Unguarded *Compiled

	// nodes has one for each array.
	nodes []*tensor.Node
	// counts lists the atoms that descriptions have named.
	counts []*tensor.Node
}

// Target is who provides the loops.
type Target uint8

// The Library has those of the [Repertoire]. The Generator writes any that it is asked for.
// So does the GPU, whose loops also take any strides.
const (
	Library Target = iota
	Generator
	GPU
)

// Compile returns the program that computes some nodes of a builder, from all of its inputs.
// Any passes rewrite the nodes first. If they add guards, the program gets a fallback that needs none.
func Compile(b *tensor.Builder, outputs []*tensor.Node, target Target, passes ...tensor.Pass) (c *Compiled, err error) {
	defer tensor.Catch(&err)
	rewritten := func(guards *tensor.Guards) []*tensor.Node {
		nodes := outputs
		for _, pass := range passes {
			nodes = pass(nodes, guards)
		}
		return nodes
	}
	guards := new(tensor.Guards)
	guarded := rewritten(guards)
	if len(guards.List()) == 0 {
		return compile(b, guarded, nil, target, nil), nil
	}

	// A pass may add inputs, which both programs must have.
	fallback := compile(b, rewritten(nil), nil, target, nil)
	c = compile(b, guarded, guards.List(), target, fallback.Loops)
	c.Fallback, c.Unguarded = &fallback.Program, fallback
	return c, nil
}

// compile adds to the given loops.
func compile(b *tensor.Builder, outputs, guards []*tensor.Node, target Target, loops []Loop) *Compiled {
	if target == GPU {
		outputs, guards = lowerForGPU(outputs, guards)
	}
	outputs = tensor.Each(outputs, func(n *tensor.Node) *tensor.Node {
		if n.Stored().Op == tensor.OpInput {
			return n.Copy()
		}
		return n.Stored()
	})
	wanted := slices.Concat(b.Checks, guards, outputs)
	p := newPolicy(b, wanted, target)
	steps := pairUp(p.schedule(wanted))

	a := p.newAssembler()
	if loops != nil {
		a.Loops = loops
	}
	for _, in := range b.Inputs {
		a.array(in)
	}
	for _, in := range b.Inputs {
		a.Inputs = append(a.Inputs, describeInput(in))
	}
	for _, s := range steps {
		a.assemble(s)
	}
	for _, out := range outputs {
		a.Outputs = append(a.Outputs, a.array(out))
	}
	a.link(steps)
	a.planSlots(steps)
	return a.Compiled
}

func describeInput(n *tensor.Node) flow.Input {
	in := flow.Input{Name: n.Name, IsSymbol: n.IsSymbol(), Type: n.Type}
	for _, size := range n.Dims {
		length, isFixed := size.Constant()
		if !isFixed {
			length = ^size.Atoms()[0].Position
		}
		in.Dims = append(in.Dims, length)
	}
	return in
}
