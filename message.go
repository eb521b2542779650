package edgewise

import (
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/abi"
	"github.com/edgewise/edgewise/internal/engine"
	"github.com/edgewise/edgewise/internal/index"
	"github.com/edgewise/edgewise/internal/strided"
	"github.com/edgewise/edgewise/ndarray"
)

// A Message is what each edge computes: an [Operand] as it is, or two of them
// combined by [Add], [Sub], [Mul], [Div] or [Dot].
//
// The first axis of an operand numbers its rows. The other axes broadcast by
// NumPy's rule, so an operand with one axis is a scalar for each row.
type Message interface {
	terms() (op string, operands []engine.Operand)
}

// An Operand is an array together with how an edge finds its row in it.
type Operand struct{ operand engine.Operand }

// Src reads the row of the edge's source.
func Src(x *ndarray.Array) Operand { return newOperand(x, abi.Src) }

// Dst reads the row of the edge's destination.
func Dst(x *ndarray.Array) Operand { return newOperand(x, abi.Dst) }

// Edge reads the edge's own row.
func Edge(x *ndarray.Array) Operand { return newOperand(x, abi.Edge) }

func newOperand(x *ndarray.Array, target abi.Target) Operand {
	return Operand{engine.Operand{Array: raw(x), Target: target}}
}

// Mapped makes the operand read row mapping[n] for node or edge n. Several may
// read one row, as when edges share the embedding of their type. The mapping is copied.
func Mapped[I graph.Index](o Operand, mapping []I) Operand {
	o.operand.Mapping = index.Copy(mapping)
	return o
}

func (o Operand) terms() (string, []engine.Operand) {
	if o.operand.Target == abi.Edge {
		return "copy_rhs", []engine.Operand{o.operand}
	}
	return "copy_lhs", []engine.Operand{o.operand}
}

type binary struct {
	op       string
	lhs, rhs Operand
}

func (b binary) terms() (string, []engine.Operand) {
	return b.op, []engine.Operand{b.lhs.operand, b.rhs.operand}
}

// Add is lhs + rhs.
func Add(lhs, rhs Operand) Message { return binary{"add", lhs, rhs} }

// Sub is lhs - rhs.
func Sub(lhs, rhs Operand) Message { return binary{"sub", lhs, rhs} }

// Mul is lhs * rhs.
func Mul(lhs, rhs Operand) Message { return binary{"mul", lhs, rhs} }

// Div is lhs / rhs, by true division.
func Div(lhs, rhs Operand) Message { return binary{"div", lhs, rhs} }

// Dot is lhs * rhs summed over the last axis, which it keeps with length 1.
func Dot(lhs, rhs Operand) Message { return binary{"dot", lhs, rhs} }

func raw(a *ndarray.Array) *strided.Array { return (*strided.Array)(a) }
