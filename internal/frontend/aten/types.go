package aten

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/tensor"
)

// This file gives the operands of a call the types that PyTorch computes with.
// The graph records the type of each result, and [call.conform] rounds or wraps the result to that.

// resultType is the type of the first result.
// A call without results, such as an assertion, counts as a truth value.
func (c *call) resultType() dtype.Type {
	if len(c.outputs) == 0 {
		return dtype.Bool
	}
	return c.typeOf(c.outputs[0])
}

// number is a constant in the float type that the call computes in.
func (c *call) number(value float64) *node { return c.Float(c.resultType().Wide(), value) }

// floating converts integers to the float type that the call computes in.
func (c *call) floating(n *node) *node {
	if n.IsInteger() {
		return n.Convert(c.resultType().Wide())
	}
	return n
}

// promoted converts a node to the type of the result.
func (c *call) promoted(n *node) *node { return n.Convert(c.resultType()) }

// widened converts a node to the type that the result is computed in, which may be wider than its own.
func (c *call) widened(n *node) *node { return n.Convert(tensor.TypesOf(c.resultType()).Storage) }

// read returns a variable for arithmetic with the call's other operands.
func (c *call) read(v *variable) *node {
	n := v.read()
	result := c.resultType()
	isCounted := v.dtype == dtype.Bool && result.IsInteger()
	if isCounted || result.IsFloat() && !n.IsInteger() {
		return c.widened(n)
	}
	return n
}

// cast is an explicit conversion of an argument.
func (c *call) cast(name string, to dtype.Type) *node {
	n := c.variable(name).read().Convert(to)
	if to == dtype.U64 {
		atMost(c.Integer(0), n).Check("a value of the type uint64 is 2^63 or more")
	}
	return n
}

func (c *call) truth(name string) *node { return c.cast(name, dtype.Bool) }

// compared returns two arguments in the type that PyTorch compares them in.
func (c *call) compared(first, second string) (a, b *node) {
	common := commonType(c.variable(first), c.variable(second))
	return c.cast(first, common), c.cast(second, common)
}

// commonType is torch.result_type. A number yields to a tensor of its kind, and so does a tensor without axes.
func commonType(a, b *variable) dtype.Type {
	if a.priority() < b.priority() {
		a, b = b, a
	}
	switch {
	case a.priority() == b.priority():
		return tensor.Promote(a.dtype, b.dtype)
	case kindOf(b.dtype) <= kindOf(a.dtype):
		return a.dtype
	case b.isNumber && b.dtype.IsFloat():
		return dtype.F32
	}
	return b.dtype
}

func (v *variable) priority() int {
	return slices.Index([]bool{v.isNumber, v.node.Rank() == 0, true}, true)
}

// kindOf orders truth values, integers and floats.
func kindOf(t dtype.Type) int {
	return slices.Index([]bool{t == dtype.Bool, t.IsInteger(), true}, true)
}
