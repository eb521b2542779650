package trace

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/trace/abstract"
	"github.com/edgewise/edgewise/shape"
)

// A message is a value with a row of several numbers for each edge. This file finds those that
// need not be stored, and has the nodes that read them computed by the compiler of models.

// Fused computes its Results from its Inputs, which are stored.
type Fused struct {
	// inner holds the nodes between them, which it computes for itself.
	inner map[*Node]bool
}

// Computed stands for the op of one of those results.
type Computed struct{ Op }

func (*Fused) String() string { return "fused" }

func (*Fused) infer([]Tensor, shape.Bounds) (Tensor, error) {
	return abstract.Tensor(dtype.F64, nil), nil
}

// fuser knows a program whose schedule has been planned without fusion.
type fuser struct {
	*Schedule
	isMessage map[*Node]bool
}

// Fuse returns the nodes, with a fused one before each group that reads messages. It numbers them anew, firstDerived too.
func Fuse(nodes, outputs []*Node, firstDerived int, unfused *Schedule) (fused []*Node, derived int) {
	f := fuser{unfused, map[*Node]bool{}}
	f.findMessages(nodes, outputs)
	var group *Node
	for _, n := range nodes {
		if n.ID == firstDerived {
			group, derived = nil, len(fused)
		}
		if f.Live[n.ID] && !f.isMessage[n] && slices.ContainsFunc(n.read(), func(in *Node) bool { return f.isMessage[in] }) {
			inner, stored := f.closure(n)
			if !group.admits(n, inner, stored) {
				group = &Node{ID: n.ID, Op: &Fused{map[*Node]bool{}}, Where: n.Where}
				fused = append(fused, group)
			}
			group.take(n, inner, stored)
		}
		fused = append(fused, n)
	}
	if firstDerived >= len(nodes) {
		derived = len(fused)
	}
	for id, n := range fused {
		if n.ID = id; is[*Fused](n) {
			n.markResults()
		}
	}
	return fused, derived
}

// read returns the inputs whose elements matter.
func (n *Node) read() (inputs []*Node) {
	for i, in := range n.Inputs {
		if n.Reads(i) {
			inputs = append(inputs, in)
		}
	}
	return inputs
}

func (f fuser) findMessages(nodes, outputs []*Node) {
	isOnEdges, isNeeded := map[*Node]bool{}, map[*Node]bool{}
	for _, n := range nodes {
		isOnEdges[n] = f.lowers(n) && startsMessages(n, nodes) ||
			f.lowers(n) && keepsRows(n) && slices.ContainsFunc(n.read(), func(in *Node) bool { return isOnEdges[in] })
	}
	for _, n := range outputs {
		isNeeded[n] = true
	}
	for _, n := range slices.Backward(nodes) {
		if !f.Live[n.ID] {
			continue
		}
		isWide := n.rank() > 1 && slices.ContainsFunc(n.Bounds[1:], func(d shape.Dim) bool { return d.Max > 1 })
		f.isMessage[n] = isOnEdges[n] && (isWide || n.IsView()) && !isNeeded[n]
		for i, in := range n.Inputs {
			// A table's rows would be computed again for each edge that picks them.
			isNeeded[in] = isNeeded[in] || n.Reads(i) && (!f.lowers(n) || n.IsView() && !f.isMessage[n] || picksRows(n, i))
		}
	}
	for _, n := range nodes {
		f.isMessage[n] = f.isMessage[n] && (!n.IsView() || f.isMessage[n.Inputs[0]])
	}
}

// startsMessages takes a gather for that of edges if the program scatters by an index as long.
func startsMessages(n *Node, nodes []*Node) bool {
	switch op := n.Op.(type) {
	case Kernel:
		return op.Reducer == abi.None
	case KernelTangent:
		return op.Of.Reducer == abi.None
	case KernelGradient:
		return op.Of.Targets[op.Side] == abi.Edge
	case Gather:
		return slices.ContainsFunc(nodes, func(other *Node) bool {
			return is[Scatter](other) && len(other.Inputs) == 2 && other.Inputs[1].Bounds[0] == n.Bounds[0]
		})
	}
	return false
}

// keepsRows reports whether a node has a row for each edge if an input has.
func keepsRows(n *Node) bool {
	switch op := n.Op.(type) {
	case Kernel, KernelGradient, KernelTangent, Gather, Scatter:
		return false
	case Along:
		return Wrap(op.Axis, n.rank()) > 0
	case MatMul:
		return !is[Permute](n.Inputs[0])
	}
	return true
}

func picksRows(n *Node, input int) bool {
	k, isKernel := kernelOf(n)
	return is[Gather](n) || isKernel && input < len(k.Targets) && k.Targets[input] != abi.Edge
}

func kernelOf(n *Node) (k Kernel, isKernel bool) {
	switch op := n.Op.(type) {
	case KernelGradient:
		return op.Of, true
	case KernelTangent:
		return op.Of, true
	}
	k, isKernel = n.Op.(Kernel)
	return k, isKernel
}

// lowers reports whether package tensor has the node's op, for its types.
func (f fuser) lowers(n *Node) bool {
	const mostAxes = 8
	isOther := func(v *Node) bool { return v.Type != n.Type || v.rank() > mostAxes }
	floats := n.read()
	if is[Gather](n) || is[Scatter](n) {
		floats = floats[:1]
	}
	if n.Type != dtype.F32 && n.Type != dtype.F64 || isOther(n) || slices.ContainsFunc(floats, isOther) {
		return false
	}
	if k, isKernel := kernelOf(n); isKernel {
		isMapped := !k.Mappings[0].Absent() || !k.Mappings[1].Absent() || !k.OutputMapping.Absent()
		return !isMapped && n.After == nil && !f.Saves[n.ID]
	}
	switch op := n.Op.(type) {
	case Along:
		return op.Fold <= Mean
	case Map, Select, MatMul, Concat, Embed, Gather, Scatter, Copy, StopGradient, View:
		return true
	}
	return false
}

// closure returns the nodes that a sweep for n computes, and the stored ones that it reads.
func (f fuser) closure(n *Node) (inner, stored []*Node) {
	for stack := n.read(); len(stack) > 0; {
		in := stack[len(stack)-1]
		switch stack = stack[:len(stack)-1]; {
		case slices.Contains(inner, in) || slices.Contains(stored, in):
		case f.isMessage[in] || in.IsView() || is[Number](in) || is[Full](in):
			inner, stack = append(inner, in), append(stack, in.read()...)
		default:
			stored = append(stored, in)
		}
	}
	return inner, stored
}

// admits reports whether a further result shares work with the group, and needs nothing that comes after it.
func (n *Node) admits(result *Node, inner, stored []*Node) bool {
	return n != nil && n.Results[0].Type == result.Type &&
		slices.ContainsFunc(inner, func(v *Node) bool { return n.Op.(*Fused).inner[v] }) &&
		!slices.ContainsFunc(stored, func(v *Node) bool { return v.ID >= n.ID })
}

func (n *Node) take(result *Node, inner, stored []*Node) {
	n.Results = append(n.Results, result)
	for _, v := range inner {
		n.Op.(*Fused).inner[v] = true
	}
	for _, v := range stored {
		if !slices.Contains(n.Inputs, v) {
			n.Inputs = append(n.Inputs, v)
		}
	}
}

// markResults leaves the results their inputs only for their shapes.
func (n *Node) markResults() {
	for _, result := range n.Results {
		result.Op, result.After, result.shapeOnly = Computed{result.Op}, n, slices.Repeat([]bool{true}, len(result.Inputs))
	}
}
