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

	// nodes has one for each array.
	nodes []*tensor.Node
	// counts lists the atoms that descriptions have named.
	counts []*tensor.Node
}

// Target is who provides the loops.
type Target uint8

// The Library has those of the [Repertoire]. The Generator writes any that it is asked for.
const (
	Library Target = iota
	Generator
)

// Compile returns the program that computes some nodes of a builder, from all of its inputs. Any passes rewrite the nodes first.
func Compile(b *tensor.Builder, outputs []*tensor.Node, target Target, passes ...tensor.Pass) (c *Compiled, err error) {
	defer tensor.Catch(&err)
	for _, pass := range passes {
		outputs = pass(outputs)
	}
	outputs = tensor.Each(outputs, func(n *tensor.Node) *tensor.Node {
		if n.Stored().Op == tensor.OpInput {
			return n.Copy()
		}
		return n.Stored()
	})
	wanted := slices.Concat(b.Checks, outputs)
	p := newPolicy(b, wanted, target)
	steps := pairUp(p.schedule(wanted))

	a := p.newAssembler()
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
	return a.Compiled, nil
}

func describeInput(n *tensor.Node) flow.Input {
	in := flow.Input{Name: n.Text, IsSymbol: n.IsSymbol()}
	for _, size := range n.Dims {
		length, isFixed := size.Constant()
		if !isFixed {
			length = ^size.Atoms()[0].Axis
		}
		in.Dims = append(in.Dims, length)
	}
	return in
}
